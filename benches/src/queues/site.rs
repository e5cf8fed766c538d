//! A running broker with its backlogs, and one trial on it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tierlog_load::{self as load, Moved};

use super::Options;
use super::case::{Backlog, Case};
use crate::versus::broker::{Broker, Rig};
use crate::versus::contender::Contender;
use crate::versus::results::Figure;
use crate::versus::rounds;
use crate::versus::trial::{self, Measured};

/// The load of each case between two looks at the compilers.
const WARMING_SPELL: Duration = Duration::from_secs(3);
/// What is left of a trial is not worth a new group below this.
const SHORTEST_PASS: Duration = Duration::from_millis(100);
/// Otherwise each new group would wait a second for its assignment, outside the timed part.
const ASSIGN_AT_ONCE: &str = "group.share.assignment.interval.ms=0";

pub struct Site<'a> {
    options: &'a Options,
    broker: Broker,
    backlogs: BTreeMap<Case, Backlog>,
}

/// Timed passes, added up.
#[derive(Default)]
struct Sum {
    records: u64,
    elapsed: Duration,
    broker: Duration,
    client: Duration,
    compiling: Duration,
}

impl<'a> Site<'a> {
    /// With every chosen case's backlog written, and a JVM warm.
    pub fn start(contender: Contender, folder: &Path, options: &'a Options) -> Result<Self> {
        let mut settings = Vec::from_iter(options.set.iter().map(String::as_str));
        if contender.is_kafka() {
            settings.push(ASSIGN_AT_ONCE);
            settings.extend(options.kafka_set.iter().map(String::as_str));
        }
        let broker = Broker::start(contender, folder, &settings)?;
        let backlog = |case: Case| Ok((case, case.backlog(&broker, options)?));
        let backlogs = options.cases().into_iter().map(backlog).collect::<Result<_>>()?;
        let site = Self { options, broker, backlogs };
        if contender.is_kafka() {
            rounds::warm_jvms(options.jit_limit, || site.spell())?;
        }
        Ok(site)
    }

    pub fn trial(&self, case: Case) -> Result<Vec<Figure>> {
        let mut sum = Sum::default();
        self.work(case, self.options.duration, &mut sum)?;
        let Sum { records, elapsed, broker, client, .. } = sum;
        let moved = Moved { operations: records, records, bytes: 0, elapsed };
        let mut figures = Measured { moved, broker, client }.by_operation("record");
        if self.broker.contender.is_kafka() {
            figures.push(rounds::compiling_figure(sum.compiling_share()));
        }
        Ok(figures)
    }

    /// The records a second over all cases, and the share of the CPU time that went to compiling.
    fn spell(&self) -> Result<(f64, f64)> {
        let mut sum = Sum::default();
        self.backlogs.keys().try_for_each(|&case| self.work(case, WARMING_SPELL, &mut sum))?;
        Ok((sum.records as f64 / sum.elapsed.as_secs_f64(), sum.compiling_share()))
    }

    /// Whenever a partition runs dry the clock stops, and a new group starts on the same backlog.
    fn work(&self, case: Case, mut left: Duration, sum: &mut Sum) -> Result<()> {
        let (Backlog { topic, batch }, broker) = (&self.backlogs[&case], &self.broker);
        while left >= SHORTEST_PASS {
            let mut crew = load::share(topic, batch, case.workers(self.options), left)?;
            // So that what compiles while the broker settles is not put down to the pass.
            broker.settle()?;
            let (pass, share) =
                broker.gauge().compiling_share(|| trial::measure(broker, &mut crew))?;
            crew.leave()?;
            left = left.saturating_sub(pass.moved.elapsed);
            sum.add(&pass, share);
        }
        Ok(())
    }
}

impl Sum {
    fn add(&mut self, pass: &Measured, compiling_share: f64) {
        self.records += pass.moved.records;
        self.elapsed += pass.moved.elapsed;
        self.broker += pass.broker;
        self.client += pass.client;
        // A pass that took less than a tick has no share.
        if compiling_share.is_finite() {
            self.compiling += pass.broker.mul_f64(compiling_share);
        }
    }

    fn compiling_share(&self) -> f64 {
        self.compiling.div_duration_f64(self.broker)
    }
}
