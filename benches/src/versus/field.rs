//! The brokers that are up, and the rounds that they play.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;
use tierlog_load::Topic;

use super::broker::{Broker, Rig};
use super::catalogue::{Kind, Suite, Workload};
use super::contender::Contender;
use super::results::{Better, Figure, Results};
use super::rounds::{self, Arena, Rounds};
use super::{Options, bare, trial};

pub struct Field<'a> {
    options: &'a Options,
    folder: &'a Path,
    /// Each starts when it is first needed, and again after a failure.
    brokers: BTreeMap<Contender, (Broker, Option<Topic>)>,
    /// The most anonymous memory that each had in each round of the suite.
    peaks: BTreeMap<(Contender, u32), ByteSize>,
}

impl<'a> Field<'a> {
    pub fn new(options: &'a Options, folder: &'a Path) -> Self {
        Self { options, folder, brokers: BTreeMap::new(), peaks: BTreeMap::new() }
    }

    /// `save` gets the results after each workload, so that a run that is cut short leaves them.
    pub fn play(&mut self, suite: Suite, save: impl Fn(&Results) -> Result<()>) -> Result<Results> {
        let conditions = rounds::conditions(self.options.rounds, self.options.limit());
        let mut results = Results::new(suite, conditions);
        if suite == Suite::Tiering {
            self.brokers.clear();
        }
        self.peaks.clear();
        for workload in self.options.workloads(suite) {
            self.play_workload(workload, &mut results);
            save(&results)?;
        }
        if suite == Suite::Headline {
            for (&(contender, _), peak) in &self.peaks {
                let figure = Better::Lower.figure("peak anonymous RSS, MiB", peak.as_mib());
                results.add("All of these", contender, figure);
            }
        }
        save(&results).map(|()| results)
    }

    fn play_workload(&mut self, workload: &Workload, results: &mut Results) {
        if matches!(workload.kind, Kind::Idle { .. }) {
            self.brokers.clear();
        }
        let rounds = Rounds {
            title: workload.title,
            contenders: &self.options.contenders(workload),
            measured: self.options.rounds,
            warm_ups: if matches!(workload.kind, Kind::Start) { 0 } else { self.options.warm_ups },
        };
        rounds.play(self, workload, results);
        // Ending a broker is quicker than having it delete so many partitions.
        self.brokers.retain(|_, (_, kept)| kept.is_none());
    }
}

impl Arena for Field<'_> {
    type Workload = Workload;

    fn is_warm(&self, contender: Contender) -> bool {
        self.brokers.contains_key(&contender)
    }

    fn discard(&mut self, contender: Contender) {
        self.brokers.remove(&contender);
    }

    fn trial(
        &mut self,
        workload: &Workload,
        contender: Contender,
        round: Option<u32>,
    ) -> Result<Vec<Figure>> {
        let (kind, limit, folder) = (workload.kind, self.options.limit(), self.folder);
        let start = || Broker::start(contender, folder, workload.suite.settings());
        if contender == Contender::Bare {
            return bare::run(kind, folder, limit);
        }
        if matches!(kind, Kind::Start) {
            rustix::fs::sync();
            // In a folder of its own, for the sake of the standing broker's log.
            let mut fresh = Broker::start(contender, &folder.join("start"), &[])?;
            return trial::run(kind, &mut fresh, &mut None, limit);
        }
        let (broker, kept) = match self.brokers.entry(contender) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((start()?, None)),
        };
        let (Suite::Headline, Some(round)) = (workload.suite, round) else {
            return trial::run(kind, broker, kept, limit);
        };
        let gauge = broker.gauge();
        let (figures, peak) =
            gauge.peak_anonymous_memory(|| trial::run(kind, broker, kept, limit))?;
        let known = self.peaks.entry((contender, round)).or_default();
        *known = peak.max(*known);
        Ok(figures)
    }
}
