//! Prometheus metrics. No label comes from a client, so their number is bounded.

use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntGauge, IntGaugeVec, Opts,
    Registry, Result, TextEncoder,
};
use tierlog_coordinator::groups::{Census, GroupState};
use tierlog_coordinator::transactions::{self, Phase};
use tierlog_storage::Fault;
use tierlog_storage::meter::Levels;
use tokio::time::Instant;

use crate::api::{ROUTES, Route};
use crate::broker::Broker;

const SECONDS: [f64; 12] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];
/// Clients retry quickly, so a fault that they run into is logged no more often than this.
const FAULT_LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    /// By API key.
    request_seconds: Vec<Option<Histogram>>,
    pub connections: IntGauge,
    pub hangups: IntCounter,
    pub produced_bytes: IntCounter,
    pub fetched_bytes: IntCounter,
    faults: IntCounter,
    fault_logged: Mutex<Option<Instant>>,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = new_registry()?;
        let counter = |name, help| register(&registry, IntCounter::new(name, help));

        let options =
            HistogramOpts::new("request_seconds", "Time from a request's arrival to its answer.");
        let by_api =
            register(&registry, HistogramVec::new(options.buckets(SECONDS.into()), &["api"]))?;
        let mut request_seconds =
            vec![None; ROUTES.iter().map(|route| route.key as usize + 1).max().unwrap_or(0)];
        for route in ROUTES {
            request_seconds[route.key as usize] =
                Some(by_api.get_metric_with_label_values(&[route.name])?);
        }
        Ok(Self {
            request_seconds,
            connections: register(
                &registry,
                IntGauge::new("connections", "Open Kafka connections."),
            )?,
            hangups: counter(
                "hangups_total",
                "Connections closed for a request that could not be answered.",
            )?,
            produced_bytes: counter(
                "produced_bytes_total",
                "Batch bytes accepted from producers.",
            )?,
            fetched_bytes: counter("fetched_bytes_total", "Batch bytes served to consumers.")?,
            faults: counter(
                "storage_errors_total",
                "Appends and reads that failed on the disk or the bucket.",
            )?,
            fault_logged: Mutex::new(None),
            registry,
        })
    }

    pub fn answered(&self, route: &Route, received: Instant) {
        if let Some(seconds) = &self.request_seconds[route.key as usize] {
            seconds.observe(received.elapsed().as_secs_f64());
        }
    }

    /// A request ran into `fault`, of which its client learns only the kind.
    pub fn report_fault(&self, fault: &Fault) {
        if matches!(fault, Fault::Closed) {
            return;
        }
        self.faults.inc();
        let mut logged = self.fault_logged.lock();
        if logged.is_none_or(|at| at.elapsed() >= FAULT_LOG_INTERVAL) {
            *logged = Some(Instant::now());
            tracing::warn!("a request failed: {fault}");
        }
    }
}

/// All metrics, in Prometheus's text format.
pub fn render(broker: &Broker) -> Result<String> {
    let mut families = broker.metrics.registry.gather();
    families.extend(sample(broker)?.gather());
    TextEncoder::new().encode_to_string(&families)
}

/// What is read off the broker at each scrape, instead of being counted as it happens.
fn sample(broker: &Broker) -> Result<Registry> {
    let registry = new_registry()?;
    let gauge = |name, help, value| {
        register(&registry, Gauge::new(name, help)).map(|gauge| gauge.set(value))
    };
    let total = |name, help, value| {
        register(&registry, IntCounter::new(name, help)).map(|total| total.inc_by(value))
    };

    let (time, logs) = (broker.storage.time(), broker.storage.logs());
    let statuses: Vec<_> = logs
        .iter()
        .map(|log| log.status())
        .filter(|status| !matches!(status, Err(Fault::Closed)))
        .collect();
    let offline = statuses.iter().filter(|status| status.is_err()).count();
    let upload_due = statuses.iter().flatten().filter_map(|status| status.upload_due).min();
    let overdue = upload_due.map(|due| time.now().since(due)).unwrap_or_default();
    let levels: Vec<_> = logs.iter().map(|log| log.meter().levels()).collect();
    let bytes = |level: fn(&Levels) -> u64| levels.iter().map(level).sum::<u64>() as f64;

    gauge(
        "topics",
        "Topics, internal ones included.",
        broker.metadata.image().topics().count() as f64,
    )?;
    gauge("partitions", "Partitions on this broker.", statuses.len() as f64)?;
    gauge(
        "offline_partitions",
        "Partitions that damage or a disk error took offline.",
        offline as f64,
    )?;
    gauge(
        "retained_bytes",
        "Batch bytes that consumers can read.",
        bytes(|levels| levels.retained),
    )?;
    gauge("local_bytes", "Bytes of segments on disk.", bytes(|levels| levels.local))?;
    gauge("remote_bytes", "Bytes in the bucket.", bytes(|levels| levels.remote))?;
    gauge(
        "tier_overdue_seconds",
        "How far the most delayed upload is past its tier.max.lag.ms.",
        overdue.as_secs_f64(),
    )?;
    gauge(
        "clock_paused",
        "1 while a jump of the clock has paused metering and retention.",
        u8::from(time.is_paused()).into(),
    )?;

    let stats = broker.storage.stats();
    total("journal_commits_total", "Syncs of the journal.", stats.journal_commits.get())?;
    total("journal_bytes_total", "Bytes committed to the journal.", stats.journal_bytes.get())?;
    total(
        "checkpoints_total",
        "Checkpoints, each of which frees the journal.",
        stats.checkpoints.get(),
    )?;
    total("uploaded_segments_total", "Segments put in the bucket.", stats.uploaded_segments.get())?;
    total(
        "uploaded_bytes_total",
        "Bytes of segments and footers put in the bucket.",
        stats.uploaded_bytes.get(),
    )?;
    total(
        "downloaded_bytes_total",
        "Bytes that cold reads took from the bucket.",
        stats.downloaded_bytes.get(),
    )?;
    total(
        "bucket_failures_total",
        "Uploads, deletions and downloads that failed.",
        stats.bucket_failures.get(),
    )?;

    total("merged_objects_total", "Small objects merged into others.", stats.merged_objects.get())?;
    total("swept_objects_total", "Orphaned objects deleted.", stats.swept_objects.get())?;

    let space = broker.storage.space();
    gauge(
        "disk_budget_bytes",
        "The most that the data directory may take.",
        space.budget() as f64,
    )?;
    gauge("disk_used_bytes", "What the data directory takes.", space.taken() as f64)?;
    total(
        "disk_refusals_total",
        "Appends refused for lack of space.",
        stats.refused_appends.get(),
    )?;

    let sessions = broker.fetch_sessions.census();
    gauge("fetch_sessions", "Fetch sessions in the cache.", sessions.sessions as f64)?;
    gauge("fetch_session_bytes", "Memory that fetch sessions hold.", sessions.bytes as f64)?;
    total("fetch_session_evictions_total", "Sessions dropped for room.", sessions.evictions)?;

    let mut census = Census::default();
    let unloaded = broker.groups.inspect(|groups| groups.count(&mut census));
    let options = Opts::new("groups", "Consumer groups on this broker.");
    let by_state = register(&registry, IntGaugeVec::new(options, &["state"]))?;
    for (state, count) in GroupState::ALL.into_iter().zip(census.groups) {
        by_state.get_metric_with_label_values(&[state.name()])?.set(count as i64);
    }
    gauge("group_members", "Members of all groups.", census.members as f64)?;
    gauge("group_offsets", "Committed offsets of all groups.", census.offsets as f64)?;
    gauge("group_partitions_unloaded", "Partitions of groups not yet loaded.", unloaded as f64)?;
    total("group_rebalances_total", "Rebalances that ended in an assignment.", census.rebalances)?;

    let mut census = transactions::Census::default();
    let unloaded = broker.transactions.inspect(|transactions| transactions.count(&mut census));
    let options = Opts::new("transactional_ids", "Transactional ids on this broker.");
    let by_state = register(&registry, IntGaugeVec::new(options, &["state"]))?;
    for (phase, count) in Phase::ALL.into_iter().zip(census.ids) {
        by_state.get_metric_with_label_values(&[phase.name()])?.set(count as i64);
    }
    let age = census.oldest.map_or(0.0, |began| time.steady().since(began).as_secs_f64());
    gauge("transaction_oldest_seconds", "The age of the oldest unfinished transaction.", age)?;
    gauge("transaction_partitions_unloaded", "Partitions of ids not yet loaded.", unloaded as f64)?;
    total("transaction_timeouts_total", "Transactions that timed out.", census.timeouts)?;

    total("compactions_total", "Rounds of compaction.", stats.compactions.get())?;
    total("compacted_bytes_total", "Bytes that compaction removed.", stats.compacted_bytes.get())?;
    Ok(registry)
}

fn new_registry() -> Result<Registry> {
    Registry::new_custom(Some("tierlog".into()), None)
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: Result<M>) -> Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
