//! Who a client is, what it may do, and how much: logins, ACLs and quotas, without I/O.
//!
//! The [`Directory`] is the part of the cluster's metadata that holds users, ACLs and quotas.
//! [`sasl`] and [`certificate`] turn what a client shows into a [`Principal`], and the
//! [`Authorizer`] and [`quota`] judge what that principal then asks for.
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

pub mod acl;
mod authorizer;
pub mod certificate;
mod credential;
mod directory;
mod principal;
pub mod quota;
pub mod sasl;

#[cfg(test)]
mod tests;

use tierlog_protocol::ErrorCode;

pub use authorizer::{Authorizer, Permissions};
pub use credential::{Credential, Digest, Secret, User};
pub use directory::{Changed, Directory, UserChange};
pub use principal::Principal;

/// Why a change to the directory, or a question about it, is not acceptable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Rejection {
    pub code: ErrorCode,
    pub reason: String,
}

impl Rejection {
    pub fn new(code: ErrorCode, reason: impl ToString) -> Self {
        Self { code, reason: reason.to_string() }
    }

    pub fn invalid(reason: impl ToString) -> Self {
        Self::new(ErrorCode::InvalidRequest, reason)
    }
}

/// The longest name of a user, a client or a resource. A certificate's subject can be long.
pub const MAX_NAME_BYTES: usize = 1024;

fn check_name(noun: &str, name: &str) -> Result<(), Rejection> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(Rejection::invalid(format!("{noun} has 1 to {MAX_NAME_BYTES} bytes.")));
    }
    Ok(())
}
