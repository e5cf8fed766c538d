//! The scripts. Each plays once for every version of its API, on topics and groups of its own.

mod access;
mod broker_configs;
mod cluster;
mod configs;
mod consumer_groups;
mod consumers;
mod fetch;
mod fetch_sessions;
mod group_admin;
mod group_configs;
mod group_offsets;
mod inventory;
mod membership;
mod offsets;
mod produce;
mod replicas;
mod share_groups;
mod share_records;
mod topics;
mod transaction_admin;
mod transactional_logs;
mod transactional_offsets;
mod transactions;
mod writers;

use std::sync::LazyLock;

use tierlog_tests::prelude::*;

use crate::stage::Stage;

pub struct Script {
    pub key: i16,
    /// The first version to play at, if Tierlog advertises it.
    pub since: i16,
    /// Its versions would disturb each other: it changes the whole broker, or has writes verified,
    /// which Kafka does in batches whose members affect each other's errors.
    pub takes_turns: bool,
    pub play: fn(&mut Stage),
}

impl Script {
    const fn since(self, since: i16) -> Self {
        Self { since, ..self }
    }

    const fn in_turns(self) -> Self {
        Self { takes_turns: true, ..self }
    }
}

const fn script<R: Request>(play: fn(&mut Stage)) -> Script {
    Script { key: R::KEY, since: R::VERSIONS.min, takes_turns: false, play }
}

pub const SCRIPTS: &[Script] = &[
    script::<ProduceRequest>(produce::addressing),
    script::<ProduceRequest>(produce::batches),
    script::<ProduceRequest>(produce::limits),
    script::<ProduceRequest>(produce::sequences),
    script::<ProduceRequest>(transactional_logs::produce).in_turns(),
    script::<FetchRequest>(fetch::fetch),
    script::<FetchRequest>(fetch::rewritten),
    script::<FetchRequest>(fetch_sessions::changes).since(7),
    script::<FetchRequest>(fetch_sessions::lifetime).since(7),
    script::<FetchRequest>(transactional_logs::fetch),
    script::<ListOffsetsRequest>(offsets::list_offsets),
    script::<ListOffsetsRequest>(transactional_logs::list_offsets).since(2),
    script::<MetadataRequest>(cluster::metadata),
    script::<OffsetCommitRequest>(group_offsets::commit),
    script::<OffsetCommitRequest>(group_offsets::commit_as_member),
    script::<OffsetCommitRequest>(consumer_groups::commit),
    script::<OffsetFetchRequest>(group_offsets::fetch),
    script::<OffsetFetchRequest>(transactional_offsets::fetch),
    script::<OffsetFetchRequest>(consumer_groups::fetch).since(9),
    script::<FindCoordinatorRequest>(cluster::find_coordinator),
    script::<JoinGroupRequest>(membership::join),
    script::<JoinGroupRequest>(membership::join_as_static_member).since(5),
    script::<HeartbeatRequest>(membership::heartbeat),
    script::<LeaveGroupRequest>(membership::leave),
    script::<SyncGroupRequest>(membership::sync),
    script::<DescribeGroupsRequest>(group_admin::describe),
    script::<DescribeGroupsRequest>(consumer_groups::describe_as_classic),
    script::<ListGroupsRequest>(group_admin::list),
    script::<ListGroupsRequest>(consumer_groups::list),
    script::<ApiVersionsRequest>(cluster::api_versions),
    script::<CreateTopicsRequest>(topics::create),
    script::<CreateTopicsRequest>(topics::create_compacted),
    script::<DeleteTopicsRequest>(topics::delete),
    script::<DeleteRecordsRequest>(offsets::delete_records),
    script::<InitProducerIdRequest>(produce::init_producer_id),
    script::<InitProducerIdRequest>(transactions::init),
    script::<InitProducerIdRequest>(transactions::resume).since(3),
    script::<OffsetForLeaderEpochRequest>(offsets::offset_for_leader_epoch),
    script::<DescribeConfigsRequest>(configs::describe),
    script::<AlterConfigsRequest>(configs::alter),
    script::<AlterConfigsRequest>(broker_configs::alter).in_turns(),
    script::<DescribeLogDirsRequest>(inventory::describe_log_dirs),
    script::<CreatePartitionsRequest>(topics::create_partitions),
    script::<DeleteGroupsRequest>(group_admin::delete),
    script::<DeleteGroupsRequest>(consumer_groups::delete),
    script::<ElectLeadersRequest>(replicas::elect_leaders),
    script::<IncrementalAlterConfigsRequest>(configs::alter_incrementally),
    script::<IncrementalAlterConfigsRequest>(broker_configs::alter_incrementally).in_turns(),
    script::<IncrementalAlterConfigsRequest>(group_configs::alter_incrementally),
    script::<AlterPartitionReassignmentsRequest>(replicas::alter_reassignments),
    script::<ListPartitionReassignmentsRequest>(replicas::list_reassignments),
    script::<OffsetDeleteRequest>(group_offsets::delete),
    script::<OffsetDeleteRequest>(consumer_groups::delete_offsets),
    script::<DescribeClusterRequest>(cluster::describe_cluster),
    script::<ListConfigResourcesRequest>(inventory::list_config_resources),
    script::<DescribeTopicPartitionsRequest>(inventory::describe_topic_partitions),
    script::<AddPartitionsToTxnRequest>(transactions::add_partitions),
    script::<AddOffsetsToTxnRequest>(transactional_offsets::add_offsets),
    script::<EndTxnRequest>(transactions::end),
    script::<EndTxnRequest>(transactions::end_with_a_new_epoch).since(5),
    script::<WriteTxnMarkersRequest>(transaction_admin::write_markers),
    script::<TxnOffsetCommitRequest>(transactional_offsets::commit).in_turns(),
    script::<TxnOffsetCommitRequest>(transactional_offsets::commit_as_member).since(3),
    script::<DescribeProducersRequest>(transaction_admin::describe_producers),
    script::<DescribeTransactionsRequest>(transaction_admin::describe),
    script::<ListTransactionsRequest>(transaction_admin::list),
    script::<UpdateFeaturesRequest>(cluster::update_features),
    script::<ConsumerGroupHeartbeatRequest>(consumers::refusals),
    script::<ConsumerGroupHeartbeatRequest>(consumers::rebalance),
    script::<ConsumerGroupHeartbeatRequest>(consumers::subscriptions),
    script::<ConsumerGroupHeartbeatRequest>(consumers::static_members),
    script::<ConsumerGroupDescribeRequest>(consumer_groups::describe),
    script::<ConsumerGroupDescribeRequest>(consumer_groups::migrate),
    script::<ShareGroupHeartbeatRequest>(share_groups::heartbeat),
    script::<ShareGroupDescribeRequest>(share_groups::describe),
    script::<ShareFetchRequest>(share_records::sessions),
    script::<ShareFetchRequest>(share_records::deliveries),
    script::<ShareFetchRequest>(share_records::exact_limits_and_renewals).since(2),
    script::<ShareFetchRequest>(share_records::beginnings_and_transactions).since(2),
    script::<ShareAcknowledgeRequest>(share_records::acknowledge),
    script::<ShareAcknowledgeRequest>(share_records::dead_letters).since(2),
    script::<DescribeShareGroupOffsetsRequest>(share_groups::describe_offsets),
    script::<AlterShareGroupOffsetsRequest>(share_groups::alter_offsets),
    script::<DeleteShareGroupOffsetsRequest>(share_groups::delete_offsets),
    script::<IncrementalAlterConfigsRequest>(share_groups::settings).since(1),
    script::<SaslHandshakeRequest>(access::handshake),
    script::<SaslAuthenticateRequest>(access::authenticate),
    script::<AlterUserScramCredentialsRequest>(access::alter_users),
    script::<DescribeUserScramCredentialsRequest>(access::describe_users),
    script::<AlterClientQuotasRequest>(access::alter_quotas),
    script::<DescribeClientQuotasRequest>(access::describe_quotas),
    CREATE_ACLS,
    DESCRIBE_ACLS,
    DELETE_ACLS,
];

/// These play with an authorizer as well as without.
pub const ACL_SCRIPTS: &[Script] = &[CREATE_ACLS, DESCRIBE_ACLS, DELETE_ACLS];
const CREATE_ACLS: Script = script::<CreateAclsRequest>(access::create_acls);
const DESCRIBE_ACLS: Script = script::<DescribeAclsRequest>(access::describe_acls);
const DELETE_ACLS: Script = script::<DeleteAclsRequest>(access::delete_acls);

/// A recent moment, so that both brokers are sent the same timestamps.
static START_MS: LazyLock<i64> = LazyLock::new(now_ms);

/// A batch with a record at each of these milliseconds after [`START_MS`].
fn batch_at(delays: &[i64]) -> Batch {
    Batch::at(&Vec::from_iter(delays.iter().map(|delay| *START_MS + delay)))
}

/// Partitions that no broker has, beside a `topic` that it does have.
fn absent_partitions(topic: &Topic) -> [(&'static str, Partition); 4] {
    [
        ("an absent topic", Topic::absent().partition(0)),
        ("an illegal topic name", Topic { name: text("a b"), ..Topic::absent() }.partition(0)),
        ("an absent partition", topic.partition(99)),
        ("a negative partition", topic.partition(-1)),
    ]
}
