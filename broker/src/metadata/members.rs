//! The brokers of a cluster, and which of them are running.

use serde::{Deserialize, Serialize};
use tierlog_metastore::{Fence, Revision, Write};
use tierlog_protocol::NodeId;
use tierlog_settings::Address;
use uuid::Uuid;

use super::Image;

pub(super) const MEMBERS: &str = "brokers";
pub(super) const PRESENT: &str = "alive";
pub(super) const CONTROLLER: &str = "controller";
pub(super) const SECRET: &str = "secret";
pub(super) const PUBLISHED: &str = "published";

/// A broker as it last started. It stays until an operator removes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub node: NodeId,
    /// Tells a broker that has kept its data directory from one with a new disk.
    pub directory: Uuid,
    pub rack: Option<String>,
    /// Where clients reach it, by the listener's name.
    pub listeners: Vec<(String, Address)>,
    /// Where other brokers do. A lone broker has none.
    pub peer: Option<Address>,
    /// Whether it speaks TLS there.
    pub has_tls: bool,
    pub is_draining: bool,
}

/// Lasts as long as its broker's lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    /// Drawn at each start.
    pub run: u64,
    pub is_stopping: bool,
}

/// What brokers know each other by. Whoever can read etcd has it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    pub key: [u8; 32],
    /// Both in DER.
    pub certificate: Vec<u8>,
    pub private_key: Vec<u8>,
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

impl Image {
    pub fn member(&self, node: NodeId) -> Option<&Member> {
        self.members.get(&node)
    }

    /// In order of id.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.values()
    }

    pub fn presence(&self, node: NodeId) -> Option<Presence> {
        self.present.get(&node).copied()
    }

    pub fn is_up(&self, node: NodeId) -> bool {
        self.present.contains_key(&node)
    }

    /// Whether it is up, and means to stay so.
    pub fn is_serving(&self, node: NodeId) -> bool {
        self.presence(node).is_some_and(|it| !it.is_stopping)
    }

    /// The same, and whether it has not started again since `run`.
    pub fn is_serving_in(&self, node: NodeId, run: u64) -> bool {
        self.presence(node) == Some(Presence { run, is_stopping: false })
    }

    /// The brokers that are up, in order of id.
    pub fn present(&self) -> impl Iterator<Item = NodeId> {
        self.present.keys().copied()
    }

    pub fn write_member(&self, node: NodeId, member: Option<&Member>) -> Write {
        self.write(format!("{MEMBERS}/{}", node.0), member)
    }

    pub fn write_presence(&self, node: NodeId, presence: Option<Presence>) -> Write {
        self.write(format!("{PRESENT}/{}", node.0), presence.as_ref())
    }

    pub fn write_controller(&self, node: Option<NodeId>) -> Write {
        self.write(CONTROLLER.into(), node.as_ref())
    }

    pub fn write_secret(&self, secret: &Secret) -> Write {
        self.write(SECRET.into(), Some(secret))
    }

    pub fn write_published(&self, revision: Revision) -> Write {
        self.write(PUBLISHED.into(), Some(&revision.0))
    }

    /// Holds for as long as the controller is the same.
    pub fn controller_fence(&self) -> Fence {
        self.fence(CONTROLLER.into())
    }

    /// Holds until `node` stops or starts again.
    pub fn presence_fence(&self, node: NodeId) -> Fence {
        self.fence(format!("{PRESENT}/{}", node.0))
    }

    fn fence(&self, key: String) -> Fence {
        Fence { expected: self.revision_of(&key), key }
    }
}
