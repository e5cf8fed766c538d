//! Storage as a whole, on a simulated disk, with each commit and checkpoint taken by hand.

mod compaction;
mod faults;
mod keyed;
mod power_cuts;
mod reading;
pub mod rig;
mod tiering;
mod transactions;
