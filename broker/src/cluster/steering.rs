//! What the controller makes of an image: who leads, who has dropped out, and which replicas move.
//!
//! It does no I/O and remembers nothing, so a new controller carries on where the last one stopped.

use std::collections::{BTreeMap, HashMap};

use tierlog_protocol::{NodeId, PartitionId, TopicId};
use tierlog_settings::{Settings, TopicSettings};

use crate::internal::{self, BESIDE_USAGE, USAGE};
use crate::metadata::{Data, Image, Nodes, Partition, Planner, Topic, Write};

/// An election that goes to the replica with the most records.
#[derive(Debug, PartialEq, Eq)]
pub struct Contest {
    pub partition: PartitionId,
    pub candidates: Nodes,
    /// Whether a replica that could beat them all is still down.
    pub lacks_one: bool,
}

pub struct Steering<'a> {
    image: &'a Image,
    settings: &'a Settings,
    /// Whether leadership goes back to preferred replicas.
    pub balances: bool,
    /// Of earlier contests.
    pub winners: HashMap<PartitionId, NodeId>,
    pub contests: Vec<Contest>,
    /// How many partitions each broker has lost to others by going down.
    pub failovers: BTreeMap<NodeId, usize>,
    brokers: Planner,
    /// With the loads counted, once they are needed.
    planner: Option<Planner>,
    rules: Option<(TopicId, TopicSettings)>,
}

impl<'a> Steering<'a> {
    pub fn new(image: &'a Image, settings: &'a Settings) -> Self {
        let ((winners, contests, failovers), brokers) =
            (Default::default(), Planner::new(image, 0));
        Self {
            image,
            settings,
            balances: false,
            winners,
            contests,
            failovers,
            brokers,
            planner: None,
            rules: None,
        }
    }

    pub fn writes(&mut self) -> Vec<Write> {
        self.image.edit_all_partitions(|topic, id, partition| self.steer(topic, id, partition))
    }

    pub fn steer(&mut self, topic: &Topic, id: PartitionId, partition: &mut Partition) {
        self.drop_absent(partition);
        if partition.leader.is_none() {
            self.fill_vacancy(topic, id, partition);
        }
        self.relocate(topic, id, partition);
        partition.finish_move();
        let wanted = match self.books(topic) {
            Some(usage) => usage.leader,
            None => {
                Some(partition.replicas[0]).filter(|_| self.balances && partition.moving.is_none())
            }
        };
        if let Some(wanted) =
            wanted.filter(|it| partition.leader != Some(*it) && !partition.is_recovering)
            && partition.in_sync.contains(&wanted)
            && self.image.is_serving(wanted)
        {
            partition.elect(wanted);
        }
    }

    /// A broker that is stopping stays for as long as no other could take over.
    fn drop_absent(&self, partition: &mut Partition) {
        let has_heir = partition.in_sync.iter().any(|&node| self.image.is_serving(node));
        for node in partition.in_sync.clone() {
            if !self.image.is_up(node) || has_heir && !self.image.is_serving(node) {
                partition.drop_out(node, Data::Kept);
            }
        }
    }

    fn fill_vacancy(&mut self, topic: &Topic, id: PartitionId, partition: &mut Partition) {
        let (image, last) = (self.image, partition.last_leader);
        let among = |nodes: &Nodes| {
            Nodes::from_iter(
                partition
                    .replicas
                    .iter()
                    .copied()
                    .filter(|it| nodes.contains(it) && image.is_up(*it)),
            )
        };
        let (in_sync, eligible, any) =
            (among(&partition.in_sync), among(&partition.eligible), among(&partition.replicas));
        let beside_books =
            self.books(topic).and_then(|usage| usage.leader).filter(|it| in_sync.contains(it));
        let is_sole = partition.replicas.len() == 1;
        let winner = match (beside_books.or(in_sync.first().copied()), eligible.first()) {
            (Some(node), _) => Some(node),
            // What was only cached may have gone with a restart, and from some replicas more than from others.
            (None, Some(_)) if !is_sole && self.rules(topic).write_caching => {
                let lacks_one = eligible.len() < partition.eligible.len();
                self.contest(id, eligible, lacks_one).inspect(|_| partition.is_recovering = true)
            }
            (None, Some(&node)) => Some(node),
            // An only replica that has lost its disk has the bucket to go on from, and nothing to wait for.
            (None, None) if is_sole || self.rules(topic).elects_uncleanly => {
                self.contest(id, any, false)
            }
            (None, None) => None,
        };
        let Some(winner) = winner else { return };
        partition.elect(winner);
        if winner != last && image.presence(last).is_none_or(|it| !it.is_stopping) {
            *self.failovers.entry(last).or_default() += 1;
        }
    }

    fn contest(
        &mut self,
        partition: PartitionId,
        candidates: Nodes,
        lacks_one: bool,
    ) -> Option<NodeId> {
        let winner = self.winners.get(&partition).copied().filter(|it| candidates.contains(it));
        if winner.is_some() || candidates.is_empty() || candidates.len() == 1 && !lacks_one {
            return winner.or(candidates.first().copied());
        }
        self.contests.push(Contest { partition, candidates, lacks_one });
        None
    }

    /// Internal topics grow with the cluster, and every topic leaves a broker that is being drained.
    fn relocate(&mut self, topic: &Topic, id: PartitionId, partition: &mut Partition) {
        let (target, is_internal) =
            (partition.target().clone(), internal::is_internal(&topic.name));
        let wanted = match self.books(topic) {
            Some(usage) => usage.target().clone(),
            None => {
                let grown =
                    if is_internal { internal::REPLICAS.min(self.brokers.brokers_up()) } else { 0 };
                if grown <= target.len() && target.iter().all(|&node| self.brokers.has(node)) {
                    return;
                }
                let planner = self.planner.get_or_insert_with(|| Planner::loaded(self.image));
                let mut wanted = planner.refill(&target, target.len().max(grown));
                if target.len() < wanted.len() {
                    wanted.sort_unstable();
                    // Leaders take turns, and so do their heirs.
                    let (index, count) = (id.index as usize, wanted.len());
                    wanted.rotate_left(index % count);
                    wanted[1..].rotate_left(index / count % (count - 1));
                }
                wanted
            }
        };
        let is_enough = if is_internal { !wanted.is_empty() } else { target.len() <= wanted.len() };
        if is_enough && wanted != target {
            partition.move_to(wanted, is_internal && self.books(topic).is_none());
        }
    }

    /// The ledger's partition, if `topic` stays with that.
    fn books(&self, topic: &Topic) -> Option<&'a Partition> {
        BESIDE_USAGE.contains(&&*topic.name).then(|| self.image.topic(USAGE)?.partitions.first())?
    }

    fn rules(&mut self, topic: &Topic) -> &TopicSettings {
        self.rules.take_if(|(id, _)| *id != topic.id);
        let settings =
            || self.settings.with_dynamic(self.image.dynamic(NodeId(self.settings.node_id)));
        &self.rules.get_or_insert_with(|| (topic.id, settings().topic(&topic.overrides))).1
    }
}
