//! Looks at one topic for the cost simulator: its past in the ledger, and its present in the logs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_billing::observed::{Held, Unread, WouldGo};
use tierlog_billing::{Entry, Invalid, Observed, Windows};
use tierlog_coordinator::groups::{ListFilter, OffsetsView};
use tierlog_protocol::{ErrorCode, Offset, PartitionId, TopicId};
use tierlog_settings::{Described, Overrides, check_storage_class, check_topic_overrides};
use tierlog_storage::{Fault, Outline};

use super::books::Extent;
use super::{BillingError, Books};
use crate::broker::Broker;
use crate::internal;
use crate::metadata::Topic;
use crate::partitions::{Hosted, log_config};
use crate::peers::Question;
use crate::refusal::Refusal;

const MAX_UNREAD_GROUPS: usize = 1000;

/// How the names of the settings that bear on cost begin.
const TOPIC_SETTINGS: &[&str] = &[
    "cleanup.policy",
    "delete.retention.ms",
    "local.retention.",
    "max.compaction.lag.ms",
    "min.cleanable.dirty.ratio",
    "min.compaction.lag.ms",
    "remote.storage.enable",
    "retention.",
    "segment.",
    "tier.",
];
const BROKER_SETTINGS: &[&str] = &[
    "log.cleaner.dedupe.buffer.size",
    "log.retention.check.interval.ms",
    "remote.cache.bytes",
    "tier.interval.ms",
];

/// `changes` are settings to try on the topic, each already checked by itself. Nothing is changed.
pub async fn observe(
    broker: &Broker,
    name: &str,
    history: Duration,
    changes: Overrides,
) -> Result<Observed, BillingError> {
    let (catalog, settings) = (broker.partitions.catalog(), broker.settings_now());
    let missing = |_| BillingError::Missing(format!("there is no topic {name:?}"));
    let hosted = catalog.by_name(name).map_err(missing)?;
    let (topic, books) = (&hosted.topic, Books::of(broker)?);
    let (outlines, would_go) =
        foresee(broker, topic, overrides_with(broker, topic, changes)?).await?;

    let (terms, bucket) = (&books.image.terms, broker.storage.bucket().url().to_string());
    let owner = (!internal::is_internal(name)).then(|| terms.owner(topic.id, name, books.now));
    Ok(Observed {
        settings: values(settings.describe_topic(&topic.overrides), TOPIC_SETTINGS),
        broker_settings: values(settings.describe(), BROKER_SETTINGS),
        scheme: bucket.split(':').take(1).collect(),
        plan: owner.and_then(|owner| terms.plan_of(&owner, books.now)).map(|it| (**it).clone()),
        now: Held::of(&outlines, books.now),
        would_go,
        ..traffic(&books, topic, history).await?
    })
}

/// What a topic would lose at once if `overrides` were its own settings.
pub async fn would_go(
    broker: &Broker,
    hosted: &Hosted,
    overrides: &Overrides,
) -> Result<WouldGo, BillingError> {
    let (settings, bucket) = (broker.settings_now(), broker.storage.bucket().url());
    let config = log_config(&settings, bucket, &hosted.topic.name, &settings.topic(overrides));
    let old = log_config(&settings, bucket, &hosted.topic.name, &hosted.settings);
    // What is due to go anyway is no consequence, and asking may need the bucket.
    if config.retention == old.retention {
        return Ok(WouldGo::default());
    }
    Ok(foresee(broker, &hosted.topic, overrides.clone()).await?.1)
}

async fn foresee(
    broker: &Broker,
    topic: &Topic,
    overrides: Overrides,
) -> Result<(Vec<Outline>, WouldGo), BillingError> {
    let led = broker.ask_all(Foresee { topic: topic.id, overrides }).await?;
    let outlines = BTreeMap::from_iter(led.into_iter().flatten());
    if outlines.len() < topic.partitions.len() {
        return Err(BillingError::Unavailable(format!(
            "some partitions of {} have no leader",
            topic.name
        )));
    }
    let going = outlines.iter().map(|(index, it)| (*index, it.loss.offsets.clone()));
    let (going, mut unread) =
        (BTreeMap::from_iter(going.filter(|(_, offsets)| !offsets.is_empty())), Vec::new());
    if !going.is_empty() {
        unread =
            broker.ask_all(WhoWouldMiss { topic: topic.name.to_string(), going }).await?.concat();
        keep_worst(&mut unread);
    }
    let outlines = Vec::from_iter(outlines.into_values());
    let would_go = WouldGo::of(&outlines, unread);
    Ok((outlines, would_go))
}

/// Asks for the outlines of the partitions that a broker leads, as if the topic had these settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Foresee {
    topic: TopicId,
    overrides: Overrides,
}

impl Question for Foresee {
    const NAME: &str = "foresee";
    const PATIENCE: Duration = Duration::from_mins(1);
    type Answer = Vec<(i32, Outline)>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let (hosted, settings) =
            (broker.partitions.catalog().by_id(self.topic)?.clone(), broker.settings_now());
        let (bucket, mut outlines) = (broker.storage.bucket().url(), Vec::new());
        let config =
            log_config(&settings, bucket, &hosted.topic.name, &settings.topic(&self.overrides));
        for log in Vec::from_iter(hosted.logs()) {
            let failed = |fault| {
                Refusal::new(ErrorCode::KafkaStorageError, format!("cannot look at {log}: {fault}"))
            };
            outlines
                .push((log.id().index.cast_signed(), log.foresee(&config).await.map_err(failed)?));
            tokio::task::consume_budget().await;
        }
        Ok(outlines)
    }
}

/// Refuses what altering the topic would refuse.
fn overrides_with(
    broker: &Broker,
    topic: &Topic,
    changes: Overrides,
) -> Result<Overrides, Invalid> {
    let bucket = broker.storage.bucket().url();
    if !changes.is_empty() {
        internal::require_users_own(&topic.name).map_err(|it| Invalid(it.to_string()))?;
    }
    let refuse = |error| Invalid(format!("set has {error}"));
    check_storage_class(&changes, |name| bucket.class(name)).map_err(refuse)?;
    let overrides = topic.overrides.clone().into_iter().chain(changes).collect();
    check_topic_overrides(&overrides).map_err(refuse).map(|()| overrides)
}

fn values(all: Vec<Described>, wanted: &[&str]) -> BTreeMap<String, String> {
    let chosen = all.into_iter().filter(|it| wanted.iter().any(|start| it.name.starts_with(start)));
    chosen.filter_map(|it| Some((it.name.into(), it.value?))).collect()
}

/// Rows go by the topic's id, so an earlier topic of the same name does not count.
async fn traffic(books: &Books, topic: &Topic, history: Duration) -> Result<Observed, Fault> {
    let (now, period) = (books.now, books.cluster.meter_period);
    let created = topic.partitions.iter().map(|partition| partition.created).min();
    let from = (now - history).floor(period).max(created.unwrap_or(now)).min(now);
    let mut observed = Observed::idle(&topic.name, topic.partitions.len(), from..now);

    let periods = from.floor(period)..now.floor(period) + period;
    let reader = books.read(periods, Windows::Fixed(Duration::ZERO), Extent::Everything).await?;
    let add = |entry: &Entry| {
        if entry.row.topic_id == Some(topic.id) {
            observed.add(&entry.row);
        }
        Ok::<_, Fault>(())
    };
    reader.for_each(add).await.map(|()| observed)
}

/// Asks for a broker's groups that have yet to read some of the offsets that are `going`, by partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhoWouldMiss {
    topic: String,
    going: BTreeMap<i32, Range<Offset>>,
}

impl Question for WhoWouldMiss {
    const NAME: &str = "who-would-miss";
    type Answer = Vec<Unread>;

    async fn answer(self, broker: &Broker) -> Result<Vec<Unread>, Refusal> {
        unread(broker, &self.topic, &self.going).await
    }
}

async fn unread(
    broker: &Broker,
    topic: &str,
    going: &BTreeMap<i32, Range<Offset>>,
) -> Result<Vec<Unread>, Refusal> {
    let missed = |offsets: OffsetsView<'_>| {
        let own = offsets.iter().filter(|(name, ..)| ***name == *topic);
        own.filter_map(|(_, partition, committed)| {
            let (going, next) = (going.get(&partition)?, Offset::new(committed.offset)?);
            Some(going.end.since(next.clamp(going.start, going.end)))
        })
        .sum()
    };
    let every = ListFilter::new(&[], &[]);
    let shards = broker.groups.tell_all(|groups, step| {
        let behind = groups.list(&every).into_iter().filter_map(|listed| {
            let records = missed(groups.offsets(step, &listed.group));
            (records > 0).then(|| Unread { group: listed.group.to_string(), records })
        });
        behind.collect::<Vec<_>>()
    });
    let failed = |code| Refusal::new(code, format!("cannot read groups' offsets: {code}"));
    let mut unread = shards.await.map_err(failed)?.concat();

    let topic = broker.partitions.catalog().by_name(topic)?.topic.id;
    let id = |index: i32| PartitionId { topic, index: index.cast_unsigned() };
    let going = going.iter().map(|(&index, offsets)| (id(index), offsets.clone())).collect();
    let queues = broker.shares.tell_all(|states, _| {
        let behind = states.would_miss(&going).filter(|&(_, records)| records > 0);
        Vec::from_iter(behind.map(|(group, records)| Unread { group: group.to_string(), records }))
    });
    unread.extend(queues.await.map_err(failed)?.concat());
    keep_worst(&mut unread);
    Ok(unread)
}

fn keep_worst(unread: &mut Vec<Unread>) {
    unread.sort_by(|one, other| other.records.cmp(&one.records).then(one.group.cmp(&other.group)));
    unread.truncate(MAX_UNREAD_GROUPS);
}
