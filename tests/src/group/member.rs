//! One consumer's side of the classic group protocol.

use bytes::{BufMut, Bytes};
use kafka_protocol::ResponseError::MemberIdRequired;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::{Committed, send_commit};
use crate::client::{Answer, Client, Pending, only, outcome};
use crate::request::{self, text};
use crate::topic::Partition;

/// Longer than any test, so that a timeout fires only where a test shortens it.
const TIMEOUT_MS: i32 = 300_000;

/// A consumer's subscription to one topic, in version 0 of the embedded protocol.
pub fn subscription(topic: &str) -> Bytes {
    let (version, topic_count, no_user_data) = (0, 1, -1);
    let mut bytes = vec![];
    bytes.put_i16(version);
    bytes.put_i32(topic_count);
    bytes.put_i16(topic.len() as i16);
    bytes.put_slice(topic.as_bytes());
    bytes.put_i32(no_user_data);
    bytes.into()
}

/// Some partitions of one topic, in version 0 of the embedded protocol.
pub fn assignment(topic: &str, partitions: &[i32]) -> Bytes {
    let subscription = subscription(topic);
    let (head, no_user_data) = subscription.split_at(subscription.len() - size_of::<i32>());
    let mut bytes = head.to_vec();
    bytes.put_i32(partitions.len() as i32);
    partitions.iter().for_each(|&index| bytes.put_i32(index));
    bytes.put_slice(no_user_data);
    bytes.into()
}

/// A member has a connection of its own, because a join or a sync blocks all behind it.
#[derive(Debug)]
pub struct Member {
    pub client: Client,
    pub group: GroupId,
    pub id: StrBytes,
    pub instance: Option<StrBytes>,
    pub generation: i32,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocol_type: &'static str,
    pub protocols: Vec<&'static str>,
    pub metadata: Bytes,
}

impl Member {
    pub(super) fn new(group: GroupId, client: Client) -> Self {
        Self {
            client,
            group,
            id: StrBytes::new(),
            instance: None,
            generation: -1,
            session_timeout_ms: TIMEOUT_MS,
            rebalance_timeout_ms: TIMEOUT_MS,
            protocol_type: "consumer",
            protocols: vec!["range"],
            metadata: subscription("events"),
        }
    }

    /// Joins an empty group and makes it stable.
    pub fn join_alone(&mut self) {
        self.join().unwrap();
        self.sync(&[]).unwrap();
    }

    pub fn join(&mut self) -> Answer<JoinGroupResponse> {
        let joining = self.begin_join();
        self.finish_join(joining)
    }

    /// Sends the join that waits at the barrier, after asking for an id if it needs one.
    pub fn begin_join(&mut self) -> Pending<JoinGroupRequest> {
        let anonymous = self.id.is_empty() && self.instance.is_none();
        if anonymous && 4 <= self.client.version::<JoinGroupRequest>() {
            assert_eq!(self.join_once(), Err(MemberIdRequired));
        }
        self.client.send(&self.join_request())
    }

    /// Sends exactly one JoinGroup.
    pub fn join_once(&mut self) -> Answer<JoinGroupResponse> {
        let joining = self.client.send(&self.join_request());
        self.finish_join(joining)
    }

    pub fn finish_join(&mut self, joining: Pending<JoinGroupRequest>) -> Answer<JoinGroupResponse> {
        let response = self.client.receive(joining);
        let result = outcome(response.error_code);
        if let Ok(()) | Err(MemberIdRequired) = result {
            (self.id, self.generation) = (response.member_id.clone(), response.generation_id);
        }
        result.map(|()| response)
    }

    /// Hands out `assignments` by member id, and returns this member's own.
    pub fn sync(&mut self, assignments: &[(StrBytes, Bytes)]) -> Answer<Bytes> {
        let syncing = self.client.send(&self.sync_request(assignments));
        self.finish_sync(syncing)
    }

    pub fn begin_sync(&mut self) -> Pending<SyncGroupRequest> {
        self.client.send(&self.sync_request(&[]))
    }

    pub fn finish_sync(&mut self, syncing: Pending<SyncGroupRequest>) -> Answer<Bytes> {
        let response = self.client.receive(syncing);
        outcome(response.error_code).map(|()| response.assignment)
    }

    pub fn heartbeat(&mut self) -> Answer {
        outcome(self.client.call(&self.heartbeat_request()).error_code)
    }

    pub fn leave(&mut self) -> Answer {
        let version = self.client.version::<LeaveGroupRequest>();
        let response = self.client.call(&self.leave_request(version));
        outcome(response.error_code)?;
        if version < 3 { Ok(()) } else { outcome(only(response.members).error_code) }
    }

    pub fn commit(&mut self, partition: &Partition, offset: i64) -> Answer {
        let request = request::offset_commit(&self.group, partition, &Committed::at(offset))
            .with_generation_id_or_member_epoch(self.generation)
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone());
        send_commit(&mut self.client, &request)
    }

    pub fn join_request(&self) -> JoinGroupRequest {
        let protocols = self.protocols.iter().map(|name| {
            JoinGroupRequestProtocol::default()
                .with_name(text(name))
                .with_metadata(self.metadata.clone())
        });
        JoinGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_session_timeout_ms(self.session_timeout_ms)
            .with_rebalance_timeout_ms(self.rebalance_timeout_ms)
            .with_protocol_type(text(self.protocol_type))
            .with_protocols(protocols.collect())
    }

    pub fn sync_request(&self, assignments: &[(StrBytes, Bytes)]) -> SyncGroupRequest {
        let assignments = assignments.iter().cloned().map(|(member, assignment)| {
            SyncGroupRequestAssignment::default().with_member_id(member).with_assignment(assignment)
        });
        SyncGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_generation_id(self.generation)
            .with_protocol_type(Some(text(self.protocol_type)))
            .with_protocol_name(Some(text(self.protocols[0])))
            .with_assignments(assignments.collect())
    }

    pub fn heartbeat_request(&self) -> HeartbeatRequest {
        HeartbeatRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_generation_id(self.generation)
    }

    pub fn leave_request(&self, version: i16) -> LeaveGroupRequest {
        let request = LeaveGroupRequest::default().with_group_id(self.group.clone());
        if version < 3 {
            return request.with_member_id(self.id.clone());
        }
        let identity = MemberIdentity::default()
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone());
        request.with_members(vec![identity])
    }
}
