//! Finding a group's coordinator, joining, staying and leaving.

use tierlog_tests::prelude::*;

#[test]
fn find_coordinator_names_the_broker_at_every_version() {
    let mut client = Target::connect();
    let group = Group::new(&client).id;
    client.at_each_version::<FindCoordinatorRequest>(|client, version| {
        let response = client.call(&request::find_coordinator(&group, version));
        let (error, node, host, port) = if version < 4 {
            (response.error_code, response.node_id, response.host, response.port)
        } else {
            let found = only(response.coordinators);
            assert_eq!(found.key, group.0);
            (found.error_code, found.node_id, found.host, found.port)
        };
        assert_eq!((error, node.0, &*format!("{host}:{port}")), (0, 1, client.address()));
    });
}

#[test]
fn the_first_member_leads_generation_1_at_every_version_of_join() {
    Target::connect().at_each_version::<JoinGroupRequest>(|client, version| {
        let mut member = Group::new(client).member();
        if 4 <= version {
            assert_eq!(member.join_once(), Err(MemberIdRequired));
        }
        let joined = member.join_once().unwrap();
        assert_eq!((joined.generation_id, &joined.leader), (1, &member.id));
        assert_eq!(joined.protocol_name, Some(text("range")));
        assert_eq!(joined.protocol_type, (7 <= version).then(|| text("consumer")));
        let listed = only(joined.members);
        assert_eq!((listed.member_id, listed.metadata), (member.id, member.metadata));
    });
}

#[test]
fn an_assignment_is_opaque_bytes_at_every_version_of_sync() {
    Target::connect().at_each_version::<SyncGroupRequest>(|client, _| {
        let mut member = Group::new(client).member();
        member.join().unwrap();
        let assignment = Bytes::from_static(b"\xff\xff\x7f\xff\xff\xff not a consumer's");
        assert_eq!(member.sync(&[(member.id.clone(), assignment.clone())]), Ok(assignment.clone()));
        assert_eq!(member.sync(&[]), Ok(assignment), "a repeated sync");
    });
}

#[test]
fn a_heartbeat_checks_member_and_generation_at_every_version() {
    Target::connect().at_each_version::<HeartbeatRequest>(|client, _| {
        let mut member = Group::new(client).with_one_member();
        assert_eq!(member.heartbeat(), Ok(()));
        member.generation += 1;
        assert_eq!(member.heartbeat(), Err(IllegalGeneration));
        member.id = text("stranger");
        assert_eq!(member.heartbeat(), Err(UnknownMemberId));
        member.group = unique("absent").into();
        assert_eq!(member.heartbeat(), Err(UnknownMemberId));
    });
}

#[test]
fn the_last_member_to_leave_empties_the_group_at_every_version() {
    Target::connect().at_each_version::<LeaveGroupRequest>(|client, _| {
        let mut group = Group::new(client);
        let mut member = group.with_one_member();
        assert_eq!(member.leave(), Ok(()));
        assert_eq!(group.state(), "Empty");
        assert_eq!(member.leave(), Err(UnknownMemberId));
    });
}

#[test]
fn a_join_that_does_not_fit_is_refused_and_disturbs_nobody() {
    let client = Target::connect();
    let group = Group::new(&client);
    let mut resident = group.with_one_member();
    let new = || group.member();
    for (case, mut member, error) in [
        ("no group id", Member { group: text(""), ..new() }, InvalidGroupId),
        ("an id never issued", Member { id: text("stranger"), ..new() }, UnknownMemberId),
        ("a short session", Member { session_timeout_ms: 1, ..new() }, InvalidSessionTimeout),
        ("a long session", Member { session_timeout_ms: i32::MAX, ..new() }, InvalidSessionTimeout),
        ("another type", Member { protocol_type: "connect", ..new() }, InconsistentGroupProtocol),
        ("another protocol", Member { protocols: vec!["x"], ..new() }, InconsistentGroupProtocol),
        ("no protocol", Member { protocols: vec![], ..new() }, InconsistentGroupProtocol),
    ] {
        assert_eq!(member.join_once(), Err(error), "{case}");
    }
    assert_eq!(resident.heartbeat(), Ok(()));
}

#[test]
fn a_sync_checks_member_generation_and_protocol() {
    let client = Target::connect();
    let mut member = Group::new(&client).with_one_member();
    member.protocols = vec!["roundrobin"];
    assert_eq!(member.sync(&[]), Err(InconsistentGroupProtocol));
    member.generation += 1;
    assert_eq!(member.sync(&[]), Err(IllegalGeneration));
    member.id = text("stranger");
    assert_eq!(member.sync(&[]), Err(UnknownMemberId));
}

#[test]
fn the_group_picks_a_protocol_that_every_member_has() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let mut leader = Member { protocols: vec!["range", "sticky"], ..group.member() };
    leader.join_alone();
    group.admit(&mut leader, &mut Member { protocols: vec!["other", "sticky"], ..group.member() });
    assert_eq!(leader.join().unwrap().protocol_name, Some(text("sticky")));
}

#[test]
fn a_silent_member_is_removed() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let mut member = Member { session_timeout_ms: 300, ..group.member() };
    member.join().unwrap();
    group.await_state("Empty");
    assert_eq!(member.heartbeat(), Err(UnknownMemberId));
}

#[test]
fn heartbeats_keep_a_member_beyond_its_session_timeout() {
    let client = Target::connect();
    let mut member = Member { session_timeout_ms: 2000, ..Group::new(&client).member() };
    member.join_alone();

    let mut witnesses = Group::new(&client);
    Member { session_timeout_ms: 3000, ..witnesses.member() }.join_alone();
    wait_for("a longer session to lapse", || {
        assert_eq!(member.heartbeat(), Ok(()));
        witnesses.state() == "Empty"
    });
}
