//! The coordinators' state machines, without I/O.
//!
//! A [`Machine`] holds the state kept in one partition of an internal topic. The broker feeds it
//! requests and time, and carries out the effects that it leaves in a [`Step`].
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

pub mod groups;
mod machine;
mod pattern;
mod placement;
pub mod queues;
mod rejection;
mod step;
mod text;
mod timetable;
pub mod transactions;
mod wire;

pub use machine::{Machine, Pace, Record, Topic, Topics};
pub use pattern::{Pattern, PatternError};
pub use placement::partition_for;
pub use rejection::Rejection;
pub use step::{Effects, Reply, Step, Waiter};
pub use text::Text;
pub use wire::FormatError;
