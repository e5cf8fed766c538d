//! `cargo bench -p tierlog-benches --bench queues`: share groups on Tierlog and on Kafka.

use std::path::Path;

use clap::Parser;
use tierlog_benches::queues::{self, Options};

fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This is a benchmark: run it with `cargo bench -p tierlog-benches`.");
        return Ok(());
    }
    // Under `target`, because `/tmp` may be in memory, where a sync is free.
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    queues::compare(&Options::parse(), scratch)
}
