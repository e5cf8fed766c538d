//! Guards for the requests about the cluster as a whole, and about who may use it.

use kafka_protocol::messages::*;
use tierlog_access::acl::Operation::*;
use tierlog_access::acl::Resource;

use super::{Guard, Verdict, Warden, simply};

simply! {
    DescribeLogDirsRequest: Describe on CLUSTER;
    ListPartitionReassignmentsRequest: Describe on CLUSTER;
    DescribeAclsRequest: Describe on CLUSTER;
    ListConfigResourcesRequest: DescribeConfigs on CLUSTER;
    UpdateFeaturesRequest: Alter on CLUSTER;
}

impl Warden<'_> {
    /// Only a client that may describe the cluster is told what else it may do there.
    pub(super) fn narrow_on_cluster(self, operations: &mut i32) {
        self.narrow(operations, Resource::CLUSTER);
        if !self.allows(Describe, Resource::CLUSTER) {
            *operations = (*operations).min(0);
        }
    }
}

impl Guard for ApiVersionsRequest {
    fn screen<'a>(&mut self, _: Warden<'a>) -> Verdict<'a, ApiVersionsResponse> {
        Verdict::Admit
    }
}

impl Guard for DescribeClusterRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeClusterResponse> {
        Verdict::amend(move |it: &mut DescribeClusterResponse| {
            warden.narrow_on_cluster(&mut it.cluster_authorized_operations)
        })
    }
}

impl Guard for ElectLeadersRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ElectLeadersResponse> {
        use elect_leaders_response::{PartitionResult, ReplicaElectionResult};

        Verdict::unless(warden.require(Alter, Resource::CLUSTER), |code| {
            let refused =
                |&index| PartitionResult::default().with_partition_id(index).with_error_code(code);
            let topics = self.topic_partitions.iter().flatten().map(|it| {
                ReplicaElectionResult::default()
                    .with_topic(it.topic.clone())
                    .with_partition_result(it.partitions.iter().map(refused).collect())
            });
            let whole = if warden.call.version >= 1 { code } else { 0 };
            ElectLeadersResponse::default()
                .with_error_code(whole)
                .with_replica_election_results(topics.collect())
        })
    }
}

impl Guard for AlterPartitionReassignmentsRequest {
    fn screen<'a>(
        &mut self,
        warden: Warden<'a>,
    ) -> Verdict<'a, AlterPartitionReassignmentsResponse> {
        use alter_partition_reassignments_response::{
            ReassignablePartitionResponse, ReassignableTopicResponse,
        };

        Verdict::unless(warden.require(Alter, Resource::CLUSTER), |code| {
            let refused = |index| {
                ReassignablePartitionResponse::default()
                    .with_partition_index(index)
                    .with_error_code(code)
            };
            let topics = self.topics.iter().map(|topic| {
                ReassignableTopicResponse::default().with_name(topic.name.clone()).with_partitions(
                    topic.partitions.iter().map(|it| refused(it.partition_index)).collect(),
                )
            });
            AlterPartitionReassignmentsResponse::default()
                .with_error_code(code)
                .with_responses(topics.collect())
        })
    }
}

impl Guard for CreateAclsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, CreateAclsResponse> {
        Verdict::unless(warden.require(Alter, Resource::CLUSTER), |code| {
            let refused = create_acls_response::AclCreationResult::default().with_error_code(code);
            CreateAclsResponse::default().with_results(vec![refused; self.creations.len()])
        })
    }
}

impl Guard for DeleteAclsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DeleteAclsResponse> {
        Verdict::unless(warden.require(Alter, Resource::CLUSTER), |code| {
            let refused =
                delete_acls_response::DeleteAclsFilterResult::default().with_error_code(code);
            DeleteAclsResponse::default().with_filter_results(vec![refused; self.filters.len()])
        })
    }
}

impl Guard for DescribeClientQuotasRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeClientQuotasResponse> {
        Verdict::unless(warden.require(DescribeConfigs, Resource::CLUSTER), |code| {
            DescribeClientQuotasResponse::default().with_error_code(code).with_entries(None)
        })
    }
}

impl Guard for AlterClientQuotasRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, AlterClientQuotasResponse> {
        Verdict::unless(warden.require(AlterConfigs, Resource::CLUSTER), |code| {
            let refused = |entry| crate::api::client_quotas::echo(entry).with_error_code(code);
            AlterClientQuotasResponse::default()
                .with_entries(self.entries.iter().map(refused).collect())
        })
    }
}

impl Guard for DescribeUserScramCredentialsRequest {
    fn screen<'a>(
        &mut self,
        warden: Warden<'a>,
    ) -> Verdict<'a, DescribeUserScramCredentialsResponse> {
        use describe_user_scram_credentials_response::DescribeUserScramCredentialsResult as Answer;

        Verdict::unless(warden.require(Describe, Resource::CLUSTER), |code| {
            let users =
                self.users.iter().flatten().map(|_| Answer::default().with_error_code(code));
            DescribeUserScramCredentialsResponse::default()
                .with_error_code(code)
                .with_results(users.collect())
        })
    }
}

impl Guard for AlterUserScramCredentialsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, AlterUserScramCredentialsResponse> {
        use alter_user_scram_credentials_response::AlterUserScramCredentialsResult as Answer;

        Verdict::unless(warden.require(Alter, Resource::CLUSTER), |code| {
            let names = self
                .deletions
                .iter()
                .map(|it| &it.name)
                .chain(self.upsertions.iter().map(|it| &it.name));
            let users = std::collections::BTreeSet::from_iter(names).into_iter();
            let refused =
                users.map(|it| Answer::default().with_user(it.clone()).with_error_code(code));
            AlterUserScramCredentialsResponse::default().with_results(refused.collect())
        })
    }
}
