//! One worker's share session, in which each request accepts what the one before it acquired.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::GroupId;
use kafka_protocol::protocol::StrBytes;
use tierlog_protocol::share::{
    AcknowledgementBatch, FetchedPartition, ShareAcknowledgeRequest, ShareAcknowledgeResponse,
    ShareFetchRequest, ShareFetchResponse, SharePartition, ShareTopic,
};
use uuid::Uuid;

use super::Workers;
use super::group::Member;
use super::tally::Tally;
use crate::Batch;
use crate::connection::{Call, Frame, MAX_RESPONSE_BYTES, check_told};
use crate::scan::Scan;

const ACCEPT: i8 = 1;
const CLOSING: i32 = -1;

/// Offsets by partition.
type Offsets = BTreeMap<i32, Vec<Range<i64>>>;

pub struct Session<'a> {
    batch: &'a Batch,
    /// The next, without its wait and its topics.
    request: ShareFetchRequest,
    topic_id: Uuid,
    /// Acquired by the last fetch. At first it has every assigned partition, to add them all.
    held: Offsets,
    /// Accepted by the request in flight.
    unconfirmed: Offsets,
}

impl<'a> Session<'a> {
    pub fn new(id: &GroupId, member: &Member, batch: &'a Batch, workers: Workers) -> Result<Self> {
        let &(topic_id, _) = member.assigned.first().context("a worker has no partition")?;
        // Kafka divides the bytes evenly among the partitions.
        let batches = workers.records_per_fetch.div_ceil(batch.records()) as usize;
        let room =
            (batches * batch.size() * member.assigned.len()).min(MAX_RESPONSE_BYTES / 2) as i32;
        let max_records = workers.records_per_fetch.try_into()?;
        let request = ShareFetchRequest {
            group_id: Some(id.0.clone()),
            member_id: Some(member.id.clone()),
            min_bytes: 1,
            max_bytes: workers.bytes_per_fetch.unwrap_or(room),
            max_records,
            batch_size: max_records,
            ..Default::default()
        };
        let held = member.assigned.iter().map(|&(_, partition)| (partition, vec![])).collect();
        Ok(Self { batch, request, topic_id, held, unconfirmed: Offsets::new() })
    }

    /// Its answer goes to [`Self::take`].
    pub fn fetch(&mut self, max_wait_ms: i32) -> Result<Frame> {
        let topics = self.accept();
        let request = ShareFetchRequest { max_wait_ms, topics, ..self.request.clone() };
        self.request.share_session_epoch += 1;
        Frame::new(&request)
    }

    /// Its answer goes to [`Self::take_last`].
    pub fn close(&mut self) -> Result<Frame> {
        self.request.share_session_epoch = CLOSING;
        Frame::new(&ShareAcknowledgeRequest {
            group_id: self.request.group_id.clone(),
            member_id: self.request.member_id.clone(),
            share_session_epoch: CLOSING,
            is_renew_ack: false,
            topics: self.accept(),
        })
    }

    pub fn is_closing(&self) -> bool {
        self.request.share_session_epoch == CLOSING
    }

    pub fn take(&mut self, answer: Scan<'_>, tally: &mut Tally) -> Result<()> {
        let response: ShareFetchResponse = answer.decode(ShareFetchRequest::VERSION)?;
        check_fetch(response.error_code, response.error_message.as_ref())?;
        for it in response.responses.iter().flat_map(|topic| &topic.partitions) {
            check_fetch(it.error_code, it.error_message.as_ref())?;
            check_accept(it.acknowledge_error_code, it.acknowledge_error_message.as_ref())?;
            self.confirm(it.partition_index, tally)?;
            self.hold(it, tally)?;
        }
        self.require_confirmed()
    }

    pub fn take_last(&mut self, answer: Scan<'_>, tally: &mut Tally) -> Result<()> {
        let response: ShareAcknowledgeResponse = answer.decode(ShareAcknowledgeRequest::VERSION)?;
        check_accept(response.error_code, response.error_message.as_ref())?;
        for it in response.responses.iter().flat_map(|topic| &topic.partitions) {
            check_accept(it.error_code, it.error_message.as_ref())?;
            self.confirm(it.partition_index, tally)?;
        }
        self.require_confirmed()
    }

    fn accept(&mut self) -> Vec<ShareTopic> {
        self.unconfirmed = mem::take(&mut self.held);
        if self.unconfirmed.is_empty() {
            return vec![];
        }
        let accept = |offsets: &Range<i64>| AcknowledgementBatch {
            first_offset: offsets.start,
            last_offset: offsets.end - 1,
            acknowledge_types: vec![ACCEPT],
        };
        let partitions = self.unconfirmed.iter().map(|(&partition_index, ranges)| SharePartition {
            partition_index,
            acknowledgement_batches: ranges.iter().map(accept).collect(),
        });
        vec![ShareTopic { topic_id: self.topic_id, partitions: partitions.collect() }]
    }

    fn confirm(&mut self, partition: i32, tally: &mut Tally) -> Result<()> {
        let mut ranges = self.unconfirmed.remove(&partition).into_iter().flatten();
        ranges.try_for_each(|offsets| tally.accept(partition, offsets))
    }

    fn require_confirmed(&self) -> Result<()> {
        ensure!(self.unconfirmed.values().all(Vec::is_empty), "an answer left an accept out");
        Ok(())
    }

    /// Checks that the acquired records came, as they were sent.
    fn hold(&mut self, fetched: &FetchedPartition, tally: &mut Tally) -> Result<()> {
        let first = fetched.records.first_chunk().copied().map_or(0, i64::from_be_bytes);
        let copies = i64::try_from(self.batch.count_in(&fetched.records, first)?)?;
        let end = first + copies * i64::from(self.batch.records());
        for it in &fetched.acquired_records {
            let offsets = it.first_offset..it.last_offset + 1;
            let came = first <= offsets.start && offsets.end <= end;
            ensure!(came, "offsets {offsets:?} were acquired, but {first}..{end} came");
            tally.acquire(fetched.partition_index, &offsets)?;
            self.held.entry(fetched.partition_index).or_default().push(offsets);
        }
        Ok(())
    }
}

fn check_fetch(error_code: i16, message: Option<&StrBytes>) -> Result<()> {
    check_told(error_code, message).context("a share fetch failed")
}

fn check_accept(error_code: i16, message: Option<&StrBytes>) -> Result<()> {
    check_told(error_code, message).context("an accept failed")
}
