//! The brokers that are up, and the rounds that they play.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use tierlog_load::Topic;

use super::broker::Broker;
use super::catalogue::{Kind, Suite, Workload};
use super::contender::Contender;
use super::results::{Better, Figure, Results};
use super::{Options, bare, trial};
use crate::spread::rounded;

/// A JVM that has just started gets this many times the warm-ups.
const NEW_JVM_FACTOR: u32 = 4;
/// A warm-up that beats all before it by this factor is not the last.
const STILL_WARMING: f64 = 1.1;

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
        let (rounds, limit) = (self.options.rounds, self.options.limit());
        let (duration, bytes) = (limit.duration, ByteSize::b(limit.bytes));
        let conditions =
            format!("Rounds: {rounds}, with `--duration {duration:?} --bytes '{bytes}'`.");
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
        eprintln!("{}", workload.title);
        let contenders = self.options.contenders(workload);
        for &kafka in contenders.iter().filter(|it| it.is_kafka()) {
            self.warm_up(workload, kafka, results);
        }
        for round in 1..=self.options.rounds {
            // Each takes a turn at going first.
            for &contender in
                contenders.iter().cycle().skip(round as usize - 1).take(contenders.len())
            {
                for figure in self.attempt(workload, contender, Some(round), results) {
                    results.add(workload.title, contender, figure);
                }
            }
        }
        // Ending a broker is quicker than having it delete so many partitions.
        self.brokers.retain(|_, (_, kept)| kept.is_none());
    }

    /// Goes on past the least number of trials while the first figure still improves.
    fn warm_up(&mut self, workload: &Workload, kafka: Contender, results: &mut Results) {
        let (asked, is_new) = (self.options.warm_ups, !self.brokers.contains_key(&kafka));
        let least = match workload.kind {
            Kind::Start => 0,
            _ if is_new => asked * NEW_JVM_FACTOR,
            _ => asked,
        };
        let mut best = 0.0;
        for trial in 1..=least * 3 {
            let figures = self.attempt(workload, kafka, None, results);
            let Some(&Figure { value, better, .. }) = figures.first() else { return };
            let score = if better == Better::Lower { value.recip() } else { value };
            if trial >= least && score < best * STILL_WARMING {
                return;
            }
            best = score.max(best);
        }
    }

    /// No figures if the contender fails at this workload, now or in an earlier trial.
    fn attempt(
        &mut self,
        workload: &Workload,
        contender: Contender,
        round: Option<u32>,
        results: &mut Results,
    ) -> Vec<Figure> {
        if results.has_failed(workload.title, contender) {
            return vec![];
        }
        let turn = round.map_or("warm-up".into(), |round| format!("round {round}"));
        match guarded(|| self.trial(workload, contender, round)) {
            Ok(figures) => {
                let show = |it: &Figure| format!("{} {}", rounded(it.value), it.measure);
                let shown: Vec<_> = figures.iter().map(show).collect();
                eprintln!("  {turn}, {contender}: {}", shown.join("; "));
                figures
            }
            Err(error) => {
                eprintln!("  {turn}, {contender} FAILED: {error:#}");
                results.fail(workload.title, contender, format!("{error:#}"));
                self.brokers.remove(&contender);
                vec![]
            }
        }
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

/// The tests' helpers panic at what they do not expect, and JSON has no place for a NaN.
fn guarded(trial: impl FnOnce() -> Result<Vec<Figure>>) -> Result<Vec<Figure>> {
    let figures = catch_unwind(AssertUnwindSafe(trial)).map_err(|_| anyhow!("it panicked"))??;
    match figures.iter().find(|figure| !figure.value.is_finite()) {
        Some(figure) => Err(anyhow!("{} is {}", figure.measure, figure.value)),
        None => Ok(figures),
    }
}
