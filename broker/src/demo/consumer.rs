//! A real member of a sample group, which reads no faster than it is told to.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, GroupId, OffsetCommitRequest};
use kafka_protocol::protocol::StrBytes;
use tierlog_protocol::{ErrorCode, Offset};
use tierlog_storage::Isolation;
use tokio::time::{MissedTickBehavior, interval};

use crate::api::Local;
use crate::records::{Cursor, Position, Reader, Reading, topic_name};

const TICKS_PER_SECOND: u32 = 2;
const REBALANCE_TIMEOUT_MS: i32 = 60_000;

pub struct Consumer {
    client: Local,
    group: &'static str,
    topic: &'static str,
    per_second: u32,
    id: StrBytes,
    epoch: i32,
    owned: Vec<TopicPartitions>,
}

impl Consumer {
    pub fn new(client: Local, group: &'static str, topic: &'static str, per_second: u32) -> Self {
        let id = format!("sample-{:08x}", fastrand::u32(..)).into();
        Self { client, group, topic, per_second, id, epoch: 0, owned: Vec::new() }
    }

    pub async fn run(mut self) -> Result<()> {
        let mut ticks = interval(Duration::from_secs(1) / TICKS_PER_SECOND);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.heartbeat().await?;
            if self.owned.iter().any(|topic| !topic.partitions.is_empty()) {
                self.consume().await?;
            }
        }
    }

    /// Leaves the group as one that was there once, and never came back.
    pub async fn commit_start(self) -> Result<()> {
        let topic = self.client.broker.metadata.image().topic(self.topic).cloned();
        let count = topic.context("its topic is gone")?.partitions.len() as u32;
        let outsider = Self { id: StrBytes::new(), epoch: -1, ..self };
        while outsider.client.broker.groups.is_loading() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        outsider.commit((0..count).map(|partition| (partition, Offset::ZERO))).await
    }

    async fn heartbeat(&mut self) -> Result<()> {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(GroupId(self.group.into()))
            .with_member_id(self.id.clone())
            .with_member_epoch(self.epoch)
            .with_rebalance_timeout_ms(REBALANCE_TIMEOUT_MS)
            .with_subscribed_topic_names(Some(vec![topic_name(self.topic)]))
            .with_topic_partitions(Some(self.owned.clone()));
        let response = self.client.ask(&request).await?;
        match ErrorCode::try_from_code(response.error_code) {
            None => self.epoch = response.member_epoch,
            // The coordinator is loading, or the machine slept for longer than a session.
            Some(_) => (self.epoch, self.owned) = (0, Vec::new()),
        }
        if let Some(assignment) = response.assignment {
            self.owned = Vec::from_iter(assignment.topic_partitions.into_iter().map(|it| {
                TopicPartitions::default().with_topic_id(it.topic_id).with_partitions(it.partitions)
            }));
        }
        Ok(())
    }

    async fn consume(&self) -> Result<()> {
        let owned = self.owned.iter().flat_map(|topic| &topic.partitions);
        let committed = self.client.broker.groups.ask(self.group, |groups, step| {
            let offsets = groups.offsets(step, self.group);
            let next = |index| offsets.get(self.topic, index).and_then(|it| Offset::new(it.offset));
            Ok(owned.map(|&it| (it.cast_unsigned(), next(it).unwrap_or_default())).collect())
        });
        let topic =
            self.client.broker.metadata.image().topic(self.topic).map(|it| it.id.to_string());
        let cursor =
            Cursor { topic: topic.context("its topic is gone")?, offsets: committed.await? };
        let reading = Reading {
            topic: self.topic.into(),
            partitions: Some(cursor.offsets.keys().copied().collect()),
            from: Position::Start,
            after: Some(cursor),
            isolation: Isolation::Uncommitted,
            limit: (self.per_second / TICKS_PER_SECOND) as usize,
        };
        let mut reader = Reader::open(self.client.clone(), reading).await?;
        let Some(read) = Cursor::parse(&reader.next(Duration::ZERO).await?.cursor) else {
            bail!("a page has no cursor");
        };
        self.commit(read.offsets.into_iter()).await
    }

    /// One that is refused in a rebalance is made again.
    async fn commit(&self, offsets: impl Iterator<Item = (u32, Offset)>) -> Result<()> {
        let partitions = offsets.map(|(index, offset)| {
            let partition = OffsetCommitRequestPartition::default();
            partition.with_partition_index(index.cast_signed()).with_committed_offset(offset.get())
        });
        let topic = OffsetCommitRequestTopic::default().with_name(topic_name(self.topic));
        let request = OffsetCommitRequest::default()
            .with_group_id(GroupId(self.group.into()))
            .with_member_id(self.id.clone())
            .with_generation_id_or_member_epoch(self.epoch)
            .with_topics(vec![topic.with_partitions(partitions.collect())]);
        Ok(self.client.ask(&request).await.map(drop)?)
    }
}
