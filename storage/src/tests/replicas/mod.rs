//! Three replicas of one log, with the metadata and the network played by hand.

mod cases;
mod seeded;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tierlog_protocol::batch::BatchBuilder;
use tierlog_protocol::{LeaderEpoch, NodeId, PartitionId};

use super::keyed::with_records;
use super::rig::{Rig, START};
use crate::*;

#[derive(Clone, Debug, Default)]
struct CurrentEpoch(Arc<AtomicI32>);

#[async_trait]
impl Tenure for CurrentEpoch {
    async fn confirm(&self, _: PartitionId, epoch: LeaderEpoch) -> Result<(), Fault> {
        (self.0.load(Ordering::Relaxed) == epoch.get()).then_some(()).ok_or(Fault::NotLeader)
    }
}

/// Each broker knows the metadata as of when it was last [informed](Self::inform).
struct Trio {
    /// By follower. They come first, so as to be dropped before their logs.
    links: [Option<(Feed, Intake)>; 3],
    rigs: [Rig; 3],
    believed_leaders: [usize; 3],
    leader: usize,
    epoch: CurrentEpoch,
    took_over_in: Option<LeaderEpoch>,
    in_sync: BTreeSet<usize>,
}

impl Trio {
    /// Broker 0 leads, and all are in sync.
    fn new(config: LogConfig) -> Self {
        let first = Rig::new(&[config]);
        let mut trio = Self {
            links: Default::default(),
            rigs: [first.sibling(), first.sibling(), first.sibling()],
            believed_leaders: [0; 3],
            leader: 0,
            epoch: CurrentEpoch::default(),
            took_over_in: None,
            in_sync: [0, 1, 2].into(),
        };
        (0..3).for_each(|node| trio.start(node));
        trio.inform_all();
        trio
    }

    fn epoch(&self) -> LeaderEpoch {
        LeaderEpoch::new(self.epoch.0.load(Ordering::Relaxed)).unwrap()
    }

    fn log(&self, node: usize) -> Arc<Log> {
        self.rigs[node].log(0)
    }

    fn start(&mut self, node: usize) {
        for follower in (0..3).filter(|&it| it == node || self.believed_leaders[it] == node) {
            self.links[follower] = None;
        }
        let rig = &mut self.rigs[node];
        rig.specs[0].role = Role::Follower;
        rig.start().unwrap();
        rig.storage().set_tenure(self.epoch.clone());
    }

    fn wipe(&mut self, node: usize) {
        self.in_sync.remove(&node);
        self.rigs[node] = self.rigs[node].sibling();
        self.start(node);
    }

    /// Only the new leader hears of it.
    fn elect(&mut self, node: usize) {
        self.epoch.0.fetch_add(1, Ordering::Relaxed);
        if std::mem::replace(&mut self.leader, node) != node {
            self.took_over_in = Some(self.epoch());
        }
        self.inform(node);
    }

    fn inform(&mut self, node: usize) {
        let others = |nodes: &BTreeSet<usize>| {
            nodes.iter().filter(|it| **it != node).map(|it| NodeId(*it as i32)).collect()
        };
        let (followers, in_sync) = (others(&[0, 1, 2].into()), others(&self.in_sync));
        let quorum =
            Quorum { followers, in_sync, can_commit: true, took_over_in: self.took_over_in };
        let (epoch, spec) = (self.epoch(), &mut self.rigs[node].specs[0]);
        if std::mem::replace(&mut spec.epoch, epoch) != epoch {
            self.links[node] = None;
        }
        spec.role = if node == self.leader { Role::Leader(quorum) } else { Role::Follower };
        self.believed_leaders[node] = self.leader;
        self.log(node);
    }

    fn inform_all(&mut self) {
        (0..3).for_each(|node| self.inform(node));
    }

    /// Appends `key=value` records, and makes them durable on `node` alone.
    fn write(&self, node: usize, records: &str) -> (Term, Appended) {
        let (term, batch) =
            (self.log(node).term(), with_records(BatchBuilder::new(START), records));
        let appended = term.append(START, batch).unwrap();
        self.rigs[node].commit_all().unwrap();
        (term, appended)
    }

    /// Moves one shipment to `follower`. Returns whether there was one.
    fn ship(&mut self, follower: usize) -> Result<bool, Fault> {
        let (feed, intake) = match self.links[follower].take() {
            Some(link) => link,
            None => self.connect(follower)?,
        };
        let (mut feed, mut cargo) = (feed, Cargo::default());
        let ready = feed.next_from_disk(&mut cargo)?;
        let bytes = Bytes::copy_from_slice(cargo.bytes());
        let mend = if let Ready::Shipment(shipment) = ready {
            intake.take(shipment, &bytes)?
        } else {
            None
        };
        match (mend, &self.rigs[follower]) {
            (Some(mend), rig) => rig.drive(rig.storage().mend(intake, mend, bytes))?,
            (None, _) => self.links[follower] = Some((feed, intake)),
        }
        Ok(ready != Ready::Nothing)
    }

    fn connect(&self, follower: usize) -> Result<(Feed, Intake), Fault> {
        let (epoch, bell) = (self.rigs[follower].specs[0].epoch, || Bell::new(&Arc::default(), 0));
        let (intake, position) = self.log(follower).follow(epoch, bell())?;
        let term = Term::new(self.log(self.believed_leaders[follower]), epoch);
        Ok((term.feed(NodeId(follower as i32), 0, position, bell())?, intake))
    }

    fn report(&self, follower: usize) {
        if let Some((feed, intake)) = &self.links[follower]
            && let Ok(progress) = intake.progress()
        {
            feed.confirm(progress, false);
        }
    }

    /// Brings `follower` up to its leader, and tells that so.
    fn catch_up(&mut self, follower: usize) {
        for _ in 0..2 {
            let idle = (0..10_000).position(|_| !self.ship(follower).unwrap());
            assert!(idle.is_some(), "broker {follower} never catches up");
            self.rigs[follower].commit_all().unwrap();
            self.report(follower);
        }
    }

    /// Adds the followers that have caught up to the in-sync set.
    fn admit(&mut self) {
        let term = self.log(self.leader).term();
        let review = term.review(Duration::MAX, |_, _| true);
        self.in_sync.extend(review.joining.iter().map(|(node, _)| node.0 as usize));
        self.inform(self.leader);
        term.conclude(&review);
    }

    /// Leaves all three informed, equal and in sync.
    fn settle(&mut self) {
        self.links = Default::default();
        self.inform_all();
        self.rigs[self.leader].commit_all().unwrap();
        let followers = [1, 2].map(|step| (self.leader + step) % 3);
        [followers, followers].concat().into_iter().for_each(|follower| self.catch_up(follower));
        self.admit();
        assert_eq!(self.in_sync.len(), 3);
    }

    /// Every readable record of a replica, as `key=value`.
    fn values(&self, node: usize) -> Vec<String> {
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        let records = self.rigs[node].committed(0).unwrap().into_iter();
        records
            .map(|it| format!("{}={}", text(&it.key), text(&it.value.unwrap_or_default())))
            .collect()
    }
}
