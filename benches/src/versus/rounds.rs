//! The order of a workload's trials: Kafka's warm-ups, and then the contenders in turn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use tierlog_load::Limit;

use super::contender::Contender;
use super::results::{Better, Figure, Results};
use crate::spread::rounded;

/// A JVM that has just started gets this many times the warm-ups.
const NEW_JVM_FACTOR: u32 = 4;
/// A warm-up that beats all before it by this factor is not the last.
const STILL_WARMING: f64 = 1.1;
/// JVMs are warm once their compilers take less than this share of their CPU time.
const WARM_SHARE: f64 = 0.05;

/// Where the contenders run. Each starts when it is first needed.
pub trait Arena {
    type Workload;

    /// Whether it has had load before.
    fn is_warm(&self, contender: Contender) -> bool;

    /// Ends a contender that failed, so that the next workload has a new one.
    fn discard(&mut self, contender: Contender);

    /// A warm-up has no `round`.
    fn trial(
        &mut self,
        workload: &Self::Workload,
        contender: Contender,
        round: Option<u32>,
    ) -> Result<Vec<Figure>>;
}

pub struct Rounds<'a> {
    pub title: &'a str,
    pub contenders: &'a [Contender],
    pub measured: u32,
    /// The least that a Kafka gets.
    pub warm_ups: u32,
}

impl Rounds<'_> {
    pub fn play<A: Arena, S>(
        &self,
        arena: &mut A,
        workload: &A::Workload,
        results: &mut Results<S>,
    ) {
        let Self { title, contenders, .. } = *self;
        eprintln!("{title}");
        for &kafka in contenders.iter().filter(|it| it.is_kafka()) {
            let least = self.warm_ups * if arena.is_warm(kafka) { 1 } else { NEW_JVM_FACTOR };
            warm_up(least, || self.attempt(arena, workload, kafka, None, results));
        }
        for round in 1..=self.measured {
            // Each takes a turn at going first.
            for &contender in
                contenders.iter().cycle().skip(round as usize - 1).take(contenders.len())
            {
                for figure in self.attempt(arena, workload, contender, Some(round), results) {
                    results.add(title, contender, figure);
                }
            }
        }
    }

    /// No figures if the contender fails at this workload, now or in an earlier trial.
    fn attempt<A: Arena, S>(
        &self,
        arena: &mut A,
        workload: &A::Workload,
        contender: Contender,
        round: Option<u32>,
        results: &mut Results<S>,
    ) -> Vec<Figure> {
        if results.has_failed(self.title, contender) {
            return vec![];
        }
        let turn = round.map_or("warm-up".into(), |round| format!("round {round}"));
        match guarded(|| arena.trial(workload, contender, round)) {
            Ok(figures) => {
                let show = |it: &Figure| format!("{} {}", rounded(it.value), it.measure);
                let shown: Vec<_> = figures.iter().map(show).collect();
                eprintln!("  {turn}, {contender}: {}", shown.join("; "));
                figures
            }
            Err(error) => {
                eprintln!("  {turn}, {contender} FAILED: {error:#}");
                results.fail(self.title, contender, format!("{error:#}"));
                arena.discard(contender);
                vec![]
            }
        }
    }
}

/// What a table says of its rounds.
pub fn conditions(rounds: u32, limit: Limit) -> String {
    let (duration, bytes) = (limit.duration, ByteSize::b(limit.bytes));
    format!("Rounds: {rounds}, with `--duration {duration:?} --bytes '{bytes}'`.")
}

/// Repeats `spell`, which gives its records a second and the share of the CPU time that went to
/// compiling, until that share is small or `limit` has passed.
pub fn warm_jvms(limit: Duration, mut spell: impl FnMut() -> Result<(f64, f64)>) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < limit {
        let (rate, share) = spell()?;
        let [rate, percent] = [rate, 100.0 * share].map(rounded);
        eprintln!("  new JVMs: {rate} records/s; {percent}% of the CPU compiles");
        if share < WARM_SHARE {
            return Ok(());
        }
    }
    eprintln!("  Kafka's JVMs are NOT WARM yet: raise --jit-limit");
    Ok(())
}

pub fn compiling_figure(share: f64) -> Figure {
    Better::Neither.figure("JIT compilers, % of the CPU", 100.0 * share)
}

/// Goes on past the least number of trials while the first figure still improves.
fn warm_up(least: u32, mut attempt: impl FnMut() -> Vec<Figure>) {
    let mut best = 0.0;
    for trial in 1..=least * 3 {
        let Some(&Figure { value, better, .. }) = attempt().first() else { return };
        let score = if better == Better::Lower { value.recip() } else { value };
        if trial >= least && score < best * STILL_WARMING {
            return;
        }
        best = score.max(best);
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
