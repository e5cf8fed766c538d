//! A contender's three brokers, and the clean state that each trial starts from.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tempfile::TempDir;
use tierlog_load::{self as load, Topic};
use tierlog_tests::http;

use super::etcd::Etcd;
use crate::versus::broker::{Broker, Rig, delete_from};
use crate::versus::contender::{Addresses, Contender};
use crate::versus::gauge::Gauge;
use crate::versus::wait::wait_for;

const SIZE: usize = 3;
/// With more at once, Kafka on a small machine misses its own heartbeats.
const PARTITIONS_AT_ONCE: i32 = 1000;
/// Followers never stop fetching, so with many partitions a cluster may never count as idle.
const IDLE_PATIENCE: Duration = Duration::from_secs(10);

/// Killed, and its data removed, when dropped.
pub struct Cluster {
    brokers: Vec<Broker>,
    /// Kept, so that removing their data falls into no measurement.
    killed: Vec<Broker>,
    /// Tierlog's etcd and bucket.
    shared: Option<(Etcd, TempDir)>,
}

/// Of Tierlog's `GET /v1/cluster`.
#[derive(Deserialize)]
struct Status {
    brokers: Vec<IgnoredAny>,
    under_replicated_partitions: u64,
    moving_partitions: u64,
}

impl Cluster {
    /// On new directories. The logs are left under `folder`.
    pub fn start(contender: Contender, folder: &Path) -> Result<Self> {
        let folder = folder.join(format!("{contender:?}").to_lowercase());
        fs::create_dir_all(&folder)?;
        let [for_etcd, addresses @ ..] = Addresses::free::<{ SIZE + 1 }>()?;
        let mut cluster = Self { brokers: vec![], killed: vec![], shared: None };
        let (settings, arguments) = if contender.is_kafka() {
            let voters = (1..).zip(addresses).map(|(id, it)| format!("{id}@{}", it.other));
            (vec![format!("controller.quorum.voters={}", Vec::from_iter(voters).join(","))], None)
        } else {
            let bucket = TempDir::with_prefix_in("bucket-", &folder)?;
            let (etcd, bucket) = cluster.shared.insert((Etcd::start(&folder, for_etcd)?, bucket));
            let settings =
                vec![format!("etcd.endpoints={}", etcd.url), "cluster.listen=127.0.0.1:0".into()];
            (settings, Some(format!("--bucket=file://{}", bucket.path().display())))
        };
        let arguments = arguments.as_deref();
        // All at once: Kafka's first node is not ready until it has a quorum.
        for (id, at) in (1..).zip(addresses) {
            let (own, folder) = (format!("node.id={id}"), folder.join(format!("node-{id}")));
            let settings = Vec::from_iter(settings.iter().chain([&own]).map(String::as_str));
            cluster.brokers.push(Broker::spawn(
                contender,
                &folder,
                at,
                &settings,
                arguments.as_slice(),
            )?);
        }
        cluster.brokers.iter_mut().try_for_each(Broker::await_ready)?;
        cluster.await_balance().map(|()| cluster)
    }

    pub fn is_kafka(&self) -> bool {
        self.shared.is_none()
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.brokers.iter().map(|broker| broker.addresses.kafka).collect()
    }

    /// A topic with a replica on each broker, of which two must be in sync.
    pub fn create(&self, partitions: i32) -> Result<Topic> {
        let settings = BTreeMap::from([("min.insync.replicas".into(), "2".into())]);
        let (bootstrap, name) = (self.brokers[0].addresses.kafka, Topic::fresh_name());
        let mut count = partitions.min(PARTITIONS_AT_ONCE);
        let mut topic = Topic::replicated(bootstrap, &name, count, SIZE as i16, &settings)?;
        while count < partitions {
            count = partitions.min(count + PARTITIONS_AT_ONCE);
            topic.grow_to(count)?;
        }
        self.await_replicas(&topic).map(|()| topic)
    }

    /// Lends `trial` a new topic.
    pub fn with_topic<T>(
        &self,
        partitions: i32,
        trial: impl FnOnce(&Topic) -> Result<T>,
    ) -> Result<T> {
        let topic = self.create(partitions)?;
        let outcome = trial(&topic)?;
        ensure!(is_in_sync(&topic)?, "a replica fell out of sync, which spared the cluster work");
        delete_from(&self.brokers, topic)?;
        self.settle().map(|()| outcome)
    }

    pub fn await_replicas(&self, topic: &Topic) -> Result<()> {
        self.await_balance()?;
        wait_for("all replicas to be in sync", || is_in_sync(topic))
    }

    pub fn controller(&self) -> Result<SocketAddr> {
        let find = if self.is_kafka() { load::quorum_leader } else { load::controller };
        find(self.brokers[0].addresses.kafka).context("cannot find the controller")
    }

    /// Ends a broker with `kill -9`.
    pub fn kill(&mut self, address: SocketAddr) -> Result<()> {
        let place = self.brokers.iter().position(|it| it.addresses.kafka == address);
        let mut broker = self.brokers.remove(place.context("no such broker")?);
        broker.kill().map(|()| self.killed.push(broker))
    }

    /// Until each of Tierlog's brokers knows of all, and of no partition that lags or moves.
    fn await_balance(&self) -> Result<()> {
        self.brokers.iter().filter(|it| !it.contender.is_kafka()).try_for_each(|broker| {
            wait_for("the cluster to be whole", || {
                let page = http::get(&broker.addresses.other.to_string(), "/v1/cluster").body;
                let it: Status = serde_json::from_str(&page)
                    .with_context(|| format!("/v1/cluster answered {page}"))?;
                Ok(it.brokers.len() == SIZE
                    && it.under_replicated_partitions + it.moving_partitions == 0)
            })
        })
    }
}

impl Rig for Cluster {
    fn gauge(&self) -> Gauge {
        let etcd = self.shared.iter().map(|(etcd, _)| etcd.gauge());
        self.brokers.iter().map(Broker::gauge).chain(etcd).collect()
    }

    fn settle(&self) -> Result<()> {
        let (gauge, deadline) = (self.gauge(), Instant::now() + IDLE_PATIENCE);
        while !gauge.is_idle()? {
            if deadline < Instant::now() {
                eprintln!(
                    "  {} is still not idle after {IDLE_PATIENCE:?}",
                    self.brokers[0].contender
                );
                break;
            }
        }
        rustix::fs::sync();
        Ok(())
    }
}

impl Drop for Cluster {
    /// All at once: the folders of many partitions take long to remove.
    fn drop(&mut self) {
        thread::scope(|scope| {
            for broker in self.brokers.drain(..).chain(self.killed.drain(..)) {
                scope.spawn(|| drop(broker));
            }
        });
    }
}

fn is_in_sync(topic: &Topic) -> Result<bool> {
    Ok(topic.placements()?.iter().all(|it| it.in_sync_replicas == SIZE))
}
