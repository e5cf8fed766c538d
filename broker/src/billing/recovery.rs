//! Brings every meter from its last checkpoint up to what its log holds now.
//!
//! In the bucket, the checkpoints may be older or newer than the ledger. So a restore uses a
//! checkpoint only if it carries on from the subject's last row, and otherwise that row's levels.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use tierlog_billing::Row;
use tierlog_billing::row::Kind;
use tierlog_protocol::{Moment, NodeId, PartitionId};
use tierlog_storage::meter::{Levels, Tally};
use tierlog_storage::{Fault, Log, Storage};

use super::checkpoints::Checkpoints;
use super::meters::{Meters, Subject};
use super::{Ledger, reader};
use crate::data_dir::Origin;
use crate::internal::{METER_STATE, USAGE};
use crate::metadata::{Cluster, Image};
use crate::own_records;
use crate::partitions::Catalog;

/// Each tally, and a time by which its meter had not changed.
type Resumptions = BTreeMap<Subject, (Tally, Moment)>;

impl Ledger {
    pub async fn recover(
        cluster: Cluster,
        origin: Origin,
        catalog: &Catalog,
        storage: &Storage,
        meters: &Arc<Meters>,
    ) -> Result<Self> {
        let log = |topic| anyhow::Ok(catalog.by_name(topic)?.led(0)?.clone());
        let recovering = Checkpoints::recover(log(METER_STATE)?, meters.node).await;
        let (checkpoints, recovered) = recovering.context("cannot recover the meters")?;
        let last_seen = recovered.heartbeat.unwrap_or(Moment::MIN);
        let tallies = recovered.tallies.into_values();
        let mut resumptions = tallies.map(|(subject, it)| (subject, (it, last_seen))).collect();
        if origin == Origin::Restore {
            let joining =
                join_ledger(&mut resumptions, log(USAGE)?.log(), &catalog.image, cluster).await;
            joining.context("cannot read the ledger")?;
        }
        resume(resumptions, last_seen, &catalog.image, storage, meters);
        Ok(Self::alone(checkpoints, meters.clone()))
    }
}

async fn join_ledger(
    resumptions: &mut Resumptions,
    usage: &Arc<Log>,
    image: &Image,
    Cluster { meter_period: period, .. }: Cluster,
) -> Result<(), Fault> {
    let complete =
        reader::complete_before(usage, usage.status()?.end).await?.unwrap_or(Moment::MIN);
    let mut ends = BTreeMap::new();
    let last_rows = own_records::since(usage, complete).await?;
    own_records::for_each(usage, last_rows, |it| reader::row(it).map(|row| note(&mut ends, &row)))
        .await?;

    let mut ends: BTreeMap<_, _> = ends
        .into_iter()
        .map(|(it, (end, levels))| (it, Tally::holding(period, end, levels)))
        .collect();
    for topic in image.topics() {
        for (index, partition) in (0..).zip(&topic.partitions) {
            let (id, topic) = (PartitionId { topic: topic.id, index }, topic.name.clone());
            let unreported = || Tally::new(period, partition.created.max(complete));
            ends.entry(Subject::Partition { id, topic }).or_insert_with(unreported);
        }
    }
    // What has no recent row and no topic was over before the ledger's end, unless it is newer.
    resumptions.retain(|_, (tally, _)| complete <= tally.open().start);
    for (subject, from_ledger) in ends {
        let end = from_ledger.open().start;
        let carries_on = resumptions.get(&subject).is_some_and(|(tally, _)| {
            let first = tally.closed().next().unwrap_or(tally.open());
            (first.start..=tally.open().start).contains(&end)
        });
        if !carries_on {
            resumptions.insert(subject, (from_ledger, end));
        }
    }
    // A cluster gave some of these rows other ids, so they would not pass for repeats.
    resumptions.values_mut().for_each(|(tally, _)| tally.forget_before(complete));
    Ok(())
}

/// Keeps where each subject's rows end, and its levels there.
fn note(ends: &mut BTreeMap<Subject, (Moment, Levels)>, row: &Row) {
    let subject = match (row.kind, row.partition_id().zip(row.topic.clone())) {
        (Kind::Account, _) => return,
        (Kind::Broker, _) if row.member => return,
        (_, Some((id, topic))) => Subject::Partition { id, topic },
        (_, None) => Subject::Broker(NodeId(row.node)),
    };
    let (end, levels) = ends.entry(subject).or_insert((Moment::MIN, Levels::default()));
    if *end < row.period_end() {
        (*end, *levels) = (row.period_end(), Levels::default());
    }
    match row.kind {
        _ if row.period_end() < *end => {}
        Kind::Partition => {
            (levels.exists, levels.compacted) = (true, row.compacted);
            (levels.retained, levels.appended) = (row.retained_bytes, row.appended_bytes);
        }
        _ => (levels.local, levels.remote) = (row.local_bytes, levels.remote.max(row.remote_bytes)),
    }
}

fn resume(all: Resumptions, last_seen: Moment, image: &Image, storage: &Storage, meters: &Meters) {
    let unpurged: HashSet<_> =
        image.tombstones().filter(|it| !it.is_buried).map(|it| it.id).collect();
    let mut logs: HashMap<_, _> = storage.logs().into_iter().map(|log| (log.id(), log)).collect();
    for (subject, (tally, unchanged_until)) in all {
        match subject {
            // The cluster that these were of has been restored, on one broker.
            Subject::Replica { .. } | Subject::Member(_) => {}
            // Bytes go on accruing while a broker is down, but the broker's own time does not.
            Subject::Broker(_) => meters.own().resume(Some(tally), |tally| {
                // A period that holds nothing has no row, and a cluster's own meter has no journal.
                let local = Some(tally.levels().local).filter(|&it| 0 < it);
                let local = local.unwrap_or(storage.journal_bytes());
                tally.set(unchanged_until, Levels { exists: false, local, ..tally.levels() });
            }),
            Subject::Partition { id, topic } => match logs.remove(&id) {
                Some(log) => log.resume_meter(Some(tally), unchanged_until),
                // Its topic was deleted, at the earliest when it was last seen.
                None => {
                    let meter = storage.new_meter(unchanged_until);
                    meter.resume(Some(tally), |_| ());
                    meter.end(unchanged_until);
                    let is_unpurged = unpurged.contains(&id.topic);
                    meter.update(unchanged_until, |levels| levels.remote *= u64::from(is_unpurged));
                    meters.track(Subject::Partition { id, topic }, &meter);
                }
            },
        }
    }
    logs.values().for_each(|log| log.resume_meter(None, last_seen));
}
