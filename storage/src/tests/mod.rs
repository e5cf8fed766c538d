//! Storage as a whole, on a simulated disk, with each commit and checkpoint taken by hand.

mod budget;
mod compaction;
mod faults;
mod housekeeping;
mod keyed;
mod objects;
mod outline;
mod power_cuts;
mod reading;
mod replicas;
mod restore;
pub mod rig;
mod tiering;
mod transactions;
mod twin;
