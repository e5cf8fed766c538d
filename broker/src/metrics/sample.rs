//! What is read off the broker at each scrape, instead of being counted as it happens.

use prometheus::{Gauge, IntCounter, IntGaugeVec, Opts, Registry, Result};
use tierlog_coordinator::groups::{self, GroupState};
use tierlog_coordinator::transactions::{self, Phase};
use tierlog_storage::Storage;
use tierlog_storage::meter::Levels;

use super::{new_registry, register};
use crate::broker::Broker;
use crate::cluster::Census;

pub fn take(broker: &Broker) -> Result<Registry> {
    let sample = Sample(new_registry()?);
    sample.partitions(broker)?;
    sample.cluster(broker)?;
    sample.levels(&broker.storage)?;
    sample.disk(&broker.storage)?;
    sample.bucket(&broker.storage)?;
    sample.fetch_sessions(broker)?;
    sample.tenants(broker)?;
    sample.groups(broker)?;
    sample.lag(broker)?;
    sample.queues(broker)?;
    sample.topics(broker)?;
    sample.transactions(broker)?;
    sample.books(broker.outlook.lock().clone())?;
    Ok(sample.0)
}

pub(super) struct Sample(pub Registry);

impl Sample {
    fn partitions(&self, broker: &Broker) -> Result<()> {
        let (time, (offline, overdue)) = (broker.storage.time(), broker.storage_trouble());
        let (offline, overdue) = (offline as f64, overdue.as_secs_f64());
        let partitions = broker.partitions.catalog().logs().count() as f64;
        let topics = broker.metadata.image().topics().count() as f64;
        let paused = u8::from(time.is_paused()).into();
        self.gauges(&[
            ("topics", "Topics, internal ones included.", topics),
            ("partitions", "Partitions that this broker leads.", partitions),
            ("offline_partitions", "Partitions that damage or a disk error took offline.", offline),
            (
                "tier_overdue_seconds",
                "How far the most delayed upload is past its tier.max.lag.ms.",
                overdue,
            ),
            (
                "clock_paused",
                "1 while a jump of the clock has paused metering and retention.",
                paused,
            ),
        ])
    }

    fn cluster(&self, broker: &Broker) -> Result<()> {
        let (catalog, stats) = (broker.partitions.catalog(), broker.storage.stats());
        let (image, census, flag) =
            (&catalog.image, Census::of(&catalog), |it: bool| f64::from(u8::from(it)));
        let down = image.members().filter(|member| !image.is_up(member.node)).count();
        let replicas = catalog.topics().flat_map(|hosted| hosted.all_held()).count();
        self.gauges(&[
            ("brokers", "Brokers in the cluster.", image.members().count() as f64),
            ("brokers_down", "Those of them that are down.", down as f64),
            ("controller", "1 on the controller.", flag(image.controller == Some(broker.node))),
            (
                "etcd_connected",
                "0 while etcd does not answer.",
                flag(broker.membership.is_connected()),
            ),
            ("replicas", "Replicas on this broker, leaders included.", replicas as f64),
            (
                "leaderless_partitions",
                "Partitions of the cluster that no broker serves.",
                census.leaderless as f64,
            ),
            (
                "under_replicated_partitions",
                "Partitions of the cluster that lack a replica.",
                census.under_replicated as f64,
            ),
            (
                "under_min_isr_partitions",
                "Partitions of the cluster that refuse acks=all.",
                census.without_quorum as f64,
            ),
            (
                "moving_partitions",
                "Partitions of the cluster that are being moved.",
                census.moving as f64,
            ),
        ])?;
        self.totals(&[
            ("replicated_bytes_total", "Bytes copied from leaders.", stats.replicated_bytes.get()),
            (
                "truncations_total",
                "Times that a replica was cut to match its leader.",
                stats.truncations.get(),
            ),
        ])
    }

    fn tenants(&self, broker: &Broker) -> Result<()> {
        self.gauges(&[
            (
                "client_memory_bytes",
                "Memory that large requests and unsent responses hold.",
                broker.memory.lent_bytes() as f64,
            ),
            (
                "accounts_at_cap",
                "Accounts that retain all that they may.",
                broker.access.caps.reached() as f64,
            ),
        ])
    }

    fn levels(&self, storage: &Storage) -> Result<()> {
        let levels: Vec<_> = storage.logs().iter().map(|log| log.own_levels()).collect();
        let bytes = |level: fn(&Levels) -> u64| levels.iter().map(level).sum::<u64>() as f64;
        self.gauges(&[
            ("retained_bytes", "Batch bytes that consumers can read.", bytes(|it| it.retained)),
            ("local_bytes", "Bytes of segments on disk.", bytes(|it| it.local)),
            ("remote_bytes", "Bytes in the bucket.", bytes(|it| it.remote)),
        ])
    }

    fn disk(&self, storage: &Storage) -> Result<()> {
        let (space, stats) = (storage.space(), storage.stats());
        self.gauges(&[
            (
                "disk_budget_bytes",
                "The most that the data directory may take.",
                space.budget() as f64,
            ),
            ("disk_used_bytes", "What the data directory takes.", space.taken() as f64),
        ])?;
        self.totals(&[
            (
                "disk_refusals_total",
                "Appends refused for lack of space.",
                stats.refused_appends.get(),
            ),
            ("journal_commits_total", "Syncs of the journal.", stats.journal_commits.get()),
            ("journal_bytes_total", "Bytes committed to the journal.", stats.journal_bytes.get()),
            (
                "checkpoints_total",
                "Checkpoints, each of which frees the journal.",
                stats.checkpoints.get(),
            ),
            ("compactions_total", "Rounds of compaction.", stats.compactions.get()),
            (
                "compacted_bytes_total",
                "Bytes that compaction removed.",
                stats.compacted_bytes.get(),
            ),
        ])
    }

    fn bucket(&self, storage: &Storage) -> Result<()> {
        let stats = storage.stats();
        let (sent, received) = (stats.uploaded_bytes.get(), stats.downloaded_bytes.get());
        let (failures, cached) = (stats.bucket_failures.get(), storage.cached_bytes() as f64);
        self.gauges(&[("remote_cache_bytes", "What the cache of cold reads holds.", cached)])?;
        self.totals(&[
            (
                "uploaded_segments_total",
                "Segments put in the bucket.",
                stats.uploaded_segments.get(),
            ),
            ("uploaded_bytes_total", "Bytes of segments and footers put in the bucket.", sent),
            ("downloaded_bytes_total", "Bytes that cold reads took from the bucket.", received),
            ("bucket_failures_total", "Uploads, deletions and downloads that failed.", failures),
            (
                "merged_objects_total",
                "Small objects merged into others.",
                stats.merged_objects.get(),
            ),
            ("swept_objects_total", "Orphaned objects deleted.", stats.swept_objects.get()),
        ])
    }

    fn fetch_sessions(&self, broker: &Broker) -> Result<()> {
        let census = broker.fetch_sessions.census();
        self.gauges(&[
            ("fetch_sessions", "Fetch sessions in the cache.", census.sessions as f64),
            ("fetch_session_bytes", "Memory that fetch sessions hold.", census.bytes as f64),
        ])?;
        self.totals(&[(
            "fetch_session_evictions_total",
            "Sessions dropped for room.",
            census.evictions,
        )])
    }

    fn groups(&self, broker: &Broker) -> Result<()> {
        let mut census = groups::Census::default();
        let unloaded = broker.groups.inspect(|groups| groups.count(&mut census)) as f64;
        let states = GroupState::ALL.map(GroupState::name).into_iter().zip(census.groups);
        self.by_state("groups", "Consumer groups and share groups on this broker.", states)?;
        self.gauges(&[
            ("group_members", "Members of all groups.", census.members as f64),
            ("group_offsets", "Committed offsets of all groups.", census.offsets as f64),
            ("group_partitions_unloaded", "Partitions of groups not yet loaded.", unloaded),
        ])?;
        let count = census.rebalances;
        self.totals(&[("group_rebalances_total", "Rebalances that ended in an assignment.", count)])
    }

    fn transactions(&self, broker: &Broker) -> Result<()> {
        let (mut census, now) = (transactions::Census::default(), broker.storage.time().steady());
        let unloaded = broker.transactions.inspect(|ids| ids.count(&mut census)) as f64;
        let age = census.oldest.map_or(0.0, |began| now.since(began).as_secs_f64());
        let states = Phase::ALL.map(Phase::name).into_iter().zip(census.ids);
        self.by_state("transactional_ids", "Transactional ids on this broker.", states)?;
        self.gauges(&[
            ("transaction_oldest_seconds", "The age of the oldest unfinished transaction.", age),
            ("transaction_partitions_unloaded", "Partitions of ids not yet loaded.", unloaded),
        ])?;
        self.totals(&[(
            "transaction_timeouts_total",
            "Transactions that timed out.",
            census.timeouts,
        )])
    }

    /// Each row is a name, its help and its value.
    pub fn gauges(&self, rows: &[(&str, &str, f64)]) -> Result<()> {
        rows.iter().try_for_each(|&(name, help, value)| {
            register(&self.0, Gauge::new(name, help)).map(|gauge| gauge.set(value))
        })
    }

    pub fn totals(&self, rows: &[(&str, &str, u64)]) -> Result<()> {
        rows.iter().try_for_each(|&(name, help, value)| {
            register(&self.0, IntCounter::new(name, help)).map(|total| total.inc_by(value))
        })
    }

    fn by_state(
        &self,
        name: &str,
        help: &str,
        mut counts: impl Iterator<Item = (&'static str, usize)>,
    ) -> Result<()> {
        let gauges = register(&self.0, IntGaugeVec::new(Opts::new(name, help), &["state"]))?;
        counts.try_for_each(|(state, count)| {
            gauges.get_metric_with_label_values(&[state]).map(|gauge| gauge.set(count as i64))
        })
    }
}
