//! The most that all partitions together ever hold on disk, and outside the bucket.
//!
//! A level is what has arrived, which the flows tell, less what has departed, which each partition
//! reports. Their sum is sampled at a prime number of points, so that no cycle of rolls hides its
//! peak between them.

use tierlog_protocol::Moment;

use crate::ORIGIN;
use crate::flow::millis;
use crate::script::{Script, Timeline};

const POINTS: usize = (1 << 19) - 1;

#[derive(Debug)]
pub struct Peaks {
    points_per_ms: f64,
    /// What has departed since the point before.
    departed: Vec<[i64; 2]>,
}

impl Peaks {
    pub fn new(timeline: Timeline) -> Self {
        let points_per_ms = POINTS as f64 / millis(timeline.end.since(ORIGIN));
        Self { points_per_ms, departed: vec![[0; 2]; POINTS + 2] }
    }

    pub fn depart(&mut self, at: Moment, bytes: [i64; 2]) {
        let point = ((at.millis() - ORIGIN.millis()) as f64 * self.points_per_ms + 1.0) as usize;
        add(&mut self.departed[point], bytes);
    }

    pub fn absorb(&mut self, other: &Self) {
        self.departed.iter_mut().zip(&other.departed).for_each(|(own, other)| add(own, *other));
    }

    /// The peaks of each period.
    pub fn find(&self, script: &Script) -> Vec<[u64; 2]> {
        let timeline = script.timeline;
        let mut changes: Vec<(f64, f64)> = Vec::new();
        for pieces in script.parts.iter().map(|part| &part.flow.pieces) {
            let rates = [0.0].into_iter().chain(pieces.iter().map(|piece| piece.rate));
            let steps = pieces.iter().zip(rates).filter(|(piece, before)| piece.rate != *before);
            changes.extend(steps.map(|(it, before)| {
                ((it.start.millis() - ORIGIN.millis()) as f64, it.rate - before)
            }));
        }
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));

        let (mut changes, mut peaks) =
            (changes.into_iter().peekable(), vec![[0; 2]; timeline.periods()]);
        let (mut since, mut arrived, mut rate, mut departed) = (0.0, 0.0, 0.0, [0; 2]);
        let (first, period_ms) = (timeline.period_of(ORIGIN), millis(timeline.period));
        for (point, bytes) in self.departed[..=POINTS].iter().enumerate() {
            let now = point as f64 / self.points_per_ms;
            while let Some((at, change)) = changes.next_if(|&(at, _)| at <= now) {
                (since, arrived, rate) = (at, arrived + rate * (at - since), rate + change);
            }
            add(&mut departed, *bytes);
            let level = departed.map(|gone| (arrived + rate * (now - since) - gone as f64) as u64);
            let period = (first + (now / period_ms) as usize).min(peaks.len() - 1);
            peaks[period] = [0, 1].map(|it| level[it].max(peaks[period][it]));
        }
        peaks
    }
}

fn add(sum: &mut [i64; 2], bytes: [i64; 2]) {
    *sum = [sum[0] + bytes[0], sum[1] + bytes[1]];
}
