//! The `group.consumer.*` settings, and those of them that one group can have its own way.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::broker::Settings;
use crate::error::{Excerpt, SettingsError};
use crate::given::Values;
use crate::number::Number;
use crate::shape::items;
use crate::table::*;
use crate::topic::Overrides;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerGroups {
    pub session_timeout: Duration,
    /// Shorter than `session_timeout`.
    pub heartbeat_interval: Duration,
    pub max_size: usize,
    /// Each is `uniform` or `range`.
    pub assignors: Vec<String>,
    pub upgrades: bool,
    pub downgrades: bool,
}

impl ConsumerGroups {
    pub(crate) fn read(values: Values<'_>) -> Result<Self, SettingsError> {
        let session = values.number(CONSUMER_SESSION_TIMEOUT);
        if session <= values.number(CONSUMER_HEARTBEAT_INTERVAL) {
            let reason = format!("expected less than the session timeout of {session} ms");
            return Err(values.refuse(CONSUMER_HEARTBEAT_INTERVAL, reason));
        }
        let assignors = Vec::from_iter(items(&values.text(CONSUMER_ASSIGNORS)).map(str::to_owned));
        let is_known = |name: &String| matches!(name.as_str(), "uniform" | "range");
        if assignors.is_empty() || !assignors.iter().all(is_known) {
            return Err(values.refuse(CONSUMER_ASSIGNORS, "expected uniform, range or both"));
        }
        let policy = values.text(CONSUMER_MIGRATION_POLICY);
        Ok(Self {
            session_timeout: values.duration(CONSUMER_SESSION_TIMEOUT),
            heartbeat_interval: values.duration(CONSUMER_HEARTBEAT_INTERVAL),
            max_size: values.number(CONSUMER_MAX_SIZE) as usize,
            assignors,
            upgrades: matches!(&*policy, "bidirectional" | "upgrade"),
            downgrades: matches!(&*policy, "bidirectional" | "downgrade"),
        })
    }
}

/// What was set on one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    pub session_timeout: Option<Duration>,
    pub heartbeat_interval: Option<Duration>,
}

impl GroupSettings {
    pub fn read(own: &Overrides) -> Self {
        let duration = |setting: &Setting<Number>| {
            own.get(setting.name)?.parse().ok().map(Duration::from_millis)
        };
        Self {
            session_timeout: duration(CONSUMER_SESSION_TIMEOUT),
            heartbeat_interval: duration(CONSUMER_HEARTBEAT_INTERVAL),
        }
    }
}

/// Checks what a client wants to set on a group, and returns the value to store.
pub fn check_group_setting(key: &str, value: &str) -> Result<String, SettingsError> {
    let Some(setting) = GROUP.iter().find(|setting| setting.name == key) else {
        let names = Vec::from_iter(GROUP.iter().map(|setting| setting.name));
        let reason = format!("a group has only these settings: {}", names.join(", "));
        return Err(SettingsError::new(Excerpt(key), reason));
    };
    setting.check(key, value)
}

/// When a group's lag is worth an event. `None` is never.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LagLimits {
    pub max_records: Option<u64>,
    pub max_age: Option<Duration>,
    pub loss_warning: Option<Duration>,
}

impl Settings {
    pub fn lag_limits(&self, own: &Overrides) -> LagLimits {
        let values = self.given.for_topic(own);
        LagLimits {
            max_records: values.limit(LAG_MAX_RECORDS),
            max_age: values.limit(LAG_MAX_AGE).map(Duration::from_millis),
            loss_warning: values.limit(LAG_LOSS_WARNING).map(Duration::from_millis),
        }
    }

    /// Checks a group's settings against each other and against the broker's bounds.
    pub fn check_group(&self, own: &Overrides) -> Result<(), SettingsError> {
        let values = self.given.for_topic(own);
        let require = |setting: &Setting<Number>, allowed: RangeInclusive<i64>| {
            let (name, value) = (setting.name, values.number(setting));
            if !own.contains_key(name) || allowed.contains(&value) {
                return Ok(());
            }
            let reason = format!("expected {} to {}", allowed.start(), allowed.end());
            Err(SettingsError::new(format_args!("{name}={value}"), reason))
        };
        let (session, heartbeat) = (CONSUMER_SESSION_TIMEOUT, CONSUMER_HEARTBEAT_INTERVAL);
        let shortest = values.number(CONSUMER_MIN_SESSION).max(values.number(heartbeat) + 1);
        let longest = values.number(CONSUMER_MAX_HEARTBEAT).min(values.number(session) - 1);
        require(session, shortest..=values.number(CONSUMER_MAX_SESSION))?;
        require(heartbeat, values.number(CONSUMER_MIN_HEARTBEAT)..=longest)
    }
}
