//! One test for each way in which replicas are known to go wrong.

use std::sync::Arc;
use std::time::Duration;

use tierlog_protocol::NodeId;
use tierlog_protocol::batch::{BatchBuilder, ProducerId, Sequence};

use super::super::keyed::{COMPACTED, with_records};
use super::super::rig::{CONFIG, START, TIERED, offset};
use super::Trio;
use crate::{AppendError, Bell, Fault};

#[test]
fn a_record_is_committed_only_when_every_in_sync_replica_holds_it_durably() {
    let mut trio = Trio::new(CONFIG);
    let (term, appended) = trio.write(0, "a=1");
    trio.catch_up(1);
    while trio.ship(2).unwrap() {}
    trio.report(2);
    assert!(!term.has_committed(appended.end), "broker 2 has it only in its page cache");

    trio.catch_up(2);
    assert!(term.has_committed(appended.end));
}

/// A follower that cut its log to the watermark that it knew would drop `a=1` here.
#[test]
fn a_follower_keeps_what_was_committed_beyond_the_watermark_that_it_knew() {
    let mut trio = Trio::new(CONFIG);
    let (term, appended) = trio.write(0, "a=1");
    for follower in [1, 2] {
        while trio.ship(follower).unwrap() {}
        trio.rigs[follower].commit_all().unwrap();
    }
    [1, 2].into_iter().for_each(|follower| trio.report(follower));
    assert!(term.has_committed(appended.end));

    trio.start(1);
    assert_eq!(trio.log(1).status().unwrap().watermarks.high, offset(0));
    trio.elect(1);
    assert!(!trio.log(1).term().is_current(), "its watermark is below one that was given out");
    trio.settle();
    assert!(trio.log(1).term().is_current());
    assert_eq!(trio.values(1), ["a=1"]);
}

#[test]
fn a_follower_goes_back_epoch_by_epoch_until_it_agrees_with_its_leader() {
    let mut trio = Trio::new(CONFIG);
    trio.write(0, "a=0");
    trio.settle();
    for (leader, records) in [(0, "x=1"), (1, "b=2"), (0, "y=3"), (1, "c=4")] {
        trio.elect(leader);
        trio.write(leader, records);
    }
    trio.settle();

    for node in 0..3 {
        assert_eq!(trio.values(node), ["a=0", "b=2", "c=4"], "broker {node}");
    }
    assert_eq!(trio.rigs[0].storage().stats().truncations.get(), 2);
}

#[test]
fn a_cut_takes_the_producers_state_along_and_outlasts_the_journal() {
    let mut trio = Trio::new(CONFIG);
    let batch = |sequence, records| {
        with_records(
            BatchBuilder::new(START).with_producer(ProducerId(7), 0, Sequence(sequence)),
            records,
        )
    };
    trio.log(0).term().append(START, batch(0, "a=0")).unwrap();
    trio.settle();
    trio.log(0).term().append(START, batch(1, "lost=1")).unwrap();
    trio.rigs[0].commit_all().unwrap();
    trio.elect(1);
    trio.settle();
    trio.start(0);
    trio.elect(0);

    // Were it remembered, this would be taken for a retry and not be written.
    trio.log(0).term().append(START, batch(1, "b=1")).unwrap();
    trio.settle();
    assert_eq!(trio.values(2), ["a=0", "b=1"]);
}

#[test]
fn nothing_that_belongs_to_one_epoch_is_appended_or_confirmed_in_another() {
    let mut trio = Trio::new(CONFIG);
    let (old, appended) = trio.write(0, "lost=1");
    trio.elect(1);
    trio.write(1, "a=1");
    trio.settle();
    trio.elect(0);
    trio.settle();

    assert_eq!(trio.log(0).status().unwrap().watermarks.high, appended.end);
    assert!(matches!(
        trio.rigs[0].runtime.block_on(old.committed(appended.end)),
        Err(Fault::NotLeader)
    ));
    let late = old.append(START, with_records(BatchBuilder::new(START), "late=1"));
    assert!(matches!(late, Err(AppendError::Fault(Fault::NotLeader))));
}

#[test]
fn a_new_replica_copies_only_what_is_not_in_the_bucket() {
    let mut trio = Trio::new(TIERED);
    (0..40).for_each(|key| _ = trio.write(0, &format!("{key}={}", "v".repeat(2000))));
    trio.settle();
    trio.rigs[0].tend(0).unwrap();
    let pending = trio.log(0).backlog().unwrap().unwrap().bytes;
    trio.wipe(2);
    trio.settle();
    assert_eq!(trio.rigs[2].storage().stats().replicated_bytes.get(), pending);

    trio.elect(2);
    trio.settle();
    assert_eq!(trio.values(2).len(), 40);
}

#[test]
fn a_new_replica_takes_compacted_segments_as_they_are() {
    let mut trio = Trio::new(COMPACTED);
    (0..40).for_each(|round| _ = trio.write(0, &format!("{}={}", round % 3, "v".repeat(2000))));
    trio.settle();
    trio.rigs[0].tend(0).unwrap();
    trio.wipe(2);
    trio.settle();

    assert!(trio.values(0).len() < 20);
    assert_eq!(trio.values(2), trio.values(0));
}

#[test]
fn a_deposed_leader_neither_evicts_nor_deletes() {
    let mut trio = Trio::new(TIERED);
    (0..20).for_each(|key| _ = trio.write(0, &format!("{key}={}", "v".repeat(2000))));
    trio.settle();
    trio.elect(1);

    assert!(matches!(trio.rigs[0].tend(0), Err(Fault::NotLeader)));
    assert_eq!(trio.log(0).status().unwrap().local_start, offset(0));
    trio.settle();
    trio.rigs[1].tend(0).unwrap();
    assert_eq!(trio.values(1).len(), 20);
    trio.rigs[1].require_tidy_bucket(0).unwrap();
}

#[test]
fn a_leader_that_lacks_what_the_bucket_has_goes_on_from_there() {
    let mut trio = Trio::new(TIERED);
    (0..20).for_each(|key| _ = trio.write(0, &format!("{key}={}", "v".repeat(2000))));
    trio.settle();
    trio.rigs[0].tend(0).unwrap();
    let uploaded = trio.log(0).status().unwrap().local_start.get() as usize;
    trio.wipe(2);
    trio.in_sync = [2].into();
    trio.elect(2);
    let (rig, log) = (&trio.rigs[2], trio.log(2));
    rig.drive(rig.storage().reclaim(&log, trio.epoch())).unwrap();
    trio.write(2, "next=1");
    trio.settle();

    assert!(uploaded > 0);
    assert_eq!(trio.values(2).len(), uploaded + 1);
    assert_eq!(trio.log(0).status().unwrap().end, log.status().unwrap().end);
}

#[test]
fn a_follower_that_restarts_while_it_joins_is_not_taken_for_the_one_that_caught_up() {
    let mut trio = Trio::new(CONFIG);
    trio.in_sync.remove(&2);
    trio.inform(0);
    trio.write(0, "a=1");
    trio.catch_up(2);
    let (term, node) = (trio.log(0).term(), NodeId(2));
    assert_eq!(term.review(Duration::MAX, |_, _| true).joining, [(node, 0)]);

    trio.wipe(2);
    trio.inform(2);
    let bell = || Bell::new(&Arc::default(), 0);
    let (_intake, position) = trio.log(2).follow(trio.epoch(), bell()).unwrap();
    let _feed = term.feed(node, 1, position, bell()).unwrap();
    assert_eq!(term.review(Duration::MAX, |_, _| true).joining, [(node, 0)]);
}
