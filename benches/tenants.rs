//! `cargo bench -p tierlog-benches --bench tenants`: a good client beside greedy ones.

use clap::Parser;
use tierlog_benches::tenants::{self, Options};

fn main() -> anyhow::Result<()> {
    if !tierlog_benches::is_asked_to_run() {
        return Ok(());
    }
    println!("{}", tenants::measure(&Options::parse())?);
    Ok(())
}
