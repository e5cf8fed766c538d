//! Compares a cluster of three Tierlog brokers with one of three Kafka nodes, by the method and with
//! the parts of [`versus`].

mod etcd;
mod failover;
mod members;
mod options;
mod produce;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use self::options::Options;
use crate::versus;

/// Prints each part's table. The clusters keep their data under `scratch`, unless the options name
/// another folder.
pub fn compare(options: &Options, scratch: &Path) -> Result<()> {
    let folder = options.dir.as_deref().unwrap_or(scratch).join("cluster");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // A bucket's URL needs an absolute path.
    let folder = folder.canonicalize()?;
    versus::raise_file_limit()?;
    let _warm = versus::warm_memory()?;

    let (mut failures, mut rows) = (0, 0);
    let runs: [fn(&Options, &Path) -> _; 2] = [produce::run, failover::run];
    for run in runs {
        let results = run(options, &folder);
        print!("{results}");
        (failures, rows) = (failures + results.failures.len(), rows + results.rows.len());
    }
    ensure!(failures == 0, "{failures} of the trials failed; the logs are in {}", folder.display());
    ensure!(rows > 0, "the chosen parts and contenders have no trial");
    Ok(())
}
