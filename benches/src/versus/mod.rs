//! Runs the same workloads on Apache Kafka and on Tierlog, in turn, and compares them.
//!
//! Every broker stays up from first to last, so that Kafka's JVM stays warm. Only one is under
//! load at a time, and each trial starts with no data stored, no dirty pages and an idle broker.

mod broker;
mod contender;
pub(crate) mod gauge;
mod options;
mod programs;
mod report;
mod wait;
mod workload;

use std::path::Path;

use anyhow::{Context, Result};

use broker::Broker;
use contender::Contender;
pub use options::Options;
pub use report::Report;
use report::{Better, Figure};
use workload::Workload;

/// The brokers keep their data under `scratch`, unless the options name another folder.
pub fn compare(options: &Options, scratch: &Path) -> Result<Report> {
    let folder = options.dir.as_deref().unwrap_or(scratch);
    let contenders = options.contenders();
    let start = |&contender| Broker::start(contender, folder);
    let mut brokers = contenders.iter().map(start).collect::<Result<Vec<_>>>()?;

    for kafka in brokers.iter().filter(|broker| broker.contender == Contender::Kafka) {
        for round in 1..=options.warm_ups {
            eprintln!("Warm-up {round} of {}", options.warm_ups);
            play_round(kafka, options)?;
        }
    }

    let mut report = Report::new(contenders);
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}", options.rounds);
        for broker in &brokers {
            report.add(broker.contender, play_round(broker, options)?);
        }
        // Each takes a turn at going first.
        brokers.rotate_left(1);
    }
    Ok(report)
}

fn play_round(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let trial = |workload: &Workload| {
        let contender = broker.contender;
        let figures = workload
            .run(broker, options.limit())
            .with_context(|| format!("{contender} failed at \"{workload}\""))?;
        figures.iter().for_each(|figure| eprintln!("  {contender}: {figure}"));
        Ok(figures)
    };
    let all_trials = || options.workloads().iter().map(trial).collect::<Result<Vec<_>>>();
    let (trials, peak) = broker.gauge.peak_anonymous_memory(all_trials)?;

    let memory =
        Figure::new("All workloads", "peak anonymous RSS, MiB", Better::Lower, peak.as_mib());
    Ok(trials.into_iter().flatten().chain([memory]).collect())
}
