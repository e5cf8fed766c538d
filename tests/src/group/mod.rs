//! A group, seen from outside and driven one request at a time.

mod consumer;
mod member;
mod worker;

use kafka_protocol::messages::consumer_group_describe_response::DescribedGroup as ConsumerGroup;
use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::{GroupId, OffsetCommitRequest, OffsetFetchRequest, TopicName};

pub use self::consumer::Consumer;
pub use self::member::{Member, assignment, subscription};
pub use self::worker::{Verdict, Worker};
use crate::client::{Answer, Client, only, outcome};
use crate::request;
use crate::time::{eventually, wait_for};
use crate::topic::{Partition, Topic, unique};

/// What a group stores for a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
}

impl Committed {
    pub fn at(offset: i64) -> Self {
        Self { offset, leader_epoch: -1, metadata: String::new() }
    }
}

/// A group, and a connection on which to ask about it.
#[derive(Debug)]
pub struct Group {
    pub id: GroupId,
    pub client: Client,
}

impl Group {
    /// A group that nobody has used, once its coordinator is ready.
    pub fn new(client: &Client) -> Self {
        Self::named(unique("group").into(), client)
    }

    pub fn named(id: GroupId, client: &Client) -> Self {
        let mut client = client.another();
        eventually(|| client.call_at(0, &request::find_coordinator(&id, 0)).error_code, 0);
        wait_for("the coordinator to load", || {
            let response = client.call_at(2, &request::offset_fetch(&id, None, 2));
            !outcome(response.error_code).is_err_and(|error| error.is_retriable())
        });
        Self { id, client }
    }

    /// Follows the group to a broker that has started again.
    pub fn reconnect(&mut self, client: &Client) {
        *self = Self::named(self.id.clone(), client);
    }

    /// A reader of `topic` that speaks the consumer protocol, and has not joined yet.
    pub fn consumer(&self, topic: &Topic) -> Consumer {
        Consumer::new(&self.id, topic, self.client.another())
    }

    /// A classic member that has not joined yet.
    pub fn member(&self) -> Member {
        Member::new(self.id.clone(), self.client.another())
    }

    /// The only member of the now stable group.
    pub fn with_one_member(&self) -> Member {
        let mut leader = self.member();
        leader.join_alone();
        leader
    }

    /// The leader and the follower of the now stable group.
    pub fn with_two_members(&mut self) -> (Member, Member) {
        let (mut leader, mut follower) = (self.with_one_member(), self.member());
        self.admit(&mut leader, &mut follower);
        leader.sync(&[]).unwrap();
        follower.sync(&[]).unwrap();
        (leader, follower)
    }

    /// Adds `newcomer` to a group of one, which is left waiting for the leader's assignment.
    pub fn admit(&mut self, leader: &mut Member, newcomer: &mut Member) {
        let joining = newcomer.begin_join();
        self.await_state("PreparingRebalance");
        leader.join().unwrap();
        newcomer.finish_join(joining).unwrap();
    }

    pub fn describe(&mut self) -> DescribedGroup {
        only(self.client.call(&request::describe_group(&self.id)).groups)
    }

    pub fn describe_consumers(&mut self) -> Answer<ConsumerGroup> {
        let group = only(self.client.call(&request::describe_consumers(&self.id)).groups);
        outcome(group.error_code).map(|()| group)
    }

    pub fn state(&mut self) -> String {
        self.describe().group_state.to_string()
    }

    #[track_caller]
    pub fn await_state(&mut self, state: &str) {
        eventually(|| self.state(), state);
    }

    pub fn delete(&mut self) -> Answer {
        outcome(only(self.client.call(&request::delete_group(&self.id)).results).error_code)
    }

    /// Commits without being a member.
    pub fn commit(&mut self, partition: &Partition, commit: &Committed) -> Answer {
        send_commit(&mut self.client, &request::offset_commit(&self.id, partition, commit))
    }

    pub fn delete_offset(&mut self, partition: &Partition) -> Answer {
        let response = self.client.call(&request::offset_delete(&self.id, partition));
        outcome(response.error_code)?;
        outcome(only(only(response.topics).partitions).error_code)
    }

    pub fn committed(&mut self, partition: &Partition) -> Committed {
        only(self.offsets(Some((&partition.topic.name, &[partition.index])))).2
    }

    /// The offset that a `read_committed` consumer would start from.
    pub fn stable_offset(&mut self, partition: &Partition) -> Answer<i64> {
        let asked = Some((&partition.topic.name, &[partition.index][..]));
        let request = request::offset_fetch(&self.id, asked, 7).with_require_stable(true);
        let entry = only(only(self.client.call_at(7, &request).topics).partitions);
        outcome(entry.error_code).map(|()| entry.committed_offset)
    }

    /// The topic, partition and commit of each entry that OffsetFetch answers.
    pub fn offsets(
        &mut self,
        asked: Option<(&TopicName, &[i32])>,
    ) -> Vec<(TopicName, i32, Committed)> {
        // The layouts before and since v8 have the same fields, in types that share no trait.
        macro_rules! entries {
            ($group:expr) => {{
                let (group, mut entries) = ($group, vec![]);
                outcome(group.error_code).unwrap();
                for topic in group.topics {
                    for entry in topic.partitions {
                        outcome(entry.error_code).unwrap();
                        let committed = Committed {
                            offset: entry.committed_offset,
                            leader_epoch: entry.committed_leader_epoch,
                            metadata: entry.metadata.expect("metadata is not null").to_string(),
                        };
                        entries.push((topic.name.clone(), entry.partition_index, committed));
                    }
                }
                entries
            }};
        }
        let version = self.client.version::<OffsetFetchRequest>();
        let response = self.client.call(&request::offset_fetch(&self.id, asked, version));
        if version < 8 { entries!(response) } else { entries!(only(response.groups)) }
    }
}

fn send_commit(client: &mut Client, request: &OffsetCommitRequest) -> Answer {
    outcome(only(only(client.call(request).topics).partitions).error_code)
}
