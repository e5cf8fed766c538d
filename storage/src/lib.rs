//! A partition's log, on disk and in the bucket. It knows nothing of requests or users.
//!
//! [`Storage`] owns what all partitions share, above all the journal. A [`Log`] is one partition.
//! Beneath both lie three seams: [`Disk`], [`Clock`] and the object store in a [`Bucket`].
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

mod bell;
mod cache;
mod checkpoint;
mod cleaner;
mod clock;
mod config;
mod crowding;
mod disk;
mod fault;
pub mod format;
pub mod fuzz;
mod history;
pub mod inspect;
mod journal;
mod log;
mod mark;
pub mod meter;
mod plan;
mod priority;
mod segment;
mod space;
mod stats;
mod store;
mod tier;
mod timekeeper;
pub mod twin;
mod upkeep;
mod workers;

#[cfg(test)]
mod tests;

pub use bell::{Bell, Board};
pub use clock::{Clock, SystemClock, TestClock};
pub use config::{Compaction, LogConfig, Retention};
pub use disk::{Disk, OsDisk};
pub use fault::Fault;
pub use history::{Aborted, ProducerState, SequenceError, Ticket};
pub use log::{
    AppendError, Appended, Backlog, Cargo, Checked, Feed, Fetched, Found, Goal, Hold, Intake,
    Inventory, Isolation, Local, Log, LogSpec, Loss, Mend, Next, Outline, Position, Progress,
    Quorum, Read, ReadError, Ready, Review, Role, Shipment, Status, Term, Watermarks,
};
pub use plan::Due;
pub use priority::give_way;
pub use space::{Space, Standing};
pub use stats::Stats;
pub use store::{Options, Storage, Tenure};
pub use tier::{
    Bucket, BucketUrl, ClassError, Cloud, Environment, Marker, MarkerError, SetupError,
    StorageClass,
};
pub use timekeeper::Timekeeper;
pub use workers::Workers;
