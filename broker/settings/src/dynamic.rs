//! The broker settings that clients can change at run time: the defaults for topics.

use crate::broker::Settings;
use crate::error::{Excerpt, SettingsError};
use crate::table::{self, Setting};
use crate::topic::Overrides;

/// What clients have set, each value as [`check_dynamic_setting`] returned it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dynamic {
    /// For this broker, which beats `shared`.
    pub own: Overrides,
    /// For all brokers, which beats what the operator gave at start.
    pub shared: Overrides,
}

impl Settings {
    #[must_use]
    pub fn with_dynamic(&self, dynamic: Dynamic) -> Self {
        let mut settings = self.clone();
        settings.given.dynamic = dynamic;
        settings
    }
}

/// Checks what a client wants to set on a broker, and returns the value to store.
pub fn check_dynamic_setting(key: &str, value: &str) -> Result<String, SettingsError> {
    let refuse =
        |reason| SettingsError::new(format_args!("{}={}", Excerpt(key), Excerpt(value)), reason);
    by_key(key).ok_or_else(|| refuse(refusal(key)))?.check(key, value)
}

pub fn is_dynamic_setting(key: &str) -> bool {
    by_key(key).is_some()
}

/// As in Kafka, only a setting's first key is dynamic.
fn by_key(key: &str) -> Option<&'static Setting> {
    table::TOPIC.iter().copied().find(|setting| setting.keys.first() == Some(&key))
}

fn refusal(key: &str) -> String {
    let is_meant = |setting: &&&Setting| setting.name == key || setting.keys.contains(&key);
    match table::TOPIC.iter().find(is_meant).and_then(|setting| setting.keys.first()) {
        Some(first) => format!("on a running broker, set {first} instead"),
        None => "only the defaults for topics can change on a running broker".to_owned(),
    }
}
