//! The offsets that a group has accepted.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

pub struct Tally {
    partitions: Vec<Partition>,
    accepted: u64,
    is_dry: bool,
}

struct Partition {
    end: i64,
    accepted: Vec<Range<i64>>,
}

impl Tally {
    pub fn new(end_offsets: Vec<i64>) -> Self {
        let partitions = end_offsets.into_iter().map(|end| Partition { end, accepted: vec![] });
        Self { partitions: partitions.collect(), accepted: 0, is_dry: false }
    }

    pub fn acquire(&mut self, partition: i32, offsets: &Range<i64>) -> Result<()> {
        let end = self.partition(partition)?.end;
        ensure!(offsets.end <= end, "partition {partition} holds more than was sent");
        self.is_dry |= offsets.end == end;
        Ok(())
    }

    /// For offsets whose accept the broker has confirmed.
    pub fn accept(&mut self, partition: i32, offsets: Range<i64>) -> Result<()> {
        self.accepted += u64::try_from(offsets.end - offsets.start)?;
        self.partition(partition).map(|it| it.accepted.push(offsets))
    }

    pub fn accepted(&self) -> u64 {
        self.accepted
    }

    /// Whether some partition's last record is handed out.
    pub fn is_dry(&self) -> bool {
        self.is_dry
    }

    /// Fails unless each partition was accepted from its start, each offset once.
    pub fn verify(self) -> Result<()> {
        for (partition, Partition { mut accepted, .. }) in self.partitions.into_iter().enumerate() {
            accepted.sort_unstable_by_key(|it| it.start);
            let mut due = 0;
            for Range { start, end } in accepted {
                ensure!(start >= due, "offset {start} of partition {partition} was accepted twice");
                ensure!(start == due, "offset {due} of partition {partition} was skipped");
                due = end;
            }
        }
        Ok(())
    }

    fn partition(&mut self, partition: i32) -> Result<&mut Partition> {
        self.partitions.get_mut(partition as usize).context("a fetch got the wrong partition")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_offset_must_be_accepted_once_in_any_order() {
        let cases = [([5..9, 0..5], true), ([0..5, 4..9], false), ([0..5, 6..9], false)];
        for (ranges, is_right) in cases {
            let mut tally = Tally::new(vec![20]);
            ranges.iter().for_each(|it| tally.accept(0, it.clone()).unwrap());
            assert_eq!(tally.verify().is_ok(), is_right, "{ranges:?}");
        }
    }
}
