//! The name that a client goes by.

use std::fmt;
use std::sync::{Arc, LazyLock};

const USER: &str = "User:";

/// `User:` and a name, as ACLs and `super.users` spell it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Principal(Arc<str>);

impl Principal {
    pub fn user(name: &str) -> Self {
        Self(format!("{USER}{name}").into())
    }

    /// A client that has not logged in.
    pub fn anonymous() -> &'static Self {
        static ANONYMOUS: LazyLock<Principal> = LazyLock::new(|| Principal::user("ANONYMOUS"));
        &ANONYMOUS
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix(USER).filter(|name| !name.is_empty()).map(Self::user)
    }

    pub fn is_anonymous(&self) -> bool {
        self == Self::anonymous()
    }

    pub fn name(&self) -> &str {
        &self.0[USER.len()..]
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
