//! Offsets committed in transactions, live and replayed from a compacted log.

use std::sync::Arc;

use tierlog_protocol::batch::Outcome::{self, Abort, Commit};
use tierlog_protocol::batch::ProducerId;

use super::stage::{GROUP, RETENTION, SWEEP, Stage, at, client};
use crate::groups::{GroupRecord, Groups, Step};
use crate::{Machine, Record};

/// Something that happens to the offset of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    Plain(i64),
    /// A producer, and the offset that it commits.
    Within(i64, i64),
    Marker(i64, Outcome),
    Deletion,
}

use Event::*;

/// The visible offset after `events`, and whether one is pending.
fn play(events: &[Event]) -> (Option<i64>, bool) {
    let mut stage = Stage::new();
    events.iter().for_each(|&event| apply(&mut stage, event));
    look(&mut stage)
}

fn look(stage: &mut Stage) -> (Option<i64>, bool) {
    let pending = stage.step(|groups, step| groups.offsets(step, GROUP).is_pending("orders", 0));
    (stage.offset("orders", 0), pending)
}

fn apply(stage: &mut Stage, event: Event) {
    match event {
        Plain(offset) => stage.commit(&client("a"), at("orders", 0, offset)).unwrap(),
        Within(producer, offset) => {
            let (client, mut step) =
                (client("a"), Step::new(stage.now, Arc::new(stage.topics.clone())));
            let request = client.commit_request(&[at("orders", 0, offset)]);
            assert_eq!(stage.groups.commit_in_transaction(&mut step, &request), [Ok(())]);
            for record in step.finish().records {
                let stored = GroupRecord::decode(&record.key(), record.value().as_deref());
                stage.groups.apply_in_transaction(ProducerId(producer), stored.unwrap());
            }
        }
        Marker(producer, outcome) => stage.groups.apply_marker(ProducerId(producer), outcome),
        Deletion => {
            _ = stage.step(|groups: &mut Groups, step| {
                groups.delete_offsets(step, GROUP, &[("orders", 0)])
            })
        }
    }
}

/// Compacts the part of `events` before the first open transaction: of its records only the last
/// that counts is left, with the markers.
fn compacted(events: &[Event]) -> Vec<Event> {
    let outcome = |place: usize| match events[place] {
        Within(producer, _) => events[place..].iter().find_map(|event| match *event {
            Marker(ended, outcome) if ended == producer => Some(outcome),
            _ => None,
        }),
        _ => Some(Commit),
    };
    let is_marker = |place: usize| matches!(events[place], Marker(..));
    let stable = (0..events.len()).find(|&it| outcome(it).is_none()).unwrap_or(events.len());
    let last = (0..stable).rfind(|&it| !is_marker(it) && outcome(it) == Some(Commit));
    let kept = (0..events.len()).filter(|&it| stable <= it || is_marker(it) || Some(it) == last);
    kept.map(|place| events[place]).collect()
}

#[test]
fn an_offset_counts_from_its_commit_marker_unless_a_later_one_has_taken_effect() {
    let cases: &[(&[Event], Option<i64>, bool)] = &[
        (&[Plain(1), Within(7, 2)], Some(1), true),
        (&[Plain(1), Within(7, 2), Marker(8, Commit)], Some(1), true),
        (&[Plain(1), Within(7, 2), Marker(7, Commit)], Some(2), false),
        (&[Plain(1), Within(7, 2), Marker(7, Abort), Marker(7, Commit)], Some(1), false),
        (&[Within(7, 2), Plain(1), Marker(7, Commit)], Some(1), false),
        (&[Within(7, 2), Within(8, 3), Marker(8, Commit), Marker(7, Commit)], Some(3), false),
        (&[Within(7, 2), Within(8, 3), Marker(8, Abort), Marker(7, Commit)], Some(2), false),
        (&[Within(7, 2), Deletion, Marker(7, Commit)], None, false),
    ];
    for &(events, visible, pending) in cases {
        assert_eq!(play(events), (visible, pending), "{events:?}");
    }
}

#[test]
fn compaction_does_not_change_what_a_log_replays_to() {
    let mut random = fastrand::Rng::with_seed(37);
    for _ in 0..500 {
        let events = Vec::from_iter((0..random.i64(1..12)).map(|offset| match random.u8(..10) {
            0 => Plain(offset),
            1 => Deletion,
            2..6 => Within(random.i64(0..3), offset),
            6..8 => Marker(random.i64(0..3), Commit),
            _ => Marker(random.i64(0..3), Abort),
        }));
        assert_eq!(play(&compacted(&events)), play(&events), "{events:?}");
    }
}

#[test]
fn a_pending_offset_keeps_its_group_from_expiring() {
    let mut stage = Stage::new();
    [Plain(1), Within(7, 2)].into_iter().for_each(|event| apply(&mut stage, event));
    stage.wait(RETENTION + SWEEP);
    apply(&mut stage, Marker(7, Commit));
    assert_eq!(look(&mut stage), (Some(2), false));
}
