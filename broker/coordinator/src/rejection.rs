//! A refusal that may come with a sentence.

use tierlog_protocol::ErrorCode;

/// Why a request is refused. Clients show the reason to their user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub code: ErrorCode,
    pub reason: Option<String>,
}

impl Rejection {
    pub(crate) fn new(code: ErrorCode, reason: impl ToString) -> Self {
        Self { code, reason: Some(reason.to_string()) }
    }
}

impl From<ErrorCode> for Rejection {
    fn from(code: ErrorCode) -> Self {
        Self { code, reason: None }
    }
}
