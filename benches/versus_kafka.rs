//! `cargo bench -p tierlog-benches --bench versus_kafka`: Tierlog beside Apache Kafka.

use std::path::Path;

use clap::Parser;
use tierlog_benches::versus::{self, Options};

fn main() -> anyhow::Result<()> {
    if !tierlog_benches::is_asked_to_run() {
        return Ok(());
    }
    // Under `target`, because `/tmp` may be in memory, where a sync is free.
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    versus::compare(&Options::parse(), scratch)
}
