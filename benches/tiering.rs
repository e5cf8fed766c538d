//! `cargo bench -p tierlog-benches --bench tiering`: cold reads and uploads, against MinIO.

use clap::Parser;
use tierlog_benches::tiering::{self, Options};

fn main() -> anyhow::Result<()> {
    if !tierlog_benches::is_asked_to_run() {
        return Ok(());
    }
    println!("{}", tiering::measure(&Options::parse())?);
    Ok(())
}
