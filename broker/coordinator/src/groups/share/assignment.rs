//! Which partitions each member fetches from.

use std::collections::BTreeMap;

use tierlog_protocol::PartitionId;

use super::Share;
use crate::groups::Partitions;
use crate::{Text, Topic};

/// A partition has at least this many members, if there are so many. Its work then goes on when
/// some die or are slow, and still an append wakes only a few in a large group.
const MIN_MEMBERS: usize = 16;

impl Share {
    pub(super) fn assignment(&self, topics: &BTreeMap<Text, Topic>, member: &str) -> Partitions {
        let names = self.members.get(member).into_iter().flat_map(|it| &it.topics);
        let mut partitions = Partitions::new();
        for (name, topic) in names.filter_map(|name| topics.get_key_value(name)) {
            let readers = || self.members.iter().filter(|(_, it)| it.topics.contains(name));
            let rank = readers().take_while(|(id, _)| ***id != *member).count();
            let own = share_of(rank, readers().count(), topic.partitions);
            partitions.extend(own.map(|index| PartitionId { topic: topic.id, index }));
        }
        partitions
    }
}

/// The members stand in a ring, and each partition takes the next few.
fn share_of(rank: usize, members: usize, partitions: u32) -> impl Iterator<Item = u32> {
    let width = members.div_ceil(partitions.max(1) as usize).max(MIN_MEMBERS);
    (0..partitions).filter(move |&index| {
        let first = index as usize * width % members;
        (rank + members - first) % members < width
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_member_has_work_and_every_partition_has_many_members() {
        for members in [1, 2, 16, 17, 40, 200, 1000] {
            for partitions in [1, 3, 12, 100] {
                let shares =
                    (0..members).map(|it| Vec::from_iter(share_of(it, members, partitions)));
                let (shares, case) = (Vec::from_iter(shares), (members, partitions));
                let sizes = || shares.iter().map(Vec::len);
                assert!(sizes().min() >= Some(1), "{case:?}");
                assert!(sizes().max().unwrap() - sizes().min().unwrap() <= 1, "{case:?}");
                for index in 0..partitions {
                    let readers = shares.iter().filter(|it| it.contains(&index)).count();
                    let expected = members.min(members.div_ceil(partitions as usize).max(16));
                    assert_eq!(readers, expected, "{case:?}");
                }
            }
        }
    }
}
