//! Keeps the books: checkpoints the meters, and appends each closed period to `__usage`.
//!
//! A closed period is checkpointed before its rows are written, and forgotten only after. So a
//! crash may repeat a row, with the same id and bytes, but can neither lose nor alter one. Removed
//! records reach `__audit` in the same way.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tierlog_billing::Terms;
use tierlog_protocol::Moment;
use tierlog_storage::meter::{Meter, Removal, Tally};
use tokio::sync::Mutex;

use super::checkpoints::Checkpoints;
use super::meters::Subject;
use crate::audit::{Audit, Event};
use crate::broker::Broker;
use crate::internal::USAGE;
use crate::metadata::Image;
use crate::own_records::{Appender, Envelope};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
const CLAIMS_FORGOTTEN_AT_ONCE: usize = 100;

#[derive(Debug)]
pub struct Ledger {
    pub(super) checkpoints: Mutex<Checkpoints>,
}

/// A meter, as one round saw it.
struct Taken {
    subject: Subject,
    meter: Meter,
    tally: Tally,
}

impl Ledger {
    pub async fn run(broker: Arc<Broker>) {
        let mut rounds = tokio::time::interval(CHECKPOINT_INTERVAL);
        rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            rounds.tick().await;
            Self::keep(&broker).await;
        }
    }

    /// Brings the books up to date. What it fails to write stays in the meters, for the next call.
    pub async fn keep(broker: &Broker) {
        // A second round notes at once what the first published, so that a stop rarely repeats it.
        let rounds = async { anyhow::Ok(Self::round(broker).await? && Self::round(broker).await?) };
        if let Err(error) = rounds.await {
            tracing::error!("cannot write the ledger, and will try again: {error:#}");
        }
    }

    /// Returns whether it published anything.
    pub async fn round(broker: &Broker) -> Result<bool> {
        let mut checkpoints = broker.ledger.checkpoints.lock().await;
        let (now, all) = (broker.storage.time().now(), checkpoints.wants_all());
        // Every topic and every owner from before `now` is in this image, and has its meters.
        let image = broker.metadata.settled().await;
        broker.partitions.refresh(&broker.metadata);
        let take = |(subject, meter): (Subject, Meter)| {
            let tally = meter.checkpoint(now).or_else(|| all.then(|| meter.read(now)))?;
            Some(Taken { subject, meter, tally })
        };
        let taken: Vec<_> = broker.meters.all().into_iter().filter_map(take).collect();
        let saved =
            taken.iter().map(|it| (&it.subject, (!it.tally.is_spent()).then_some(&it.tally)));
        checkpoints.write(now, saved.collect::<Vec<_>>().into_iter()).await?;

        let removals = taken.iter().flat_map(|it| removal_events(broker, &image.terms, it));
        Audit::append(broker, &removals.collect::<Vec<_>>()).await?;
        let open = now.floor(broker.cluster.meter_period);
        publish(broker, &image.terms, &taken, now).await?;

        for Taken { subject, meter, tally } in &taken {
            if tally.is_spent() {
                broker.meters.forget(subject);
            } else if tally.has_news() {
                meter.published(open);
            }
        }
        if all || taken.iter().any(|it| it.tally.is_spent()) {
            forget_claims(broker).await?;
        }
        Ok(taken.iter().any(|it| it.tally.has_news()))
    }
}

async fn publish(broker: &Broker, terms: &Terms, taken: &[Taken], now: Moment) -> Result<()> {
    let (log, cluster) = (broker.own_log(USAGE)?, broker.cluster);
    let mut appender = Appender::new(&log, now);
    for Taken { subject, tally, .. } in taken {
        // A busy meter may have closed a period since `now`, which the others have not.
        for period in tally.closed().take_while(|it| it.start + cluster.meter_period <= now) {
            for row in subject.rows(broker.node, terms, cluster.meter_period, period) {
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
async fn forget_claims(broker: &Broker) -> Result<()> {
    let decide = |image: &Image| {
        let metered = broker.meters.all().into_iter().filter_map(|(subject, _)| match subject {
            Subject::Partition { id, .. } => Some(id.topic),
            Subject::Broker(_) => None,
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
