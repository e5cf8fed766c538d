//! The one-line refusal, and how input is quoted in it.

use std::fmt::{self, Display};

/// Why a setting was refused: one line, fit for an operator or a Kafka client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {reason}")]
pub struct SettingsError {
    subject: String,
    reason: String,
}

impl SettingsError {
    pub(crate) fn new(subject: impl Display, reason: impl Display) -> Self {
        Self { subject: subject.to_string(), reason: reason.to_string() }
    }
}

/// Input as a message may repeat it: short, and on one line.
pub struct Excerpt<'a>(pub &'a str);

impl Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARS: usize = 200;

        let mut chars = self.0.chars();
        for c in chars.by_ref().take(MAX_CHARS) {
            match c {
                '"' | '\'' | '\\' => write!(f, "{c}")?,
                _ => write!(f, "{}", c.escape_debug())?,
            }
        }
        chars.next().map_or(Ok(()), |_| f.write_str("..."))
    }
}
