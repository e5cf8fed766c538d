//! Finds the broker that a request belongs to.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use kafka_protocol::ResponseError::LeaderNotAvailable;
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::{
    ApiVersionsRequest, BrokerId, DescribeQuorumRequest, FindCoordinatorRequest, MetadataRequest,
    MetadataResponse, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::connection::{Connection, Frame, check, connect, patiently};
use super::fleet::Fleet;

/// A broker, and some of the partitions that it leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub broker: SocketAddr,
    pub partitions: Vec<i32>,
}

/// Where a partition is, by one broker's account.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub partition: i32,
    /// `None` if it has none, or one that cannot be found.
    pub leader: Option<SocketAddr>,
    pub in_sync_replicas: usize,
}

#[derive(Clone, Copy)]
pub enum Coordinator {
    Group = 0,
    Transaction = 1,
}

/// One connection to the cluster, for asking the way.
pub struct Guide {
    pub connection: Connection,
    /// Each advertised address is resolved and tried once.
    known: BTreeMap<(StrBytes, i32), SocketAddr>,
}

impl Guide {
    pub fn new(bootstrap: SocketAddr) -> Result<Self> {
        Ok(Self { connection: Connection::open(bootstrap)?, known: BTreeMap::new() })
    }

    pub fn controller(&mut self) -> Result<SocketAddr> {
        patiently(|| {
            let metadata = self.metadata(None)?;
            self.broker(&metadata, metadata.controller_id)
        })
    }

    /// One route for each leader.
    pub fn leaders(&mut self, topic: TopicName) -> Result<Vec<Route>> {
        let metadata = self.metadata(Some(topic))?;
        let mut led = BTreeMap::<_, Vec<_>>::new();
        for topic in &metadata.topics {
            check(topic.error_code)?;
            for partition in &topic.partitions {
                led.entry(partition.leader_id).or_default().push(partition.partition_index);
            }
        }
        let route = |(leader, mut partitions): (_, Vec<_>)| {
            partitions.sort_unstable();
            Ok(Route { broker: self.broker(&metadata, leader)?, partitions })
        };
        led.into_iter().map(route).collect()
    }

    /// Unlike [`Self::leaders`], it also succeeds while some partitions are without a leader.
    pub fn placements(&mut self, topic: TopicName) -> Result<Vec<Placement>> {
        let metadata = self.metadata(Some(topic))?;
        let find = |it: &MetadataResponseBroker| (it.node_id, self.resolve(&it.host, it.port).ok());
        let brokers = BTreeMap::from_iter(metadata.brokers.iter().map(find));
        let topic = metadata.topics.first().context("the answer left the topic out")?;
        check(topic.error_code)?;
        let placements = topic.partitions.iter().map(|it| Placement {
            partition: it.partition_index,
            leader: brokers.get(&it.leader_id).copied().flatten(),
            in_sync_replicas: it.isr_nodes.len(),
        });
        Ok(placements.collect())
    }

    pub fn coordinator(&mut self, kind: Coordinator, key: &StrBytes) -> Result<SocketAddr> {
        let request =
            FindCoordinatorRequest::default().with_key(key.clone()).with_key_type(kind as i8);
        let found = patiently(|| {
            let found = self.connection.call(&request)?;
            check(found.error_code).map(|()| found)
        });
        let found = found.context("cannot find a coordinator")?;
        self.resolve(&found.host, found.port)
    }

    fn metadata(&mut self, topic: Option<TopicName>) -> Result<MetadataResponse> {
        let topics = topic.map(|name| MetadataRequestTopic::default().with_name(Some(name)));
        let request = MetadataRequest::default().with_topics(Some(topics.into_iter().collect()));
        self.connection.call(&request.with_allow_auto_topic_creation(false))
    }

    fn broker(&mut self, metadata: &MetadataResponse, id: BrokerId) -> Result<SocketAddr> {
        let broker = metadata.brokers.iter().find(|it| it.node_id == id);
        let broker = broker.ok_or(LeaderNotAvailable)?;
        self.resolve(&broker.host, broker.port)
    }

    fn resolve(&mut self, host: &StrBytes, port: i32) -> Result<SocketAddr> {
        if let Some(&address) = self.known.get(&(host.clone(), port)) {
            return Ok(address);
        }
        let address = locate((host.as_str(), u16::try_from(port)?))
            .with_context(|| format!("the cluster advertises {:?}, port {port}", host.as_str()))?;
        Ok(*self.known.entry((host.clone(), port)).or_insert(address))
    }
}

/// The first address of a name at which something listens.
pub fn locate(name: impl ToSocketAddrs) -> Result<SocketAddr> {
    let mut outcome = None;
    for address in name.to_socket_addrs()? {
        if outcome.insert(connect(address).map(|_| address)).is_ok() {
            break;
        }
    }
    outcome.context("it has no address")?
}

/// Succeeds if the broker answers Metadata, and names a controller that can be reached.
pub fn ping(broker: SocketAddr) -> Result<()> {
    controller(broker).map(drop)
}

/// The broker that Metadata names as the controller. Kafka names one at random.
pub fn controller(bootstrap: SocketAddr) -> Result<SocketAddr> {
    Guide::new(bootstrap)?.controller()
}

/// The broker that is also Kafka's active controller, in a cluster of combined nodes.
pub fn quorum_leader(bootstrap: SocketAddr) -> Result<SocketAddr> {
    let log = TopicData::default()
        .with_topic_name(TopicName("__cluster_metadata".into()))
        .with_partitions(vec![PartitionData::default()]);
    let mut guide = Guide::new(bootstrap)?;
    let response =
        guide.connection.call(&DescribeQuorumRequest::default().with_topics(vec![log]))?;
    check(response.error_code)?;
    let quorum = response.topics.first().and_then(|topic| topic.partitions.first());
    let quorum = quorum.context("the answer left the quorum out")?;
    check(quorum.error_code)?;
    let metadata = guide.metadata(None)?;
    guide.broker(&metadata, quorum.leader_id)
}

/// Connections on which the brokers have already answered once.
pub fn fleet(brokers: impl IntoIterator<Item = SocketAddr>) -> Result<Fleet> {
    Fleet::open(brokers)?.greet(&Frame::new(&api_versions())?)
}

pub fn api_versions() -> ApiVersionsRequest {
    ApiVersionsRequest::default()
        .with_client_software_name("tierlog-bench".into())
        .with_client_software_version(env!("CARGO_PKG_VERSION").into())
}

/// Shares connections out among the leaders, at least one each, and a leader's partitions among its
/// connections. With more connections than partitions, several have the same one.
pub fn deal(leaders: &[Route], connections: usize) -> Vec<Route> {
    let connections = connections.max(leaders.len());
    let route = |connection: usize| {
        let (leader, place) = (connection % leaders.len(), connection / leaders.len());
        let Route { broker, partitions } = &leaders[leader];
        let hands = (connections - leader).div_ceil(leaders.len()).min(partitions.len());
        let partitions = partitions.iter().copied().skip(place % hands).step_by(hands).collect();
        Route { broker: *broker, partitions }
    };
    (0..connections).map(route).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_partition_goes_to_its_leader_whatever_the_connections() {
        let route = |port, partitions: &[i32]| Route {
            broker: ([127, 0, 0, 1], port).into(),
            partitions: partitions.into(),
        };
        let leaders = [route(1, &[0, 2, 4]), route(2, &[1])];
        assert_eq!(deal(&leaders, 1), leaders);
        assert_eq!(deal(&leaders, 3), [route(1, &[0, 4]), route(2, &[1]), route(1, &[2])]);
        let partitions: Vec<_> = deal(&leaders, 7).into_iter().map(|it| it.partitions).collect();
        assert_eq!(partitions, [[0], [1], [2], [1], [4], [1], [0]]);
    }
}
