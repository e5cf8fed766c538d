//! Where a client is told to find brokers: on the listener of the same name as the one it came to.

use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use tierlog_protocol::NodeId;

use super::{Call, wire};
use crate::metadata::{Image, Partition};

pub struct Whereabouts {
    pub id: BrokerId,
    pub host: StrBytes,
    pub port: i32,
    pub rack: Option<StrBytes>,
    pub is_up: bool,
}

/// `None` for a broker that has no such listener.
pub fn find(call: &Call<'_>, image: &Image, node: NodeId) -> Option<Whereabouts> {
    let (member, is_own) = (image.member(node)?, node == call.broker.node);
    let listed = member.listeners.iter().find(|(name, _)| **name == *call.peer.listener);
    let address = if is_own { &call.peer.advertised } else { &listed?.1 };
    Some(Whereabouts {
        id: BrokerId(node.0),
        host: wire::text(&address.host),
        port: address.port.into(),
        rack: member.rack.as_ref().map(wire::text),
        is_up: is_own || image.is_up(node),
    })
}

pub fn all<'a>(call: &'a Call<'_>, image: &'a Image) -> impl Iterator<Item = Whereabouts> + 'a {
    image.members().filter_map(|member| find(call, image, member.node))
}

/// Any broker can do all that clients ask of a controller.
pub fn controller(call: &Call<'_>, image: &Image) -> BrokerId {
    let elected = image.controller.and_then(|node| find(call, image, node)).filter(|it| it.is_up);
    elected.map_or(BrokerId(call.broker.node.0), |it| it.id)
}

/// `None` while the partition has no leader that this client could use.
pub fn leader(call: &Call<'_>, image: &Image, partition: &Partition) -> Option<BrokerId> {
    let has_listener = |node| {
        image
            .member(node)
            .is_some_and(|it| it.listeners.iter().any(|(name, _)| **name == *call.peer.listener))
    };
    let is_reachable =
        |node: &NodeId| *node == call.broker.node || image.is_up(*node) && has_listener(*node);
    partition.leader.filter(is_reachable).map(|node| BrokerId(node.0))
}

pub fn ids<'a>(nodes: impl IntoIterator<Item = &'a NodeId>) -> Vec<BrokerId> {
    nodes.into_iter().map(|node| BrokerId(node.0)).collect()
}

pub fn offline(image: &Image, partition: &Partition) -> Vec<BrokerId> {
    ids(partition.replicas.iter().filter(|node| !image.is_up(**node)))
}
