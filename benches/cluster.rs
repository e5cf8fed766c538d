//! `cargo bench -p tierlog-benches --bench cluster`: three Tierlog brokers beside three of Kafka.

use std::path::Path;

use clap::Parser;
use tierlog_benches::cluster::{self, Options};

fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This is a benchmark: run it with `cargo bench -p tierlog-benches`.");
        return Ok(());
    }
    // Under `target`, because `/tmp` may be in memory, where a sync is free.
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    cluster::compare(&Options::parse(), scratch)
}
