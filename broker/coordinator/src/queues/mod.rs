//! Share groups' deliveries (KIP-932): which records of a partition are finished, and who has the rest.
//!
//! A partition's leader hands records out and takes acknowledgements on a [`Progress`], and saves the
//! durable part of that with the share coordinator, [`ShareStates`].
//!
//! ```text
//!            acquire               accept
//!   waiting ─────────▶  held  ──────────────────────────────────────▶ finished
//!      ▲                 │ │  reject, or the last attempt fails         ▲  │
//!      ├─────────────────┘ └──────────────────────────────────▶ doomed ─┘  │
//!      │ release, or the lock lapses                   its letter is written │
//!      └───────────────────────────────────────────────────────────────────┘
//!                                    redrive
//! ```

mod acknowledge;
mod acquire;
mod letters;
mod progress;
mod states;
#[cfg(test)]
mod tests;

pub use acknowledge::Verdict;
pub use acquire::{Acquired, Appetite, Stretch};
pub use letters::{Doomed, Letters, MAX_RUNS_TO_REDRIVE};
pub use progress::{Progress, Reason, Rules, Tally};
pub use states::{Claim, ShareStates, StateRecord};
