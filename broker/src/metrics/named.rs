//! The metrics that name a topic or a group. Clients make those, so only so many get a label.

use std::cmp::Reverse;

use prometheus::{GaugeVec, IntCounterVec, Opts, Result};
use tierlog_storage::meter::Levels;

use super::register;
use super::sample::Sample;
use crate::broker::Broker;
use crate::internal;
use crate::lag::GroupSummary;
use crate::queues::{QueueFigures, QueueSummary};

/// That of a topic's name. A group with a longer id goes without.
const MAX_LABEL_BYTES: usize = 249;

/// A name, its help, and a value unless that is not known.
type Row<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const TOPICS: &[Row<Levels>] = &[
    ("topic_retained_bytes", "Batch bytes that consumers can read.", |it| Some(it.retained as f64)),
    ("topic_local_bytes", "Bytes of segments on disk.", |it| Some(it.local as f64)),
    ("topic_remote_bytes", "Bytes in the bucket.", |it| Some(it.remote as f64)),
];

const GROUPS: &[Row<GroupSummary>] = &[
    ("group_lag_records", "Offsets that are waiting.", |it| Some(it.lag as f64)),
    ("group_lag_seconds", "How long the oldest has waited.", |it| {
        Some(seconds(Some(it.behind_ms)))
    }),
    ("group_arrival_per_second", "Offsets written to its partitions.", |it| it.arrival_per_second),
    ("group_consumption_per_second", "Offsets consumed.", |it| it.consumption_per_second),
    ("group_drain_seconds", "The time to catch up; +Inf for never.", |it| {
        (it.drain_ms.is_some() || it.trend.never_drains()).then(|| seconds(it.drain_ms))
    }),
    ("group_loss_in_seconds", "The time until retention overtakes it; +Inf for never.", |it| {
        Some(seconds(it.loss_in_ms))
    }),
    ("group_idle_members", "Members without a partition.", |it| Some(it.idle_members as f64)),
    ("group_over_threshold", "1 while the backlog is over its limit.", |it| {
        Some(u8::from(it.over_threshold).into())
    }),
];

const QUEUES: &[Row<QueueFigures>] = &[
    ("queue_depth", "Offsets that wait for a worker.", |it| Some(it.depth as f64)),
    ("queue_in_flight", "Offsets that are locked for a worker.", |it| Some(it.in_flight as f64)),
    ("queue_oldest_seconds", "The age of the oldest unfinished record.", |it| {
        Some(seconds(Some(it.oldest_age_ms)))
    }),
    ("queue_dead_letters", "Dead letters not yet redriven.", |it| Some(it.dead_letters as f64)),
    ("queue_dead_letters_due", "Dead letters not yet written.", |it| {
        Some(it.dead_letters_due as f64)
    }),
    ("queue_dropped_records", "Offsets given up without a dead letter.", |it| {
        Some(it.dropped as f64)
    }),
    ("queue_missed_records", "Offsets removed before they were finished.", |it| {
        Some(it.missed as f64)
    }),
];

impl Sample {
    /// Share groups that give up or miss records are named first, and then those with the oldest.
    pub(super) fn queues(&self, broker: &Broker) -> Result<()> {
        let summaries = broker.queues.summaries.lock().clone();
        let mut named =
            Vec::from_iter(summaries.iter().filter(|it| it.group.len() <= MAX_LABEL_BYTES));
        named.sort_by_key(|QueueSummary { figures: it, .. }| {
            let failures = it.dead_letters_due + it.dead_letters + it.dropped + it.missed;
            Reverse((failures > 0, it.oldest_age_ms))
        });
        named.truncate(broker.settings.metrics_max_names);
        self.named("group", QUEUES, named.iter().map(|it| (&*it.group, &it.figures)))?;
        self.gauges(&[
            (
                "unlabelled_queues",
                "Share groups beyond metrics.max.names.",
                (summaries.len() - named.len()) as f64,
            ),
            (
                "share_sessions",
                "Workers that fetch from this broker.",
                broker.queues.sessions.count() as f64,
            ),
            (
                "share_partitions",
                "Pairs of a share group and a partition that are open here.",
                broker.queues.count() as f64,
            ),
        ])
    }

    /// The largest topics are named.
    pub(super) fn topics(&self, broker: &Broker) -> Result<()> {
        let catalog = broker.partitions.catalog();
        let names =
            catalog.image.topics().map(|it| &*it.name).filter(|it| !internal::is_internal(it));
        let levels = |name| Some((name, catalog.by_name(name).ok()?.levels()));
        let mut topics = Vec::from_iter(names.filter_map(levels));
        topics.sort_by_key(|(_, levels)| Reverse(levels.retained));
        let unnamed = topics.split_off(topics.len().min(broker.settings.metrics_max_names)).len();

        let options = Opts::new(
            "topic_appended_bytes_total",
            "Batch bytes written to this broker as a leader.",
        );
        let appended = register(&self.0, IntCounterVec::new(options, &["topic"]))?;
        for (name, _) in &topics {
            let logs = catalog.by_name(name).into_iter().flat_map(|hosted| hosted.all_held());
            appended
                .get_metric_with_label_values(&[name])?
                .inc_by(logs.map(|(log, _)| log.written_bytes()).sum());
        }
        self.named("topic", TOPICS, topics.iter().map(|(name, levels)| (*name, levels)))?;
        self.gauges(&[("unlabelled_topics", "Topics beyond metrics.max.names.", unnamed as f64)])
    }

    /// The groups that are worst off are named.
    pub(super) fn lag(&self, broker: &Broker) -> Result<()> {
        let standings = broker.lag.latest();
        let all = || standings.values().map(|it| &it.summary);
        let mut groups = Vec::from_iter(all().filter(|it| it.group.len() <= MAX_LABEL_BYTES));
        groups.sort_by_key(|it| (it.loss_in_ms.unwrap_or(u64::MAX), Reverse(it.behind_ms)));
        groups.truncate(broker.settings.metrics_max_names);
        self.named("group", GROUPS, groups.iter().map(|it| (&*it.group, *it)))?;
        let (unnamed, over) =
            (standings.len() - groups.len(), all().filter(|it| it.over_threshold).count());
        self.gauges(&[
            ("unlabelled_groups", "Groups beyond metrics.max.names.", unnamed as f64),
            ("groups_over_threshold", "Groups whose backlog is over its limit.", over as f64),
        ])
    }

    fn named<'a, T: 'a>(
        &self,
        label: &str,
        rows: &[Row<T>],
        subjects: impl Iterator<Item = (&'a str, &'a T)> + Clone,
    ) -> Result<()> {
        for &(name, help, value) in rows {
            let gauges = register(&self.0, GaugeVec::new(Opts::new(name, help), &[label]))?;
            for (subject, value) in
                subjects.clone().filter_map(|(name, it)| Some((name, value(it)?)))
            {
                gauges.get_metric_with_label_values(&[subject])?.set(value);
            }
        }
        Ok(())
    }
}

fn seconds(millis: Option<u64>) -> f64 {
    millis.map_or(f64::INFINITY, |millis| millis as f64 / 1000.0)
}
