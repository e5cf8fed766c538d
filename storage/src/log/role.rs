//! Whether a log leads or follows, and where that puts its high watermark.
//!
//! A leader's is the least that any in-sync replica holds durably. A follower's is its leader's, as
//! far as it holds that itself.

use std::sync::Arc;
use std::time::Duration;

use tierlog_protocol::{LeaderEpoch, Moment, NodeId, Offset};

use super::follow::Progress;
use super::{Log, State, Term};
use crate::bell::Bell;
use crate::fault::Fault;
use crate::mark::Mark;
use crate::meter::{Levels, Share};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Leader(Quorum),
    /// Also of a partition that has no leader, or that has moved to other brokers.
    Follower,
}

impl Role {
    /// The leader of a partition that has never had another replica.
    pub const ALONE: Self = Self::Leader(Quorum {
        followers: Vec::new(),
        in_sync: Vec::new(),
        can_commit: true,
        took_over_in: None,
    });
}

/// What the metadata tells a leader of the other replicas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quorum {
    pub followers: Vec<NodeId>,
    pub in_sync: Vec<NodeId>,
    /// If not, the high watermark stands still, so a replica that has dropped out may still lead.
    pub can_commit: bool,
    /// The epoch in which this broker last succeeded another.
    pub took_over_in: Option<LeaderEpoch>,
}

/// A leader's state, for one epoch.
#[derive(Debug)]
pub(super) struct Office {
    /// The log's end when the epoch began.
    pub began: Mark,
    /// Whether every replica that could be elected is known to agree with this one up to `began`.
    /// Until then nothing leaves the disk or goes to the bucket.
    pub is_established: bool,
    /// A replicated epoch begins a segment, so that all replicas have the same segments.
    pub must_roll: bool,
    can_commit: bool,
    pub followers: Vec<Follower>,
}

#[derive(Debug)]
pub(super) struct Follower {
    pub node: NodeId,
    is_in_sync: bool,
    /// The run that has caught up. It may have been added to the in-sync set unheard, so it counts.
    joining: Option<u64>,
    /// The bell of its feed, and the run of its broker that asked for that.
    pub feed: Option<(Arc<Bell>, u64)>,
    pub progress: Option<Progress>,
    /// The log's end at some time, which it has yet to reach.
    goal: (Mark, Moment),
}

/// How a leader would change the in-sync set.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// Each with the run of its broker that has caught up.
    pub joining: Vec<(NodeId, u64)>,
    pub lagging: Vec<NodeId>,
}

impl Follower {
    fn new(node: NodeId, end: Mark, now: Moment) -> Self {
        let (feed, progress, goal) = (None, None, (end, now));
        Self { node, is_in_sync: false, joining: None, feed, progress, goal }
    }

    fn counts(&self) -> bool {
        self.is_in_sync || self.joining.is_some()
    }

    fn holds(&self, mark: Mark) -> bool {
        self.progress.is_some_and(|progress| mark <= progress.durable)
    }

    /// Returns whether it counts from now on, because it holds all that may be `committed`.
    pub fn try_join(&mut self, committed: Mark) -> bool {
        let joins = !self.counts() && self.feed.is_some() && self.holds(committed);
        if joins {
            self.joining = self.feed.as_ref().map(|(_, run)| *run);
        }
        joins
    }
}

impl Office {
    fn heed(&mut self, quorum: &Quorum, end: Mark, now: Moment) {
        self.followers.retain(|follower| quorum.followers.contains(&follower.node));
        for &node in &quorum.followers {
            if self.follower(node).is_none() {
                self.followers.push(Follower::new(node, end, now));
            }
        }
        for follower in &mut self.followers {
            let was_in_sync = follower.is_in_sync;
            follower.is_in_sync = quorum.in_sync.contains(&follower.node);
            if follower.is_in_sync && !was_in_sync {
                (follower.joining, follower.goal) = (None, (end, now));
            }
        }
        self.can_commit = quorum.can_commit;
    }

    pub fn follower(&mut self, node: NodeId) -> Option<&mut Follower> {
        self.followers.iter_mut().find(|follower| follower.node == node)
    }

    /// `None` while nothing can be committed, or an in-sync follower has not been heard.
    fn agreed(&self, durable: Mark) -> Option<Mark> {
        let mut counted = self.followers.iter().filter(|follower| follower.counts());
        let least = |mark: Mark, it: &Follower| Some(mark.min(it.progress?.durable));
        counted.try_fold(durable, least).filter(|_| self.can_commit)
    }

    fn bells(&self) -> impl Iterator<Item = &Bell> {
        self.followers.iter().filter_map(|follower| Some(&*follower.feed.as_ref()?.0))
    }
}

impl State {
    pub(super) fn leads(&self) -> bool {
        self.office.is_some()
    }

    pub(super) fn is_established(&self) -> bool {
        self.office.as_ref().is_some_and(|office| office.is_established)
    }

    /// Whether it leads, and has committed all that an earlier leader can have.
    fn is_current(&self) -> bool {
        self.office.as_ref().is_some_and(|office| office.began <= self.high_watermark)
    }

    pub(super) fn require_term(&self, epoch: LeaderEpoch) -> Result<(), Fault> {
        self.require_serving()?;
        (self.leads() && self.epoch == epoch).then_some(()).ok_or(Fault::NotLeader)
    }

    /// Tells the feeds of a leader, or the fetcher of a follower, to look at once.
    pub(super) fn ring(&self) {
        self.office
            .iter()
            .flat_map(Office::bells)
            .chain(self.fetcher.as_deref())
            .for_each(Bell::ring);
    }

    /// Ends what belonged to the last epoch, and begins `epoch`.
    pub(super) fn begin_epoch(&mut self, epoch: LeaderEpoch, role: Role, now: Moment) {
        self.ring();
        let (end, has_led) = (self.end(), self.office.take().is_some());
        (self.epoch, self.fetcher, self.news.high) = (epoch, None, self.high_watermark);
        if has_led {
            self.news = self.own_news();
            self.forget_manifest();
        }
        if let Role::Leader(quorum) = &role {
            let must_roll = !quorum.followers.is_empty() || quorum.took_over_in == Some(epoch);
            let followers = Vec::new();
            let mut office = Office {
                began: end,
                is_established: false,
                must_roll,
                can_commit: false,
                followers,
            };
            office.heed(quorum, end, now);
            self.office = Some(office);
            self.doubt_manifest(quorum.took_over_in);
        }
        self.role = role;
        self.writers.drain(..).for_each(|(_, writer)| writer.wake());
    }

    /// Returns whether the high watermark has moved, or the leader become established.
    pub(super) fn advance(&mut self) -> bool {
        let (agreed, mut is_news) = match &self.office {
            Some(office) => (office.agreed(self.durable), false),
            None => (Some(self.news.high.min(self.durable)), false),
        };
        let Some(agreed) = agreed else { return false };
        if let Some(office) = self.office.as_mut().filter(|it| !it.is_established) {
            office.is_established = office.began <= agreed;
            is_news = office.is_established;
        }
        is_news |= self.high_watermark < agreed;
        self.high_watermark = self.high_watermark.max(agreed);
        while self.ending.pop_front_if(|(_, marker)| *marker <= agreed).is_some() {}
        is_news
    }

    /// The epoch that the meter's readings speak for. A leader that is not established may yet find
    /// that the bucket has more than it does.
    pub(super) fn metered_epoch(&self) -> Option<LeaderEpoch> {
        (self.is_current() && self.is_established()).then_some(self.epoch)
    }
}

impl Log {
    /// Whether it is the leader, in whichever epoch.
    pub fn leads(&self) -> bool {
        self.state.lock().leads()
    }

    /// Only a leader counts what there is once, so that the levels of all replicas add up.
    pub fn own_levels(&self) -> Levels {
        if self.leads() { Share::Whole } else { Share::Replica }.of_levels(self.meter.levels())
    }

    pub(super) fn take_role(&self, state: &mut State, epoch: LeaderEpoch, role: Role) {
        if let Some(mending) = &mut state.mending {
            return mending.next = (epoch, role);
        }
        let (now, end) = (self.shared.time.steady(), state.end());
        match (&mut state.office, &role) {
            _ if state.epoch == epoch && state.role == role => return,
            (Some(office), Role::Leader(quorum)) if state.epoch == epoch => {
                office.heed(quorum, end, now);
                state.role = role;
            }
            _ => self.change_office(state, epoch, role),
        }
        self.raise_high_watermark(state, self.shared.time.now());
    }

    pub(super) fn change_office(&self, state: &mut State, epoch: LeaderEpoch, role: Role) {
        let now = self.shared.time.now();
        self.meter.turn(now, None);
        state.begin_epoch(epoch, role, self.shared.time.steady());
        state.wake();
        self.update_meter(state, now);
        self.meter.turn(now, state.metered_epoch());
    }

    /// Call whenever what this replica or a follower holds has grown.
    pub(super) fn raise_high_watermark(&self, state: &mut State, now: Moment) {
        let (was_metered, was_established) = (state.metered_epoch(), state.is_established());
        if !state.advance() {
            return;
        }
        self.update_meter(state, now);
        if state.metered_epoch() != was_metered {
            self.meter.turn(now, state.metered_epoch());
        }
        if state.is_established() != was_established || state.bounds.start < state.news.start {
            self.tend_at(now);
        }
        state.wake();
        state.office.iter().flat_map(Office::bells).for_each(Bell::ring_softly);
    }
}

impl Term {
    /// Whether the high watermark has reached this epoch's start. Before that, it may be lower than
    /// one that a client has seen.
    pub fn is_current(&self) -> bool {
        self.lock().is_ok_and(|state| state.is_current())
    }

    /// Finds the followers that have caught up, and those that have not for `max_lag`. The first
    /// count as in sync until [`Self::conclude`]. `is_welcome` is given a node and its run.
    pub fn review(&self, max_lag: Duration, is_welcome: impl Fn(NodeId, u64) -> bool) -> Review {
        let (mut review, now) = (Review::default(), self.shared.time.steady());
        let Ok(mut state) = self.lock() else { return review };
        let (end, high) = (state.end(), state.high_watermark);
        let Some(office) = &mut state.office else { return review };
        for follower in &mut office.followers {
            if follower.holds(follower.goal.0) {
                follower.goal = (end, now);
            }
            let run = follower.feed.as_ref().map(|(_, run)| *run);
            if run.is_some_and(|run| is_welcome(follower.node, run)) {
                follower.try_join(high.max(office.began));
            }
            if let Some(run) = follower.joining {
                review.joining.push((follower.node, run));
            } else if follower.is_in_sync && max_lag < now.since(follower.goal.1) {
                review.lagging.push(follower.node);
            }
        }
        review
    }

    /// Call once the log has been told whatever came of a review.
    pub fn conclude(&self, review: &Review) {
        let Ok(mut state) = self.lock() else { return };
        for &(node, _) in &review.joining {
            if let Some(follower) = state.office.as_mut().and_then(|office| office.follower(node)) {
                follower.joining = None;
            }
        }
        self.raise_high_watermark(&mut state, self.shared.time.now());
    }

    /// Whether every in-sync follower has dropped what precedes `start`.
    pub fn followers_start_at(&self, start: Offset) -> Result<bool, Fault> {
        let state = self.lock()?;
        let mut in_sync =
            state.office.iter().flat_map(|it| &it.followers).filter(|it| it.is_in_sync);
        Ok(in_sync.all(|it| it.progress.is_some_and(|progress| start <= progress.start)))
    }

    /// An in-sync follower that `is_near`, and has `offset` on its disk.
    pub fn follower_with(
        &self,
        offset: Offset,
        is_near: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        let state = self.lock().ok()?;
        let has =
            |it: Progress| (it.local_start.max(it.start)..=it.durable.offset).contains(&offset);
        let mut followers = state.office.iter().flat_map(|office| &office.followers);
        let serves =
            |it: &&Follower| it.is_in_sync && it.feed.is_some() && it.progress.is_some_and(has);
        followers.find(|it| serves(it) && is_near(it.node)).map(|it| it.node)
    }
}
