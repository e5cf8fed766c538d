//! Compaction's decisions, without I/O: when a round is due, and what it keeps.
//!
//! A round notes the latest offset of each key in the dirty segments, for as many keys as its memory
//! holds. It then rewrites every segment up to there, oldest first, without what those supersede.

mod keys;
mod schedule;
mod sieve;

pub use keys::Keys;
pub use schedule::{Round, group_size, next_round};
pub use sieve::{Kept, Outcomes, Sieve};
