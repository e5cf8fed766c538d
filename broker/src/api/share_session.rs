//! What ShareFetch and ShareAcknowledge have in common: who asks, and its acknowledgements.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::Text;
use tierlog_coordinator::groups::ShareHeartbeat;
use tierlog_coordinator::queues::{Rules, Verdict};
use tierlog_protocol::share::{AcknowledgementBatch, LeaderIdAndEpoch, ShareTopic};
use tierlog_protocol::{ErrorCode, Offset, PartitionId, TopicId};
use tierlog_settings::QueueSettings;
use tierlog_storage::{Log, Term};

use super::{Call, guard};
use crate::partitions::Catalog;
use crate::queues::{self, Queue, Worker};
use crate::refusal::Refusal;

/// Each one that is begun counts as a request on the `queue.requests` meter.
const BILLED_BYTES: u64 = 64 << 10;
/// Two offsets, a length and the tagged fields.
const BATCH_BYTES: usize = 18;

/// One request of one worker.
pub struct Visit<'a> {
    pub call: &'a Call<'a>,
    pub worker: Worker,
    pub settings: Arc<QueueSettings>,
    pub rules: Rules,
}

/// Acknowledgements that have taken effect, with the revision that must be saved before they count.
pub struct Taken(BTreeMap<PartitionId, Result<(Arc<Queue>, u64), Refusal>>);

impl<'a> Visit<'a> {
    pub fn new(
        call: &'a Call<'a>,
        group: &Option<StrBytes>,
        member: &Option<StrBytes>,
    ) -> Result<Self, Refusal> {
        let invalid = |flaw| Refusal::new(ErrorCode::InvalidRequest, flaw);
        let group = group.as_deref().filter(|it| it.len() <= Text::MAX_BYTES);
        let group = group.ok_or_else(|| invalid("The group id is missing, or too long."))?;
        let member = member.as_deref().filter(|it| ShareHeartbeat::is_member_id(it));
        let member = member.ok_or_else(|| invalid("A member id has 1 to 36 characters."))?;
        let settings = queues::settings(call.broker, group);
        let worker = Worker { group: group.into(), member: Text::clipped(member) };
        Ok(Self { call, worker, rules: queues::rules(&settings), settings })
    }

    pub fn lock_ms(&self) -> i32 {
        self.rules.lock.as_millis() as i32
    }

    pub fn queue(&self, catalog: &Catalog, id: PartitionId) -> Result<Arc<Queue>, ErrorCode> {
        Ok(self.call.broker.queues.open(&self.worker.group, self.log(catalog, id)?))
    }

    pub fn log<'c>(&self, catalog: &'c Catalog, id: PartitionId) -> Result<&'c Term, ErrorCode> {
        guard::shareable(self.call, catalog, &self.worker.group, id.topic)?
            .led(id.index.cast_signed())
    }

    /// `renews` is the request's word that it may hold renewals.
    pub fn acknowledge(&self, topics: &[ShareTopic], renews: bool) -> Taken {
        let mut by_partition = BTreeMap::<_, Vec<_>>::new();
        for (id, batches) in partitions(topics).filter(|(_, batches)| !batches.is_empty()) {
            by_partition.entry(id).or_default().extend(batches);
        }
        let (broker, mut bill) = (self.call.broker, Bill::default());
        let take = |(id, batches): (PartitionId, Vec<&AcknowledgementBatch>)| {
            let verdicts = verdicts(&batches, renews)?;
            let queue =
                broker.queues.find(&self.worker.group, self.log(&self.call.catalog, id)?.id());
            let now = (broker.storage.time().steady(), &self.rules);
            let changed = queue.as_ref().and_then(|queue| {
                queue.change(|progress| progress.acknowledge(now, &self.worker.member, &verdicts))
            });
            let lapsed =
                || Refusal::new(ErrorCode::InvalidRecordState, "The member holds no locks here.");
            let (queue, changed) = queue.zip(changed).ok_or_else(lapsed)?;
            let ((), revision) = changed?;
            let sizes = batches.iter().map(|it| BATCH_BYTES + it.acknowledge_types.len());
            bill.add(&queue.log, sizes.sum::<usize>() as u64);
            Ok((queue, revision))
        };
        let (ids, outcomes) =
            (Vec::from_iter(by_partition.keys().copied()), by_partition.into_iter().map(take));
        let taken = Taken(ids.into_iter().zip(outcomes).collect());
        bill.book(self.call);
        taken
    }

    /// Ends the session, and gives back what the worker still holds.
    pub fn leave(&self) {
        self.call.broker.queues.sessions.close(&self.worker);
        queues::dismiss(self.call.broker, &self.worker.group, &self.worker.member);
    }
}

impl Taken {
    /// Returns once each is durable, or is known not to be in time.
    pub async fn settle(self) -> Vec<(PartitionId, Result<(), Refusal>)> {
        let settle = |(id, taken): (_, Result<(Arc<Queue>, u64), Refusal>)| async move {
            match taken {
                Ok((queue, revision)) => (id, queue.saved(revision).await),
                Err(refusal) => (id, Err(refusal)),
            }
        };
        futures::future::join_all(self.0.into_iter().map(settle)).await
    }
}

/// What one request adds to `queue.requests`. Topics may have different owners, so each counts apart.
#[derive(Default)]
pub struct Bill(BTreeMap<TopicId, (Arc<Log>, u64)>);

impl Bill {
    pub fn add(&mut self, log: &Term, bytes: u64) {
        self.0.entry(log.id().topic).or_insert_with(|| (log.log().clone(), 0)).1 += bytes;
    }

    pub fn book(self, call: &Call<'_>) {
        for (log, bytes) in self.0.into_values() {
            log.meter().queued(call.broker.storage.time().now(), bytes.div_ceil(BILLED_BYTES));
        }
    }
}

pub fn partitions(
    topics: &[ShareTopic],
) -> impl Iterator<Item = (PartitionId, &[AcknowledgementBatch])> {
    topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|it| {
            (partition_id(topic.topic_id, it.partition_index), &it.acknowledgement_batches[..])
        })
    })
}

pub fn partition_id(topic: uuid::Uuid, index: i32) -> PartitionId {
    PartitionId { topic: TopicId(topic), index: index.cast_unsigned() }
}

/// Gathers answers, which are in order of partition, under their topics.
pub fn by_topic<T>(
    answers: impl IntoIterator<Item = (PartitionId, T)>,
) -> Vec<(uuid::Uuid, Vec<T>)> {
    let mut topics = Vec::<(_, Vec<T>)>::new();
    for (id, answer) in answers {
        match topics.last_mut() {
            Some((topic, answers)) if *topic == id.topic.0 => answers.push(answer),
            _ => topics.push((id.topic.0, vec![answer])),
        }
    }
    topics
}

/// Clients would take the default for news that broker 0 leads.
pub fn leader_hint(codes: &[i16]) -> LeaderIdAndEpoch {
    match codes.contains(&ErrorCode::NotLeaderOrFollower.code()) {
        true => LeaderIdAndEpoch { leader_id: -1, leader_epoch: -1 },
        false => LeaderIdAndEpoch::default(),
    }
}

/// Neighbouring offsets with one verdict make one range.
fn verdicts(
    batches: &[&AcknowledgementBatch],
    renews: bool,
) -> Result<Vec<(Range<Offset>, Verdict)>, Refusal> {
    let invalid = |flaw| Refusal::new(ErrorCode::InvalidRequest, flaw);
    let mut verdicts = Vec::<(Range<Offset>, _)>::new();
    for AcknowledgementBatch { first_offset, last_offset, acknowledge_types: kinds } in batches {
        let earliest = verdicts.last().map_or(Offset::ZERO, |(offsets, _)| offsets.end);
        let offsets = Offset::new(*first_offset).zip(Offset::new(*last_offset));
        let offsets = offsets.filter(|(first, last)| earliest <= *first && first <= last);
        let (mut next, last) = offsets
            .ok_or_else(|| invalid("Acknowledgements must be in order, and not overlap."))?;
        if kinds.len() != 1 && kinds.len() as u64 != last.since(next) + 1 {
            return Err(invalid("An acknowledgement has one type, or one for each offset."));
        }
        for same in kinds.chunk_by(|one, other| one == other) {
            let verdict = match same[0] {
                0 => Verdict::Gap,
                1 => Verdict::Accept,
                2 => Verdict::Release,
                3 => Verdict::Reject,
                4 if renews => Verdict::Renew,
                _ => {
                    return Err(invalid(
                        "An acknowledgement's type is not one that the request allows.",
                    ));
                }
            };
            let end = if kinds.len() == 1 { last + 1 } else { next + same.len() as u32 };
            verdicts.push((std::mem::replace(&mut next, end)..end, verdict));
        }
    }
    Ok(verdicts)
}
