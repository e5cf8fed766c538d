//! A topic's rate over time, in pieces within which it is constant.

use std::time::Duration;

use tierlog_billing::text::HOUR;
use tierlog_protocol::Moment;

use crate::scenario::Topic;
use crate::script::Timeline;
use crate::{MONTH, ORIGIN};

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub start: Moment,
    pub end: Moment,
    /// The bytes that arrived before it, and those that arrive in each of its milliseconds.
    pub before: f64,
    pub rate: f64,
}

impl Piece {
    pub fn bytes_by(&self, at: Moment) -> f64 {
        self.before
            + self.rate * (at.clamp(self.start, self.end).millis() - self.start.millis()) as f64
    }
}

/// No piece crosses the end of one of the meter's periods.
#[derive(Clone, Debug)]
pub struct Flow {
    pub pieces: Vec<Piece>,
}

impl Flow {
    /// A piece also begins at each of `cuts`.
    pub fn new(topic: &Topic, timeline: Timeline, cuts: impl Iterator<Item = Moment>) -> Self {
        let Timeline { start, end, .. } = timeline;
        let duration = end.since(ORIGIN);
        // When each burst begins and ends, with its place and its factor from then on.
        let mut edges: Vec<(Moment, bool, usize, f64)> = Vec::new();
        for (place, burst) in topic.bursts.iter().enumerate() {
            for at in burst.when.times(duration).map(|at| ORIGIN + at) {
                edges.extend([
                    (at, true, place, burst.times),
                    (at + burst.lasts, false, place, 1.0),
                ]);
            }
        }
        edges.sort_by_key(|&(at, begins, ..)| (at, begins));

        let mut knots: Vec<_> = timeline.period_starts().chain(cuts).chain([start, end]).collect();
        knots.extend(edges.iter().map(|edge| edge.0));
        knots.extend(topic.changes.iter().map(|change| ORIGIN + change.at));
        knots.retain(|knot| (start..=end).contains(knot));
        knots.sort();
        knots.dedup();

        let (mut edges, mut changes) =
            (edges.into_iter().peekable(), topic.changes.iter().peekable());
        let (mut factors, mut burst) = (vec![1.0; topic.bursts.len()], 1.0);
        let (mut base, mut before) = (topic.rate, 0.0);
        let pieces = knots.array_windows().map(|&[start, end]| {
            while let Some((_, _, place, factor)) = edges.next_if(|edge| edge.0 <= start) {
                factors[place] = factor;
                burst = factors.iter().product();
            }
            while let Some(change) = changes.next_if(|change| ORIGIN + change.at <= start) {
                base = change.rate.unwrap_or(base);
            }
            let middle = start.millis().midpoint(end.millis());
            let months = (middle - ORIGIN.millis()) as f64 / millis(MONTH);
            let hour = (middle as f64 / millis(HOUR)) as usize % 24;
            let rate =
                base / 1000.0 * burst * topic.hourly[hour] * (1.0 + topic.growth).powf(months);
            let piece = Piece { start, end, before, rate };
            before = piece.bytes_by(end);
            piece
        });
        Self { pieces: pieces.collect() }
    }

    /// The place of the piece that holds `at`, or of the nearest.
    pub fn find(&self, at: Moment) -> usize {
        self.pieces.partition_point(|piece| piece.end <= at).min(self.pieces.len() - 1)
    }

    pub fn bytes_by(&self, at: Moment) -> f64 {
        self.pieces[self.find(at)].bytes_by(at)
    }

    /// The most that arrives within any `span` that ends from `start` to `end`.
    pub fn busiest(&self, span: Duration, start: Moment, end: Moment) -> f64 {
        let within = self.pieces[self.find(start - span)..].iter().take_while(|it| it.start < end);
        let ends =
            within.flat_map(|piece| [piece.end, piece.start + span]).map(|it| it.clamp(start, end));
        ends.map(|at| self.bytes_by(at) - self.bytes_by(at - span)).fold(0.0, f64::max)
    }

    /// The highest rate from `start` to `end`, in bytes a second.
    pub fn peak(&self, start: Moment, end: Moment) -> f64 {
        let within = self.pieces[self.find(start)..].iter().take_while(|piece| piece.start < end);
        1000.0 * within.map(|piece| piece.rate).fold(0.0, f64::max)
    }
}

pub fn millis(span: Duration) -> f64 {
    span.as_millis() as f64
}
