//! DescribeGroups, ListGroups and DeleteGroups.

use tierlog_tests::prelude::*;

use crate::stage::Stage;

/// Takes a new group through its states, and calls `look` in each.
fn in_each_state(stage: &mut Stage, look: impl Fn(&mut Stage, &str, &GroupId)) {
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    let id = group.id.clone();
    look(stage, "an absent group", &id);
    group.commit(&partition, &Committed::at(1)).unwrap();
    look(stage, "a group with only offsets", &id);

    let (mut leader, mut follower) = (group.member(), group.member());
    leader.join().unwrap();
    look(stage, "a group before the sync", &id);
    leader.sync(&[(leader.id.clone(), "mine".into())]).unwrap();
    look(stage, "a stable group", &id);
    let joining = follower.begin_join();
    group.await_state("PreparingRebalance");
    look(stage, "a group in a rebalance", &id);
    leader.leave().unwrap();
    follower.finish_join(joining).unwrap();
    follower.leave().unwrap();
    look(stage, "a group that all have left", &id);
}

pub fn describe(stage: &mut Stage) {
    in_each_state(stage, |stage, case, group| stage.ask(case, &request::describe_group(group)));
    let group = Group::new(stage);
    Member { instance: Some(text("one")), ..group.member() }.join_alone();
    let describe = request::describe_group(&group.id);
    stage.ask("a static member", &describe);
    stage.vary("no groups", &describe, |it| it.groups.clear());
    stage.vary("a group twice", &describe, |it| it.groups.extend_from_within(..));
    stage.vary("a group beside an absent one", &describe, |it| it.groups.push(text("absent")));
    if stage.version >= 3 {
        let describe = describe.with_include_authorized_operations(true);
        stage.ask("operations", &describe);
        stage.vary("an absent group's operations", &describe, |it| it.groups[0] = text("absent"));
    }
}

pub fn ask_to_list(stage: &mut Stage, case: &str, request: &ListGroupsRequest, group: &GroupId) {
    stage.ask_for(case, request, |mut response| {
        response.groups.retain(|it| it.group_id == *group);
        response
    });
}

pub fn list(stage: &mut Stage) {
    let all = ListGroupsRequest::default;
    in_each_state(stage, |stage, case, group| ask_to_list(stage, case, &all(), group));

    let group = Group::new(stage);
    group.with_one_member();
    if stage.version >= 4 {
        for state in ["Stable", "STABLE", "Empty", "Sleepy"] {
            let request = all().with_states_filter(vec![text(state)]);
            ask_to_list(stage, &format!("the state {state}"), &request, &group.id);
        }
    }
    if stage.version >= 5 {
        for kind in ["classic", "CLASSIC", "consumer", "modern"] {
            let request = all().with_types_filter(vec![text(kind)]);
            ask_to_list(stage, &format!("the type {kind}"), &request, &group.id);
        }
    }
}

pub fn delete(stage: &mut Stage) {
    in_each_state(stage, |stage, case, group| stage.ask(case, &request::delete_group(group)));
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    group.commit(&partition, &Committed::at(1)).unwrap();
    let delete = request::delete_group(&group.id);
    stage.vary("no groups", &delete, |it| it.groups_names.clear());
    stage.vary("a group twice", &delete, |it| it.groups_names.extend_from_within(..));
    stage.ask("a deleted group", &delete);
    let version = Client::version::<OffsetFetchRequest>(stage);
    stage.ask("the offsets afterwards", &request::offset_fetch(&group.id, None, version));
}
