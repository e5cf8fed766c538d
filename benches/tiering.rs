//! `cargo bench -p tierlog-benches --bench tiering`: cold reads and uploads, against MinIO.

use clap::Parser;
use tierlog_benches::tiering::{self, Options};

fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This is a benchmark: run it with `cargo bench -p tierlog-benches`.");
        return Ok(());
    }
    println!("{}", tiering::measure(&Options::parse())?);
    Ok(())
}
