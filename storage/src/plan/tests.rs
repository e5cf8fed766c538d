use std::time::Duration;

use tierlog_protocol::Offset;

use super::*;
use crate::tests::rig::CONFIG;

fn at(seconds: u32) -> Moment {
    Moment::from_millis(i64::from(seconds) * 1000)
}

fn seconds(seconds: u64) -> Option<Duration> {
    Some(Duration::from_secs(seconds))
}

fn mark(segments: u32) -> Mark {
    Mark { offset: Offset::ZERO + segments, bytes: u64::from(segments) * 100 }
}

/// Four segments of 100 bytes, appended at 10, 20, 30 and 40 seconds. The last one is active.
struct Case {
    segments: Vec<Summary>,
    layout: Layout,
    config: LogConfig,
}

impl Case {
    fn new(age: Option<Duration>, bytes: Option<u64>) -> Self {
        let segment = |number| {
            let time = at(10 * (number + 1));
            Summary {
                start: mark(number),
                end: mark(number + 1),
                max_timestamp: time,
                first_append: time,
                last_append: time,
                cleaned: None,
            }
        };
        let layout = Layout {
            bounds: Bounds::default(),
            high_watermark: mark(4),
            stable: mark(4),
            tiered_end: mark(0),
            condemned: mark(0),
            saved: 0,
            active: segment(3),
        };
        Self {
            segments: (0..3).map(segment).collect(),
            layout,
            config: LogConfig { retention: Retention { age, bytes }, ..CONFIG },
        }
    }

    fn plan(&self, now: u32) -> Plan {
        plan(
            &self.config,
            at(now),
            self.layout,
            self.segments.iter().copied(),
            self.segments.iter().copied(),
        )
    }

    /// The start and the local start after the plan, in segments.
    fn starts(&self, now: u32) -> (i64, i64) {
        let bounds = self.plan(now).trim.unwrap_or_default();
        (bounds.start.offset.get(), bounds.local_start.offset.get())
    }
}

#[test]
fn segments_expire_oldest_first_and_the_plan_says_when_the_next_will() {
    let case = Case::new(seconds(100), None);
    assert_eq!([109, 110, 129, 130].map(|now| case.starts(now).0), [0, 1, 2, 3]);
    assert_eq!([0, 110, 130].map(|now| case.plan(now).next), [110, 120, 140].map(at));
    assert_eq!([139, 140].map(|now| case.plan(now).roll), [false, true]);
}

#[test]
fn a_limit_on_size_keeps_at_least_that_much() {
    assert_eq!(
        [400, 301, 300, 101, 100].map(|limit| Case::new(None, Some(limit)).starts(50).0),
        [0, 0, 1, 2, 3]
    );
}

#[test]
fn retention_never_passes_the_high_watermark() {
    let mut case = Case::new(seconds(1), None);
    case.layout.high_watermark = mark(1);
    assert_eq!(case.starts(1000), (1, 1));
}

#[test]
fn a_backfill_outlasts_its_append_by_the_grace_and_no_timestamp_means_the_time_of_append() {
    let mut case = Case::new(seconds(100), None);
    case.config.retention_grace = Duration::from_secs(5);
    case.segments[0].last_append = at(500);
    assert_eq!([504, 505].map(|now| case.starts(now).0), [0, 3]);

    case.segments[0].max_timestamp = Moment::from_millis(-1);
    assert_eq!([599, 600].map(|now| case.starts(now).0), [0, 3]);
}

#[test]
fn only_what_the_manifest_lists_is_evicted() {
    let mut case = Case::new(None, None);
    case.config.local_retention.age = seconds(15);
    case.layout.tiered_end = mark(2);
    assert_eq!([24, 25, 35, 1000].map(|now| case.starts(now)), [(0, 0), (0, 1), (0, 2), (0, 2)]);
}

#[test]
fn a_long_backlog_is_evicted_in_large_steps_unless_the_disk_is_short() {
    let local_start = |uploaded, condemned| {
        let mut case = Case::new(None, None);
        (case.config.tiered, case.config.local_retention.age) = (true, seconds(1));
        (case.layout.active.start, case.layout.stable) = (mark(130), mark(130));
        (case.layout.tiered_end, case.layout.condemned) = (mark(uploaded), mark(condemned));
        case.starts(1000).1
    };
    assert_eq!([local_start(1, 0), local_start(2, 0), local_start(1, 1)], [0, 2, 1]);
}

#[test]
fn uploads_begin_after_the_manifest_and_end_at_the_last_stable_offset() {
    let mut case = Case::new(None, None);
    (case.layout.tiered_end, case.layout.stable) = (mark(1), mark(2));
    assert_eq!(uploads(case.layout, case.segments.iter().copied()), case.segments[1..2]);
}
