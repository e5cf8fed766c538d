//! The server's side of the SASL mechanisms, as messages in and messages out.

pub mod oauth;
pub mod scram;

use crate::Secret;

/// Why a login failed. The reason is for the audit topic: a client gets the same words for each.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refused {
    /// Who the client claimed to be, if it got that far.
    pub user: Option<String>,
    pub reason: &'static str,
}

impl Refused {
    pub const MALFORMED: Self = Self::because("the message is malformed");

    pub const fn because(reason: &'static str) -> Self {
        Self { user: None, reason }
    }

    pub fn unknown_user(user: &str) -> Self {
        Self::because("there is no such user").of(user)
    }

    pub fn wrong_password(user: &str) -> Self {
        Self::because("the password is wrong").of(user)
    }

    #[must_use]
    pub fn of(self, user: &str) -> Self {
        let user = &user[..user.floor_char_boundary(crate::MAX_NAME_BYTES)];
        Self { user: Some(user.into()), ..self }
    }
}

/// The user and the password in PLAIN's one message (RFC 4616).
pub fn plain(message: &[u8]) -> Result<(&str, Secret), Refused> {
    match text(message)?.split('\0').collect::<Vec<_>>()[..] {
        [acting_as, user, password] if !user.is_empty() && !password.is_empty() => {
            require_oneself(acting_as, user).map(|()| (user, Secret(password.into())))
        }
        _ => Err(Refused::MALFORMED),
    }
}

fn text(message: &[u8]) -> Result<&str, Refused> {
    str::from_utf8(message).or(Err(Refused::MALFORMED))
}

/// Splits off the header that SCRAM and OAUTHBEARER share (RFC 5801), and returns whom it names.
fn after_header(message: &str) -> Result<(String, &str), Refused> {
    match message.splitn(3, ',').collect::<Vec<_>>()[..] {
        ["n" | "y", "", rest] => Ok((String::new(), rest)),
        ["n" | "y", acting_as, rest] => {
            Ok((unescape(acting_as.strip_prefix("a=").ok_or(Refused::MALFORMED)?), rest))
        }
        [binding, ..] if binding.starts_with("p=") => {
            Err(Refused::because("channel binding is not supported"))
        }
        _ => Err(Refused::MALFORMED),
    }
}

fn unescape(name: &str) -> String {
    name.replace("=2C", ",").replace("=3D", "=")
}

fn require_oneself(acting_as: &str, user: &str) -> Result<(), Refused> {
    if acting_as.is_empty() || acting_as == user {
        return Ok(());
    }
    Err(Refused::because("the client asked to act as another user").of(user))
}
