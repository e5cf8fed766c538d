//! Throughput and latency with three replicas. The clusters stay up, so that Kafka's JVMs stay warm,
//! and one at a time is under load.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tierlog_load::{Limit, Pace, Topic};

use super::members::Cluster;
use super::options::{CONTENDERS, Options, Part};
use crate::versus::broker::Rig;
use crate::versus::catalogue::{BATCHED, Shape};
use crate::versus::contender::Contender;
use crate::versus::results::{Figure, Results};
use crate::versus::rounds::{self, Arena, Rounds};
use crate::versus::tables::Table;
use crate::versus::trial;

/// Each broker has the same share of the partitions and of the connections.
const LARGE: Shape = Shape { partitions: 6, connections: 6, ..BATCHED };
const SMALL: Shape = Shape { partitions: 24, records_per_batch: 4, ..LARGE };
const STEADY_RECORDS_PER_BATCH: u32 = 20;
/// The load between two looks at the compilers.
const WARMING_SPELL: Duration = Duration::from_secs(10);

const TABLE: Table = Table {
    heading: "Three brokers, three replicas",
    columns: CONTENDERS,
    compares: true,
    note: "`acks=all` and `min.insync.replicas=2`, with tiering off. CPU is that of all three brokers and etcd, per GiB produced.",
};

#[derive(Clone, Copy)]
enum Workload {
    Flood(Shape),
    Steady { rate: u32 },
}

struct Clusters<'a> {
    options: &'a Options,
    folder: &'a Path,
    up: BTreeMap<Contender, Cluster>,
}

pub fn run(options: &Options, folder: &Path) -> Results<Table> {
    let mut results = Results::new(TABLE, rounds::conditions(options.rounds, options.limit()));
    let mut clusters = Clusters { options, folder, up: BTreeMap::new() };
    let steady = format!("Latency at {} records/s", options.rate);
    let workloads = [
        (Part::Small, "Batches of 4 KiB, 24 partitions", Workload::Flood(SMALL)),
        (Part::Large, "Batches of 250 KiB, 6 partitions", Workload::Flood(LARGE)),
        (Part::Latency, &steady, Workload::Steady { rate: options.rate }),
    ];
    let (contenders, measured, warm_ups) =
        (&options.contenders(), options.rounds, options.warm_ups);
    for (_, title, workload) in workloads.iter().filter(|(part, ..)| options.runs(*part)) {
        Rounds { title, contenders, measured, warm_ups }.play(
            &mut clusters,
            workload,
            &mut results,
        );
    }
    results
}

impl Arena for Clusters<'_> {
    type Workload = Workload;

    /// A cluster is warmed as it starts.
    fn is_warm(&self, _: Contender) -> bool {
        true
    }

    fn discard(&mut self, contender: Contender) {
        self.up.remove(&contender);
    }

    fn trial(
        &mut self,
        workload: &Workload,
        contender: Contender,
        _round: Option<u32>,
    ) -> Result<Vec<Figure>> {
        let cluster: &Cluster = match self.up.entry(contender) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let cluster = Cluster::start(contender, self.folder)?;
                if cluster.is_kafka() {
                    warm(&cluster, self.options)?;
                }
                entry.insert(cluster)
            }
        };
        let (mut figures, compiling) = workload.run(cluster, self.options.limit())?;
        if cluster.is_kafka() {
            figures.push(rounds::compiling_figure(compiling));
        }
        Ok(figures)
    }
}

/// Three JVMs that share a few cores compile for minutes, and speed up too slowly for one short trial
/// to beat the last. So this watches the compilers instead.
fn warm(cluster: &Cluster, options: &Options) -> Result<()> {
    let limit = options.limit();
    rounds::warm_jvms(options.jit_limit, || {
        Workload::Flood(LARGE).run(cluster, Limit { duration: WARMING_SPELL / 10, ..limit })?;
        let (figures, share) =
            Workload::Flood(SMALL).run(cluster, Limit { duration: WARMING_SPELL, ..limit })?;
        Ok((figures[0].value, share))
    })
}

impl Workload {
    /// The figures, and the share of the CPU time that went to compiling.
    fn run(self, cluster: &Cluster, limit: Limit) -> Result<(Vec<Figure>, f64)> {
        let shape = if let Self::Flood(shape) = self { shape } else { LARGE };
        let trial = |topic: &Topic| match self {
            Self::Flood(_) => trial::produce(cluster, topic, shape, limit),
            Self::Steady { rate } => {
                let (duration, connections) = (limit.duration * 2, shape.connections);
                let pace = Pace { records_per_second: rate, duration, connections, consumers: 0 };
                trial::steady(cluster, topic, STEADY_RECORDS_PER_BATCH, pace)
            }
        };
        cluster
            .with_topic(shape.partitions, |topic| cluster.gauge().compiling_share(|| trial(topic)))
    }
}
