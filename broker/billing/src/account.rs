//! Who pays.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Invalid, text};

const UNASSIGNED: &str = "unassigned";
const MAX_CHARS: usize = 128;

/// An account's name, in which letter case matters.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Account(pub(crate) Arc<str>);

impl Account {
    /// The owner of the topics that have none. It is never invoiced.
    pub fn unassigned() -> Self {
        Self(UNASSIGNED.into())
    }

    pub fn is_unassigned(&self) -> bool {
        &*self.0 == UNASSIGNED
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Account {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let name = text::label("an account's name", name, MAX_CHARS)?;
        Ok(if name.eq_ignore_ascii_case(UNASSIGNED) {
            Self::unassigned()
        } else {
            Self(name.into())
        })
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
