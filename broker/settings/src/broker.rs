//! A broker's settings, as the rest of Tierlog reads them.

use std::path::PathBuf;
use std::time::Duration;

use crate::access::Access;
use crate::address::Address;
use crate::cluster::Cluster;
use crate::error::{Excerpt, SettingsError};
use crate::given::{Given, Values};
use crate::groups::ConsumerGroups;
use crate::listeners::{self, Listener};
use crate::number::{HOUR, MIB};
use crate::queues::ShareGroups;
use crate::shape::items;
use crate::sources::{Entry, Sources};
use crate::{strays, table};

/// A broker's settings, checked. `docs/settings.md` says what each means.
#[derive(Clone, Debug)]
pub struct Settings {
    pub node_id: i32,
    pub rack: Option<String>,
    pub data_dir: PathBuf,
    /// Never empty.
    pub listeners: Vec<Listener>,
    pub access: Access,
    /// `None` for a lone broker.
    pub cluster: Option<Cluster>,
    pub http: Address,
    pub bucket_url: Option<String>,
    pub instance_role: bool,

    pub auto_create_topics: bool,
    pub delete_topic_enable: bool,
    pub num_partitions: u32,
    pub default_replication_factor: u16,

    pub max_request_bytes: usize,
    /// At least `max_request_bytes`.
    pub request_memory_bytes: usize,
    pub fetch_max_bytes: usize,
    pub fetch_session_slots: usize,
    pub max_described_partitions: usize,
    pub connections_max_idle: Option<Duration>,
    pub connections_max_stall: Duration,
    pub max_connections: usize,
    pub max_connections_per_ip: usize,

    pub max_producers: usize,
    pub producer_id_expiration: Duration,
    pub retention_check_interval: Duration,

    pub offsets_partitions: u32,
    pub offsets_segment_bytes: u32,
    pub offsets_retention: Duration,
    pub offsets_retention_check_interval: Duration,
    pub offset_metadata_max_bytes: usize,
    pub group_min_session_timeout: Duration,
    /// At least `group_min_session_timeout`.
    pub group_max_session_timeout: Duration,
    pub group_initial_rebalance_delay: Duration,
    pub group_max_size: usize,
    pub max_groups: usize,
    pub lag_window: Duration,
    pub metrics_max_names: usize,
    pub consumer_groups: ConsumerGroups,
    pub share_groups: ShareGroups,

    pub transaction_partitions: u32,
    pub transaction_segment_bytes: u32,
    pub transaction_max_timeout: Duration,
    pub transactional_id_expiration: Duration,

    pub tier_interval: Duration,
    /// Divides an hour.
    pub meter_period: Duration,
    pub webhook_url: Option<String>,
    pub webhook_token_file: Option<PathBuf>,
    pub disk_budget: Option<u64>,
    pub journal_bytes: u64,
    pub remote_cache_bytes: u64,
    pub cleaner_buffer_bytes: usize,

    pub(crate) given: Given,
}

impl Settings {
    /// Returns the settings, and warnings for the operator about keys that were ignored.
    pub fn load(sources: &Sources) -> Result<(Self, Vec<String>), SettingsError> {
        let entries = sources.entries()?;
        let given = Given::choose(&entries)?;
        let values = given.for_broker();
        let settings = Self::read(values, &entries)?;

        let scoped =
            listeners::scoped_keys(&settings.listeners, settings.access.http_tls.is_some());
        let controllers = values.text(table::CONTROLLER_LISTENERS);
        let skipped = Vec::from_iter(items(&controllers).map(listeners::scope));
        let mut warnings = strays::review(&entries, &scoped, &skipped)?;
        warnings.extend(settings.access.warnings(values, &settings.listeners));
        Ok((settings, warnings))
    }

    fn read(values: Values<'_>, entries: &[Entry]) -> Result<Self, SettingsError> {
        use table::*;
        let listeners = listeners::resolve(values, entries)?;
        Ok(Self {
            node_id: values.number(NODE_ID) as i32,
            rack: values.optional_text(RACK),
            data_dir: data_dir(values)?,
            cluster: Cluster::read(values, &listeners)?,
            listeners,
            access: Access::read(values, entries)?,
            http: http(values)?,
            bucket_url: values.optional_text(BUCKET_URL),
            instance_role: values.switch(INSTANCE_ROLE),

            auto_create_topics: values.switch(AUTO_CREATE_TOPICS),
            delete_topic_enable: values.switch(DELETE_TOPIC_ENABLE),
            num_partitions: values.number(NUM_PARTITIONS) as u32,
            default_replication_factor: values.number(DEFAULT_REPLICATION_FACTOR) as u16,

            max_request_bytes: values.number(MAX_REQUEST_BYTES) as usize,
            request_memory_bytes: request_memory_bytes(values)?,
            fetch_max_bytes: values.number(FETCH_MAX_BYTES) as usize,
            fetch_session_slots: values.number(FETCH_SESSION_SLOTS) as usize,
            max_described_partitions: values.number(MAX_DESCRIBED_PARTITIONS) as usize,
            connections_max_idle: values.limit(CONNECTIONS_MAX_IDLE).map(Duration::from_millis),
            connections_max_stall: values.duration(CONNECTIONS_MAX_STALL),
            max_connections: values.number(MAX_CONNECTIONS) as usize,
            max_connections_per_ip: values.number(MAX_CONNECTIONS_PER_IP) as usize,

            max_producers: values.number(MAX_PRODUCERS) as usize,
            producer_id_expiration: values.duration(PRODUCER_ID_EXPIRATION),
            retention_check_interval: values.duration(RETENTION_CHECK_INTERVAL),

            offsets_partitions: values.number(OFFSETS_PARTITIONS) as u32,
            offsets_segment_bytes: values.number(OFFSETS_SEGMENT_BYTES) as u32,
            offsets_retention: values.duration(OFFSETS_RETENTION),
            offsets_retention_check_interval: values.duration(OFFSETS_RETENTION_CHECK_INTERVAL),
            offset_metadata_max_bytes: values.number(OFFSET_METADATA_MAX_BYTES) as usize,
            group_min_session_timeout: values.duration(GROUP_MIN_SESSION_TIMEOUT),
            group_max_session_timeout: group_max_session_timeout(values)?,
            group_initial_rebalance_delay: values.duration(GROUP_INITIAL_REBALANCE_DELAY),
            group_max_size: values.number(GROUP_MAX_SIZE) as usize,
            lag_window: values.duration(LAG_WINDOW),
            metrics_max_names: values.number(METRICS_MAX_NAMES) as usize,
            max_groups: values.number(MAX_GROUPS) as usize,
            consumer_groups: ConsumerGroups::read(values)?,
            share_groups: ShareGroups::read(values)?,

            transaction_partitions: values.number(TRANSACTION_PARTITIONS) as u32,
            transaction_segment_bytes: values.number(TRANSACTION_SEGMENT_BYTES) as u32,
            transaction_max_timeout: values.duration(TRANSACTION_MAX_TIMEOUT),
            transactional_id_expiration: values.duration(TRANSACTIONAL_ID_EXPIRATION),

            tier_interval: values.duration(TIER_INTERVAL),
            meter_period: meter_period(values)?,
            webhook_url: values.optional_text(WEBHOOK_URL),
            webhook_token_file: values.optional_text(WEBHOOK_TOKEN_FILE).map(PathBuf::from),
            disk_budget: values.limit(DISK_BUDGET),
            journal_bytes: values.number(JOURNAL_BYTES) as u64,
            cleaner_buffer_bytes: values.number(CLEANER_BUFFER) as usize,
            remote_cache_bytes: values.number(REMOTE_CACHE_BYTES) as u64,

            given: values.given.clone(),
        })
    }
}

/// Checks one setting by itself, and returns its value in plain form.
pub fn check_broker_setting(key: &str, value: &str) -> Result<String, SettingsError> {
    let unknown = || SettingsError::new(Excerpt(key), "unknown setting");
    table::by_broker_key(key).ok_or_else(unknown)?.check(key, value)
}

fn data_dir(values: Values<'_>) -> Result<PathBuf, SettingsError> {
    let directories = values.text(table::LOG_DIRS);
    if 1 < items(&directories).count() {
        return Err(values.refuse(table::LOG_DIRS, "expected one directory, not several"));
    }
    Ok(directories.into())
}

fn http(values: Values<'_>) -> Result<Address, SettingsError> {
    Address::parse(&values.text(table::HTTP_LISTEN)).ok_or_else(|| {
        values.refuse(table::HTTP_LISTEN, "expected HOST:PORT, such as 127.0.0.1:9644")
    })
}

fn request_memory_bytes(values: Values<'_>) -> Result<usize, SettingsError> {
    let request = values.number(table::MAX_REQUEST_BYTES);
    let memory = match values.number(table::REQUEST_MEMORY_BYTES) {
        ..0 => (2 * request).max(256 * MIB),
        memory => memory,
    };
    if memory < request {
        let reason = format!("expected at least {}={request}", table::MAX_REQUEST_BYTES.name);
        return Err(values.refuse(table::REQUEST_MEMORY_BYTES, reason));
    }
    Ok(usize::try_from(memory).unwrap_or(usize::MAX))
}

fn group_max_session_timeout(values: Values<'_>) -> Result<Duration, SettingsError> {
    let (min, max) = (table::GROUP_MIN_SESSION_TIMEOUT, table::GROUP_MAX_SESSION_TIMEOUT);
    if values.number(max) < values.number(min) {
        let reason = format!("expected at least {}={}", min.name, values.number(min));
        return Err(values.refuse(max, reason));
    }
    Ok(values.duration(max))
}

fn meter_period(values: Values<'_>) -> Result<Duration, SettingsError> {
    if HOUR % values.number(table::METER_PERIOD) != 0 {
        let reason = "expected a period that divides an hour, such as 1s, 5m or 1h";
        return Err(values.refuse(table::METER_PERIOD, reason));
    }
    Ok(values.duration(table::METER_PERIOD))
}
