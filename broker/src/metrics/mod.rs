//! Prometheus metrics. The number of labels is bounded, whatever clients do.

mod books;
mod named;
mod sample;

use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Counter, Histogram, HistogramOpts, HistogramVec, IntCounter, IntGauge, Registry, Result,
    TextEncoder,
};
use tierlog_storage::Fault;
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
    pub refused_connections: IntCounter,
    pub refused_logins: IntCounter,
    pub denials: IntCounter,
    pub throttled_seconds: Counter,
    pub producers: IntGauge,
    pub produced_bytes: IntCounter,
    pub fetched_bytes: IntCounter,
    pub lost_records: IntCounter,
    pub skipped_records: IntCounter,
    pub queue_deliveries: IntCounter,
    pub dead_letters: IntCounter,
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
            refused_connections: counter(
                "refused_connections_total",
                "Connections closed for max.connections.per.ip, or for a failure of TLS.",
            )?,
            refused_logins: counter(
                "refused_logins_total",
                "Passwords, tokens and certificates that were refused.",
            )?,
            denials: counter("denials_total", "Requests, or items of them, that ACLs denied.")?,
            throttled_seconds: register(
                &registry,
                Counter::new(
                    "throttled_seconds_total",
                    "Time that connections were told to wait for a quota.",
                ),
            )?,
            producers: register(
                &registry,
                IntGauge::new("producers", "Idempotent producers that partitions remember."),
            )?,
            produced_bytes: counter(
                "produced_bytes_total",
                "Batch bytes accepted from producers.",
            )?,
            fetched_bytes: counter("fetched_bytes_total", "Batch bytes served to consumers.")?,
            lost_records: counter(
                "group_lost_records_total",
                "Offsets that were removed before a group read them.",
            )?,
            skipped_records: counter(
                "group_skipped_records_total",
                "Offsets that overtaken consumers jumped over.",
            )?,
            queue_deliveries: counter("queue_deliveries_total", "Offsets handed to workers.")?,
            dead_letters: counter("queue_dead_letters_total", "Dead letters that were written.")?,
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
        if matches!(fault, Fault::Closed | Fault::NotLeader) {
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
    families.extend(sample::take(broker)?.gather());
    TextEncoder::new().encode_to_string(&families)
}

fn new_registry() -> Result<Registry> {
    Registry::new_custom(Some("tierlog".into()), None)
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: Result<M>) -> Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
