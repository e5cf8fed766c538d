//! Keeps the books: checkpoints the meters, and appends each closed period to `__usage`.
//!
//! A closed period is checkpointed before its rows are written, and forgotten only after. So a
//! crash may repeat a row, with the same id and bytes, but can neither lose nor alter one. Removed
//! records reach `__audit` in the same way.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_billing::Terms;
use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, NodeId};
use tierlog_storage::Fault;
use tierlog_storage::meter::{Meter, Removal, Tally};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::checkpoints::Checkpoints;
use super::collector::Collector;
use super::meters::{Meters, Subject};
use super::reader;
use crate::audit::{Audit, Event};
use crate::broker::Broker;
use crate::internal::{METER_STATE, USAGE};
use crate::metadata::Image;
use crate::own_records::{Appender, Envelope};
use crate::peers::Question;
use crate::refusal::Refusal;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// How often a member looks whether the books have become its own.
const OFFICE_POLL: Duration = Duration::from_millis(250);
const ROUND_PATIENCE: Duration = Duration::from_secs(30);
const CLAIMS_FORGOTTEN_AT_ONCE: usize = 100;

#[derive(Debug, Default)]
pub struct Ledger {
    /// `None` on a broker that does not keep the books.
    desk: Mutex<Option<Desk>>,
    /// The desk's, for reports, with the epoch in which it writes checkpoints.
    meters: parking_lot::Mutex<Option<(LeaderEpoch, Arc<Meters>)>>,
}

#[derive(Debug)]
struct Desk {
    checkpoints: Checkpoints,
    /// A lone broker reads its logs' own meters.
    collector: Option<Collector>,
}

/// Asks the broker that keeps the books to bring them up to date.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeepBooks;

impl Question for KeepBooks {
    const NAME: &str = "keep-books";
    const PATIENCE: Duration = ROUND_PATIENCE;
    type Answer = ();

    async fn answer(self, broker: &Broker) -> Result<(), Refusal> {
        // A second round notes at once what the first published, so that a stop rarely repeats it.
        let rounds =
            async { anyhow::Ok(Ledger::round(broker).await? && Ledger::round(broker).await?) };
        let patience = if broker.is_lone() { Duration::MAX } else { ROUND_PATIENCE };
        let kept = timeout(patience, rounds).await.map_err(anyhow::Error::from).flatten();
        let code = if leads(broker) {
            ErrorCode::KafkaStorageError
        } else {
            ErrorCode::NotLeaderOrFollower
        };
        kept.map(drop).map_err(|error| Refusal::new(code, format!("{error:#}")))
    }
}

/// A meter, as one round saw it.
struct Taken {
    subject: Subject,
    meter: Meter,
    tally: Tally,
}

impl Ledger {
    pub(super) fn alone(checkpoints: Checkpoints, meters: Arc<Meters>) -> Self {
        let meters = Some((checkpoints.epoch(), meters)).into();
        Self { desk: Some(Desk { checkpoints, collector: None }).into(), meters }
    }

    /// For a member that has kept the books by itself, while it restored them.
    pub async fn share(broker: &Broker) {
        (*broker.ledger.desk.lock().await, *broker.ledger.meters.lock()) = (None, None);
        broker.meters.begin_readings(&broker.storage);
    }

    /// The meters from which this broker writes the ledger, if it does.
    pub fn meters(broker: &Broker) -> Result<Arc<Meters>, Fault> {
        let (epoch, meters) =
            (broker.own_log(METER_STATE)?.epoch(), broker.ledger.meters.lock().clone());
        meters.filter(|(own, _)| *own == epoch).map(|(_, meters)| meters).ok_or(Fault::NotLeader)
    }

    pub async fn run(broker: Arc<Broker>) {
        let mut rounds = tokio::time::interval(CHECKPOINT_INTERVAL);
        rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);

        loop {
            tokio::select! {
                _ = rounds.tick() => {}
                () = sleep(OFFICE_POLL), if !broker.is_lone() => if Self::meters(&broker).is_ok() { continue },
            }
            if leads(&broker) {
                Self::keep(&broker).await;
            }
        }
    }

    /// Brings the books up to date. What it fails to write stays in the meters, for the next call.
    pub async fn keep(broker: &Broker) {
        let kept = async { broker.ask(broker.leader_of(USAGE, 0)?, KeepBooks).await };
        // The broker that has the books next carries on.
        if let Some(error) = kept.await.err().filter(|it| it.code != ErrorCode::NotLeaderOrFollower)
        {
            tracing::warn!("cannot write the ledger, and will try again: {error}");
        }
    }

    /// Returns whether it published anything.
    pub async fn round(broker: &Broker) -> Result<bool> {
        let mut desk = broker.ledger.desk.lock().await;
        let Desk { checkpoints, collector } = Self::sit_down(broker, &mut desk).await?;
        // Every topic and every owner from before `now` is in the image, and has its meters.
        let (now, image, meters) = match collector {
            Some(collector) => {
                let (now, image) = collector.collect(broker).await?;
                (now, image, &*collector.meters)
            }
            None => {
                (broker.storage.time().now(), broker.metadata.settled().await?, &*broker.meters)
            }
        };
        broker.partitions.refresh(&broker.metadata);
        let all = checkpoints.wants_all();
        let take = |(subject, meter): (Subject, Meter)| {
            let tally = meter.checkpoint(now).or_else(|| all.then(|| meter.read(now)))?;
            Some(Taken { subject, meter, tally })
        };
        let taken: Vec<_> = meters.all().into_iter().filter_map(take).collect();
        let saved =
            taken.iter().map(|it| (&it.subject, (!it.tally.is_spent()).then_some(&it.tally)));
        checkpoints.write(now, saved.collect::<Vec<_>>().into_iter()).await?;

        let removals = taken.iter().flat_map(|it| removal_events(broker, &image.terms, it));
        Audit::append(broker, &removals.collect::<Vec<_>>()).await?;
        let open = now.floor(broker.cluster.meter_period);
        publish(broker, meters.node, &image.terms, &taken, now).await?;

        for Taken { subject, meter, tally } in &taken {
            if tally.is_spent() {
                meters.forget(subject);
            } else if tally.has_news() {
                meter.published(open);
            }
        }
        if all || taken.iter().any(|it| it.tally.is_spent()) {
            forget_claims(broker, meters).await?;
        }
        Ok(taken.iter().any(|it| it.tally.has_news()))
    }

    /// A broker that has come to lead the books carries on from the last one's checkpoints.
    async fn sit_down<'a>(broker: &Broker, desk: &'a mut Option<Desk>) -> Result<&'a mut Desk> {
        let (usage, term) = (broker.own_log(USAGE)?, broker.own_log(METER_STATE)?);
        if let Some(kept) = desk.take().filter(|it| it.checkpoints.epoch() == term.epoch()) {
            return Ok(desk.insert(kept));
        }
        let epoch = term.epoch();
        let (checkpoints, mut recovered) = Checkpoints::recover(term, broker.node).await?;
        // A lone broker gave some of these rows other ids, so they would not pass for repeats.
        let complete = reader::complete_before(&usage, usage.status()?.watermarks.high).await?;
        recovered
            .tallies
            .values_mut()
            .for_each(|(_, tally)| tally.forget_before(complete.unwrap_or(Moment::MIN)));
        let collector = Collector::resume(broker, epoch, recovered);
        *broker.ledger.meters.lock() = Some((epoch, collector.meters.clone()));
        Ok(desk.insert(Desk { checkpoints, collector: Some(collector) }))
    }
}

fn leads(broker: &Broker) -> bool {
    [USAGE, METER_STATE].iter().all(|topic| broker.own_log(topic).is_ok())
}

async fn publish(
    broker: &Broker,
    node: NodeId,
    terms: &Terms,
    taken: &[Taken],
    now: Moment,
) -> Result<()> {
    let (log, cluster) = (broker.own_log(USAGE)?, broker.cluster);
    let mut appender = Appender::new(&log, now);
    for Taken { subject, tally, .. } in taken {
        // A busy meter may have closed a period since `now`, which the others have not.
        for period in tally.closed().take_while(|it| it.start + cluster.meter_period <= now) {
            for row in subject.rows(node, terms, cluster.meter_period, period) {
                let envelope = Envelope {
                    cluster: cluster.id,
                    id: &row.id(cluster.id),
                    kind: row.event_type(),
                    subject: &row.subject(),
                    time: row.period_start,
                };
                appender.push_event(&row.key().to_string(), envelope, &serde_json::to_vec(&row)?);
            }
            appender.pace().await?;
        }
    }
    Ok(appender.commit().await?)
}

fn removal_events(
    broker: &Broker,
    terms: &Terms,
    Taken { subject, tally, .. }: &Taken,
) -> Vec<Event> {
    let Subject::Partition { id, topic } = subject else { return Vec::new() };
    let event = |&Removal { at, reason, start, end, records, bytes }| {
        let account = subject.owner(terms, at.floor(broker.cluster.meter_period))?;
        let details = json!({
            "topic": topic, "topic_id": id.topic.to_string(), "partition": id.index,
            "account": account, "reason": reason, "start_offset": start, "end_offset": end,
            "records": records, "bytes": bytes,
        });
        let event = Event::new(at, None, ("records.removed", topic.to_string(), details));
        Some(Event { id: format!("{id}/{reason:?}/{start}-{end}/{}", at.millis()), ..event })
    };
    tally.removals().iter().filter_map(event).collect()
}

/// A deleted topic's owner is needed until its last row is written.
async fn forget_claims(broker: &Broker, meters: &Meters) -> Result<()> {
    let decide = |image: &Image| {
        let metered = meters.all().into_iter().filter_map(|(subject, _)| match subject {
            Subject::Partition { id, .. } | Subject::Replica { id, .. } => Some(id.topic),
            Subject::Member(_) | Subject::Broker(_) => None,
        });
        let needed: HashSet<_> = metered.chain(image.topics().map(|topic| topic.id)).collect();
        let stale = image.terms.claimed_topics().filter(|id| !needed.contains(id));
        let forget = |id| image.write_term(Terms::forget_topic(id));
        let writes: Vec<_> = stale.take(CLAIMS_FORGOTTEN_AT_ONCE).map(forget).collect();
        let has_more = writes.len() == CLAIMS_FORGOTTEN_AT_ONCE;
        Ok((writes, has_more))
    };
    while broker.metadata.change(decide).await? {}
    Ok(())
}
