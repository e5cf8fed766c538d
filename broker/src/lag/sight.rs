//! What a group's coordinator needs to know of a partition, which another broker may lead.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tierlog_coordinator::groups::Survey;
use tierlog_protocol::{NodeId, Offset, PartitionId};
use tierlog_storage::{Due, Next, Term};

use super::resets::Resets;
use crate::broker::Broker;
use crate::partitions::Catalog;
use crate::peers::Question;
use crate::refusal::Refusal;

/// A partition, and the offset that a group has committed there.
type Place = (PartitionId, Option<Offset>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub start: Offset,
    pub end: Offset,
    pub appended_bytes: u64,
}

/// A partition as its leader saw it from one place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sight {
    extent: Extent,
    next: Option<Next>,
    expiry: Option<Due>,
}

/// A log of this broker is read only when that is needed.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Here(&'a Term),
    Elsewhere(&'a Sight),
}

impl Source<'_> {
    pub fn extent(self) -> Option<Extent> {
        match self {
            Self::Here(log) => log.status().ok().map(|it| Extent {
                start: it.watermarks.start,
                end: it.watermarks.high,
                appended_bytes: log.meter().levels().appended,
            }),
            Self::Elsewhere(sight) => Some(sight.extent),
        }
    }

    pub async fn next_record(self, offset: Offset) -> Option<Next> {
        match self {
            Self::Here(log) => log.next_record(offset).await.ok(),
            Self::Elsewhere(sight) => sight.next.filter(|next| offset <= next.offset),
        }
    }

    pub fn expiry_of(self, offset: Offset) -> Option<Due> {
        match self {
            Self::Here(log) => log.expiry_of(offset),
            Self::Elsewhere(sight) => sight.expiry,
        }
    }
}

#[derive(Debug, Default)]
pub struct Sights(HashMap<Place, Sight>);

impl Sights {
    /// Asks other leaders about the partitions of `surveys`, and adds what they know to `resets`.
    pub async fn gather(
        broker: &Broker,
        catalog: &Catalog,
        surveys: &[Survey],
        resets: &mut Resets,
    ) -> Self {
        let mut asked = HashMap::<NodeId, BTreeSet<Place>>::new();
        for survey in surveys.iter().filter(|_| !broker.is_lone()) {
            let committed = survey.offsets.iter().map(|&(id, offset, _)| (id, Some(offset)));
            let assigned = survey
                .members
                .iter()
                .flat_map(|it| it.partitions.iter().flatten())
                .map(|&id| (id, None));
            for place in committed.chain(assigned) {
                let leader = catalog
                    .image
                    .partition(place.0)
                    .and_then(|it| it.leader)
                    .filter(|it| *it != broker.node);
                leader.map(|leader| asked.entry(leader).or_default().insert(place));
            }
        }
        let (asking, mut sights) =
            (asked.into_iter().map(|(node, it)| broker.ask(node, Probe(it))), HashMap::new());
        for (seen, theirs) in join_all(asking).await.into_iter().flatten() {
            sights.extend(seen);
            resets.extend(theirs);
        }
        Self(sights)
    }

    pub fn source<'a>(&'a self, catalog: &'a Catalog, place: Place) -> Option<Source<'a>> {
        catalog.led(place.0).ok().map(Source::Here).or(self.0.get(&place).map(Source::Elsewhere))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Probe(BTreeSet<Place>);

impl Question for Probe {
    const NAME: &str = "probe";
    type Answer = (Vec<(Place, Sight)>, Vec<super::resets::Listed>);

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let (catalog, mut sights) = (broker.partitions.catalog(), Vec::new());
        for place @ (id, committed) in self.0 {
            let Some(source) = catalog.led(id).ok().filter(|it| it.is_current()).map(Source::Here)
            else {
                continue;
            };
            let Some(extent) = source.extent() else { continue };
            let (from, mut next) = (committed.map(|offset| offset.max(extent.start)), None);
            if let Some(from) = from.filter(|from| *from < extent.end) {
                next = source.next_record(from).await;
            }
            let expiry =
                next.map(|next| next.offset).or(from).and_then(|offset| source.expiry_of(offset));
            sights.push((place, Sight { extent, next, expiry }));
            tokio::task::consume_budget().await;
        }
        Ok((sights, broker.lag.resets.lock().list()))
    }
}
