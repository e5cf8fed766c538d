//! `/v1/cluster`: the whole at a glance, and what needs attention.

use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::text::time;
use tierlog_cost::spell;
use tierlog_protocol::Moment;
use tierlog_storage::meter::Levels;

use super::Ready;
use crate::broker::Broker;
use crate::internal;
use crate::lag::{GroupSummary, Loss};

const MAX_UPLOAD_DELAY: Duration = Duration::from_mins(1);
const LOSS_MEMORY: Duration = Duration::from_mins(15);
/// Eviction keeps a busy disk just under its budget, so only more than that is a warning.
const MAX_DISK_PERCENT: u64 = 95;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClusterView {
    pub id: String,
    pub bucket: String,
    /// Whether this is `tierlog demo`, whose data is made up.
    pub demo: bool,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub time: Moment,
    pub meter_period_ms: u64,
    pub brokers: Vec<BrokerView>,
    /// The counts and the bytes leave out the broker's own topics.
    pub topics: usize,
    pub partitions: usize,
    pub groups: usize,
    pub retained_bytes: u64,
    pub local_bytes: u64,
    pub remote_bytes: u64,
    /// Empty when all is well.
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BrokerView {
    pub node: i32,
    pub rack: Option<String>,
    pub version: String,
    /// Where Kafka clients connect.
    pub listeners: Vec<String>,
    pub uptime_ms: u64,
    pub connections: i64,
    pub disk_used_bytes: u64,
    pub disk_budget_bytes: u64,
    /// Since it started.
    pub produced_bytes: u64,
    pub fetched_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// `partitions`, `disk`, `bucket`, `clock`, `groups` or `billing`.
    pub area: String,
    pub message: String,
    /// The command that says more.
    pub command: String,
}

pub(super) async fn show(Ready(broker): Ready) -> Json<ClusterView> {
    let (catalog, metrics) = (broker.partitions.catalog(), &broker.metrics);
    let names = catalog.image.topics().map(|it| &*it.name).filter(|it| !internal::is_internal(it));
    let topics = Vec::from_iter(names.flat_map(|name| catalog.by_name(name)));
    let levels = Vec::from_iter(topics.iter().map(|it| it.levels()));
    let bytes = |level: fn(&Levels) -> u64| levels.iter().map(level).sum();
    let own = BrokerView {
        node: broker.node.0,
        rack: broker.settings.rack.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        listeners: broker.run.listeners.get().cloned().unwrap_or_default(),
        uptime_ms: broker.run.began.elapsed().as_millis() as u64,
        connections: metrics.connections.get(),
        disk_used_bytes: broker.storage.space().taken(),
        disk_budget_bytes: broker.storage.space().budget(),
        produced_bytes: metrics.produced_bytes.get(),
        fetched_bytes: metrics.fetched_bytes.get(),
    };
    Json(ClusterView {
        id: broker.cluster.id.to_string(),
        bucket: broker.storage.bucket().url().to_string(),
        demo: broker.run.is_demo(),
        time: broker.storage.time().now(),
        meter_period_ms: broker.cluster.meter_period.as_millis() as u64,
        topics: topics.len(),
        partitions: topics.iter().map(|it| it.topic.partitions.len()).sum(),
        groups: broker.lag.latest().len(),
        retained_bytes: bytes(|it| it.retained),
        local_bytes: bytes(|it| it.local),
        remote_bytes: bytes(|it| it.remote),
        warnings: warnings(&broker, &own),
        brokers: vec![own],
    })
}

fn warnings(broker: &Broker, own: &BrokerView) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |area: &str, command: &str, message: Option<String>| {
        let (area, command) = (area.into(), format!("tierlog {command}"));
        warnings.extend(message.map(|message| Warning { area, message, command }));
    };
    let some = |count: usize, noun: &str, trouble: &str| match count {
        0 => None,
        1 => Some(format!("1 {noun} {trouble}.")),
        _ => Some(format!("{} {noun}s {trouble}.", spell::number(count))),
    };

    let (offline, overdue) = broker.storage_trouble();
    warn("partitions", "tier status", some(offline, "partition", "went offline"));
    let late = format!("Uploads are {} overdue.", spell::span(overdue));
    warn("bucket", "tier status", (overdue > MAX_UPLOAD_DELAY).then_some(late));
    let is_full = own.disk_used_bytes > own.disk_budget_bytes / 100 * MAX_DISK_PERCENT;
    warn("disk", "tier status", is_full.then(|| "The disk budget is nearly spent.".into()));
    let jumped = "The clock jumped, so metering and retention are paused.";
    warn("clock", "clock", broker.storage.time().is_paused().then(|| jumped.into()));

    let groups = broker.lag.latest();
    let count =
        |is: fn(&GroupSummary) -> bool| groups.values().filter(|it| is(&it.summary)).count();
    let is_recent = |loss: &Loss| broker.storage.time().now().since(loss.time) < LOSS_MEMORY;
    let losers = groups.values().filter(|it| it.losses.last().is_some_and(is_recent)).count();
    warn("groups", "group list", some(losers, "group", "missed records in the last 15 minutes"));
    let overtaken = count(|it| it.near_loss);
    warn("groups", "group list", some(overtaken, "group", "will soon be overtaken by retention"));
    let behind = count(|it| it.over_threshold);
    warn("groups", "group list", some(behind, "group", "passed the limit for a backlog"));

    let outlook = broker.outlook.lock();
    let over = outlook.budgets.iter().filter(|(_, budget, forecast)| budget < forecast).count();
    warn("billing", "invoice forecast", some(over, "account", "will go over budget"));
    let failing = outlook.webhook.as_ref().and_then(|it| it.error.as_ref());
    warn("billing", "usage status", failing.map(|it| format!("The webhook is failing: {it}.")));
    warnings
}
