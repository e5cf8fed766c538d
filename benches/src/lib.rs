//! Tierlog's benchmarks. Every item is internal to the workspace.

pub mod cluster;
pub mod cost;
pub mod ledger;
pub mod queues;
pub mod report;
mod spread;
pub mod tenants;
pub mod tiering;
pub mod versus;

/// `cargo test --all-targets` starts benchmarks too, but without `--bench`. They then say so, and stop.
pub fn is_asked_to_run() -> bool {
    let is_asked = std::env::args().any(|argument| argument == "--bench");
    if !is_asked {
        eprintln!("This is a benchmark: run it with `cargo bench -p tierlog-benches`.");
    }
    is_asked
}
