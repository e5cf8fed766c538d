//! Tierlog's cost lab: what a workload would cost, by running it. The crate does no I/O.
//!
//! ```text
//! Scenario --> Script --> a Twin for each partition --> Books --> Used --> Outcome
//!              (flows and cues)                                            (bill, curve, risk)
//! ```
//!
//! The policies are all the storage crate's: a [`Twin`](tierlog_storage::twin::Twin) calls the plans
//! that a broker calls. This crate says when batches arrive, adds up what follows, and prices it.
//! A sweep, a comparison and a what-if are each made of outcomes.
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

mod bill;
mod books;
pub mod compare;
mod flow;
mod notes;
mod outcome;
mod partition;
mod peaks;
mod prices;
pub mod report;
pub mod scenario;
pub mod script;
mod simulation;
mod size;
pub mod spell;
pub mod sweep;
mod tables;
mod used;
pub mod what_if;

#[cfg(test)]
mod tests;

use std::time::Duration;

pub use bill::{Basis, Line};
pub use outcome::{Bill, Counts, Outcome, Point};
pub use prices::Prices;
pub use scenario::Scenario;
pub use simulation::{Progress, Simulation};
pub use tables::Table;
use tierlog_protocol::Moment;

/// When the measured part of every scenario begins: at midnight, in a month of 30 days.
pub const ORIGIN: Moment = Moment::from_millis(1_901_232_000_000);
/// Bills are for months of the mean length.
pub const MONTH: Duration = Duration::from_hours(730);
