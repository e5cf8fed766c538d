//! What each API needs, and trials of every one by clients with and without that.

use std::collections::BTreeSet;
use std::fmt::Debug;

use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::Request;

use super::Login;
use crate::broker::Broker;
use crate::client::Client;
use crate::client::connection::Closed;
use crate::request::{May, On, Settings};
use crate::samples::{Samples, Sink};

type Need = (May, On);

/// Anonymous clients on the first listener, and logins on the second.
pub const SETTINGS: Settings = &[
    ("listeners", "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"),
    ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"),
    ("sasl.jaas.config", r#"PlainLoginModule required user_admin="correct-horse";"#),
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:admin"),
    ("connection.failed.authentication.delay.ms", "0"),
    ("offsets.topic.num.partitions", "1"),
    ("share.coordinator.state.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
];

/// A broker that checks ACLs, and a client that is its super user.
pub fn secured(more: Settings) -> (Broker, Client) {
    let broker = Broker::start(&[SETTINGS, more].concat());
    let admin = Client::connect_as(broker.listener(1), &Login::admin());
    (broker, admin)
}

/// All that the API's sample needs. It has no row for an API that is new, and then panics.
pub fn needs(api: ApiKey, version: i16) -> &'static [Need] {
    use ApiKey as Api;
    use May::*;
    use On::*;
    match api {
        Api::ApiVersions | Api::DescribeCluster | Api::SaslHandshake | Api::SaslAuthenticate => &[],
        Api::Produce | Api::InitProducerId => &[(Write, Topic)],
        Api::Fetch | Api::DescribeProducers => &[(Read, Topic)],
        Api::Metadata
        | Api::DescribeTopicPartitions
        | Api::ListOffsets
        | Api::OffsetForLeaderEpoch => &[(Describe, Topic)],
        Api::CreateTopics => &[(Create, Topic)],
        Api::CreatePartitions => &[(Alter, Topic)],
        Api::DeleteTopics | Api::DeleteRecords => &[(Delete, Topic)],
        Api::DescribeConfigs => &[(DescribeConfigs, Topic)],
        Api::AlterConfigs | Api::IncrementalAlterConfigs => &[(AlterConfigs, Topic)],

        Api::JoinGroup | Api::SyncGroup | Api::Heartbeat | Api::LeaveGroup => &[(Read, Group)],
        Api::FindCoordinator
        | Api::DescribeGroups
        | Api::ConsumerGroupDescribe
        | Api::ShareGroupDescribe
        | Api::ListGroups => &[(Describe, Group)],
        Api::DeleteGroups => &[(Delete, Group)],
        Api::OffsetCommit | Api::ShareFetch | Api::AlterShareGroupOffsets => {
            &[(Read, Group), (Read, Topic)]
        }
        Api::OffsetFetch | Api::DescribeShareGroupOffsets => {
            &[(Describe, Group), (Describe, Topic)]
        }
        Api::OffsetDelete | Api::DeleteShareGroupOffsets => &[(Delete, Group), (Read, Topic)],
        Api::ShareAcknowledge => &[(Read, Group)],
        Api::ConsumerGroupHeartbeat | Api::ShareGroupHeartbeat => {
            &[(Read, Group), (Describe, Topic)]
        }

        Api::AddPartitionsToTxn if version < 4 => &[(Write, Transaction), (Write, Topic)],
        Api::AddPartitionsToTxn => &[(ClusterAction, Cluster)],
        Api::AddOffsetsToTxn => &[(Write, Transaction), (Read, Group)],
        Api::TxnOffsetCommit => &[(Write, Transaction), (Read, Group), (Read, Topic)],
        Api::EndTxn => &[(Write, Transaction)],
        Api::DescribeTransactions | Api::ListTransactions => &[(Describe, Transaction)],

        Api::DescribeLogDirs
        | Api::ListPartitionReassignments
        | Api::DescribeAcls
        | Api::DescribeUserScramCredentials => &[(Describe, Cluster)],
        Api::WriteTxnMarkers
        | Api::ElectLeaders
        | Api::AlterPartitionReassignments
        | Api::UpdateFeatures
        | Api::CreateAcls
        | Api::DeleteAcls
        | Api::AlterUserScramCredentials => &[(Alter, Cluster)],
        Api::ListConfigResources | Api::DescribeClientQuotas => &[(DescribeConfigs, Cluster)],
        Api::AlterClientQuotas => &[(AlterConfigs, Cluster)],
        _ => panic!("{api:?} is advertised, so it needs a row"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who {
    /// On the listener with logins, before it has logged in.
    Stranger,
    Anonymous,
    /// A user with all that the API needs but this.
    Lacking(Need),
    Allowed,
}

pub struct Trial {
    pub api: ApiKey,
    pub version: i16,
    pub who: Who,
    /// The listener that was asked.
    pub address: String,
    pub request: String,
    pub answer: Result<Box<dyn Debug + Send>, Closed>,
}

impl Trial {
    /// Every error code in the answer, at any depth.
    pub fn codes(&self) -> BTreeSet<i16> {
        let text = format!("{:?}", self.answer);
        let fields = text.split(", ").filter_map(|field| field.rsplit_once("error_code: "));
        let number = |text: &str| text.split(' ').next().unwrap().parse().unwrap();
        let codes = fields.filter(|(name, _)| !name.ends_with("config_")).map(|(_, it)| number(it));
        codes.filter(|&code| code != 0).collect()
    }
}

/// Tries each version that `tierlog` advertises and `is_wanted`, on the broker that `admin` is with.
pub fn try_all(
    admin: &mut Client,
    plaintext: &str,
    tierlog: &Client,
    is_wanted: impl Fn(ApiKey, i16) -> bool,
) -> Vec<Trial> {
    let advertised =
        tierlog.advertised().iter().map(|(&key, it)| (ApiKey::try_from(key).unwrap(), it));
    let all = advertised.flat_map(|(api, versions)| versions.clone().map(move |it| (api, it)));
    // Produce before v3 is advertised only to be refused.
    let all = Vec::from_iter(
        all.filter(|&(api, it)| (api != ApiKey::Produce || 3 <= it) && is_wanted(api, it)),
    );
    let casts = all.iter().flat_map(|&(api, version)| cast(needs(api, version)));
    for granted in BTreeSet::from_iter(casts.map(|(_, granted)| granted)) {
        admin.add_user(&user(&granted));
        granted.iter().for_each(|&(may, on)| admin.grant(&user(&granted), may, on, prefix(on)));
    }

    let mut trials = vec![];
    for (api, version) in all {
        // Making these also waits for Kafka to apply what came before.
        let samples = Samples::new(admin);
        let users = cast(needs(api, version)).map(|(who, granted)| {
            (who, Client::connect_as(admin.address(), &Login::user(&user(&granted))))
        });
        let nameless = [(Who::Stranger, admin.address()), (Who::Anonymous, plaintext)];
        for (who, client) in
            nameless.map(|(who, at)| (who, Client::connect(at))).into_iter().chain(users)
        {
            let address = client.address().into();
            let (request, answer) = samples.give(api, version, Asking(client));
            trials.push(Trial { api, version, who, address, request, answer });
        }
    }
    trials
}

/// The users for one API, with what each is granted. The one that can change things comes last.
fn cast(needs: &'static [Need]) -> impl Iterator<Item = (Who, Vec<Need>)> {
    let without =
        move |lacking: Need| Vec::from_iter(needs.iter().copied().filter(|it| *it != lacking));
    needs
        .iter()
        .map(move |&it| (Who::Lacking(it), without(it)))
        .chain([(Who::Allowed, needs.into())])
}

fn user(granted: &[Need]) -> String {
    granted.iter().fold("may".into(), |name, (may, on)| format!("{name}-{may:?}{on:?}"))
}

/// How the samples' names begin.
pub fn prefix(on: On) -> &'static str {
    match on {
        On::Topic => "topic-",
        On::Group => "group-",
        On::Transaction => "transactor-",
        On::Cluster => "",
    }
}

struct Asking(Client);

impl Sink for Asking {
    type Output = (String, Result<Box<dyn Debug + Send>, Closed>);

    fn take<R: Request<Response: Debug + Send + 'static> + Debug>(
        mut self,
        request: &R,
        version: i16,
    ) -> Self::Output {
        let pending = self.0.send_at(version, request);
        (format!("{request:?}"), self.0.try_receive(pending).map(|it| Box::new(it) as _))
    }
}
