//! Tierlog's benchmarks. Every item is internal to the workspace.

pub mod load;
pub mod versus;
