//! Keeps the books: checkpoints the meters, and appends each closed period to `__usage`.
//!
//! A closed period is checkpointed before its rows are written, and forgotten only after. So a
//! crash may repeat a row, with the same id and bytes, but can neither lose nor alter one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tierlog_protocol::Moment;
use tierlog_protocol::batch::BatchBuilder;
use tierlog_storage::meter::{Levels, Meter, Tally};
use tierlog_storage::{Log, Storage, Timekeeper};
use tokio::sync::Mutex;

use super::appender::Appender;
use super::checkpoints::{Checkpoints, Recovered};
use super::meters::{Meters, Subject};
use super::row::Row;
use crate::internal::{METER_STATE, USAGE};
use crate::metadata::{Cluster, Image};
use crate::partitions::Catalog;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Ledger {
    pub(super) cluster: Cluster,
    pub(super) usage: Arc<Log>,
    pub(super) meters: Arc<Meters>,
    pub(super) time: Arc<Timekeeper>,
    checkpoints: Mutex<Checkpoints>,
}

impl Ledger {
    /// Brings every meter from its last checkpoint up to what its log holds now.
    pub async fn recover(
        cluster: Cluster,
        catalog: &Catalog,
        storage: &Storage,
        meters: Arc<Meters>,
    ) -> Result<Self> {
        let log = |topic| anyhow::Ok(catalog.by_name(topic)?.led(0)?.clone());
        let recovering = Checkpoints::recover(log(METER_STATE)?, meters.node).await;
        let (checkpoints, recovered) = recovering.context("cannot recover the meters")?;
        resume_meters(recovered, &catalog.image, storage, &meters);
        Ok(Self {
            cluster,
            usage: log(USAGE)?,
            meters,
            time: storage.time().clone(),
            checkpoints: Mutex::new(checkpoints),
        })
    }

    pub async fn run(&self) {
        let mut rounds = tokio::time::interval(CHECKPOINT_INTERVAL);
        rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            rounds.tick().await;
            self.keep().await;
        }
    }

    /// Brings the books up to date. What it fails to write stays in the meters, for the next call.
    pub async fn keep(&self) {
        // A second round notes at once what the first published, so that a stop rarely repeats it.
        let rounds = async { anyhow::Ok(self.round().await? && self.round().await?) };
        if let Err(error) = rounds.await {
            tracing::error!("cannot write the ledger, and will try again: {error:#}");
        }
    }

    /// Returns whether it published any row.
    pub(super) async fn round(&self) -> Result<bool> {
        let mut checkpoints = self.checkpoints.lock().await;
        let (now, all) = (self.time.now(), checkpoints.wants_all());
        let take = |(subject, meter): (Subject, Meter)| {
            let tally = meter.checkpoint(now).or_else(|| all.then(|| meter.read(now)))?;
            Some((subject, meter, tally))
        };
        let taken: Vec<_> = self.meters.all().into_iter().filter_map(take).collect();
        let saved: Vec<_> = taken
            .iter()
            .map(|(subject, _, tally)| (subject, Some(tally).filter(|tally| !tally.is_spent())))
            .collect();
        checkpoints.write(now, saved.into_iter()).await?;

        let mut appender = Appender::new(&self.usage, now, BatchBuilder::finish_compressed);
        for (subject, _, tally) in &taken {
            self.publish(&mut appender, subject, tally).await?;
        }
        appender.commit().await?;

        for (subject, meter, tally) in &taken {
            if tally.is_spent() {
                self.meters.forget(subject);
            } else if tally.closed().next().is_some() {
                meter.published(tally.open().0);
            }
        }
        Ok(appender.first.is_some())
    }

    async fn publish(
        &self,
        appender: &mut Appender<'_>,
        subject: &Subject,
        tally: &Tally,
    ) -> Result<()> {
        for (start, usage) in tally.closed() {
            for row in Row::of(subject, self.meters.node, start, self.cluster.meter_period, usage) {
                let headers = row.headers(self.cluster.id);
                let headers = headers
                    .each_ref()
                    .map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
                appender.push(&row.key(), Some(&serde_json::to_vec(&row)?), &headers).await?;
            }
        }
        Ok(())
    }
}

fn resume_meters(
    Recovered { tallies, heartbeat }: Recovered,
    image: &Image,
    storage: &Storage,
    meters: &Meters,
) {
    let unpurged: HashSet<_> = image.tombstones().map(|tombstone| tombstone.id).collect();
    let last_seen = heartbeat.unwrap_or(Moment::MIN);
    let mut logs = storage.logs().into_iter().map(|log| (log.id(), log)).collect::<HashMap<_, _>>();

    for (subject, tally) in tallies.into_values() {
        match subject {
            // Bytes go on accruing while a broker is down, but the broker's own time does not.
            Subject::Broker(_) => meters.own().resume(Some(tally), |tally| {
                tally.set(last_seen, Levels { exists: false, ..tally.levels() });
            }),
            Subject::Partition { id, topic } => match logs.remove(&id) {
                Some(log) => log.resume_meter(Some(tally), last_seen),
                // Its topic was deleted, at the earliest when it was last seen.
                None => {
                    let meter = storage.new_meter(last_seen);
                    meter.resume(Some(tally), |_| ());
                    meter.update(last_seen, |levels| {
                        levels.end();
                        levels.remote *= u64::from(unpurged.contains(&id.topic));
                    });
                    meters.track(id, &topic, &meter);
                }
            },
        }
    }
    logs.values().for_each(|log| log.resume_meter(None, last_seen));
}
