//! The one table of the requests that the broker serves. ApiVersions and the metrics come from it.

use std::ops::RangeInclusive;

use bytes::Bytes;
use futures::future::BoxFuture;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{HeaderVersion, Request};
use tierlog_protocol::guard::decode_request;
use tierlog_protocol::outbox::Outbox;
use tierlog_protocol::share;

use super::guard::Verdict;
use super::throttle::Throttled;
use super::*;

type Answer = for<'a> fn(&'a Call<'a>, Bytes, &'a mut Outbox) -> BoxFuture<'a, Result<(), Hangup>>;

/// How a request shares its connection.
#[derive(Clone, Copy)]
pub enum Flow {
    /// Later requests are taken while this one waits for its sync.
    Produce,
    /// It runs alone, and to its end.
    Serial(Answer),
    /// It runs alone, may wait for long, and is dropped if the client leaves.
    Parked(Answer),
    /// It is part of a login, which the connection's [`Session`] answers.
    Login,
}

pub struct Route {
    pub name: &'static str,
    pub key: i16,
    pub versions: RangeInclusive<i16>,
    pub flow: Flow,
    pub header_version: fn(i16) -> i16,
}

impl Route {
    /// Serves every version that the request's type has.
    const fn of<R: Request>(name: &'static str, flow: Flow) -> Self {
        let versions = R::VERSIONS.min..=R::VERSIONS.max;
        Self {
            name,
            key: R::KEY,
            versions,
            flow,
            header_version: <R as HeaderVersion>::header_version,
        }
    }

    /// Advertises from version 0, as Kafka does, though the versions below the type's are refused.
    /// Without that, older librdkafka sends everything uncompressed.
    pub fn advertised(&self) -> RangeInclusive<i16> {
        if self.key == ProduceRequest::KEY {
            0..=*self.versions.end()
        } else {
            self.versions.clone()
        }
    }
}

/// A route to `module::handle`, or to another of its functions, behind the request's guard. `shared`
/// picks out the response's bytes that are not to be copied.
macro_rules! route {
    ($request:ty, $module:ident, $flow:ident $(, $shared:path)?) => {
        route!($request, stringify!($module) => $module::handle, $flow $(, $shared)?)
    };
    ($request:ty, $name:expr => $handle:path, $flow:ident $(, $shared:path)?) => {
        Route::of::<$request>($name, Flow::$flow(|call, body, outbox| {
            Box::pin(async move {
                call.pay_up(&[]).await;
                let answering = call.timed(async {
                    let mut request: $request = decode_request(body, call.version)?;
                    Ok::<_, Hangup>(match guard::screen(call, &mut request) {
                        Verdict::Refuse(response) => response,
                        verdict => verdict.complete($handle(call, request).await),
                    })
                });
                let mut response = answering.await?;
                response.tell_wait(call.tab.throttle_time_ms());
                let shared: &[&[Bytes]] = &[$(&$shared(&response),)? &[]];
                Ok(outbox.push(call.correlation_id, &response, call.version, shared[0])?)
            })
        }))
    };
}

/// In order of API key.
pub static ROUTES: &[Route] = &[
    Route::of::<ProduceRequest>("produce", Flow::Produce),
    route!(FetchRequest, fetch, Parked, fetch::records),
    route!(ListOffsetsRequest, list_offsets, Serial),
    route!(MetadataRequest, metadata, Serial),
    route!(OffsetCommitRequest, offset_commit, Serial),
    route!(OffsetFetchRequest, offset_fetch, Serial),
    route!(FindCoordinatorRequest, find_coordinator, Serial),
    route!(JoinGroupRequest, join_group, Parked),
    route!(HeartbeatRequest, heartbeat, Serial),
    route!(LeaveGroupRequest, leave_group, Serial),
    route!(SyncGroupRequest, sync_group, Parked),
    route!(DescribeGroupsRequest, describe_groups, Serial),
    route!(ListGroupsRequest, list_groups, Serial),
    Route::of::<SaslHandshakeRequest>("sasl_handshake", Flow::Login),
    route!(ApiVersionsRequest, api_versions, Serial),
    route!(CreateTopicsRequest, create_topics, Serial),
    route!(DeleteTopicsRequest, delete_topics, Serial),
    route!(DeleteRecordsRequest, delete_records, Serial),
    route!(InitProducerIdRequest, init_producer_id, Serial),
    route!(OffsetForLeaderEpochRequest, offset_for_leader_epoch, Serial),
    route!(AddPartitionsToTxnRequest, add_partitions_to_txn, Serial),
    route!(AddOffsetsToTxnRequest, add_offsets_to_txn, Serial),
    route!(EndTxnRequest, end_txn, Serial),
    route!(WriteTxnMarkersRequest, write_txn_markers, Serial),
    route!(TxnOffsetCommitRequest, txn_offset_commit, Serial),
    route!(DescribeAclsRequest, "describe_acls" => acls::describe, Serial),
    route!(CreateAclsRequest, "create_acls" => acls::create, Serial),
    route!(DeleteAclsRequest, "delete_acls" => acls::delete, Serial),
    route!(DescribeConfigsRequest, describe_configs, Serial),
    route!(AlterConfigsRequest, alter_configs, Serial),
    route!(DescribeLogDirsRequest, describe_log_dirs, Serial),
    Route::of::<SaslAuthenticateRequest>("sasl_authenticate", Flow::Login),
    route!(CreatePartitionsRequest, create_partitions, Serial),
    route!(DeleteGroupsRequest, delete_groups, Serial),
    route!(ElectLeadersRequest, elect_leaders, Serial),
    route!(IncrementalAlterConfigsRequest, incremental_alter_configs, Serial),
    route!(AlterPartitionReassignmentsRequest, alter_partition_reassignments, Serial),
    route!(ListPartitionReassignmentsRequest, list_partition_reassignments, Serial),
    route!(OffsetDeleteRequest, offset_delete, Serial),
    route!(DescribeClientQuotasRequest, "describe_client_quotas" => client_quotas::describe, Serial),
    route!(AlterClientQuotasRequest, "alter_client_quotas" => client_quotas::alter, Serial),
    route!(DescribeUserScramCredentialsRequest, "describe_user_scram_credentials" => user_scram_credentials::describe, Serial),
    route!(AlterUserScramCredentialsRequest, "alter_user_scram_credentials" => user_scram_credentials::alter, Serial),
    route!(UpdateFeaturesRequest, update_features, Serial),
    route!(DescribeClusterRequest, describe_cluster, Serial),
    route!(DescribeProducersRequest, describe_producers, Serial),
    route!(DescribeTransactionsRequest, describe_transactions, Serial),
    route!(ListTransactionsRequest, list_transactions, Serial),
    route!(ConsumerGroupHeartbeatRequest, consumer_group_heartbeat, Serial),
    route!(ConsumerGroupDescribeRequest, consumer_group_describe, Serial),
    route!(ListConfigResourcesRequest, list_config_resources, Serial),
    route!(DescribeTopicPartitionsRequest, describe_topic_partitions, Serial),
    route!(ShareGroupHeartbeatRequest, share_group_heartbeat, Serial),
    route!(ShareGroupDescribeRequest, share_group_describe, Serial),
    route!(share::ShareFetchRequest, share_fetch, Parked, share_fetch::records),
    route!(share::ShareAcknowledgeRequest, share_acknowledge, Serial),
    route!(share::DescribeShareGroupOffsetsRequest, describe_share_group_offsets, Serial),
    route!(AlterShareGroupOffsetsRequest, alter_share_group_offsets, Serial),
    route!(DeleteShareGroupOffsetsRequest, delete_share_group_offsets, Serial),
];
