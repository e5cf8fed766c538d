//! `cargo bench -p tierlog-benches --bench ledger`: reports on a busy month.

use clap::Parser;
use tierlog_benches::ledger::{self, Options};

fn main() -> anyhow::Result<()> {
    if !tierlog_benches::is_asked_to_run() {
        return Ok(());
    }
    println!("{}", ledger::measure(&Options::parse())?);
    Ok(())
}
