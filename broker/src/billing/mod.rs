//! From the logs' meters to the ledger, and from the ledger to reports, invoices and exports.
//!
//! This is the I/O. The arithmetic is in the crate `tierlog-billing`.

mod archive;
mod books;
mod checkpoints;
mod collector;
mod export;
mod filing;
mod ledger;
mod meters;
mod observe;
mod office;
mod reader;
mod recovery;
mod verify;
mod watch;
mod webhook;

#[cfg(test)]
mod tests;

use tierlog_billing::Invalid;
use tierlog_protocol::ErrorCode;
use tierlog_storage::{AppendError, Fault};

use crate::refusal::Refusal;
use crate::tiering::TierError;
pub use archive::Archive;
pub use books::{Books, Query};
pub use collector::ReadMeters;
pub use export::ExportFormat;
pub use ledger::{KeepBooks, Ledger};
pub use meters::Meters;
pub use observe::{Foresee, WhoWouldMiss, observe, would_go};
pub use office::{Adjusting, Office};
pub use verify::{TakeStock, Verified};
pub use watch::{Outlook, watch};
pub use webhook::{Delivery, Webhook};

/// One variant for each thing that the caller can do about it.
#[derive(Debug, thiserror::Error)]
pub enum BillingError {
    /// Ask for something else.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    Missing(String),
    /// Something else must happen first.
    #[error("{0}")]
    Premature(String),
    /// Try again.
    #[error("{0}")]
    Unavailable(String),
}

impl From<Fault> for BillingError {
    fn from(fault: Fault) -> Self {
        Self::Unavailable(match fault {
            Fault::NotLeader => "the books are passing to another broker: try again".into(),
            _ => format!("cannot read the books: {fault}"),
        })
    }
}

impl From<AppendError> for BillingError {
    fn from(error: AppendError) -> Self {
        Self::Unavailable(format!("cannot write the books: {error}"))
    }
}

impl From<TierError> for BillingError {
    fn from(error: TierError) -> Self {
        Self::Unavailable(format!("the books are not all in the bucket, so try again: {error}"))
    }
}

impl From<Refusal> for BillingError {
    fn from(refusal: Refusal) -> Self {
        match refusal.code {
            ErrorCode::InvalidRequest | ErrorCode::PolicyViolation => {
                Invalid(refusal.to_string()).into()
            }
            _ => Self::Unavailable(refusal.to_string()),
        }
    }
}
