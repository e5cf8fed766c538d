//! The `group.consumer.*` settings, and the checks on what one group has its own way.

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
        let [session_timeout, heartbeat_interval] =
            values.pace(CONSUMER_SESSION_TIMEOUT, CONSUMER_HEARTBEAT_INTERVAL)?;
        let assignors = Vec::from_iter(items(&values.text(CONSUMER_ASSIGNORS)).map(str::to_owned));
        let is_known = |name: &String| matches!(name.as_str(), "uniform" | "range");
        if assignors.is_empty() || !assignors.iter().all(is_known) {
            return Err(values.refuse(CONSUMER_ASSIGNORS, "expected uniform, range or both"));
        }
        let policy = values.text(CONSUMER_MIGRATION_POLICY);
        Ok(Self {
            session_timeout,
            heartbeat_interval,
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
    pub fn of_consumers(own: &Overrides) -> Self {
        Self::read(own, [CONSUMER_SESSION_TIMEOUT, CONSUMER_HEARTBEAT_INTERVAL])
    }

    pub fn of_share(own: &Overrides) -> Self {
        Self::read(own, [SHARE_SESSION_TIMEOUT, SHARE_HEARTBEAT_INTERVAL])
    }

    fn read(own: &Overrides, settings: [&Setting<Number>; 2]) -> Self {
        let [session_timeout, heartbeat_interval] =
            settings.map(|it| own.get(it.name)?.parse().ok().map(Duration::from_millis));
        Self { session_timeout, heartbeat_interval }
    }
}

/// Checks what a client wants to set on a group, and returns the value to store.
pub fn check_group_setting(key: &str, value: &str) -> Result<String, SettingsError> {
    let Some(setting) = of_groups().find(|setting| setting.name == key) else {
        let names = Vec::from_iter(of_groups().map(|setting| setting.name));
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
        require_pace(
            values,
            [CONSUMER_SESSION_TIMEOUT, CONSUMER_MIN_SESSION, CONSUMER_MAX_SESSION],
            [CONSUMER_HEARTBEAT_INTERVAL, CONSUMER_MIN_HEARTBEAT, CONSUMER_MAX_HEARTBEAT],
        )?;
        self.check_queue(values)
    }
}

impl Values<'_> {
    /// The broker's session timeout and heartbeat interval for one kind of group.
    pub(crate) fn pace(
        self,
        session: &Setting<Number>,
        heartbeat: &Setting<Number>,
    ) -> Result<[Duration; 2], SettingsError> {
        let timeout = self.number(session);
        if timeout <= self.number(heartbeat) {
            let reason = format!("expected less than the session timeout of {timeout} ms");
            return Err(self.refuse(heartbeat, reason));
        }
        Ok([session, heartbeat].map(|it| self.duration(it)))
    }
}

/// A group's setting, and the broker's lower and upper bounds on it.
type Bounded<'a> = [&'a Setting<Number>; 3];

pub(crate) fn require_within(
    values: Values<'_>,
    [setting, min, max]: Bounded<'_>,
) -> Result<(), SettingsError> {
    let (low, high) = (values.number(min), values.number(max));
    match values.number(setting) {
        value if values.overridden(setting).is_none() || (low..=high).contains(&value) => Ok(()),
        value => {
            let bound = if value < low { min.name } else { max.name };
            let reason = format!("expected {low} to {high}; see the broker's {bound}");
            Err(SettingsError::new(format_args!("{}={value}", setting.name), reason))
        }
    }
}

pub(crate) fn require_pace(
    values: Values<'_>,
    session: Bounded<'_>,
    heartbeat: Bounded<'_>,
) -> Result<(), SettingsError> {
    require_within(values, session).and(require_within(values, heartbeat))?;
    let [timeout, interval] = [session[0], heartbeat[0]].map(|it| values.number(it));
    if timeout <= interval {
        let reason = format!("expected more than {}={interval}", heartbeat[0].name);
        return Err(SettingsError::new(format_args!("{}={timeout}", session[0].name), reason));
    }
    Ok(())
}
