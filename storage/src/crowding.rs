//! Bounds the producers that all partitions together remember.

use crate::Storage;

impl Storage {
    /// Makes the fullest partitions forget their oldest producers, if there are over `limit` in all.
    /// Returns how many there were.
    pub fn limit_producers(&self, limit: usize) -> usize {
        let logs = self.logs();
        let counts = Vec::from_iter(logs.iter().map(|log| log.producer_count()));
        let total = counts.iter().sum();
        if total > limit {
            let share = fair_share(counts.clone(), limit - limit / 10);
            let crowded = logs.iter().zip(counts).filter(|&(_, count)| count > share);
            crowded.for_each(|(log, _)| log.keep_newest_producers(share));
        }
        total
    }
}

/// The highest cap under which `counts` add up to no more than `room`.
fn fair_share(mut counts: Vec<usize>, mut room: usize) -> usize {
    counts.sort_unstable();
    for (place, &count) in counts.iter().enumerate() {
        let share = room / (counts.len() - place);
        if count > share {
            return share;
        }
        room -= count;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fullest_give_way() {
        assert_eq!(fair_share(vec![1000, 3, 0, 500, 7], 110), 50);
        assert_eq!(fair_share(vec![3, 7], 10), usize::MAX);
    }
}
