//! How soon every partition takes a write again after `kill -9` of a broker.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tierlog_load::{self as load, Accepted, Batch};

use super::members::Cluster;
use super::options::{CONTENDERS, Options, Part};
use crate::spread::Spread;
use crate::versus::broker::Rig;
use crate::versus::contender::Contender;
use crate::versus::results::Better::{Aside, Lower, Neither};
use crate::versus::results::{Figure, Results};
use crate::versus::rounds::{Arena, Rounds};
use crate::versus::tables::Table;

const PATIENCE: Duration = Duration::from_mins(3);

const TABLE: Table = Table {
    heading: "Failover",
    columns: CONTENDERS,
    compares: true,
    note: "The broker that is killed is also the controller. The times include noticing that it is gone, with default timeouts. JVMs are not warmed.",
};

/// Each trial has a cluster of its own, and no other is up.
struct NewClusters<'a> {
    folder: &'a Path,
}

pub fn run(options: &Options, folder: &Path) -> Results<Table> {
    let mut results = Results::new(TABLE, format!("Rounds: {}.", options.failovers));
    let mut contenders = options.contenders();
    contenders.retain(|it| {
        options.runs(if it.is_kafka() { Part::KafkaFailover } else { Part::Failover })
    });
    if !contenders.is_empty() {
        let (title, measured) = (&format!("{} partitions", options.partitions), options.failovers);
        let mut clusters = NewClusters { folder: &folder.join("failover") };
        let rounds = Rounds { title, contenders: &contenders, measured, warm_ups: 0 };
        rounds.play(&mut clusters, &options.partitions, &mut results);
    }
    results
}

impl Arena for NewClusters<'_> {
    /// The number of partitions.
    type Workload = i32;

    fn is_warm(&self, _: Contender) -> bool {
        false
    }

    fn discard(&mut self, _: Contender) {}

    fn trial(
        &mut self,
        &partitions: &i32,
        contender: Contender,
        _round: Option<u32>,
    ) -> Result<Vec<Figure>> {
        fail_over(Cluster::start(contender, self.folder)?, partitions)
    }
}

fn fail_over(mut cluster: Cluster, partitions: i32) -> Result<Vec<Figure>> {
    let (batch, creating) = (Batch::new(1, 100)?, Instant::now());
    let topic = cluster.create(partitions).context("cannot create the topic")?;
    let sweep = |cluster: &Cluster| load::sweep(&topic, &batch, &cluster.addresses(), PATIENCE);
    let first = sweep(&cluster).context("the first write failed")?;
    cluster.await_replicas(&topic)?;
    cluster.settle()?;

    let quiet = Instant::now();
    let before = sweep(&cluster).context("the second write failed")?;
    cluster.await_replicas(&topic)?;
    cluster.settle()?;

    let victim = cluster.controller()?;
    let led = topic.placements()?.iter().filter(|it| it.leader == Some(victim)).count();
    let killed = Instant::now();
    cluster.kill(victim)?;
    let after = sweep(&cluster).context("after the kill")?;
    let lost = before.iter().zip(&after).filter(|(old, new)| new.offset <= old.offset).count();
    ensure!(lost == 0, "{lost} partitions lost a record that they had acknowledged");

    let outage = seconds(killed, &after)?;
    Ok(vec![
        Lower.figure("from `kill -9` until all have taken a write, s", outage.most),
        Lower.figure("until half have, s", outage.median),
        Neither.figure("a write to all without a kill, s", seconds(quiet, &before)?.most),
        Neither.figure("partitions that the killed broker led", led as f64),
        Aside.figure("from creation until all hold a record, s", seconds(creating, &first)?.most),
    ])
}

fn seconds(since: Instant, writes: &[Accepted]) -> Result<Spread> {
    Spread::of(writes.iter().map(|it| (it.at - since).as_secs_f64()).collect()).context("no write")
}
