//! Runs a scenario on every core.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use tierlog_billing::{Invalid, invalid};
use tierlog_storage::StorageClass;

use crate::books::Books;
use crate::script::Script;
use crate::used::Used;
use crate::{Outcome, Scenario, partition, size, spell};

/// Hears of each number of steps that is done.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// A scenario that has been checked, and is small enough to run.
#[derive(Debug)]
pub struct Simulation {
    pub script: Script,
    /// Those that any topic ever has, after the usual one.
    pub(crate) classes: Vec<Option<StorageClass>>,
    /// The steps of each topic's partitions, the longest first.
    jobs: Vec<(u64, (usize, usize))>,
}

impl Simulation {
    pub fn new(scenario: Scenario) -> Result<Self, Invalid> {
        let script = Script::new(scenario)?;
        let Scenario { prices, plan, cluster, .. } = &script.scenario;
        let (sheet, currency) = (prices.base(), prices.base().units.currency);
        if cluster.zones > 1 && sheet.cross_zone.is_none() {
            invalid!(
                "there are {} zones: add [network] with cross_zone to the sheet {:?}",
                cluster.zones,
                sheet.name
            );
        }
        if let Some(plan) = plan {
            plan.require_whole_periods(script.timeline.period)?;
            if plan.units.currency != currency {
                invalid!(
                    "the sheet is in {currency} and the plan in {}: choose two that match",
                    plan.units.currency
                );
            }
        }
        let stages = script.parts.iter().flat_map(|part| &part.stages);
        let classes: BTreeSet<_> = stages.map(|stage| stage.config.class).chain([None]).collect();
        let mut jobs: Vec<_> = size::steps(&script)?.into_iter().zip(script.partitions()).collect();
        jobs.sort_by_key(|&(steps, _)| Reverse(steps));
        let simulation = Self { classes: classes.into_iter().collect(), script, jobs };
        Self::require_few_steps("scenario", simulation.steps()).map(|()| simulation)
    }

    pub(crate) fn require_few_steps(what: &str, steps: u64) -> Result<(), Invalid> {
        if steps > size::MAX_STEPS {
            let (steps, limit) = (spell::number(steps), spell::number(size::MAX_STEPS));
            invalid!(
                "the {what} is too large: it is the work of {steps} segments, and the limit is {limit}: {}",
                size::ADVICE
            );
        }
        Ok(())
    }

    /// About how many segments there will be.
    pub fn steps(&self) -> u64 {
        self.jobs.iter().map(|job| job.0).fold(0, u64::saturating_add)
    }

    pub fn run(&self, progress: Progress<'_>) -> Outcome {
        let (books, periods) = self.play(progress);
        Outcome::new(self, &books, &periods)
    }

    pub(crate) fn play(&self, progress: Progress<'_>) -> (Books, Vec<Used>) {
        let (next, blank) = (AtomicUsize::new(0), || Books::new(&self.script, &self.classes));
        let work = |_| {
            let mut books = None;
            while let Some(&(steps, (place, number))) =
                self.jobs.get(next.fetch_add(1, Ordering::Relaxed))
            {
                partition::play(&self.script, place, number, books.get_or_insert_with(blank));
                progress(steps);
            }
            books
        };
        let workers = (0..rayon::current_num_threads()).into_par_iter().filter_map(work);
        let books = workers.reduce_with(Books::absorb).unwrap_or_else(blank);
        let periods = books.finish(&self.script);
        (books, periods)
    }
}
