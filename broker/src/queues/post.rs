//! Writes a queue's dead letters.
//!
//! The order is: the record is durably doomed, its letter is committed, the event is committed, and
//! only then is the record finished. So a crash can repeat a letter, and cannot lose one. While a
//! letter cannot be written, its record stays doomed.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_coordinator::queues::{Doomed, Letters, Progress, Reason};
use tierlog_protocol::batch::{self, BatchBuilder, BatchError, Record, Rules, ValidBatch};
use tierlog_protocol::{ErrorCode, Offset, PartitionId};
use tierlog_settings::TAKES_DEAD_LETTERS_KEY;
use tierlog_storage::{Read, ReadError};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::letter::Sender;
use super::{Queue, settings};
use crate::audit::{self, Actor, Audit};
use crate::broker::{Broker, Intent};
use crate::metadata::{NewTopic, Replicas};
use crate::partitions::Hosted;
use crate::peers::{Blob, Question};
use crate::refusal::Refusal;

const MAX_LETTERS_AT_ONCE: usize = 1000;
/// A batch ends with the letter that takes it past this.
const FULL_BATCH_BYTES: usize = 512 << 10;
/// A larger record is not copied, whatever the topic allows.
const MAX_COPY_BYTES: usize = 8 << 20;
const READ_BYTES: usize = 1 << 20;
/// Records that fail one after another share a batch and an event.
const PAUSE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

/// The letters for the first few of a queue's doomed records.
struct Bundle {
    batch: BatchBuilder,
    written: Vec<Doomed>,
    /// Offsets at which compaction has left no record.
    void: Vec<Doomed>,
}

pub async fn send_letters(broker: &Broker, queue: &Queue, due: &Notify) -> Infallible {
    loop {
        due.notified().await;
        sleep(PAUSE).await;
        loop {
            let outcome = send_some(broker, queue).await;
            let trouble = outcome.as_ref().err().map(ToString::to_string);
            let was = std::mem::replace(&mut queue.lock().trouble, trouble.clone());
            if let Some(trouble) = trouble.filter(|it| Some(it) != was.as_ref()) {
                let (group, partition) = (&queue.group, queue.log.log());
                tracing::warn!(?group, %partition, "dead letters have to wait: {trouble}");
            }
            match outcome {
                Ok(true) => {}
                Ok(false) => break,
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}

/// Returns whether there are more.
async fn send_some(broker: &Broker, queue: &Queue) -> Result<bool, Refusal> {
    let (doomed, revision) = {
        let state = queue.lock();
        let doomed = state.progress.iter().flat_map(|it| it.doomed());
        (Vec::from_iter(doomed.take(MAX_LETTERS_AT_ONCE)), state.revision)
    };
    let settings = settings(broker, &queue.group);
    let Some(name) = settings.dead_letter_topic.as_ref().filter(|_| !doomed.is_empty()) else {
        queue.change_if(|progress| progress.bury(&doomed, None));
        return Ok(!doomed.is_empty());
    };
    queue.saved(revision).await?;
    let (id, target) = (queue.log.id(), target(broker, name).await?);
    let source = broker.partitions.catalog().by_id(id.topic)?.clone();
    if source.topic.id == target.topic.id {
        return Err(unfit(name, "is the topic that the group reads"));
    }
    let max_copy = settings.copies_records.then_some(target.settings.max_message_bytes);
    let Bundle { batch, written, void } =
        compose(broker, queue, &source, &doomed, max_copy).await?;
    queue.change_if(|progress| progress.bury(&void, None));
    if let Some(batch) = batch.finish() {
        let index = id.index % target.topic.partitions.len() as u32;
        let partition = PartitionId { topic: target.topic.id, index };
        let post = Post(partition, Blob(batch.parts().concat().into()));
        let posted = broker.ask(broker.leader_of(name, index.cast_signed())?, post).await;
        let offsets = posted.inspect_err(|_| queue.change_if(Progress::close_letters))?;
        let letters = Letters::new(partition, offsets, written.len() as u64);
        broker.metrics.dead_letters.inc_by(letters.count);
        announce(broker, queue, &source, &written, (name, &letters)).await;
        queue.change_if(|progress| progress.bury(&written, Some(letters)));
    }
    Ok(written.len() + void.len() < doomed.len() || doomed.len() == MAX_LETTERS_AT_ONCE)
}

async fn target(broker: &Broker, name: &str) -> Result<Arc<Hosted>, Refusal> {
    let rules = &broker.settings.share_groups;
    if let Some(flaw) = rules.flaw_in_name(name) {
        return Err(unfit(name, &format!("has the wrong name: {flaw}")));
    }
    if rules.creates_dead_letter_topics && broker.metadata.image().topic(name).is_none() {
        let new = new_dead_letter_topic(broker, name);
        broker.create_topic(Intent::Apply, &Actor::broker(), &new).await?;
    }
    match broker.partitions.catalog().by_name(name) {
        Err(_) => Err(unfit(name, "does not exist")),
        Ok(hosted) => require_fit(hosted).map(|()| hosted.clone()),
    }
}

fn require_fit(Hosted { topic, settings, .. }: &Hosted) -> Result<(), Refusal> {
    if !settings.takes_dead_letters {
        Err(unfit(&topic.name, &format!("lacks the setting {TAKES_DEAD_LETTERS_KEY}=true")))
    } else if settings.compacts {
        Err(unfit(&topic.name, "is compacted, which would lose letters"))
    } else {
        Ok(())
    }
}

fn new_dead_letter_topic(broker: &Broker, name: &str) -> NewTopic {
    let overrides = [(TAKES_DEAD_LETTERS_KEY, "true"), ("cleanup.policy", "delete")];
    NewTopic {
        name: name.into(),
        partitions: broker.settings.num_partitions,
        replicas: Replicas::Factor(broker.settings.default_replication_factor.into()),
        overrides: overrides.map(|(key, value)| (key.into(), value.into())).into(),
    }
}

fn unfit(topic: &str, flaw: &str) -> Refusal {
    Refusal::new(ErrorCode::InvalidConfig, format!("the dead-letter topic {topic} {flaw}"))
}

/// A record that retention has taken, or that is over `max_copy`, gets a letter without a copy.
async fn compose(
    broker: &Broker,
    queue: &Queue,
    source: &Hosted,
    doomed: &[Doomed],
    max_copy: Option<usize>,
) -> Result<Bundle, Refusal> {
    let (group, topic) = (queue.group.clone(), source.topic.name.clone());
    let (partition, now) = (queue.log.id().index, broker.storage.time().wall());
    let (batches, doomed) = match max_copy {
        None => (None, doomed.to_vec()),
        Some(_) => match queue.log.read(Read::at(doomed[0].offset, READ_BYTES)).await {
            Ok(fetched) => (Some(fetched.records), doomed.to_vec()),
            Err(ReadError::OutOfRange { log, .. }) if doomed[0].offset < log.start => {
                (None, doomed.iter().copied().filter(|it| it.offset < log.start).collect())
            }
            Err(error) => return Err(error.into()),
        },
    };
    let composing = broker.codecs.run(move || {
        let sender = Sender { group: &group, topic: &topic, partition };
        let mut bundle =
            Bundle { batch: BatchBuilder::new(now), written: Vec::new(), void: Vec::new() };
        match batches.zip(max_copy) {
            Some((batches, max)) => {
                bundle.copy(sender, &doomed, &batches, max.min(MAX_COPY_BYTES))?
            }
            None => doomed.iter().for_each(|&it| bundle.add(sender, it, None)),
        }
        Ok::<_, BatchError>(bundle)
    });
    let composed = composing.await.map_err(|_| ErrorCode::BrokerNotAvailable)?;
    composed.map_err(|error| Refusal::new(ErrorCode::CorruptMessage, error))
}

impl Bundle {
    fn add(&mut self, sender: Sender<'_>, doomed: Doomed, copy: Option<Record<'_>>) {
        if self.batch.size() < FULL_BATCH_BYTES {
            sender.write(&mut self.batch, doomed, copy);
            self.written.push(doomed);
        }
    }

    fn copy(
        &mut self,
        sender: Sender<'_>,
        doomed: &[Doomed],
        batches: &[u8],
        max_bytes: usize,
    ) -> Result<(), BatchError> {
        let mut doomed = doomed.iter().copied().peekable();
        for batch in batch::split(batches) {
            let batch = batch?;
            let end = batch.header.end_offset();
            if doomed.peek().is_some_and(|it| it.offset < end) {
                batch.for_each(|record| {
                    self.void.extend(std::iter::from_fn(|| {
                        doomed.next_if(|it| it.offset < record.offset)
                    }));
                    if let Some(it) = doomed.next_if(|it| it.offset == record.offset) {
                        self.add(sender, it, (record.size() <= max_bytes).then_some(record));
                    }
                })?;
                self.void.extend(std::iter::from_fn(|| doomed.next_if(|it| it.offset < end)));
            }
        }
        if self.written.is_empty() && self.void.is_empty() {
            return Err(BatchError::Invalid("the log does not show the record yet"));
        }
        Ok(())
    }
}

/// It insists, because a fresh start would write the letters again.
async fn announce(
    broker: &Broker,
    queue: &Queue,
    Hosted { topic, .. }: &Hosted,
    doomed: &[Doomed],
    (target, letters): (&str, &Letters),
) {
    let offsets =
        |reason| Vec::from_iter(doomed.iter().filter(|it| it.reason == reason).map(|it| it.offset));
    let details = json!({
        "group": queue.group,
        "partition": queue.log.id().index,
        "records": letters.count,
        "rejected": offsets(Reason::Rejected),
        "exhausted": offsets(Reason::Exhausted),
        "dead_letter_topic": target,
        "dead_letter_partition": letters.partition.index,
        "dead_letter_offset": letters.offsets.start,
    });
    let events = [audit::happening(broker, "queue.dead_lettered", topic, None, details)];
    while let Err(refusal) = Audit::append(broker, &events).await {
        queue.lock().trouble = Some(format!("the audit topic does not take the event: {refusal}"));
        sleep(RETRY).await;
    }
}

/// A batch of letters, for the leader of their partition.
#[derive(Debug, Serialize, Deserialize)]
pub struct Post(PartitionId, Blob);

impl Question for Post {
    const NAME: &str = "dead letters";
    const PATIENCE: Duration = Duration::from_secs(20);
    type Answer = Range<Offset>;

    async fn answer(self, broker: &Broker) -> Result<Range<Offset>, Refusal> {
        let (Self(id, Blob(bytes)), catalog) = (self, broker.partitions.catalog());
        let (hosted, log) = (catalog.by_id(id.topic)?, catalog.led(id)?);
        if !hosted.has_quorum(hosted.partition_of(log)) {
            return Err(unfit(&hosted.topic.name, "has too few replicas in sync"));
        }
        broker.access.caps.claim(id.topic, bytes.len())?;
        let appended = log.append(broker.storage.time().now(), checked(&bytes)?)?;
        let late = |_| unfit(&hosted.topic.name, "did not commit in time");
        timeout(Self::PATIENCE, log.committed(appended.end)).await.map_err(late)??;
        Ok(appended.base..appended.end)
    }
}

fn checked(batch: &Bytes) -> Result<ValidBatch, Refusal> {
    ValidBatch::check(batch, &Rules::ANYTHING).map_err(|error| Refusal::new(error.code(), error))
}
