//! Reads a topic page by page.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use tierlog_protocol::batch::BatchError;
use tierlog_protocol::{ErrorCode, Offset};
use tierlog_storage::Isolation;
use tierlog_storage::meter::Levels;
use tokio::time::Instant;

use super::page::{self, PAGE_BYTES, Strand};
use super::*;
use crate::api::{Local, Peer};
use crate::memory::{Loan, Purpose};

/// The last that names topics.
const FETCH_VERSION: i16 = 12;
/// What most producers put in a batch.
const FAIR_SHARE_BYTES: usize = 16 << 10;
const UNKNOWN_RECORD_BYTES: u64 = 256;
const SHARED_WAIT: Duration = Duration::from_millis(200);
const MIN_WANTED_BYTES: usize = 4 << 10;
/// How long a page waits for records that exist, but are in the bucket or behind many markers.
const PATIENCE: Duration = Duration::from_secs(10);

/// What to read.
#[derive(Debug)]
pub struct Reading {
    pub topic: String,
    /// `None` for all, those that are added later too.
    pub partitions: Option<BTreeSet<u32>>,
    pub from: Position,
    /// Beats `from`.
    pub after: Option<Cursor>,
    pub isolation: Isolation,
    pub limit: usize,
}

#[derive(Debug)]
pub struct Reader {
    client: Local,
    reading: Reading,
    cursor: Cursor,
    /// The peer keeps its user's share of the memory in being.
    _memory: (Peer, Loan),
}

impl Reader {
    /// The caller has been found to see the topic.
    pub async fn open(client: Local, mut reading: Reading) -> Result<Self, Refusal> {
        let busy = "too many reads are under way over HTTP; end some, or use a Kafka client";
        let peer = client.peer();
        let loan = peer.purse().try_draw(Purpose::Page, 2 * PAGE_BYTES);
        let _memory = (peer, loan.ok_or(Refusal::new(ErrorCode::ThrottlingQuotaExceeded, busy))?);
        let (topic, partitions) = chosen(&client, &reading)?;
        let cursor = match reading.after.take() {
            Some(cursor) => cursor,
            None => {
                let Reading { topic: name, from, isolation, .. } = &reading;
                let found = find_offsets(&client, name, &partitions, *from, *isolation).await?;
                let offsets = found.into_iter().map(|(index, it)| (index, it.offset)).collect();
                Cursor { topic, offsets }
            }
        };
        Ok(Self { client, reading, cursor, _memory })
    }

    /// Waits up to `wait` for a record to be written.
    pub async fn next(&mut self, wait: Duration) -> Result<Page, Refusal> {
        let began = Instant::now();
        loop {
            let page = self.read(wait.saturating_sub(began.elapsed())).await?;
            let patience = if page.more { wait.max(PATIENCE) } else { wait };
            if !page.records.is_empty() || !page.gaps.is_empty() || began.elapsed() >= patience {
                return Ok(page);
            }
        }
    }

    async fn read(&mut self, wait: Duration) -> Result<Page, Refusal> {
        self.follow_topic()?;
        let (mut fetched, mut gaps) = (Vec::new(), Vec::new());
        let answers = self.fetch(wait).await?;
        // It may have been deleted meanwhile, which explains more than the answers do.
        self.follow_topic()?;
        for answer in answers {
            let partition = answer.partition_index.cast_unsigned();
            if answer.error_code == ErrorCode::OffsetOutOfRange.code() {
                gaps.push(self.skip_removed(partition).await?);
            } else {
                outcome(&self.reading.topic, "Read", answer.error_code, &None)?;
                fetched.extend(self.cursor.offsets.get(&partition).map(|from| (answer, *from)));
            }
        }
        let (limit, isolation) = (self.reading.limit, self.reading.isolation);
        let decoding = self.client.broker.codecs.run(move || decode(fetched, limit, isolation));
        let decoded = decoding.await.map_err(|_| ErrorCode::BrokerNotAvailable)?;
        let (records, places) =
            decoded.map_err(|it| Refusal::new(ErrorCode::CorruptMessage, it))?;
        let more = !gaps.is_empty() || places.iter().any(|(.., more)| *more);
        self.cursor.offsets.extend(places.into_iter().map(|(index, next, _)| (index, next)));
        Ok(Page { records, gaps, cursor: self.cursor.to_string(), more })
    }

    /// A partition that the cursor lacks is new, so all of it is unread.
    fn follow_topic(&mut self) -> Result<(), Refusal> {
        let (id, partitions) = chosen(&self.client, &self.reading)?;
        if id != self.cursor.topic {
            let name = &self.reading.topic;
            let message =
                format!("the cursor is not from {name}, or that was deleted and made anew");
            return Err(Refusal::new(ErrorCode::InconsistentTopicId, message));
        }
        let place = |index| (index, self.cursor.offsets.get(&index).copied().unwrap_or_default());
        self.cursor.offsets = partitions.into_iter().map(place).collect();
        Ok(())
    }

    async fn fetch(&self, wait: Duration) -> Result<Vec<PartitionData>, Refusal> {
        let offsets = &self.cursor.offsets;
        let share = (PAGE_BYTES / offsets.len()).max(FAIR_SHARE_BYTES).min(self.wanted_bytes());
        let mut partitions = Vec::from_iter(offsets.iter().map(|(index, offset)| {
            let wanted = FetchPartition::default().with_partition(index.cast_signed());
            wanted.with_fetch_offset(offset.get()).with_partition_max_bytes(share as i32)
        }));
        // Another comes first each time, so that none starves, and the same cursor gives the same page.
        let seed = offsets.values().fold(0, |sum: u64, it| sum.wrapping_add(it.get() as u64));
        partitions.rotate_left(fastrand::Rng::with_seed(seed).usize(..offsets.len()));
        let request = |partitions, leaders: usize| {
            // No leader may keep the others' records waiting for long.
            let wait = if leaders > 1 { wait.min(SHARED_WAIT) } else { wait };
            let topic = FetchTopic::default().with_topic(topic_name(&self.reading.topic));
            FetchRequest::default()
                .with_max_wait_ms(wait.as_micros().div_ceil(1000) as i32)
                .with_min_bytes(1)
                .with_max_bytes((PAGE_BYTES / leaders) as i32)
                .with_isolation_level((self.reading.isolation == Isolation::Committed).into())
                .with_topics(vec![topic.with_partitions(partitions)])
        };
        let partitions =
            Vec::from_iter(partitions.into_iter().map(|it| (it.partition.cast_unsigned(), it)));
        let responses = self
            .client
            .ask_leaders((&self.reading.topic, FETCH_VERSION), partitions, request)
            .await?;
        Ok(responses
            .into_iter()
            .flat_map(|it| it.responses)
            .flat_map(|topic| topic.partitions)
            .collect())
    }

    /// About what a page's records take. What is fetched is billed, whether or not it fits the page.
    fn wanted_bytes(&self) -> usize {
        let catalog = self.client.broker.partitions.catalog();
        let logs = catalog
            .by_name(&self.reading.topic)
            .into_iter()
            .flat_map(|it| it.all_held())
            .map(|(log, _)| log);
        let mean = |it: Levels| it.appended.checked_div(it.offsets?.1.since(Offset::ZERO));
        let largest =
            logs.filter_map(|log| mean(log.meter().levels())).max().unwrap_or(UNKNOWN_RECORD_BYTES)
                + 1;
        (self.reading.limit * largest as usize * 5 / 4).max(MIN_WANTED_BYTES)
    }

    async fn skip_removed(&mut self, partition: u32) -> Result<Gap, Refusal> {
        let Reading { topic, isolation, .. } = &self.reading;
        let found =
            find_offsets(&self.client, topic, &[partition], Position::Start, *isolation).await?;
        let start = found.get(&partition).map(|it| it.offset).unwrap_or_default();
        let wanted = self.cursor.offsets.insert(partition, start).unwrap_or_default();
        if start <= wanted {
            return Err(invalid(format!("the cursor is past the end of partition {partition}")));
        }
        Ok(Gap { partition, start_offset: wanted.get(), end_offset: start.get() })
    }
}

/// The topic's id, and the partitions to read.
fn chosen(client: &Local, reading: &Reading) -> Result<(String, Vec<u32>), Refusal> {
    let (image, name) = (client.broker.metadata.image(), &reading.topic);
    let topic = image.topic(name).ok_or_else(|| no_topic(name))?;
    let count = topic.partitions.len();
    let partitions = match &reading.partitions {
        Some(some) => Vec::from_iter(some.iter().copied()),
        None => Vec::from_iter(0..count as u32),
    };
    partitions.last().map_or(Ok(()), |&last| require_partition(name, count, last))?;
    if partitions.len() > MAX_PARTITIONS_READ {
        return Err(invalid(format!(
            "at most {MAX_PARTITIONS_READ} partitions can be read at once: choose some, such as 0-999"
        )));
    }
    Ok((topic.id.to_string(), partitions))
}

/// A partition, its next offset, and whether there is more from there on.
type Place = (u32, Offset, bool);

fn decode(
    fetched: Vec<(PartitionData, Offset)>,
    limit: usize,
    isolation: Isolation,
) -> Result<(Vec<Record>, Vec<Place>), BatchError> {
    let mut room = 4 * PAGE_BYTES;
    let strands = fetched.iter().map(|(data, from)| Strand::decode(data, *from, limit, &mut room));
    let mut strands = strands.collect::<Result<Vec<_>, _>>()?;
    let records = page::merge(&mut strands, limit);
    let places = strands.iter().zip(&fetched).map(|(strand, (data, _))| {
        let end = match isolation {
            Isolation::Committed => data.last_stable_offset,
            Isolation::Uncommitted => data.high_watermark,
        };
        (strand.partition, strand.next(), strand.next().get() < end)
    });
    Ok((records, places.collect()))
}
