//! One consumer's side of the consumer protocol (KIP-848).

use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::{Committed, send_commit};
use crate::client::{Answer, Client, outcome};
use crate::request;
use crate::time::eventually;
use crate::topic::{Partition, Topic, unique};

/// It takes partitions up, and lets them go, as soon as it is told.
#[derive(Debug)]
pub struct Consumer {
    pub client: Client,
    /// Its next heartbeat, which says everything.
    pub next: ConsumerGroupHeartbeatRequest,
}

impl Consumer {
    pub(super) fn new(group: &GroupId, topic: &Topic, client: Client) -> Self {
        Self { client, next: request::consumer_join(group, &unique("member"), &topic.name) }
    }

    pub fn id(&self) -> StrBytes {
        self.next.member_id.clone()
    }

    pub fn heartbeat(&mut self) -> Answer<ConsumerGroupHeartbeatResponse> {
        let response = self.client.call(&self.next);
        outcome(response.error_code)?;
        self.next.member_id = response.member_id.clone().expect("a member id");
        self.next.member_epoch = response.member_epoch;
        if let Some(assignment) = &response.assignment {
            let owned = assignment.topic_partitions.iter().map(|it| {
                let topic = TopicPartitions::default().with_topic_id(it.topic_id);
                topic.with_partitions(it.partitions.clone())
            });
            self.next.topic_partitions = Some(owned.collect());
        }
        Ok(response)
    }

    /// The indexes of its partitions, sorted.
    pub fn owned(&self) -> Vec<i32> {
        let topics = self.next.topic_partitions.iter().flatten();
        let mut indexes: Vec<_> = topics.flat_map(|it| it.partitions.clone()).collect();
        indexes.sort();
        indexes
    }

    /// Heartbeats until it has `count` partitions.
    #[track_caller]
    pub fn await_share(&mut self, count: usize) {
        eventually(|| self.heartbeat().map(|_| self.owned().len()), Ok(count));
    }

    /// Leaves for good with -1, or as a static member for a while with -2.
    pub fn leave(&mut self, epoch: i32) -> Answer {
        let response = self.client.call(&self.next.clone().with_member_epoch(epoch));
        outcome(response.error_code).inspect(|()| assert_eq!(response.member_epoch, epoch))
    }

    pub fn commit(&mut self, partition: &Partition, offset: i64) -> Answer {
        let request =
            request::offset_commit(&self.next.group_id, partition, &Committed::at(offset))
                .with_generation_id_or_member_epoch(self.next.member_epoch)
                .with_member_id(self.id());
        send_commit(&mut self.client, &request)
    }
}
