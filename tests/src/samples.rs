//! A valid request for every API, about things that exist, so that a mutant reaches its handler.

use std::fmt::Debug;

use crate::client::connection::encode;
use crate::prelude::*;
use crate::request::{May, On, SET};
use crate::security::Scram;

/// Takes a request of any type.
pub trait Sink {
    type Output;

    fn take<R: Request<Response: Debug + Send + 'static> + Debug>(
        self,
        request: &R,
        version: i16,
    ) -> Self::Output;
}

struct Encoding;

impl Sink for Encoding {
    type Output = Vec<u8>;

    fn take<R: Request>(self, request: &R, version: i16) -> Vec<u8> {
        encode(request, version, 1)
    }
}

pub struct Samples {
    partition: Partition,
    member: Member,
    transactor: Transactor,
    queue: GroupId,
}

impl Samples {
    pub fn new(client: &mut Client) -> Self {
        let partition = client.new_partition(&[]);
        client.append(&partition, Batch::of(&["a", "b"]));
        let transactor = Transactor::new(client, Dialect::Bumping);
        let mut queue = Group::new(client);
        queue.share_from(&partition, 0);
        Self {
            partition,
            member: Group::new(client).with_one_member(),
            transactor,
            queue: queue.id,
        }
    }

    /// A frame without its length. Its size depends only on `api` and `version`.
    pub fn frame(&self, api: ApiKey, version: i16) -> Vec<u8> {
        self.give(api, version, Encoding)
    }

    pub fn give<S: Sink>(&self, api: ApiKey, version: i16, sink: S) -> S::Output {
        let Self { partition, member, transactor, queue } = self;
        let (topic, group) = (&partition.topic.name, &member.group);
        let settings = &[("retention.ms", "86400000")];
        let new_topic = request::creatable(&Topic::absent().name, 1, settings);
        // A new group keeps no join waiting, and takes a commit from anyone.
        let new_group = GroupId(unique("group"));
        let first_join = member.join_request().with_member_id(text(""));

        macro_rules! frames {
            ($($api:ident => $request:expr,)*) => {
                match api {
                    $(ApiKey::$api => sink.take(&$request, version),)*
                    _ => panic!("{api:?} is advertised, so it needs a sample"),
                }
            };
        }
        frames! {
            ApiVersions => request::api_versions(),
            Metadata => request::metadata([topic], version < 4),
            UpdateFeatures => request::update_feature("transaction.version", 2),
            DescribeCluster => DescribeClusterRequest::default(),
            Produce => request::produce(partition, Batch::of(&["a"]).encode()),
            Fetch => request::fetch(&[(partition, 0)]),
            ListOffsets => request::list_offsets(partition, 1),
            OffsetForLeaderEpoch => request::offset_for_leader_epoch(partition, 0),
            InitProducerId => request::init_producer_id(),
            DeleteRecords => request::delete_records(partition, 1),
            CreateTopics => request::create_topics([new_topic]),
            CreatePartitions => request::create_partitions(&[(topic, 2)]),
            DeleteTopics => request::delete_topics(&[topic], version),
            DescribeTopicPartitions => request::describe_topic_partitions(&[topic]),
            DescribeLogDirs => request::describe_log_dirs(topic, &[0]),
            ElectLeaders => request::elect_leaders(topic, &[0]),
            AlterPartitionReassignments => request::reassign(partition, Some(&[1])),
            ListPartitionReassignments => ListPartitionReassignmentsRequest::default(),
            ListConfigResources => ListConfigResourcesRequest::default(),
            DescribeConfigs => request::describe_configs(&[topic]),
            AlterConfigs => request::alter_configs(topic, settings),
            IncrementalAlterConfigs => request::incremental_alter_configs(topic, SET, settings),
            FindCoordinator => request::find_coordinator(group, version),
            JoinGroup => first_join.with_group_id(new_group),
            SyncGroup => member.sync_request(&[(member.id.clone(), "share".into())]),
            Heartbeat => member.heartbeat_request(),
            LeaveGroup => member.leave_request(version),
            OffsetCommit => request::offset_commit(&new_group, partition, &Committed::at(1)),
            OffsetFetch => request::offset_fetch(group, Some((topic, &[0])), version),
            OffsetDelete => request::offset_delete(group, partition),
            DescribeGroups => request::describe_group(group),
            ListGroups => ListGroupsRequest::default(),
            DeleteGroups => request::delete_group(group),
            ConsumerGroupHeartbeat => request::consumer_join(&new_group, &unique("member"), topic),
            ConsumerGroupDescribe => request::describe_consumers(group),
            ShareGroupHeartbeat => request::share_join(&new_group, &unique("w"), topic),
            ShareGroupDescribe => request::describe_share(queue),
            ShareFetch => request::share_fetch(queue, &unique("w"), partition),
            ShareAcknowledge => request::share_acknowledge((queue, "w"), 1, request::share_topics(partition, &[(0, 1, &[1])])),
            DescribeShareGroupOffsets => request::share_offsets(queue, Some(partition)),
            AlterShareGroupOffsets => request::share_seek(queue, partition, 1),
            DeleteShareGroupOffsets => request::share_forget(queue, topic),
            AddPartitionsToTxn => transactor.add_request(&[partition], version),
            AddOffsetsToTxn => transactor.add_offsets_request(group),
            TxnOffsetCommit => transactor.offset_request(&new_group, partition, 1),
            EndTxn => transactor.end_request(Abort),
            WriteTxnMarkers => request::abort_marker(partition, transactor.producer, 0),
            DescribeProducers => request::describe_producers(partition),
            DescribeTransactions => request::describe_transaction(&transactor.id),
            ListTransactions => ListTransactionsRequest::default(),
            SaslHandshake => request::handshake("PLAIN"),
            SaslAuthenticate => request::authenticate("\0user\0password"),
            CreateAcls => request::create_acls([request::allow("someone", May::Read, On::Topic, "a")]),
            DescribeAcls => request::describe_acls("someone"),
            DeleteAcls => request::delete_acls(&request::describe_acls("someone")),
            AlterUserScramCredentials => request::set_password("someone", Scram::Sha256, "secret"),
            DescribeUserScramCredentials => request::describe_users(&["may"]),
            AlterClientQuotas => request::set_quota(&[("user", Some("someone"))], "producer_byte_rate", 1e6),
            DescribeClientQuotas => request::describe_quotas("someone"),
        }
    }
}
