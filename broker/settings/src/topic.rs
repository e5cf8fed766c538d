//! A topic's settings: what a client may set, and what is then in force.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use tierlog_protocol::batch::Codec;

use crate::broker::Settings;
use crate::error::{Excerpt, SettingsError};
use crate::shape::{Kind, items};
use crate::{strays, table};

/// What was set on a topic itself, each value as [`check_topic_setting`] returned it.
pub type Overrides = BTreeMap<String, String>;

/// The settings in force for one topic. `None` means unlimited.
#[derive(Clone, Debug, PartialEq)]
pub struct TopicSettings {
    /// Whether `cleanup.policy` has `delete`, and whether it has `compact`.
    pub deletes: bool,
    pub compacts: bool,
    pub min_dirty_ratio: f64,
    pub min_compaction_lag: Duration,
    pub max_compaction_lag: Duration,
    pub delete_retention: Duration,
    pub segment_bytes: u32,
    pub segment_age: Duration,
    pub retention: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub local_retention: Option<Duration>,
    pub local_retention_bytes: Option<u64>,
    pub remote_storage: bool,
    pub tier_max_lag: Duration,
    pub merges: bool,
    /// Unchecked, since only the bucket knows its classes.
    pub storage_class: String,
    pub write_caching: bool,
    pub account: Option<String>,
    pub takes_dead_letters: bool,
    pub max_message_bytes: usize,
    /// `None` keeps the producer's.
    pub compression: Option<Codec>,
    pub min_insync_replicas: u32,
    pub elects_uncleanly: bool,
    pub log_append_time: bool,
    pub timestamp_before_max: Option<Duration>,
    pub timestamp_after_max: Option<Duration>,
}

impl Settings {
    /// A topic's overrides, laid over this broker's defaults.
    pub fn topic(&self, overrides: &Overrides) -> TopicSettings {
        use table::*;

        let values = self.given.for_topic(overrides);
        let local_limit = |local, total| match values.number(local) {
            SAME_AS_TOTAL => values.limit(total),
            _ => values.limit(local),
        };
        let has_policy = |policy| items(&values.text(CLEANUP_POLICY)).any(|item| item == policy);
        TopicSettings {
            deletes: has_policy("delete"),
            compacts: has_policy("compact"),
            min_dirty_ratio: values
                .text(MIN_DIRTY_RATIO)
                .parse()
                .unwrap_or(MIN_DIRTY_RATIO.shape.default),
            min_compaction_lag: values.duration(MIN_COMPACTION_LAG),
            max_compaction_lag: values.duration(MAX_COMPACTION_LAG),
            delete_retention: values.duration(DELETE_RETENTION),
            segment_bytes: values.number(SEGMENT_BYTES) as u32,
            segment_age: values.duration(SEGMENT_AGE),
            retention: values.limit(RETENTION).map(Duration::from_millis),
            retention_bytes: values.limit(RETENTION_BYTES),
            local_retention: local_limit(LOCAL_RETENTION, RETENTION).map(Duration::from_millis),
            local_retention_bytes: local_limit(LOCAL_RETENTION_BYTES, RETENTION_BYTES),
            remote_storage: values.switch(REMOTE_STORAGE),
            tier_max_lag: values.duration(TIER_MAX_LAG),
            merges: values.switch(TIER_MERGE),
            storage_class: values.text(STORAGE_CLASS),
            write_caching: values.switch(WRITE_CACHING),
            account: values.optional_text(BILLING_ACCOUNT),
            takes_dead_letters: values.switch(TAKES_DEAD_LETTERS),
            max_message_bytes: values.number(MAX_MESSAGE_BYTES) as usize,
            compression: codec(&values.text(COMPRESSION_TYPE)),
            min_insync_replicas: values.number(MIN_INSYNC_REPLICAS) as u32,
            elects_uncleanly: values.switch(UNCLEAN_LEADER_ELECTION),
            log_append_time: values.text(TIMESTAMP_TYPE) == "LogAppendTime",
            timestamp_before_max: values.limit(TIMESTAMP_BEFORE_MAX).map(Duration::from_millis),
            timestamp_after_max: values.limit(TIMESTAMP_AFTER_MAX).map(Duration::from_millis),
        }
    }
}

fn codec(name: &str) -> Option<Codec> {
    match name {
        "uncompressed" => Some(Codec::None),
        "gzip" => Some(Codec::Gzip),
        "snappy" => Some(Codec::Snappy),
        "lz4" => Some(Codec::Lz4),
        "zstd" => Some(Codec::Zstd),
        _ => None,
    }
}

/// Checks what a client wants to set on a topic, and returns the value to store.
///
/// As in Kafka, the key's letter case matters.
pub fn check_topic_setting(key: &str, value: &str) -> Result<String, SettingsError> {
    let refuse =
        |reason| SettingsError::new(format_args!("{}={}", Excerpt(key), Excerpt(value)), reason);
    table::by_topic_key(key).ok_or_else(|| refuse(strays::topic_refusal(key)))?.check(key, value)
}

/// Checks that a topic's own settings agree with each other.
pub fn check_topic_overrides(overrides: &Overrides) -> Result<(), SettingsError> {
    let (min, max) = (table::MIN_COMPACTION_LAG.name, table::MAX_COMPACTION_LAG.name);
    let millis = |key| overrides.get(key)?.parse::<i64>().ok();
    match (millis(min), millis(max)) {
        (Some(least), Some(most)) if most < least => Err(SettingsError::new(
            format_args!("{min}={least}"),
            format!("expected at most {max}, which is {most}"),
        )),
        _ => Ok(()),
    }
}

/// Passes the storage class among `settings`, a topic's or a broker's, to `check`.
pub fn check_storage_class<T, E: Display>(
    settings: &Overrides,
    check: impl Fn(&str) -> Result<T, E>,
) -> Result<(), SettingsError> {
    let keys = table::STORAGE_CLASS.keys.iter().chain([&table::STORAGE_CLASS.name]);
    keys.filter_map(|key| settings.get_key_value(*key)).try_for_each(|(key, name)| {
        let refuse = |reason| SettingsError::new(format_args!("{key}={}", Excerpt(name)), reason);
        check(name).map(drop).map_err(refuse)
    })
}

/// The type of a topic setting, or `None` if there is no such setting.
pub fn topic_setting_kind(key: &str) -> Option<Kind> {
    table::by_topic_key(key).map(|setting| setting.shape.kind(key))
}
