//! Where a reader stands in each partition, as text that it can bring back.
//!
//! ```text
//! <topic id>.15.20.7-3      partitions 0, 1 and 7, at the offsets 15, 20 and 3
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tierlog_protocol::Offset;

use super::MAX_PARTITIONS_READ;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// Its id, so that a topic which was made anew is not read from the old one's offsets.
    pub topic: String,
    pub offsets: BTreeMap<u32, Offset>,
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let (topic, places) = text.split_once('.')?;
        let (mut offsets, mut next) = (BTreeMap::new(), 0);
        for place in places.split('.') {
            let (partition, offset) = match place.split_once('-') {
                Some((partition, offset)) => (partition.parse().ok()?, offset),
                None => (next, place),
            };
            offsets.insert(partition, Offset::new(offset.parse().ok()?)?);
            next = u32::checked_add(partition, 1)?;
        }
        Some(Self { topic: topic.into(), offsets })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.topic)?;
        let mut next = 0;
        self.offsets.iter().try_for_each(|(&partition, offset)| {
            match std::mem::replace(&mut next, partition + 1) == partition {
                true => write!(f, ".{offset}"),
                false => write!(f, ".{partition}-{offset}"),
            }
        })
    }
}

/// Reads `0,3,8-11`. It stops just past the limit on how many can be read.
pub fn parse_partitions(text: &str) -> Option<BTreeSet<u32>> {
    let mut partitions = BTreeSet::new();
    for item in text.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = first.trim().parse::<u32>().ok()?..=last.trim().parse().ok()?;
        if range.is_empty() {
            return None;
        }
        partitions.extend(range.take(MAX_PARTITIONS_READ + 1 - partitions.len()));
    }
    Some(partitions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_as_it_was_printed() {
        for text in ["a-_b.0", "id.15.20.7-3.4", "id.2-9"] {
            assert_eq!(Cursor::parse(text).unwrap().to_string(), text);
        }
        let offsets = Cursor::parse("id.15.7-3.4").unwrap().offsets;
        assert!(offsets.iter().map(|(p, o)| (*p, o.get())).eq([(0, 15), (7, 3), (8, 4)]));
        for text in ["", "id", "id.", "id.-1", "id.1--1", "id.x", "id.4294967295-1"] {
            assert_eq!(Cursor::parse(text), None, "{text}");
        }
    }

    #[test]
    fn partitions_are_listed_with_commas_and_ranges() {
        assert_eq!(parse_partitions("3, 0,8 - 9"), Some([0, 3, 8, 9].into()));
        assert_eq!(parse_partitions("0-4294967295,7").unwrap().len(), MAX_PARTITIONS_READ + 1);
        assert_eq!(["", "2-1", "-1", "a"].map(parse_partitions), [None, None, None, None]);
    }
}
