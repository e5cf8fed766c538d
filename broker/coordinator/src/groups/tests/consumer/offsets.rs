//! Who may commit, and when a consumer group's offsets go.

use ErrorCode::*;

use super::*;

#[test]
fn a_commit_from_an_earlier_epoch_counts_only_for_partitions_held_since() {
    let mut stage = Stage::new();
    let [a, b] = stage.converge([reader("a"), reader("b")]);
    stage.quit(&b, -1).unwrap();
    let [now] = stage.converge([a.clone()]);
    stage.restart();

    let (kept, gained) = (at("orders", 0, 1), at("orders", 3, 1));
    assert_eq!(stage.commit(&a.committer(), kept), Ok(()));
    assert_eq!(stage.commit(&a.committer(), gained), Err(StaleMemberEpoch));
    assert_eq!(stage.commit(&now.committer(), gained), Ok(()));
    let ahead = Reader { epoch: now.epoch + 1, ..now };
    assert_eq!(stage.commit(&ahead.committer(), kept), Err(StaleMemberEpoch));
    assert_eq!(stage.commit(&b.committer(), kept), Err(UnknownMemberId));
    assert_eq!(stage.commit(&client("outsider"), kept), Err(UnknownMemberId));
}

#[test]
fn a_transaction_commits_for_a_member_by_its_epoch_or_for_nobody() {
    let mut stage = Stage::new();
    let [a] = stage.converge([reader("a")]);
    let ahead = Reader { epoch: a.epoch + 1, ..a.clone() };
    let cases = [
        (a.committer(), Ok(())),
        (client("anonymous"), Ok(())),
        (ahead.committer(), Err(StaleMemberEpoch)),
        (reader("stranger").committer(), Err(UnknownMemberId)),
    ];
    for (client, outcome) in cases {
        let request = client.commit_request(&[at("orders", 0, 1)]);
        assert_eq!(stage.step(|it, step| it.commit_in_transaction(step, &request)), [outcome]);
    }
}

#[test]
fn offsets_expire_once_no_member_wants_them_and_the_group_with_them() {
    let mut stage = Stage::with(|config| config.consumer.session_timeout = RETENTION * 9);
    let [a] = stage.converge([Reader { topics: vec![], pattern: "ord.*", ..reader("a") }]);
    for topic in ["orders", "payments"] {
        stage.commit(&a.committer(), at(topic, 0, 7)).unwrap();
    }
    stage.restart();
    stage.wait(RETENTION + SWEEP);
    assert_eq!((stage.offset("orders", 0), stage.offset("payments", 0)), (Some(7), None));

    stage.quit(&a, -1).unwrap();
    stage.restart();
    stage.wait(RETENTION - SWEEP);
    assert_eq!(stage.offset("orders", 0), Some(7));
    stage.wait(SWEEP * 2);
    stage.compact();
    assert_eq!((stage.state(), stage.log.len()), (None, 0));
}
