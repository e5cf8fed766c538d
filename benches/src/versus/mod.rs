//! Runs the same workloads on Apache Kafka and on Tierlog, in turn, and compares them.
//!
//! Brokers stay up from workload to workload, so that Kafka's JVM stays warm. Only one is under
//! load at a time, and each trial starts with no dirty pages and an idle broker.

mod bare;
pub(crate) mod broker;
pub(crate) mod catalogue;
mod chart;
pub(crate) mod contender;
mod docs;
mod field;
pub(crate) mod gauge;
mod idle;
mod java;
pub(crate) mod options;
pub(crate) mod programs;
pub(crate) mod results;
pub(crate) mod rounds;
pub(crate) mod tables;
mod tiered;
pub(crate) mod trial;
pub(crate) mod wait;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::catalogue::Suite;
use self::field::Field;
pub(crate) use self::gauge::warm_memory;
pub use self::options::Options;
use self::results::Results;

/// Prints each suite's tables, and keeps its figures under `scratch`. So do the brokers their data,
/// unless the options name another folder.
pub fn compare(options: &Options, scratch: &Path) -> Result<()> {
    let (folder, kept) = (options.dir.as_deref().unwrap_or(scratch), scratch.join("versus"));
    for folder in [folder, &kept] {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    let path = |suite: Suite, ending| kept.join(suite.name()).with_extension(ending);
    raise_file_limit()?;

    let _warm = (!options.render).then(gauge::warm_memory).transpose()?;
    let (mut field, mut failures, mut rows) = (Field::new(options, folder), 0, 0);
    for suite in options.suites() {
        if options.render {
            match Results::load(&path(suite, "json"))? {
                Some(results) => print!("{results}"),
                None => eprintln!("No figures are kept of the suite {}.", suite.name()),
            }
        } else if options.workloads(suite).next().is_some() {
            let results = field.play(suite, |it| it.save(&path(suite, "partial.json")))?;
            if options.runs_whole_suites() {
                fs::rename(path(suite, "partial.json"), path(suite, "json"))?;
            }
            print!("{results}");
            (failures, rows) = (failures + results.failures.len(), rows + results.rows.len());
        }
    }
    drop(field);
    if options.write_docs {
        for &suite in Suite::value_variants() {
            Results::load(&path(suite, "json"))?.as_ref().map(docs::write).transpose()?;
        }
    }
    eprintln!("The raw figures are in {}.", kept.display());
    ensure!(failures == 0, "{failures} of the trials failed");
    ensure!(
        options.render || rows > 0,
        "the chosen suites, workloads and contenders have no trial"
    );
    Ok(())
}

/// The brokers inherit it.
pub(crate) fn raise_file_limit() -> Result<()> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
