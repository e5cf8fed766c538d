//! One listener's ways to log in.

use std::collections::BTreeMap;
use std::time::Duration;

use tierlog_access::sasl::oauth::Rules;
use tierlog_access::{Digest, Secret};

use crate::error::SettingsError;
use crate::given::{Given, Values};
use crate::listeners::scope;
use crate::shape::{Shape, items};
use crate::sources::Entry;
use crate::table::*;

const PLAIN: &str = "PLAIN";
const OAUTHBEARER: &str = "OAUTHBEARER";

#[derive(Clone, Debug)]
pub struct Sasl {
    pub mechanism: Mechanism,
    pub max_session: Option<Duration>,
}

#[derive(Clone, Debug)]
pub enum Mechanism {
    /// With the passwords of the users that the settings name.
    Plain(BTreeMap<String, Secret>),
    Scram(Digest),
    OAuth(Issuer),
}

#[derive(Clone, Debug)]
pub struct Issuer {
    pub key_set_url: String,
    pub refresh: Duration,
    pub rules: Rules,
}

impl Mechanism {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain(_) => PLAIN,
            Self::Scram(digest) => digest.mechanism(),
            Self::OAuth(_) => OAUTHBEARER,
        }
    }
}

/// The prefixes of the keys that concern one mechanism of a listener.
pub fn scopes(listener: &str) -> impl Iterator<Item = String> {
    let names = [PLAIN, OAUTHBEARER].into_iter().chain(Digest::EACH.map(Digest::mechanism));
    names.map(|mechanism| mechanism_scope(listener, mechanism))
}

fn mechanism_scope(listener: &str, mechanism: &str) -> String {
    format!("{}{}.", scope(listener), mechanism.to_ascii_lowercase())
}

impl Sasl {
    pub(crate) fn read_all(
        given: &Given,
        listener: &str,
        entries: &[Entry],
    ) -> Result<Vec<Self>, SettingsError> {
        let mut all = Vec::<Self>::new();
        for name in items(&given.for_broker().text(MECHANISMS).to_ascii_uppercase()) {
            if all.iter().all(|sasl| sasl.mechanism.name() != name) {
                let given = given.within(&mechanism_scope(listener, name), entries)?;
                all.push(Self::read(given.for_broker(), name)?);
            }
        }
        Ok(all)
    }

    fn read(values: Values<'_>, name: &str) -> Result<Self, SettingsError> {
        let scram = Digest::EACH.into_iter().find(|digest| digest.mechanism() == name);
        let mechanism = match (name, scram) {
            (_, Some(digest)) => Mechanism::Scram(digest),
            (PLAIN, _) => {
                Mechanism::Plain(users(&values.text(JAAS)).map_err(|it| values.refuse(JAAS, it))?)
            }
            (OAUTHBEARER, _) => Mechanism::OAuth(Issuer::read(values)?),
            _ => {
                let reason = format!("expected {}", MECHANISMS.shape.expected(""));
                return Err(values.refuse(MECHANISMS, reason));
            }
        };
        let max_session = values.limit(MAX_SESSION).filter(|&millis| millis > 0);
        Ok(Self { mechanism, max_session: max_session.map(Duration::from_millis) })
    }
}

impl Issuer {
    fn read(values: Values<'_>) -> Result<Self, SettingsError> {
        let key_set_url = values.optional_text(JWKS_URL).ok_or_else(|| {
            let reason = format!("OAUTHBEARER needs {}: tokens must be signed", JWKS_URL.name);
            values.refuse(MECHANISMS, reason)
        })?;
        for (expected, waiver) in [(ISSUER, ANY_ISSUER), (AUDIENCES, ANY_AUDIENCE)] {
            if values.optional_text(expected).is_none() && !values.switch(waiver) {
                let reason =
                    format!("OAUTHBEARER needs {}, or {}=true", expected.name, waiver.name);
                return Err(values.refuse(MECHANISMS, reason));
            }
        }
        let rules = Rules {
            issuer: values.optional_text(ISSUER),
            audiences: items(&values.text(AUDIENCES)).map(String::from).collect(),
            user_claim: values.text(USER_CLAIM),
            clock_skew: values.duration(CLOCK_SKEW),
        };
        Ok(Self { key_set_url, refresh: values.duration(JWKS_REFRESH), rules })
    }
}

/// The options `user_NAME="PASSWORD"` of an entry such as `a.PlainLoginModule required x="y";`.
fn users(entry: &str) -> Result<BTreeMap<String, Secret>, &'static str> {
    const FORM: &str = "expected PlainLoginModule required user_NAME=\"PASSWORD\" ...;";

    let words = words(entry).ok_or(FORM)?;
    let options = match &words[..] {
        [] => &[],
        [module, _flag, options @ ..] if module.ends_with("PlainLoginModule") => options,
        _ => return Err(FORM),
    };
    let mut users = BTreeMap::new();
    for option in options.chunks(3) {
        match option {
            [key, equals, value] if equals == "=" => {
                let user = key.strip_prefix("user_");
                users.extend(user.map(|user| (user.to_owned(), Secret(value.clone()))));
            }
            _ => return Err(FORM),
        }
    }
    Ok(users)
}

/// Splits at spaces and around `=`, but not within quotes. `None` if a quote is left open.
fn words(text: &str) -> Option<Vec<String>> {
    let (mut words, mut letters) = (Vec::new(), text.chars().peekable());
    let is_gap = |letter: char| letter.is_whitespace() || letter == ';';
    while let Some(first) = letters.find(|&letter| !is_gap(letter)) {
        let mut word = String::new();
        if "\"'".contains(first) {
            while letters.next_if_eq(&first).is_none() {
                letters.next_if_eq(&'\\');
                word.push(letters.next()?);
            }
        } else {
            word.push(first);
            let goes_on = |letter: &char| first != '=' && *letter != '=' && !is_gap(*letter);
            word.extend(std::iter::from_fn(|| letters.next_if(goes_on)));
        }
        words.push(word);
    }
    Some(words)
}
