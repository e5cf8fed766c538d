//! `cargo bench -p tierlog-benches --bench tenants`: a good client beside greedy ones.

use clap::Parser;
use tierlog_benches::tenants::{self, Options};

fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This is a benchmark: run it with `cargo bench -p tierlog-benches`.");
        return Ok(());
    }
    println!("{}", tenants::measure(&Options::parse())?);
    Ok(())
}
