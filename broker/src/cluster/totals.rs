//! Adds up topics across the brokers that lead their partitions, and counts what is amiss.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tierlog_protocol::TopicId;
use tierlog_storage::meter::Levels;

use crate::broker::Broker;
use crate::partitions::{Catalog, Hosted};
use crate::peers::Question;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Total {
    pub levels: Levels,
    /// The readable offsets.
    pub records: u64,
    /// How many of its partitions these figures are from.
    pub serving: usize,
}

/// Asks for these topics, or for all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Totals(pub Option<Vec<TopicId>>);

impl Totals {
    /// The partitions of a broker that does not answer are left out.
    pub async fn gather(self, broker: &Broker) -> HashMap<TopicId, Total> {
        let mut totals = HashMap::<_, Total>::new();
        for (id, part) in broker.ask_each(self).await.into_iter().flat_map(|(_, it)| it).flatten() {
            let total = totals.entry(id).or_default();
            total.levels = [total.levels, part.levels].into_iter().sum();
            (total.records, total.serving) =
                (total.records + part.records, total.serving + part.serving);
        }
        totals
    }
}

impl Question for Totals {
    const NAME: &str = "totals";
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);
    type Answer = Vec<(TopicId, Total)>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let total = |hosted: &Hosted| {
            let serving = Vec::from_iter(hosted.logs().flat_map(|log| log.status()));
            let records =
                serving.iter().map(|it| it.watermarks.high.since(it.watermarks.start)).sum();
            (hosted.topic.id, Total { levels: hosted.levels(), records, serving: serving.len() })
        };
        let catalog = broker.partitions.catalog();
        Ok(match self.0 {
            Some(ids) => {
                ids.into_iter().flat_map(|id| catalog.by_id(id)).map(|it| total(it)).collect()
            }
            None => catalog.topics().map(|it| total(it)).collect(),
        })
    }
}

/// Of every partition in the cluster, by the metadata alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub leaderless: usize,
    pub under_replicated: usize,
    /// Those with a leader, and too few replicas in sync to take a write with `acks=all`.
    pub without_quorum: usize,
    pub moving: usize,
}

impl Census {
    pub fn of(catalog: &Catalog) -> Self {
        let mut census = Self::default();
        for hosted in catalog.topics() {
            for partition in &hosted.topic.partitions {
                census.leaderless +=
                    usize::from(partition.leader.is_none() || partition.is_recovering);
                census.under_replicated += usize::from(partition.is_under_replicated());
                census.without_quorum +=
                    usize::from(partition.leader.is_some() && !hosted.has_quorum(partition));
                census.moving += usize::from(partition.moving.is_some());
            }
        }
        census
    }
}
