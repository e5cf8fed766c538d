//! Gathers a cluster's meters on the broker that keeps its books.
//!
//! In each round it has every broker read its meters out, and adds the readings to meters of its own.
//! Those run on at their last levels while a partition has no leader, and are what is checkpointed.
//! So no broker's failure can leave a period without its rows, or give it two.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_billing::row::CLUSTER;
use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, NodeId, PartitionId};
use tierlog_storage::meter::{Levels, Meter, Reading, Share, Tally};

use super::Meters;
use super::checkpoints::Recovered;
use super::meters::Subject;
use crate::broker::Broker;
use crate::internal::METER_STATE;
use crate::metadata::Image;
use crate::peers::{Blob, Question};
use crate::refusal::Refusal;

/// The books stay this far behind, for a topic or an owner that is being committed elsewhere.
const MARGIN: Duration = Duration::from_secs(1);
/// For how long a broker that is up, and does not answer, holds the books back.
const MAX_WAIT: Duration = Duration::from_secs(20);

/// Asks a broker to read its meters out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadMeters {
    /// The asker's, as the leader of the checkpoints.
    epoch: LeaderEpoch,
    /// The last answer that it has from each broker. After one that it missed, idle meters are read too.
    heard: Vec<(NodeId, u64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadOut {
    number: u64,
    at: Moment,
    /// A list of subjects and readings, which would be large as JSON.
    readings: Blob,
}

impl Question for ReadMeters {
    const NAME: &str = "meters";
    type Answer = ReadOut;

    async fn answer(self, broker: &Broker) -> Result<ReadOut, Refusal> {
        let (catalog, meters) = (broker.partitions.catalog(), &broker.meters);
        let checkpoints = catalog.by_name(METER_STATE)?.topic.partitions.first();
        if checkpoints.is_some_and(|it| self.epoch < it.epoch) {
            return Err(ErrorCode::FencedLeaderEpoch.into());
        }
        let (mut last, number) = (meters.read_out.lock(), fastrand::u64(..));
        let is_whole =
            !last.replace(number).is_some_and(|last| self.heard.contains(&(broker.node, last)));
        let (at, mut readings) = (broker.storage.time().now(), Vec::new());
        for (subject, meter) in meters.all() {
            let is_own = subject == Subject::Broker(broker.node);
            // A meter that ends after this look is read once more.
            if !is_own && !meter.levels().exists {
                meters.forget(&subject);
            }
            readings.extend(
                meter
                    .take_readings(at, is_whole || is_own)
                    .into_iter()
                    .map(|it| (subject.clone(), it)),
            );
        }
        let readings = postcard::to_stdvec(&readings)
            .map_err(|it| Refusal::new(ErrorCode::UnknownServerError, it))?;
        Ok(ReadOut { number, at, readings: Blob(readings.into()) })
    }
}

#[derive(Debug)]
pub struct Collector {
    pub meters: Arc<Meters>,
    epoch: LeaderEpoch,
    /// The time up to which the books may have been closed.
    horizon: Moment,
    began: Moment,
    /// Each broker's last answer, and its time.
    heard: HashMap<NodeId, (u64, Moment)>,
    /// The latest leader that each partition has had a reading from.
    leaders: HashMap<PartitionId, LeaderEpoch>,
}

impl Collector {
    /// The checkpoints may be those of a lone broker, whose own meter becomes the cluster's.
    pub fn resume(broker: &Broker, epoch: LeaderEpoch, recovered: Recovered) -> Self {
        let (storage, image) = (&broker.storage, broker.metadata.image());
        let founded = image.partitions().map(|partition| partition.created).min();
        let horizon = recovered.heartbeat.or(founded).unwrap_or(storage.time().now());
        let (meters, mut own) = (Meters::new(CLUSTER, storage), Vec::new());
        for (subject, mut tally) in recovered.tallies.into_values() {
            tally.advance(horizon);
            match subject {
                Subject::Broker(_) => own.push(tally),
                Subject::Partition { .. } => {
                    tally.set(horizon, Share::Partition.of_levels(tally.levels()));
                    meters.track(subject, &meter(broker, tally));
                }
                _ => meters.track(subject, &meter(broker, tally)),
            }
        }
        let own = own
            .into_iter()
            .max_by_key(Tally::at)
            .unwrap_or(Tally::new(broker.cluster.meter_period, horizon));
        meters.own().resume(Some(own), |tally| {
            tally.set(horizon, Levels { exists: true, ..Levels::default() })
        });
        let (heard, leaders) = Default::default();
        Self {
            meters: Arc::new(meters),
            epoch,
            horizon,
            began: storage.time().now(),
            heard,
            leaders,
        }
    }

    /// Returns the time up to which its meters are complete, and an image that is no older.
    pub async fn collect(&mut self, broker: &Broker) -> Result<(Moment, Arc<Image>), Refusal> {
        // The books cannot go on without etcd, and meanwhile readings are safest where they are.
        broker.metadata.latest().await?;
        let (now, heard) = (
            broker.storage.time().now(),
            self.heard.iter().map(|(node, it)| (*node, it.0)).collect(),
        );
        let (mut readings, mut complete) = (Vec::new(), now);
        for (node, answer) in broker.ask_each(ReadMeters { epoch: self.epoch, heard }).await {
            if let Ok(ReadOut { number, at, readings: Blob(bytes) }) = answer
                && let Ok(own) = postcard::from_bytes::<Vec<(Subject, Reading)>>(&bytes)
            {
                readings.extend(own.into_iter().map(|(subject, reading)| (node, subject, reading)));
                self.heard.insert(node, (number, at));
            }
            let reached = self.heard.get(&node).map_or(self.began, |(_, at)| *at);
            complete = complete.min(reached.max(now - MAX_WAIT));
        }
        let latest = broker.metadata.settled().await;
        let image = latest.clone().unwrap_or_else(|_| broker.metadata.image());
        for topic in image.topics() {
            for (id, partition) in topic.with_ids() {
                self.partition(broker, id, &topic.name, partition.created);
            }
        }
        readings.sort_by_key(|(.., reading)| (reading.epoch, reading.since));
        self.absorb(broker, &image, readings);
        latest?;
        self.horizon = self.horizon.max(complete - MARGIN);
        self.retire(&image);
        Ok((self.horizon, image))
    }

    fn absorb(
        &mut self,
        broker: &Broker,
        image: &Image,
        mut readings: Vec<(NodeId, Subject, Reading)>,
    ) {
        // A partition's readings go in order of epoch, and a replica's in order of time.
        for (_, subject, reading) in &readings {
            if let (Subject::Partition { id, topic }, Some(epoch)) = (subject, reading.epoch) {
                let meter = self.partition(broker, *id, topic, reading.since);
                let is_behind = reading.tally.levels().appended < meter.levels().appended;
                let is_deposed = image.partition(*id).is_some_and(|it| epoch < it.epoch);
                let latest = self.leaders.entry(*id).or_insert(epoch);
                if *latest <= epoch && !(is_deposed && is_behind) && meter.levels().exists {
                    *latest = epoch;
                    meter.absorb(reading, Share::Partition);
                }
            }
        }
        readings.sort_by_key(|(.., reading)| (reading.since, reading.tally.at()));
        for (node, subject, reading) in readings {
            let (subject, share) = match subject {
                Subject::Partition { id, topic } => {
                    (Subject::Replica { id, topic, node }, Share::Replica)
                }
                _ => (Subject::Member(node), Share::Whole),
            };
            let empty = || {
                Tally::holding(
                    broker.cluster.meter_period,
                    reading.since.max(self.horizon),
                    Levels::default(),
                )
            };
            self.meters.get_or_insert(subject, || meter(broker, empty())).absorb(&reading, share);
        }
    }

    fn partition(
        &self,
        broker: &Broker,
        id: PartitionId,
        topic: &Arc<str>,
        created: Moment,
    ) -> Meter {
        let new =
            || meter(broker, Tally::new(broker.cluster.meter_period, created.max(self.horizon)));
        self.meters.get_or_insert(Subject::Partition { id, topic: topic.clone() }, new)
    }

    /// Ends what no broker will report the end of, as of when it was last heard of.
    fn retire(&mut self, image: &Image) {
        let unburied =
            HashSet::<_>::from_iter(image.tombstones().filter(|it| !it.is_buried).map(|it| it.id));
        self.leaders.retain(|id, _| image.partition(*id).is_some());
        for (subject, meter) in self.meters.all() {
            let mut levels = meter.levels();
            match subject {
                Subject::Partition { id, .. } if image.partition(id).is_none() => {
                    if levels.exists {
                        meter.end(Moment::MIN);
                    }
                    levels = Levels {
                        remote: levels.remote * u64::from(unburied.contains(&id.topic)),
                        ..meter.levels()
                    };
                }
                Subject::Replica { id, node, .. }
                    if image.partition(id).is_none_or(|it| !it.replicas.contains(&node)) =>
                {
                    levels.local = 0;
                }
                Subject::Member(node) if image.member(node).is_none() => levels = Levels::default(),
                Subject::Member(node) if !image.is_up(node) => {
                    (levels.exists, levels.remote) = (false, 0)
                }
                _ => {}
            }
            if levels != meter.levels() {
                meter.update(Moment::MIN, |old| *old = levels);
            }
        }
    }
}

fn meter(broker: &Broker, tally: Tally) -> Meter {
    let meter = broker.storage.new_meter(tally.at());
    meter.resume(Some(tally), |_| ());
    meter
}
