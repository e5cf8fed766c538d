//! JoinGroup, SyncGroup, Heartbeat and LeaveGroup.

use std::fmt::Debug;

use tierlog_tests::prelude::*;

use crate::stage::Stage;

/// Sends what `build` makes for impostors of `member`, each wrong in one way.
pub fn ask_as_impostors<R: Request<Response: Debug> + Debug>(
    stage: &mut Stage,
    member: &Member,
    build: impl Fn(&Member) -> R,
) {
    let twin = || Member {
        client: member.client.another(),
        group: member.group.clone(),
        id: member.id.clone(),
        instance: member.instance.clone(),
        protocols: member.protocols.clone(),
        metadata: member.metadata.clone(),
        ..*member
    };
    for (case, impostor) in [
        ("a later generation", Member { generation: member.generation + 1, ..twin() }),
        ("an earlier generation", Member { generation: member.generation - 1, ..twin() }),
        ("a stranger", Member { id: text("stranger"), ..twin() }),
        ("no member id", Member { id: text(""), ..twin() }),
        ("an absent group", Member { group: unique("group").into(), ..twin() }),
        ("no group id", Member { group: text(""), ..twin() }),
    ] {
        stage.ask(case, &build(&impostor));
    }
}

/// The only member of a stable group, with the instance id "one".
fn static_member(group: &Group) -> Member {
    let mut member = Member { instance: Some(text("one")), ..group.member() };
    member.join_alone();
    member
}

pub fn join(stage: &mut Stage) {
    let mut group = Group::new(stage);
    let join = group.member().join_request();
    stage.vary("a stranger to an absent group", &join, |it| it.member_id = text("stranger"));
    stage.vary("no group id", &join, |it| it.group_id = text(""));
    stage.vary("too short a session", &join, |it| it.session_timeout_ms = 5999);
    stage.vary("too long a session", &join, |it| it.session_timeout_ms = 1_800_001);
    stage.vary("a first member without protocols", &join, |it| it.protocols.clear());
    stage.vary("a first member without a type", &join, |it| it.protocol_type = text(""));
    stage.vary("a first request", &join, |it| it.group_id = unique("group").into());

    let mut leader = group.member();
    let joined = leader.join();
    stage.note("the first member", &leader.id, &joined);
    stage.ask("a repeat before the sync", &leader.join_request());
    leader.sync(&[]).unwrap();
    stage.vary("a stranger", &join, |it| it.member_id = text("stranger"));
    stage.vary("another type", &join, |it| it.protocol_type = text("connect"));
    stage.vary("another protocol", &join, |it| it.protocols[0].name = text("other"));
    stage.vary("no protocols", &join, |it| it.protocols.clear());

    let mut follower = Member { protocols: vec!["sticky", "range"], ..group.member() };
    let joining = follower.begin_join();
    group.await_state("PreparingRebalance");
    let (led, followed) = (leader.join(), follower.finish_join(joining));
    stage.note("the leader of two", &(&leader.id, &follower.id), &led);
    stage.note("the follower of two", &(&leader.id, &follower.id), &followed);
    leader.sync(&[]).unwrap();
    stage.ask("a follower that has not changed", &follower.join_request());
}

pub fn join_as_static_member(stage: &mut Stage) {
    let group = Group::new(stage);
    let join = static_member(&group).join_request();
    stage.vary("an unknown instance", &join, |it| it.group_instance_id = Some(text("two")));
    stage.vary("an instance under another id", &join, |it| it.member_id = text("stranger"));
    stage.vary("an instance that restarts", &join, |it| it.member_id = text(""));
    stage.ask("the instance that was replaced", &join);
}

pub fn sync(stage: &mut Stage) {
    let mut group = Group::new(stage);
    let mut leader = group.member();
    leader.join().unwrap();
    ask_as_impostors(stage, &leader, |it| it.sync_request(&[]));
    let assign = |to: &StrBytes, what: &'static str| (to.clone(), Bytes::from(what));
    let sync = leader.sync_request(&[assign(&leader.id, "mine"), assign(&text("nobody"), "lost")]);
    if stage.version >= 5 {
        stage.vary("another type", &sync, |it| it.protocol_type = Some(text("connect")));
        stage.vary("another protocol", &sync, |it| it.protocol_name = Some(text("other")));
    }
    stage.ask("the leader", &sync);
    stage.ask("a second assignment", &leader.sync_request(&[assign(&leader.id, "changed")]));
    stage.vary("no protocol", &sync, |it| (it.protocol_type, it.protocol_name) = (None, None));

    let mut follower = group.member();
    let joining = follower.begin_join();
    group.await_state("PreparingRebalance");
    stage.ask("during a rebalance", &sync);
    leader.join().unwrap();
    follower.finish_join(joining).unwrap();
    stage.ask("a member left out", &leader.sync_request(&[assign(&follower.id, "yours")]));
    stage.ask("a follower", &follower.sync_request(&[]));
    if stage.version >= 3 {
        let sync = static_member(&Group::new(stage)).sync_request(&[]);
        stage.vary("a fenced instance", &sync, |it| it.member_id = text("stranger"));
    }
}

pub fn heartbeat(stage: &mut Stage) {
    let mut group = Group::new(stage);
    let mut leader = group.member();
    leader.join().unwrap();
    stage.ask("before the sync", &leader.heartbeat_request());
    leader.sync(&[]).unwrap();
    stage.ask("a stable group", &leader.heartbeat_request());
    ask_as_impostors(stage, &leader, Member::heartbeat_request);

    let mut follower = group.member();
    let joining = follower.begin_join();
    group.await_state("PreparingRebalance");
    stage.ask("during a rebalance", &leader.heartbeat_request());
    leader.leave().unwrap();
    follower.finish_join(joining).unwrap();
    stage.ask("a member that left", &leader.heartbeat_request());
    follower.leave().unwrap();
    stage.ask("an empty group", &follower.heartbeat_request());
    if stage.version >= 3 {
        let beat = static_member(&Group::new(stage)).heartbeat_request();
        stage.ask("a static member", &beat);
        stage.vary("a fenced instance", &beat, |it| it.member_id = text("stranger"));
        stage.vary("an unknown instance", &beat, |it| it.group_instance_id = Some(text("two")));
    }
}

pub fn leave(stage: &mut Stage) {
    let (group, version) = (Group::new(stage), stage.version);
    let leave = group.with_one_member().leave_request(version);
    stage.vary("an absent group", &leave, |it| it.group_id = unique("group").into());
    stage.vary("no group id", &leave, |it| it.group_id = text(""));
    stage.ask("no member id", &group.member().leave_request(version));
    let stranger = Member { id: text("stranger"), ..group.member() };
    stage.ask("a stranger", &stranger.leave_request(version));
    stage.ask("a member", &leave);
    stage.ask("a member that left", &leave);
    if version >= 3 {
        let leave = static_member(&group).leave_request(version);
        stage.vary("no members", &leave, |it| it.members.clear());
        stage.vary("a fenced instance", &leave, |it| it.members[0].member_id = text("stranger"));
        stage.vary("an unknown instance", &leave, |it| {
            it.members[0].group_instance_id = Some(text("two"));
        });
        stage.vary("an instance without its id", &leave, |it| it.members[0].member_id = text(""));
        let leave = group.with_one_member().leave_request(version);
        stage.vary("a member twice", &leave, |it| it.members.extend_from_within(..));
    }
}
