//! Being one broker of several: membership, the controller, and what each leader does for its replicas.
//!
//! etcd does all consensus. A lone broker is a cluster of one, and needs none of the tasks here.

mod admin;
mod controller;
mod keeper;
mod membership;
mod steering;
#[cfg(test)]
mod tests;
mod totals;

use std::sync::Arc;

use async_trait::async_trait;
use tierlog_protocol::{LeaderEpoch, PartitionId};
use tierlog_settings::Cluster;
use tierlog_storage::Fault;

use crate::broker::Broker;
use crate::metadata::Metadata;
pub use admin::{Action, Relocation, change_member, rebalance};
pub use controller::{Reach, Reaches};
pub use membership::Membership;
pub use steering::Steering;
pub use totals::{Census, Total, Totals};

pub async fn run(broker: Arc<Broker>, settings: Cluster) {
    tokio::join!(controller::run(&broker, &settings), keeper::run(&broker, &settings));
}

/// Asks the store itself, since this broker's image may be behind.
#[derive(Debug)]
pub struct Tenure(pub Metadata);

#[async_trait]
impl tierlog_storage::Tenure for Tenure {
    async fn confirm(&self, partition: PartitionId, epoch: LeaderEpoch) -> Result<(), Fault> {
        let image = self.0.latest().await.map_err(|refusal| Fault::Bucket {
            action: "change",
            key: "objects".into(),
            cause: format!("etcd cannot confirm that this broker leads: {refusal}").into(),
        })?;
        let is_current = image.partition(partition).is_some_and(|it| it.epoch == epoch);
        is_current.then_some(()).ok_or(Fault::NotLeader)
    }
}

/// Logs the first failure of a task that keeps trying, and its recovery.
#[derive(Debug)]
struct Trouble {
    task: &'static str,
    is_failing: bool,
}

impl Trouble {
    fn of(task: &'static str) -> Self {
        Self { task, is_failing: false }
    }

    /// Returns whether `outcome` is a failure.
    fn note<T>(&mut self, outcome: &Result<T, impl std::fmt::Display>) -> bool {
        match (outcome, std::mem::replace(&mut self.is_failing, outcome.is_err())) {
            (Err(error), false) => {
                tracing::warn!("cannot {}, and will keep trying: {error}", self.task)
            }
            (Ok(_), true) => tracing::info!("can {} again", self.task),
            _ => {}
        }
        self.is_failing
    }
}
