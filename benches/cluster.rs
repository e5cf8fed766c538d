//! `cargo bench -p tierlog-benches --bench cluster`: three Tierlog brokers beside three of Kafka.

use std::path::Path;

use clap::Parser;
use tierlog_benches::cluster::{self, Options};

fn main() -> anyhow::Result<()> {
    if !tierlog_benches::is_asked_to_run() {
        return Ok(());
    }
    // Under `target`, because `/tmp` may be in memory, where a sync is free.
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    cluster::compare(&Options::parse(), scratch)
}
