//! `cargo bench -p tierlog-benches --bench cost`: how long simulations take.

use clap::Parser;
use tierlog_benches::cost::{self, Options};

fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This is a benchmark: run it with `cargo bench -p tierlog-benches`.");
        return Ok(());
    }
    println!("{}", cost::measure(&Options::parse())?);
    Ok(())
}
