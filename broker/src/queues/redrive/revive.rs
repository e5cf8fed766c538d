//! The step of a redrive that a partition's leader takes.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_coordinator::queues::{Letters, Progress};
use tierlog_protocol::{ErrorCode, Offset, PartitionId};

use crate::broker::Broker;
use crate::peers::Question;
use crate::queues::Queue;
use crate::refusal::Refusal;

/// For the leader of `partition`. See [`Progress::redrive`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Revive {
    pub(super) group: Arc<str>,
    pub(super) partition: PartitionId,
    pub(super) read: Letters,
    pub(super) sources: Vec<Offset>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Revived {
    pub(super) missing: u64,
    pub(super) has_room: bool,
}

impl Question for Revive {
    const NAME: &str = "revive";
    const PATIENCE: Duration = Duration::from_secs(25);
    type Answer = Revived;

    async fn answer(self, broker: &Broker) -> Result<Revived, Refusal> {
        let queue =
            broker.queues.open(&self.group, broker.partitions.catalog().led(self.partition)?);
        queue.saved(1).await?;
        let redrive = |progress: &mut Progress| {
            let taken = "another redrive of the group is under way";
            let missing = progress.redrive(&self.read, &self.sources);
            let missing = missing.ok_or(Refusal::new(ErrorCode::ConcurrentTransactions, taken))?;
            Ok::<_, Refusal>(Revived { missing, has_room: progress.has_room_to_redrive() })
        };
        let (revived, revision) = queue.change(redrive).ok_or(Queue::MOVED)??;
        queue.saved(revision).await.map(|()| revived)
    }
}
