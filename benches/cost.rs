//! `cargo bench -p tierlog-benches --bench cost`: how long simulations take.

use clap::Parser;
use tierlog_benches::cost::{self, Options};

fn main() -> anyhow::Result<()> {
    if !tierlog_benches::is_asked_to_run() {
        return Ok(());
    }
    println!("{}", cost::measure(&Options::parse())?);
    Ok(())
}
