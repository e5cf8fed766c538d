//! What governs share groups: the broker's settings, and one group's.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use tierlog_storage::Isolation;

use crate::broker::Settings;
use crate::error::SettingsError;
use crate::given::Values;
use crate::groups::{require_pace, require_within};
use crate::shape::{Kind, Shape};
use crate::table::*;
use crate::topic::Overrides;

pub const DEAD_LETTER_TOPIC_KEY: &str = DEAD_LETTER_TOPIC.name;
pub const TAKES_DEAD_LETTERS_KEY: &str = TAKES_DEAD_LETTERS.name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShareGroups {
    pub partitions: u32,
    pub segment_bytes: u32,
    pub session_timeout: Duration,
    /// Shorter than `session_timeout`.
    pub heartbeat_interval: Duration,
    pub max_size: usize,
    pub max_sessions: usize,
    pub dead_letter_prefix: String,
    pub creates_dead_letter_topics: bool,
}

/// The settings in force for one share group's records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueSettings {
    pub lock: Duration,
    pub renews: bool,
    pub attempts: u16,
    pub max_locks: u64,
    pub beginning: Beginning,
    pub isolation: Isolation,
    pub dead_letter_topic: Option<String>,
    pub copies_records: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beginning {
    Earliest,
    Latest,
    /// At the first record that is no older than this.
    Ago(Duration),
}

impl ShareGroups {
    pub(crate) fn read(values: Values<'_>) -> Result<Self, SettingsError> {
        let [session_timeout, heartbeat_interval] =
            values.pace(SHARE_SESSION_TIMEOUT, SHARE_HEARTBEAT_INTERVAL)?;
        let groups = Self {
            partitions: values.number(SHARE_PARTITIONS) as u32,
            segment_bytes: values.number(SHARE_SEGMENT_BYTES) as u32,
            session_timeout,
            heartbeat_interval,
            max_size: values.number(SHARE_MAX_SIZE) as usize,
            max_sessions: values.number(SHARE_MAX_SESSIONS) as usize,
            dead_letter_prefix: values.text(DEAD_LETTER_PREFIX),
            creates_dead_letter_topics: values.switch(DEAD_LETTER_AUTO_CREATE),
        };
        let flaw = values.optional_text(DEAD_LETTER_TOPIC).and_then(|it| groups.flaw_in_name(&it));
        flaw.map_or(Ok(groups), |reason| Err(values.refuse(DEAD_LETTER_TOPIC, reason)))
    }

    /// Why `name` cannot be that of a dead-letter topic.
    pub fn flaw_in_name(&self, name: &str) -> Option<String> {
        let prefix = &self.dead_letter_prefix;
        if name.starts_with("__") {
            return Some("expected a name that does not begin with __".into());
        }
        (!name.starts_with(prefix)).then(|| {
            format!(
                "expected a name that begins with {prefix:?}, as {} asks",
                DEAD_LETTER_PREFIX.name
            )
        })
    }
}

impl Settings {
    /// A group's overrides, laid over this broker's defaults.
    pub fn queue(&self, own: &Overrides) -> QueueSettings {
        let values = self.given.for_topic(own);
        QueueSettings {
            lock: values.duration(SHARE_LOCK),
            renews: values.switch(SHARE_RENEWS),
            attempts: values.number(SHARE_ATTEMPTS) as u16,
            max_locks: values.number(SHARE_LOCKS) as u64,
            beginning: Beginning::parse(&values.text(SHARE_BEGINNING)).unwrap_or(Beginning::Latest),
            isolation: match &*values.text(SHARE_ISOLATION) {
                "read_committed" => Isolation::Committed,
                _ => Isolation::Uncommitted,
            },
            dead_letter_topic: values.optional_text(DEAD_LETTER_TOPIC),
            copies_records: values.switch(DEAD_LETTER_COPIES),
        }
    }

    pub(crate) fn check_queue(&self, values: Values<'_>) -> Result<(), SettingsError> {
        require_pace(
            values,
            [SHARE_SESSION_TIMEOUT, SHARE_MIN_SESSION, SHARE_MAX_SESSION],
            [SHARE_HEARTBEAT_INTERVAL, SHARE_MIN_HEARTBEAT, SHARE_MAX_HEARTBEAT],
        )?;
        require_within(values, [SHARE_LOCK, SHARE_MIN_LOCK, SHARE_MAX_LOCK])?;
        require_within(values, [SHARE_ATTEMPTS, SHARE_MIN_ATTEMPTS, SHARE_MAX_ATTEMPTS])?;
        require_within(values, [SHARE_LOCKS, SHARE_MIN_LOCKS, SHARE_MAX_LOCKS])?;
        let Some(name) = values.optional_text(DEAD_LETTER_TOPIC) else { return Ok(()) };
        let subject = format!("{DEAD_LETTER_TOPIC_KEY}={name}");
        self.share_groups
            .flaw_in_name(&name)
            .map_or(Ok(()), |it| Err(SettingsError::new(subject, it)))
    }
}

impl Beginning {
    const AGO: &str = "by_duration:";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "earliest" => Some(Self::Earliest),
            "latest" => Some(Self::Latest),
            _ => {
                let span: Span = text.strip_prefix(Self::AGO)?.parse().ok()?;
                let ago = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
                ago.try_into().ok().map(Self::Ago)
            }
        }
    }
}

impl Shape for Beginning {
    fn kind(&self, _key: &str) -> Kind {
        Kind::String
    }

    fn default(&self) -> Option<String> {
        Some("latest".into())
    }

    fn canonical(&self, _key: &str, text: &str) -> Option<String> {
        let text = match text.split_once(':') {
            Some((word, span)) => format!("{}:{}", word.to_lowercase(), span.trim().to_uppercase()),
            None => text.to_lowercase(),
        };
        Self::parse(&text).map(|_| text)
    }

    fn expected(&self, _key: &str) -> String {
        "latest, earliest, or an age such as by_duration:PT2H".into()
    }
}
