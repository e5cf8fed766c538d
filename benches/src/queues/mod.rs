//! Compares Tierlog's share groups with Kafka's, by the method and with the parts of [`versus`].

mod case;
mod options;
mod site;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::case::Case;
pub use self::options::Options;
use self::site::Site;
use crate::versus;
use crate::versus::contender::Contender::{self, Durable, Kafka};
use crate::versus::results::{Figure, Results};
use crate::versus::rounds::{Arena, Rounds};
use crate::versus::tables::Table;

const TABLE: Table = Table {
    heading: "Share groups",
    columns: &[Kafka, Durable],
    compares: true,
    note: "A record counts once its accept is confirmed. Tierlog syncs that to disk first, and Kafka confirms from the page cache.",
};

/// The brokers stay up, so that Kafka's JVM stays warm, and one at a time is under load.
struct Sites<'a> {
    options: &'a Options,
    folder: &'a Path,
    up: BTreeMap<Contender, Site<'a>>,
}

/// Prints the table. The brokers keep their data under `scratch`, unless the options name another
/// folder.
pub fn compare(options: &Options, scratch: &Path) -> Result<()> {
    let folder = options.dir.as_deref().unwrap_or(scratch).join("queues");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    versus::raise_file_limit()?;
    let _warm = versus::warm_memory()?;

    let mut results = Results::new(TABLE, options.conditions());
    let mut sites = Sites { options, folder: &folder, up: BTreeMap::new() };
    let (contenders, measured, warm_ups) = (TABLE.columns, options.rounds, options.warm_ups);
    for case in &options.cases() {
        let rounds = Rounds { title: case.title(), contenders, measured, warm_ups };
        rounds.play(&mut sites, case, &mut results);
    }
    print!("{results}");
    let failures = results.failures.len();
    ensure!(failures == 0, "{failures} of the trials failed; the logs are in {}", folder.display());
    Ok(())
}

impl Arena for Sites<'_> {
    type Workload = Case;

    /// A broker is warmed as it starts.
    fn is_warm(&self, _: Contender) -> bool {
        true
    }

    fn discard(&mut self, contender: Contender) {
        self.up.remove(&contender);
    }

    fn trial(&mut self, case: &Case, contender: Contender, _: Option<u32>) -> Result<Vec<Figure>> {
        let site = match self.up.entry(contender) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Site::start(contender, self.folder, self.options)?)
            }
        };
        site.trial(*case)
    }
}
