//! Commits offsets as fast as the coordinators answer.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    GroupId, OffsetCommitRequest, OffsetCommitResponse, OffsetFetchRequest,
};

use super::cluster::{Coordinator, fleet};
use super::connection::{Call, Connection, Frame, check, patiently, text};
use super::fleet::{Fleet, Senders};
use super::{Load, Moved, Producers, Topic};

struct Commits<'a> {
    topic: &'a Topic,
    fleet: Fleet,
    groups: Vec<Group>,
    in_flight: usize,
    duration: Duration,
}

struct Group {
    id: GroupId,
    coordinator: SocketAddr,
    partitions: Vec<i32>,
    /// The last that was sent.
    offset: i64,
}

/// Each connection is a group without members, and commits rising offsets for its share of the
/// partitions. Those go with the topic.
pub fn commit(topic: &Topic, clients: Producers, duration: Duration) -> Result<impl Load + '_> {
    let (mut guide, mut groups) = (topic.guide()?, vec![]);
    for (number, route) in topic.routes(clients.connections).into_iter().enumerate() {
        let id = GroupId(text(&format!("{}-{number}", topic.name().as_str())));
        let coordinator = guide.coordinator(Coordinator::Group, &id)?;
        let group = Group { id, coordinator, partitions: route.partitions, offset: 0 };
        let mut connection = Connection::open(coordinator)?;
        let first = patiently(|| accepted(&connection.call(&group.request(topic))?, &group));
        first.context("cannot commit an offset")?;
        groups.push(group);
    }
    let fleet = fleet(groups.iter().map(|group| group.coordinator))?;
    Ok(Commits { topic, fleet, groups, in_flight: clients.in_flight, duration })
}

impl Load for Commits<'_> {
    fn run(&mut self) -> Result<Moved> {
        let (start, mut operations) = (Instant::now(), 0);
        let send_next = |senders: &mut Senders, wire, group: &mut Group| {
            group.offset += 1;
            senders.send(wire, &Frame::new(&group.request(self.topic))?)
        };
        for (wire, group) in self.groups.iter_mut().enumerate() {
            (0..self.in_flight)
                .try_for_each(|_| send_next(&mut self.fleet.senders, wire, group))?;
        }
        self.fleet.drain(|senders, wire, answer| {
            accepted(&answer.decode(OffsetCommitRequest::VERSION)?, &self.groups[wire])?;
            operations += 1;
            if start.elapsed() < self.duration {
                send_next(senders, wire, &mut self.groups[wire])?;
            }
            Ok(())
        })?;
        Ok(Moved { operations, records: 0, bytes: 0, elapsed: start.elapsed() })
    }

    fn verify(&self, _: &Moved) -> Result<()> {
        for Group { id, coordinator, partitions, offset } in &self.groups {
            let topic = OffsetFetchRequestTopic::default()
                .with_name(self.topic.name())
                .with_partition_indexes(partitions.clone());
            let request = OffsetFetchRequest::default().with_group_id(id.clone());
            let response =
                Connection::open(*coordinator)?.call(&request.with_topics(Some(vec![topic])))?;
            check(response.error_code)?;
            let stored = response.topics.iter().flat_map(|topic| &topic.partitions);
            let right = stored.filter(|it| it.committed_offset == *offset).count();
            ensure!(right == partitions.len(), "group {} lost its last commit", id.as_str());
        }
        Ok(())
    }
}

impl Group {
    fn request(&self, topic: &Topic) -> OffsetCommitRequest {
        let partitions = self.partitions.iter().map(|&partition| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(partition)
                .with_committed_offset(self.offset)
        });
        let topic = OffsetCommitRequestTopic::default()
            .with_name(topic.name())
            .with_partitions(partitions.collect());
        OffsetCommitRequest::default().with_group_id(self.id.clone()).with_topics(vec![topic])
    }
}

fn accepted(response: &OffsetCommitResponse, group: &Group) -> Result<()> {
    let partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
    let count = partitions.map(|it| check(it.error_code).map(|()| 1)).sum::<Result<usize>>()?;
    ensure!(count == group.partitions.len(), "an answer left an offset out");
    Ok(())
}
