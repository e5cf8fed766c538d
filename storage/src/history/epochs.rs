//! Which leader wrote which offsets.

use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, Offset};

/// Each epoch with its first offset. Both rise strictly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epochs(Vec<(LeaderEpoch, Offset)>);

impl Epochs {
    /// An epoch that wrote nothing is forgotten when the next begins.
    pub fn begin(&mut self, epoch: LeaderEpoch, start: Offset) {
        if self.latest() < Some(epoch) {
            self.0.pop_if(|(_, previous)| *previous == start);
            self.0.push((epoch, start));
        }
    }

    pub fn latest(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|&(epoch, _)| epoch)
    }

    /// The epoch that wrote `offset`, or that will.
    pub fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        let begun = self.0.partition_point(|&(_, start)| start <= offset);
        Some(self.0[begun.checked_sub(1)?].0)
    }

    /// The greatest epoch that is not above `asked`, and where it ends. `None` for a future epoch.
    pub fn end_of(&self, asked: LeaderEpoch, log_end: Offset) -> Option<(LeaderEpoch, Offset)> {
        let (until, later) = self.0.split_at(self.0.partition_point(|&(epoch, _)| epoch <= asked));
        match later.first() {
            Some(&(_, end)) => Some((until.last().map_or(asked, |&(epoch, _)| epoch), end)),
            None => (self.latest() == Some(asked)).then_some((asked, log_end)),
        }
    }

    /// Drops the epochs that ended at or before `start`.
    pub fn forget_before(&mut self, start: Offset) {
        let begun = self.0.partition_point(|&(_, first)| first <= start);
        self.0.drain(..begun.saturating_sub(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_ends_where_the_next_one_begins() {
        let (epoch, offset) = (|raw| LeaderEpoch::new(raw).unwrap(), |raw| Offset::ZERO + raw);
        let mut epochs = Epochs::default();
        for (begun, start) in [(1, 0), (2, 10), (3, 10), (3, 15), (5, 20)] {
            epochs.begin(epoch(begun), offset(start));
        }

        let answers = [
            Some((0, 0)),
            Some((1, 10)),
            Some((1, 10)),
            Some((3, 20)),
            Some((3, 20)),
            Some((5, 30)),
            None,
        ];
        for (asked, answer) in (0..).zip(answers) {
            let answer = answer.map(|(found, end)| (epoch(found), offset(end)));
            assert_eq!(epochs.end_of(epoch(asked), offset(30)), answer, "epoch {asked}");
        }

        epochs.forget_before(offset(12));
        assert_eq!(
            [9, 12, 20].map(|raw| epochs.at(offset(raw))),
            [None, Some(epoch(3)), Some(epoch(5))]
        );
    }
}
