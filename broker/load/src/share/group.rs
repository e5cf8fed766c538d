//! The membership of a share group.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::{
    DeleteGroupsRequest, DescribeConfigsRequest, GroupId, IncrementalAlterConfigsRequest,
    ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse,
};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use crate::Topic;
use crate::cluster::Coordinator;
use crate::connection::{Call, Connection, Frame, PATIENCE, check, check_told, patiently, text};
use crate::fleet::check_interrupt;
use crate::scan::Scan;

const GROUP_RESOURCE: i8 = 32;
const DELETE: i8 = 1;
const RESET: &str = "share.auto.offset.reset";
const EARLIEST: &str = "earliest";
const JOINING: i32 = 0;
const LEAVING: i32 = -1;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Group {
    pub id: GroupId,
    pub coordinator: SocketAddr,
    pub members: Vec<Member>,
    next_heartbeat: Instant,
    /// Of the last round of heartbeats, which are answered in the members' order.
    unanswered: usize,
}

pub struct Member {
    pub id: StrBytes,
    /// Topic ids and partitions.
    pub assigned: BTreeSet<(Uuid, i32)>,
    epoch: i32,
}

impl Group {
    /// Returns once all members have their part of the same assignment, and it has every partition.
    pub fn form(topic: &Topic, members: usize) -> Result<Self> {
        let id = GroupId(text(&Topic::fresh_name()));
        let coordinator = topic.guide()?.coordinator(Coordinator::Group, &id)?;
        let mut connection = Connection::open(coordinator)?;
        start_at_earliest(&mut connection, &id)?;
        let members = iter::repeat_with(Member::new).take(members).collect();
        let mut group =
            Self { id, coordinator, members, next_heartbeat: Instant::now(), unanswered: 0 };
        poll("an assignment", || {
            for member in &mut group.members {
                let names = (member.epoch == JOINING).then(|| vec![topic.name()]);
                let request = member.heartbeat(&group.id).with_subscribed_topic_names(names);
                // A new coordinator has its log to load.
                group.next_heartbeat = patiently(|| member.take(connection.call(&request)?))?;
            }
            Ok(group.is_stable(topic.partitions()))
        })?;
        Ok(group)
    }

    fn is_stable(&self, partitions: i32) -> bool {
        let is_ready = |it: &Member| it.epoch == self.members[0].epoch && !it.assigned.is_empty();
        let covered = BTreeSet::from_iter(self.members.iter().flat_map(|it| &it.assigned));
        self.members.iter().all(is_ready) && covered.len() == partitions as usize
    }

    /// One for each member, or none. Their answers go to [`Self::take`].
    pub fn due_heartbeats(&mut self) -> Result<Vec<Frame>> {
        if self.unanswered > 0 || Instant::now() < self.next_heartbeat {
            return Ok(vec![]);
        }
        self.unanswered = self.members.len();
        self.members.iter().map(|member| Frame::new(&member.heartbeat(&self.id))).collect()
    }

    pub fn take(&mut self, answer: Scan<'_>) -> Result<()> {
        let place = self.members.len() - self.unanswered;
        let member = self.members.get_mut(place).context("an answer came without a heartbeat")?;
        let before = member.assigned.clone();
        self.next_heartbeat = member.take(answer.decode(ShareGroupHeartbeatRequest::VERSION)?)?;
        self.unanswered -= 1;
        ensure!(member.assigned == before, "an assignment changed during the run");
        Ok(())
    }

    /// A share group and its settings would not expire, so this deletes them.
    pub fn dissolve(self) -> Result<()> {
        let mut connection = Connection::open(self.coordinator)?;
        self.members.iter().try_for_each(|member| {
            let left = connection.call(&member.heartbeat(&self.id).with_member_epoch(LEAVING))?;
            check(left.error_code).context("cannot leave the group")
        })?;
        alter(&mut connection, &self.id, AlterableConfig::default().with_config_operation(DELETE))?;
        let delete = DeleteGroupsRequest::default().with_groups_names(vec![self.id]);
        let results = connection.call(&delete)?.results;
        results.iter().try_for_each(|it| check(it.error_code)).context("cannot delete the group")
    }
}

impl Member {
    fn new() -> Self {
        // 128 bits in base64, as Kafka's own clients write them.
        let id = String::from_iter(iter::repeat_with(fastrand::alphanumeric).take(21).chain(['A']));
        Self { id: text(&id), assigned: BTreeSet::new(), epoch: JOINING }
    }

    fn heartbeat(&self, group: &GroupId) -> ShareGroupHeartbeatRequest {
        ShareGroupHeartbeatRequest::default()
            .with_group_id(group.clone())
            .with_member_id(self.id.clone())
            .with_member_epoch(self.epoch)
    }

    /// Returns when the next heartbeat is due.
    fn take(&mut self, response: ShareGroupHeartbeatResponse) -> Result<Instant> {
        check(response.error_code).context("a heartbeat failed")?;
        self.epoch = response.member_epoch;
        if let Some(assignment) = response.assignment {
            self.assigned.clear();
            for topic in assignment.topic_partitions {
                self.assigned.extend(topic.partitions.iter().map(|&it| (topic.topic_id, it)));
            }
        }
        Ok(Instant::now() + Duration::from_millis(response.heartbeat_interval_ms.try_into()?))
    }
}

/// Changes where the group starts.
fn alter(connection: &mut Connection, group: &GroupId, change: AlterableConfig) -> Result<()> {
    let resource = AlterConfigsResource::default()
        .with_resource_type(GROUP_RESOURCE)
        .with_resource_name(group.0.clone())
        .with_configs(vec![change.with_name(text(RESET))]);
    let alter = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
    let answers = connection.call(&alter)?.responses;
    answers.iter().try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))
}

/// Kafka answers before the setting is in force, and a group that started then would skip the backlog.
fn start_at_earliest(connection: &mut Connection, group: &GroupId) -> Result<()> {
    alter(connection, group, AlterableConfig::default().with_value(Some(text(EARLIEST))))?;
    let resource = DescribeConfigsResource::default()
        .with_resource_type(GROUP_RESOURCE)
        .with_resource_name(group.0.clone())
        .with_configuration_keys(Some(vec![text(RESET)]));
    let describe = DescribeConfigsRequest::default().with_resources(vec![resource]);
    poll(RESET, || {
        let results = connection.call(&describe)?.results;
        results.iter().try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))?;
        let mut configs = results.iter().flat_map(|it| &it.configs);
        Ok(configs.any(|it| it.name.as_str() == RESET && it.value.as_deref() == Some(EARLIEST)))
    })
}

fn poll(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !condition()? {
        check_interrupt()?;
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
