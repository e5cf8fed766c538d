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
        let (mut contenders, title) = (self.options.contenders(workload), workload.title);
        let warm_ups = match workload.kind {
            Kind::Start => 0,
            // One of these trials is several times as long as the others.
            Kind::Java => self.options.warm_ups.min(1),
            _ => self.options.warm_ups,
        };
        if matches!(workload.kind, Kind::Idle { .. }) {
            self.brokers.clear();
        }
        eprintln!("{title}");
        let warm_ups = (0..warm_ups).map(|_| None);
        for round in warm_ups.chain((1..=self.options.rounds).map(Some)) {
            for &contender in contenders.iter().filter(|it| round.is_some() || it.is_kafka()) {
                if results.has_failed(title, contender) {
                    continue;
                }
                let outcome = guarded(|| self.trial(workload, contender, round));
                let turn = round.map_or("warm-up".into(), |round| format!("round {round}"));
                match outcome {
                    Ok(figures) => {
                        let show = |it: &Figure| format!("{} {}", rounded(it.value), it.measure);
                        let shown: Vec<_> = figures.iter().map(show).collect();
                        eprintln!("  {turn}, {contender}: {}", shown.join("; "));
                        for figure in figures.into_iter().filter(|_| round.is_some()) {
                            results.add(title, contender, figure);
                        }
                    }
                    Err(error) => {
                        eprintln!("  {turn}, {contender} FAILED: {error:#}");
                        results.fail(title, contender, format!("{error:#}"));
                        self.brokers.remove(&contender);
                    }
                }
            }
            // Each takes a turn at going first.
            if !contenders.is_empty() {
                contenders.rotate_left(1);
            }
        }
        // Ending a broker is quicker than having it delete so many partitions.
        self.brokers.retain(|_, (_, kept)| kept.is_none());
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
