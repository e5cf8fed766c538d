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
