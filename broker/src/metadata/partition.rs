//! Who holds a partition and who leads it, and each way in which that can change. No I/O.
//!
//! Every replica in `in_sync` or `eligible` has all that was ever committed. That holds because a
//! leader commits only what all of `in_sync` have, and nothing while anyone is `eligible`.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tierlog_protocol::{LeaderEpoch, Moment, NodeId};

pub type Nodes = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    pub created: Moment,
    /// The first is the preferred leader.
    pub replicas: Nodes,
    pub leader: Option<NodeId>,
    pub epoch: LeaderEpoch,
    pub in_sync: Nodes,
    /// They have left `in_sync`, and a leader has yet to go on without them.
    pub eligible: Nodes,
    /// The leader of `epoch`, even while there is none.
    pub last_leader: NodeId,
    /// The epoch in which that one succeeded another.
    pub took_over_in: Option<LeaderEpoch>,
    /// The leader may lack records that are in the bucket, and serves nothing until it has looked.
    pub is_recovering: bool,
    pub moving: Option<Box<Move>>,
}

/// While it lasts, the replicas are those of both lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub from: Nodes,
    pub to: Nodes,
    /// Whether the first of `to` is to lead at the end, even if the leader stays a replica.
    pub hands_over: bool,
}

/// What a replica has left when it drops out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    Kept,
    Lost,
}

impl Partition {
    /// `replicas` is not empty.
    pub fn new(created: Moment, epoch: LeaderEpoch, replicas: Nodes) -> Self {
        let (first, in_sync) = (replicas[0], replicas.clone());
        Self {
            created,
            replicas,
            leader: Some(first),
            epoch,
            in_sync,
            eligible: Nodes::new(),
            last_leader: first,
            took_over_in: None,
            is_recovering: false,
            moving: None,
        }
    }

    /// The replicas that it will have once any move is over.
    pub fn target(&self) -> &Nodes {
        self.moving.as_ref().map_or(&self.replicas, |moving| &moving.to)
    }

    /// The replicas that it had before any move began.
    pub fn origin(&self) -> &Nodes {
        self.moving.as_ref().map_or(&self.replicas, |moving| &moving.from)
    }

    /// Replicas that a move is adding are not missed.
    pub fn is_under_replicated(&self) -> bool {
        self.in_sync.len() < self.origin().len()
    }

    pub fn may_lead(&self, node: NodeId) -> bool {
        self.in_sync.contains(&node) || self.eligible.contains(&node)
    }

    pub fn drop_out(&mut self, node: NodeId, data: Data) {
        let is_eligible = data == Data::Kept && self.may_lead(node);
        self.in_sync.retain(|it| *it != node);
        if !is_eligible {
            self.eligible.retain(|it| *it != node);
        } else if !self.eligible.contains(&node) {
            self.eligible.push(node);
        }
        self.leader.take_if(|leader| *leader == node);
    }

    pub fn admit(&mut self, node: NodeId) {
        self.eligible.retain(|it| *it != node);
        if !self.in_sync.contains(&node) {
            self.in_sync.push(node);
        }
    }

    /// A replica that [may not lead](Self::may_lead) becomes the only one that may.
    pub fn elect(&mut self, node: NodeId) {
        let is_clean = self.may_lead(node);
        if !is_clean {
            (self.in_sync, self.eligible, self.is_recovering) = (Nodes::new(), Nodes::new(), true);
        }
        self.admit(node);
        (self.leader, self.epoch) = (Some(node), self.epoch.next());
        if std::mem::replace(&mut self.last_leader, node) != node || !is_clean {
            self.took_over_in = Some(self.epoch);
        }
    }

    /// Begins a move, or turns round the one that is under way. `to` is not empty.
    pub fn move_to(&mut self, to: Nodes, hands_over: bool) {
        let from = self.origin().clone();
        let stays =
            |node: &&NodeId| !to.contains(node) && (from.contains(node) || self.may_lead(**node));
        self.replicas = to.iter().chain(self.replicas.iter().filter(stays)).copied().collect();
        self.moving = Some(Box::new(Move { from, to, hands_over }));
        self.finish_move();
    }

    /// Ends a move whose new replicas are in sync, unless that would leave fewer in sync than before.
    pub fn finish_move(&mut self) {
        let Some(Move { from, to, hands_over }) = self.moving.as_deref().cloned() else { return };
        let in_sync = |nodes: &Nodes| {
            Nodes::from_iter(nodes.iter().copied().filter(|it| self.in_sync.contains(it)))
        };
        let (kept, before) = (in_sync(&to), in_sync(&from).len());
        let has_all = to.iter().all(|node| from.contains(node) || kept.contains(node));
        let drops_none = self.replicas.len() == to.len();
        let is_safe = !self.is_recovering && before.min(to.len()).max(1) <= kept.len();
        if !(has_all && (drops_none || is_safe)) {
            return;
        }
        let successor = kept.first().copied().filter(|first| {
            self.leader.is_some_and(|it| {
                !to.contains(&it) || hands_over && it != *first && *first == to[0]
            })
        });
        self.eligible.retain(|node| to.contains(node));
        (self.replicas, self.in_sync, self.moving) = (to, kept, None);
        successor.into_iter().for_each(|node| self.elect(node));
    }
}
