use std::time::Duration;

use tierlog_protocol::{Moment, Offset};
use tierlog_storage::Next;

use super::forecast::{Backlog, Forecast};
use super::pace::Rates;
use super::track::{Look, Track};
use super::{Cause, Reset, Trend};

const WINDOW: Duration = Duration::from_secs(60);

fn at(second: u64) -> Moment {
    Moment::ZERO + Duration::from_secs(second)
}

fn offset(raw: u64) -> Offset {
    Offset::new(raw as i64).unwrap()
}

/// A group without members, which has just committed.
fn look(second: u64, committed: u64, start: u64, end: u64) -> Look<'static> {
    Look {
        at: at(second),
        committed: offset(committed),
        committed_at: at(second),
        reader_committed_at: at(second),
        start: offset(start),
        end: offset(end),
        appended_bytes: end * 100,
        has_reader: false,
        resets: &[],
    }
}

fn missed(track: &mut Track, look: Look) -> Vec<(Cause, i64, i64)> {
    let ranges = track.advance(&look, WINDOW).into_iter();
    ranges.map(|(cause, range)| (cause, range.start.get(), range.end.get())).collect()
}

#[test]
fn rates_are_exact_whatever_the_rhythm_of_commits() {
    for rhythm in [1, 5, 7, 30] {
        let mut track = Track::new(Offset::ZERO, Offset::ZERO);
        for second in 0..300 {
            let last = second / rhythm * rhythm;
            let look = Look {
                reader_committed_at: at(last),
                ..look(second, last * 3000, 0, second * 4000)
            };
            track.advance(&look, WINDOW);
            let rates = track.rates(&look, WINDOW);
            assert_eq!(rates.is_some(), second >= 10);
            if second >= 60 {
                let expected = Rates { arrival: 4000.0, bytes: 400_000.0, consumption: 3000.0 };
                assert_eq!(rates, Some(expected), "every {rhythm} s, at {second} s");
            }
        }
    }
}

#[test]
fn jumping_over_lost_offsets_is_not_consuming_them() {
    let mut track = Track::new(Offset::ZERO, Offset::ZERO);
    let rates =
        [look(0, 0, 0, 9000), look(5, 0, 8000, 9000), look(10, 8100, 8000, 9000)].map(|it| {
            track.advance(&it, WINDOW);
            track.rates(&it, WINDOW)
        });
    assert_eq!(rates[2].unwrap().consumption, 10.0);
}

#[test]
fn a_backlog_drains_or_is_overtaken_by_its_rates() {
    let seconds = |it: Option<u64>| it.map(Duration::from_secs);
    let cases = [
        // (lag, behind, behind at the commit, rates), (trend, drain, loss in)
        ((0, 0, 0, None), (Trend::CaughtUp, Some(0), None)),
        ((9, 4, 0, Some((1, 0))), (Trend::KeepingUp, Some(0), None)),
        ((900, 9, 5, Some((100, 98))), (Trend::KeepingUp, Some(0), None)),
        ((9000, 9, 9, None), (Trend::Measuring, None, None)),
        ((9000, 9, 9, Some((4000, 3000))), (Trend::FallingBehind, None, Some(400))),
        ((9000, 99, 99, Some((4000, 4000))), (Trend::FallingBehind, None, None)),
        ((9000, 9, 9, Some((4000, 5000))), (Trend::Draining, Some(9), None)),
        ((9, 99, 0, Some((0, 0))), (Trend::Stalled, None, Some(100))),
    ];
    for (case @ (lag, behind, at_commit, rates), (trend, drain, loss_in)) in cases {
        let backlog = Backlog {
            lag,
            behind: Duration::from_secs(behind),
            behind_at_commit: Duration::from_secs(at_commit),
            rates: rates.map(|(arrival, consumption): (u32, u32)| Rates {
                arrival: arrival.into(),
                bytes: 0.0,
                consumption: consumption.into(),
            }),
            has_reader: true,
            is_overtaken: false,
            headroom: seconds(Some(100)),
        };
        let expected = Forecast { trend, drain: seconds(drain), loss_in: seconds(loss_in) };
        assert_eq!(backlog.forecast(WINDOW), expected, "{case:?}");
    }
}

#[test]
fn a_group_that_has_stopped_is_not_keeping_up_just_because_little_is_kept() {
    let waiting = Backlog {
        lag: 600,
        behind: Duration::from_secs(12),
        behind_at_commit: Duration::ZERO,
        has_reader: true,
        is_overtaken: false,
        rates: Some(Rates { arrival: 50.0, bytes: 0.0, consumption: 0.0 }),
        headroom: None,
    };
    let others = [
        Backlog { has_reader: false, ..waiting },
        Backlog { is_overtaken: true, ..waiting },
        Backlog { headroom: Some(Duration::from_secs(18)), ..waiting },
    ];
    assert_eq!(waiting.forecast(WINDOW).trend, Trend::KeepingUp);
    assert_eq!(others.map(|it| it.forecast(WINDOW).trend), [Trend::Stalled; 3]);
}

#[test]
fn each_removed_offset_is_reported_once() {
    let mut track = Track::new(offset(10), Offset::ZERO);
    assert_eq!(missed(&mut track, look(0, 10, 10, 99)), []);
    assert_eq!(missed(&mut track, look(1, 10, 30, 99)), [(Cause::Removed, 10, 30)]);
    assert_eq!(missed(&mut track, look(2, 10, 30, 99)), []);
    assert_eq!(missed(&mut track, look(3, 10, 45, 99)), [(Cause::Removed, 30, 45)]);
    assert_eq!(missed(&mut track, look(4, 60, 70, 99)), [(Cause::Removed, 60, 70)]);
}

#[test]
fn a_marker_that_expires_is_no_loss() {
    let mut track = Track::new(offset(10), Offset::ZERO);
    track.found(Next { offset: offset(11), appended: None });
    assert_eq!(missed(&mut track, look(0, 10, 11, 11)), []);
}

/// The group has committed 10, the log begins at 30, and a client with its reader's id lacks 25.
#[test]
fn a_reset_is_a_groups_own_if_its_commits_stop_there_or_leap_over_it() {
    let (removed, skipped) = ((Cause::Removed, 25, 30), (Cause::Skipped, 30, 99));
    let cases: [(_, _, &[u64], &[_]); 6] = [
        ("it is still working through what it has", 99, &[10, 20], &[]),
        ("it had those records", 99, &[20, 27, 99], &[]),
        ("one commit spans them, and lands among the skipped", 99, &[20, 50, 99], &[]),
        ("it goes on from the start", 30, &[20, 35], &[removed]),
        ("it jumps to the end, and waits there", 99, &[20, 25, 25], &[removed, skipped]),
        ("it jumps and commits between two looks", 99, &[99, 99], &[removed, skipped]),
    ];
    for (case, resumed, commits, expected) in cases {
        let (connection, resumed) = (([127, 0, 0, 1], 1).into(), Some(offset(resumed)));
        let reset =
            [Reset { at: at(0), connection, wanted: offset(25), start: offset(30), resumed }];
        let mut track = Track::new(offset(10), Offset::ZERO);
        let found = (0..).zip(commits).flat_map(|(second, &committed)| {
            // The group may get there long after the reset is forgotten.
            let resets = if second == 0 { &reset[..] } else { &[] };
            missed(&mut track, Look { has_reader: true, resets, ..look(second, committed, 30, 99) })
        });
        assert_eq!(Vec::from_iter(found), expected, "{case}");
    }
}

#[test]
fn a_reader_that_has_stopped_committing_loses_from_its_commit() {
    let mut track = Track::new(offset(10), Offset::ZERO);
    let stuck = |second| Look { has_reader: true, committed_at: at(0), ..look(second, 10, 30, 99) };
    assert_eq!(missed(&mut track, stuck(60)), []);
    assert_eq!(missed(&mut track, stuck(61)), [(Cause::Removed, 10, 30)]);
}
