//! Adding partitions to a transaction, which the first of them opens.

use tierlog_protocol::ErrorCode;

use super::{Partitions, Phase, Producer, Step, Transactions, store};
use crate::Text;

/// Each change to a transaction stores the whole list of its partitions again.
const MAX_LIST_BYTES: usize = 1 << 20;

/// Partitions, all of which exist, that a producer means to write to.
#[derive(Clone, Copy, Debug)]
pub struct Enlistment<'a> {
    pub id: &'a str,
    pub producer: Producer,
    pub partitions: &'a [(&'a str, i32)],
    /// Only ask whether they have been added.
    pub verify_only: bool,
}

impl Transactions {
    /// Says of each partition, in the order given, whether it is now in the open transaction.
    pub fn enlist(&self, step: &mut Step, request: Enlistment) -> Result<Vec<bool>, ErrorCode> {
        let (id, held) = self.find(request.id)?;
        held.require_owner(request.producer)?;
        if matches!(held.phase, Phase::Prepare(_)) {
            return Err(ErrorCode::ConcurrentTransactions);
        }
        let included = request.partitions.iter().map(|&(topic, index)| held.includes(topic, index));
        if request.verify_only || included.clone().all(|included| included) {
            return Ok(included.collect());
        }

        let mut grown = held.clone();
        if grown.phase != Phase::Ongoing {
            (grown.phase, grown.started) = (Phase::Ongoing, Some(step.now()));
        }
        for &(topic, index) in request.partitions {
            grown.partitions.entry(Text::clipped(topic)).or_default().insert(index);
        }
        if MAX_LIST_BYTES < list_bytes(&grown.partitions) {
            return Err(ErrorCode::PolicyViolation);
        }
        store(step, id, grown);
        Ok(vec![true; request.partitions.len()])
    }
}

/// No less than `partitions` take in a record.
fn list_bytes(partitions: &Partitions) -> usize {
    partitions.iter().map(|(topic, indexes)| 8 + topic.len() + 4 * indexes.len()).sum()
}
