//! The closed sets that an ACL is made of, with Kafka's numbers for them.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each reads from its name in any letter case, with or without dashes and underscores.
macro_rules! words {
    ($($(#[$doc:meta])* $set:ident $noun:literal { $($word:ident = $code:literal,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(!try_from)]
        pub enum $set {
            $($word = $code,)+
        }

        impl $set {
            pub const EACH: &[Self] = &[$(Self::$word),+];

            pub fn from_code(code: i8) -> Option<Self> {
                Self::EACH.iter().copied().find(|word| word.code() == code)
            }

            pub fn code(self) -> i8 {
                self as i8
            }
        }

        impl FromStr for $set {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let plain = text.trim().replace(['-', '_'], "");
                let is_meant = |word: &Self| word.to_string().eq_ignore_ascii_case(&plain);
                Self::EACH.iter().copied().find(is_meant).ok_or_else(|| {
                    let each = [$(stringify!($word)),+].join(", ");
                    format!("{text:?} is not {}: choose from {each}", $noun)
                })
            }
        }

        impl TryFrom<String> for $set {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl fmt::Display for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }
    )+};
}

words! {
    /// The last two guard delegation tokens, which Tierlog lacks. Their ACLs are only kept.
    ResourceType "a type of resource" {
        Topic = 2,
        Group = 3,
        Cluster = 4,
        TransactionalId = 5,
        DelegationToken = 6,
        User = 7,
    }

    /// The literal name `*` stands for every name.
    Pattern "a pattern" {
        Literal = 3,
        Prefixed = 4,
    }

    Operation "an operation" {
        All = 2,
        Read = 3,
        Write = 4,
        Create = 5,
        Delete = 6,
        Alter = 7,
        Describe = 8,
        ClusterAction = 9,
        DescribeConfigs = 10,
        AlterConfigs = 11,
        IdempotentWrite = 12,
        CreateTokens = 13,
        DescribeTokens = 14,
        TwoPhaseCommit = 15,
    }

    Permission "a permission" {
        Deny = 2,
        Allow = 3,
    }
}

impl Operation {
    /// Whether leave to do this is also leave to do `other`. A ban implies nothing.
    pub(crate) fn implies(self, other: Self) -> bool {
        use Operation::*;
        matches!(
            (self, other),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        )
    }
}
