//! A client's side of logins, and the keys and certificates that tests make up.

mod certificates;
pub mod permissions;
mod scram;
mod tokens;

pub use self::certificates::{Authority, Identity};
pub use self::scram::Scram;
pub use self::tokens::Issuer;
use crate::client::{Answer, Client, only, outcome};
use crate::request;

/// That of every user that a test makes, and of the super user `admin`.
pub const PASSWORD: &str = "correct-horse";

#[derive(Clone, Debug)]
pub enum Login {
    Plain(String, String),
    Scram(Scram, String, String),
    Token(String),
}

impl Login {
    pub fn admin() -> Self {
        Self::Plain("admin".into(), PASSWORD.into())
    }

    /// Of a user that [`Client::add_user`] made.
    pub fn user(name: &str) -> Self {
        Self::Scram(Scram::Sha256, name.into(), PASSWORD.into())
    }

    pub fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain(..) => "PLAIN",
            Self::Scram(scram, ..) => scram.mechanism(),
            Self::Token(_) => "OAUTHBEARER",
        }
    }

    /// Plays the mechanism's messages through `exchange`, which returns each reply.
    pub fn converse(&self, mut exchange: impl FnMut(&str) -> Answer<String>) -> Answer {
        match self {
            Self::Plain(user, password) => exchange(&format!("\0{user}\0{password}")).map(drop),
            Self::Token(token) => {
                exchange(&format!("n,,\x01auth=Bearer {token}\x01\x01")).map(drop)
            }
            Self::Scram(scram, user, password) => {
                scram.converse(user, password, str::to_owned, exchange)
            }
        }
    }
}

impl Client {
    /// Returns how many milliseconds the login lasts. [`Self::another`] then logs in too.
    pub fn log_in(&mut self, login: &Login) -> Answer<i64> {
        outcome(self.call_at(1, &request::handshake(login.mechanism())).error_code)?;
        let mut lifetime = 0;
        login.converse(|message| {
            let response = self.call(&request::authenticate(message));
            lifetime = response.session_lifetime_ms;
            outcome(response.error_code)
                .map(|()| String::from_utf8(response.auth_bytes.into()).unwrap())
        })?;
        self.login = Some(login.clone());
        Ok(lifetime)
    }

    #[track_caller]
    pub fn connect_as(address: &str, login: &Login) -> Self {
        let mut client = Self::connect(address);
        client.log_in(login).unwrap();
        client
    }

    pub fn add_user(&mut self, name: &str) {
        let request = request::set_password(name, Scram::Sha256, PASSWORD);
        outcome(only(self.call(&request).results).error_code).unwrap();
    }

    pub fn grant(&mut self, user: &str, may: request::May, on: request::On, prefix: &str) {
        let request = request::create_acls([request::allow(user, may, on, prefix)]);
        outcome(only(self.call(&request).results).error_code).unwrap();
    }

    pub fn set_quota(&mut self, user: &str, key: &str, rate: f64) {
        let request = request::set_quota(&[("user", Some(user))], key, rate);
        outcome(only(self.call(&request).entries).error_code).unwrap();
    }
}
