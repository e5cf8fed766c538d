//! `/v1/cluster`: the whole at a glance, and what needs attention.

use std::collections::HashMap;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::text::time;
use tierlog_cost::spell;
use tierlog_protocol::{Moment, NodeId};
use tierlog_storage::meter::Levels;

use super::extract::Payload;
use super::{Answer, Caller, Failure, Parameters, Ready, to_the_end};
use crate::broker::{Broker, Intent};
use crate::cluster::{self, Action, Census, Relocation, Totals};
use crate::internal;
use crate::lag::{GroupSummary, Loss};
use crate::metadata::{Image, Member, Partition};
use crate::peers::Question;
use crate::queues::QueueFigures;
use crate::refusal::Refusal;

const MAX_UPLOAD_DELAY: Duration = Duration::from_mins(1);
const LOSS_MEMORY: Duration = Duration::from_mins(15);
/// The ledger adds up times that each broker takes from its own clock.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);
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
    /// Null while one is being elected.
    pub controller: Option<i32>,
    /// These three count the broker's own topics too.
    pub offline_partitions: usize,
    pub under_replicated_partitions: usize,
    pub moving_partitions: usize,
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

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct BrokerView {
    pub node: i32,
    /// `up`, `stopping`, `down`, or `unreachable` from the broker that answers. Of the last two, only
    /// what the metadata says is known.
    pub state: String,
    pub draining: bool,
    /// How many partitions it leads, and how many it has a replica of.
    pub leaders: usize,
    pub replicas: usize,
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
    /// `brokers`, `partitions`, `disk`, `bucket`, `clock`, `groups`, `queues` or `billing`.
    pub area: String,
    pub message: String,
    /// The command that says more.
    pub command: String,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrokerChange {
    pub node: i32,
    pub action: Action,
    /// Say what would move, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RebalanceParameters {
    /// Say what would move, and change nothing.
    pub dry_run: Option<bool>,
}

/// Asks a broker how it is, for its warnings, and how many groups it has. It gives the asker's time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnHealth(Moment);

impl Question for OwnHealth {
    const NAME: &str = "health";
    const PATIENCE: Duration = Duration::from_secs(2);
    type Answer = (BrokerView, Vec<Warning>, usize);

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let own = BrokerView {
            version: env!("CARGO_PKG_VERSION").into(),
            listeners: broker.run.listeners.get().cloned().unwrap_or_default(),
            uptime_ms: broker.run.began.elapsed().as_millis() as u64,
            connections: broker.metrics.connections.get(),
            disk_used_bytes: broker.storage.space().taken(),
            disk_budget_bytes: broker.storage.space().budget(),
            produced_bytes: broker.metrics.produced_bytes.get(),
            fetched_bytes: broker.metrics.fetched_bytes.get(),
            ..BrokerView::default()
        };
        let (mut warnings, now) =
            (Warnings(own_warnings(broker, &own)), broker.storage.time().now());
        let skew = now.max(self.0).since(now.min(self.0));
        let differs = format!(
            "Its clock is {} seconds from this broker's, which shifts its usage.",
            skew.as_secs()
        );
        warnings.add(
            "clock",
            "clock",
            (!broker.is_lone() && MAX_CLOCK_SKEW < skew).then_some(differs),
        );
        Ok((own, warnings.0, broker.lag.latest().len()))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct ReadyParameters {
    /// Also require its replicas to have caught up, so that the next broker can be restarted.
    in_sync: Option<bool>,
}

pub(super) async fn ready(
    Ready(broker): Ready,
    Parameters(asked): Parameters<ReadyParameters>,
) -> Result<&'static str, Failure> {
    let (image, node) = (broker.metadata.image(), broker.node);
    let lags = |it: &&Partition| {
        it.leader.is_some() && it.origin().contains(&node) && !it.in_sync.contains(&node)
    };
    let behind =
        if asked.in_sync == Some(true) { image.partitions().filter(lags).count() } else { 0 };
    some(behind, "replica", "must still catch up")
        .map_or(Ok("ready\n"), |it| Err(Failure(StatusCode::SERVICE_UNAVAILABLE, it)))
}

pub(super) async fn show(Ready(broker): Ready) -> Json<ClusterView> {
    let health = OwnHealth(broker.storage.time().now());
    let (healths, totals) = tokio::join!(broker.ask_each(health), Totals(None).gather(&broker));
    let (catalog, mut healths) = (broker.partitions.catalog(), HashMap::<_, _>::from_iter(healths));
    let (image, census) = (&catalog.image, Census::of(&catalog));
    let topics = Vec::from_iter(image.topics().filter(|it| !internal::is_internal(&it.name)));
    let levels: Levels = topics.iter().filter_map(|it| Some(totals.get(&it.id)?.levels)).sum();
    let (mut brokers, mut warnings, mut groups) = (Vec::new(), Warnings::default(), 0);
    warnings.of_partitions(census);
    for member in image.members() {
        let health = healths.remove(&member.node).and_then(Result::ok);
        let (has_answered, (own, theirs, count)) = (health.is_some(), health.unwrap_or_default());
        let view = describe(image, member, has_answered.then_some(own));
        let is_missed = !has_answered && (view.replicas > 0 || !view.draining);
        warnings.add(
            "brokers",
            "cluster",
            is_missed.then(|| format!("Broker {} is {}.", view.node, view.state)),
        );
        let named = |it: Warning| Warning {
            message: format!("Broker {}: {}", view.node, it.message),
            ..it
        };
        warnings
            .0
            .extend(theirs.into_iter().map(|it| if broker.is_lone() { it } else { named(it) }));
        brokers.push(view);
        groups += count;
    }
    Json(ClusterView {
        id: broker.cluster.id.to_string(),
        bucket: broker.storage.bucket().url().to_string(),
        demo: broker.run.is_demo(),
        time: broker.storage.time().now(),
        meter_period_ms: broker.cluster.meter_period.as_millis() as u64,
        brokers,
        controller: image.controller.map(|node| node.0),
        offline_partitions: census.leaderless,
        under_replicated_partitions: census.under_replicated,
        moving_partitions: census.moving,
        topics: topics.len(),
        partitions: topics.iter().map(|it| it.partitions.len()).sum(),
        groups,
        retained_bytes: levels.retained,
        local_bytes: levels.local,
        remote_bytes: levels.remote,
        warnings: warnings.0,
    })
}

pub(super) async fn change_broker(
    Ready(broker): Ready,
    Caller { actor, .. }: Caller,
    Payload(BrokerChange { node, action, dry_run }): Payload<BrokerChange>,
) -> Answer<Vec<Relocation>> {
    let (intent, change) = (Intent::from_validate_only(dry_run), (NodeId(node), action));
    to_the_end(
        async move { Ok(Json(cluster::change_member(&broker, intent, &actor, change).await?)) },
    )
    .await
}

pub(super) async fn rebalance(
    Ready(broker): Ready,
    Parameters(RebalanceParameters { dry_run }): Parameters<RebalanceParameters>,
) -> Answer<Vec<Relocation>> {
    let intent = Intent::from_validate_only(dry_run == Some(true));
    to_the_end(async move { Ok(Json(cluster::rebalance(&broker, intent).await?)) }).await
}

/// Adds what the metadata says to what a broker has said of itself, if anything.
fn describe(image: &Image, member: &Member, own: Option<BrokerView>) -> BrokerView {
    let (node, listeners) =
        (member.node, member.listeners.iter().map(|(name, it)| format!("{name}://{it}")));
    let state = match image.presence(node) {
        None => "down",
        Some(_) if own.is_none() => "unreachable",
        Some(presence) if presence.is_stopping => "stopping",
        Some(_) => "up",
    };
    let own = own.unwrap_or_default();
    BrokerView {
        node: node.0,
        state: state.into(),
        draining: member.is_draining,
        leaders: image.partitions().filter(|it| it.leader == Some(node)).count(),
        replicas: image.partitions().filter(|it| it.replicas.contains(&node)).count(),
        rack: member.rack.clone(),
        listeners: if member.peer.is_some() { listeners.collect() } else { own.listeners.clone() },
        ..own
    }
}

#[derive(Default)]
struct Warnings(Vec<Warning>);

impl Warnings {
    fn add(&mut self, area: &str, command: &str, message: Option<String>) {
        let (area, command) = (area.into(), format!("tierlog {command}"));
        self.0.extend(message.map(|message| Warning { area, message, command }));
    }

    fn of_partitions(&mut self, census: Census) {
        for (count, trouble) in [
            (census.leaderless, "cannot be served until a leader is elected"),
            (census.without_quorum, "cannot take acks=all until more replicas are in sync"),
            (census.under_replicated, "lost an in-sync replica"),
        ] {
            self.add("partitions", "cluster", some(count, "partition", trouble));
        }
    }
}

fn some(count: usize, noun: &str, trouble: &str) -> Option<String> {
    match count {
        0 => None,
        1 => Some(format!("1 {noun} {trouble}.")),
        _ => Some(format!("{} {noun}s {trouble}.", spell::number(count))),
    }
}

fn own_warnings(broker: &Broker, own: &BrokerView) -> Vec<Warning> {
    let mut warnings = Warnings::default();
    let mut warn = |area, command, message| warnings.add(area, command, message);
    let cut_off = "etcd does not answer, so leaders cannot change and uploads wait.";
    warn("brokers", "cluster", (!broker.membership.is_connected()).then(|| cut_off.into()));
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

    let queues = broker.queues.summaries.lock();
    let count =
        |figure: fn(&QueueFigures) -> bool| queues.iter().filter(|it| figure(&it.figures)).count();
    let stuck = count(|it| it.dead_letters_due > 0 && it.trouble.is_some());
    warn("queues", "queue list", some(stuck, "queue", "cannot write dead letters"));
    let failed = count(|it| it.dead_letters > 0);
    warn("queues", "queue list", some(failed, "queue", "set records aside as dead letters"));
    drop(queues);

    let outlook = broker.outlook.lock();
    let over = outlook.budgets.iter().filter(|(_, budget, forecast)| budget < forecast).count();
    warn("billing", "invoice forecast", some(over, "account", "will go over budget"));
    let failing = outlook.webhook.as_ref().and_then(|it| it.error.as_ref());
    warn("billing", "usage status", failing.map(|it| format!("The webhook is failing: {it}.")));
    warnings.0
}
