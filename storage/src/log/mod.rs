//! One partition's log.
//!
//! Its marks keep this order, and none moves back unless the log is mended:
//!
//! ```text
//! start, local start <= high watermark <= durable <= end    consumers read up to the high watermark
//!        local start <= synced                    <= end    the journal holds what lies beyond synced
//! ```

mod append;
mod audit;
mod backlog;
mod compaction;
mod feed;
mod flush;
mod follow;
mod footprint;
mod inherit;
mod mend;
mod outline;
mod pieces;
mod prospect;
mod read;
mod recall;
mod recovery;
mod remote;
mod restore;
mod rewrite;
mod role;
mod search;
mod transactions;
mod trim;
mod upload;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::Mutex;
use tierlog_protocol::{LeaderEpoch, Moment, Offset, PartitionId};
use tokio::sync::Notify;

use crate::LogConfig;
use crate::bell::Bell;
use crate::fault::Fault;
use crate::history::{Epochs, History};
use crate::mark::{Bounds, Mark};
use crate::meter::{Levels, Meter, Tally};
use crate::segment::files::{SegmentId, Stem};
use crate::segment::{Active, Sealed, Summary};
use crate::store::Shared;
use crate::tier::Manifest;

pub use append::{AppendError, Appended, Term};
pub use audit::{Checked, Inventory};
pub use backlog::{Backlog, Goal, Hold};
pub use feed::{Cargo, Feed, Ready, Shipment};
pub use flush::Flush;
pub use follow::{Intake, Position, Progress};
pub use mend::Mend;
pub use outline::{Loss, Outline};
pub use prospect::Next;
pub use read::{Fetched, Isolation, Local, Read, ReadError};
pub use role::{Quorum, Review, Role};
pub use search::Found;

/// What the cluster's metadata says about a log.
#[derive(Clone, Debug)]
pub struct LogSpec {
    pub id: PartitionId,
    /// The topic's name, for messages.
    pub label: Arc<str>,
    pub config: Arc<LogConfig>,
    pub epoch: LeaderEpoch,
    pub role: Role,
    pub created: Moment,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watermarks {
    pub start: Offset,
    /// Where `read_committed` consumers stop: every transaction before this has its outcome.
    pub stable: Offset,
    /// One past the last record that consumers may read.
    pub high: Offset,
}

impl Watermarks {
    /// Where a reader must stop.
    pub fn limit(self, isolation: Isolation) -> Offset {
        if isolation == Isolation::Committed { self.stable } else { self.high }
    }
}

/// A log at a glance.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub watermarks: Watermarks,
    pub end: Offset,
    /// The first readable offset on disk.
    pub local_start: Offset,
    /// When the oldest byte that is not in the bucket should go there, at the latest.
    pub upload_due: Option<Moment>,
}

pub struct Log {
    id: PartitionId,
    label: Arc<str>,
    shared: Arc<Shared>,
    meter: Meter,
    state: Mutex<State>,
    /// Held while syncing or removing files. Taken before `state`.
    maintaining: Mutex<()>,
    /// Held from choosing new bounds until they apply, and while compaction replaces segments.
    reshaping: tokio::sync::Mutex<()>,
    uploader: tokio::sync::Mutex<upload::Uploader>,
    /// The bytes that it has appended as a leader, in this run.
    written: AtomicU64,
    /// When upkeep should next look at this log, in milliseconds.
    due: AtomicI64,
}

struct State {
    config: Arc<LogConfig>,
    epoch: LeaderEpoch,
    role: Role,
    /// While it leads.
    office: Option<role::Office>,
    /// While it follows: who reports its progress.
    fetcher: Option<Arc<Bell>>,
    /// What its leader last said. What this says of the manifest is kept true by a leader too.
    news: follow::News,
    /// How many bytes it has of a compacted segment that its leader is sending.
    copied: Option<(Summary, usize)>,
    mending: Option<mend::Mending>,
    /// Why the log serves nothing.
    halted: Option<Fault>,

    bounds: Bounds,
    high_watermark: Mark,
    /// The end of what this replica vouches for: what is synced or journaled, or else is cached.
    durable: Mark,
    /// The end of the last append that went to the journal.
    journaled: Mark,
    synced: Mark,
    /// The end of what the disk has been asked to start writing.
    written_back: Mark,
    /// The segments before this are synced, and so is the file that shows them to be sealed.
    sealed_on_disk: Mark,
    /// The end of what a sidecar describes.
    described: Mark,
    /// What precedes this may have come back from the disk, and is checked before it is served.
    suspect: Mark,
    /// The segments before this are all tiered, and must leave the disk: for space, or for damage.
    condemned: Mark,

    sealed: VecDeque<Sealed>,
    active: Active,
    /// Segments that were trimmed or replaced, and whose files are still there.
    dropped: Vec<Stem>,
    /// What compaction has saved in the readable segments, and in those on disk.
    saved: (i64, i64),
    history: History,
    /// The start of each transaction whose marker is not committed yet, and that marker's end.
    ending: VecDeque<(Mark, Mark)>,
    /// `None` until it has been read from the bucket, when the copy on disk is of no use.
    manifest: Option<Arc<Manifest>>,
    /// The end of the leading segments that the manifest lists just as they are on disk.
    tiered_end: Mark,
    /// Whether the bucket's metadata describes the partition. Nothing is uploaded before that.
    announced: bool,
    /// A start that a flush wants in the manifest.
    flushed_start: Mark,
    /// The last start that a caller asked for, as opposed to retention, or else the run's first.
    requested_start: Offset,
    /// Whether retention has changed since the last manifest. Whoever changed it expects to see it work.
    has_new_retention: bool,
    /// The objects before this include a damaged one.
    mergeable_from: Offset,
    /// Why the last round in the bucket failed.
    trouble: Option<Fault>,
    /// What the log counts for in the disk budget.
    footprint: u64,

    /// Writers, each waiting for the high watermark to reach an offset.
    writers: Vec<(Offset, Waker)>,
    /// Readers, waiting for it to move at all.
    readers: Vec<Weak<Notify>>,
}

impl State {
    fn empty(spec: &LogSpec, bounds: Bounds, end: Mark) -> Self {
        Self {
            config: spec.config.clone(),
            epoch: spec.epoch,
            role: Role::Follower,
            office: None,
            fetcher: None,
            news: Default::default(),
            copied: None,
            mending: None,
            halted: None,
            bounds,
            high_watermark: end,
            durable: end,
            journaled: end,
            synced: end,
            written_back: end,
            sealed_on_disk: end,
            described: end,
            suspect: end,
            condemned: Mark::default(),
            sealed: VecDeque::new(),
            active: Active::new(end),
            dropped: Vec::new(),
            saved: (0, 0),
            history: History::default(),
            ending: VecDeque::new(),
            manifest: Some(Arc::default()),
            tiered_end: Mark::default(),
            announced: false,
            flushed_start: Mark::default(),
            requested_start: bounds.start.offset,
            has_new_retention: false,
            mergeable_from: Offset::ZERO,
            trouble: None,
            footprint: 0,
            writers: Vec::new(),
            readers: Vec::new(),
        }
    }

    fn require_serving(&self) -> Result<(), Fault> {
        self.halted.clone().or(self.mending.as_ref().map(|_| Fault::NotLeader)).map_or(Ok(()), Err)
    }

    /// With the epoch of a leader that has written nothing yet.
    fn epochs(&self) -> Cow<'_, Epochs> {
        let mut epochs = Cow::Borrowed(&self.history.epochs);
        if self.leads() && epochs.latest() < Some(self.epoch) {
            epochs.to_mut().begin(self.epoch, self.end().offset);
        }
        epochs
    }

    fn end(&self) -> Mark {
        self.active.summary.end
    }

    fn watermarks(&self) -> Watermarks {
        Watermarks {
            start: self.bounds.start.offset,
            stable: self.stable().offset,
            high: self.high_watermark.offset,
        }
    }

    /// The segments on disk, oldest first.
    fn local(&self) -> impl DoubleEndedIterator<Item = &Summary> {
        self.sealed.iter().map(|sealed| &sealed.summary).chain([&self.active.summary])
    }

    /// The sealed segment that holds `offset`, which is not before the local start.
    fn sealed_at(&self, offset: Offset) -> Option<&Sealed> {
        self.sealed.get(self.sealed.partition_point(|sealed| sealed.summary.end.offset <= offset))
    }

    /// The sealed segments that end after `mark`, oldest first.
    fn sealed_after(&self, mark: Mark) -> impl Iterator<Item = Summary> {
        let passed = self.sealed.partition_point(|sealed| sealed.summary.end <= mark);
        self.sealed.range(passed..).map(|sealed| sealed.summary)
    }

    fn retained_bytes(&self) -> u64 {
        self.high_watermark.bytes_since(self.bounds.start).saturating_add_signed(-self.saved.0)
    }

    fn fill_in(&self, levels: &mut Levels) {
        levels.compacted = self.config.compaction.is_some();
        levels.offsets = Some((self.bounds.start.offset, self.high_watermark.offset));
        levels.appended = self.high_watermark.bytes;
        levels.retained = self.retained_bytes();
        levels.local = self
            .high_watermark
            .bytes_since(self.bounds.local_start)
            .saturating_add_signed(-self.saved.1);
        let is_known = self.manifest.is_some() || self.news.stored_bytes > 0;
        levels.remote = if is_known { self.news.stored_bytes } else { levels.remote };
    }

    fn wake(&mut self) {
        let reached =
            if self.halted.is_some() { self.end().offset } else { self.high_watermark.offset };
        self.writers
            .extract_if(.., |(end, _)| *end <= reached)
            .for_each(|(_, writer)| writer.wake());
        self.readers
            .drain(..)
            .filter_map(|reader| reader.upgrade())
            .for_each(|reader| reader.notify_one());
    }
}

impl Log {
    pub(crate) fn new(shared: &Arc<Shared>, spec: &LogSpec) -> Arc<Self> {
        Self::with_state(shared, spec, State::empty(spec, Bounds::default(), Mark::default()))
    }

    fn with_state(shared: &Arc<Shared>, spec: &LogSpec, mut state: State) -> Arc<Self> {
        state.begin_epoch(spec.epoch, spec.role.clone(), shared.time.steady());
        state.advance();
        let meter = shared.new_meter(spec.created);
        meter.turn(spec.created, state.metered_epoch());
        Arc::new(Self {
            id: spec.id,
            label: spec.label.clone(),
            shared: shared.clone(),
            meter,
            state: Mutex::new(state),
            maintaining: Mutex::new(()),
            reshaping: tokio::sync::Mutex::default(),
            uploader: tokio::sync::Mutex::default(),
            written: AtomicU64::new(0),
            due: AtomicI64::new(i64::MIN),
        })
    }

    pub fn id(&self) -> PartitionId {
        self.id
    }

    pub fn written_bytes(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// Continues a recovered log's meter from its last checkpoint, if it has one. The meter had
    /// not changed by `unchanged_until`. Call this before anything else changes the log.
    pub fn resume_meter(&self, saved: Option<Tally>, unchanged_until: Moment) {
        let state = self.state.lock();
        let uploaded = state.manifest.as_ref().and_then(|it| it.last()).map(|it| &it.summary);
        let appends = state.local().chain(uploaded).map(|segment| segment.last_append);
        let last_append = appends.max().unwrap_or(Moment::MIN);
        self.meter.resume(saved, |tally| {
            let mut levels = tally.levels();
            // An offline log's marks are only the last checkpoint's, which the meter is ahead of.
            if state.halted.is_none() {
                state.fill_in(&mut levels);
            }
            tally.catch_up(levels, unchanged_until, last_append);
        });
    }

    /// For a member of a cluster, in place of [`Self::resume_meter`].
    pub fn begin_readings(&self) {
        let now = self.shared.time.now();
        self.update_meter(&self.state.lock(), now);
        self.meter.begin_readings(now);
    }

    pub fn status(&self) -> Result<Status, Fault> {
        let state = self.state.lock();
        state.require_serving()?;
        let untiered = state.not_uploaded().next().filter(|_| state.config.tiered);
        Ok(Status {
            watermarks: state.watermarks(),
            end: state.end().offset,
            local_start: state.bounds.local_start.max(state.bounds.start).offset,
            upload_due: untiered.map(|segment| segment.first_append + state.config.tier_max_lag),
        })
    }

    /// The epoch that wrote `offset`, or that will.
    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.state.lock().epochs().at(offset)
    }

    /// The greatest epoch that is not above `asked`, and where it ends.
    pub fn end_of_epoch(&self, asked: LeaderEpoch) -> Result<Option<(LeaderEpoch, Offset)>, Fault> {
        let state = self.state.lock();
        state.require_serving().map(|()| state.end_of_epoch(asked))
    }

    /// Ends the log's service and its retention, because its topic was deleted.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.halted = Some(Fault::Closed);
        state.wake();
        self.meter.end(self.shared.time.now());
    }

    pub(crate) fn configure(&self, LogSpec { config, epoch, role, .. }: LogSpec) {
        let mut state = self.state.lock();
        let changes_policy = state.config.compaction.is_some() != config.compaction.is_some();
        state.has_new_retention |= state.config.retention != config.retention;
        state.config = config;
        self.take_role(&mut state, epoch, role);
        if changes_policy {
            self.update_meter(&state, self.shared.time.now());
        }
        self.tend_at(Moment::MIN);
    }

    /// Takes the log offline until the next start recovers it from disk.
    pub(crate) fn halt(&self, fault: Fault) {
        self.halt_locked(&mut self.state.lock(), fault);
    }

    fn halt_locked(&self, state: &mut State, fault: Fault) {
        if state.require_serving().is_ok() {
            tracing::error!(partition = %self, "the partition is offline: {fault}");
            state.halted = Some(fault);
            state.wake();
        }
    }

    /// Asks upkeep to look at this log no later than `at`.
    pub(crate) fn tend_at(&self, at: Moment) {
        self.due.fetch_min(at.millis(), Ordering::Relaxed);
    }

    /// Whether upkeep should look now. If so, the log is not due again until it asks.
    pub(crate) fn take_if_due(&self, now: Moment) -> bool {
        let take = |due| (due <= now.millis()).then_some(i64::MAX);
        self.due.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }

    fn update_meter(&self, state: &State, now: Moment) {
        if !matches!(state.halted, Some(Fault::Closed)) {
            self.meter.update_for(state.reason_for_start(), now, |levels| state.fill_in(levels));
        }
    }

    /// The topic's segment size, or less if the disk budget is small.
    fn segment_bytes(&self, state: &State) -> u32 {
        state.config.segment_bytes.min(self.shared.space.segment_cap())
    }

    fn segment(&self, stem: Stem) -> SegmentId {
        SegmentId { partition: self.id, stem }
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.label, self.id.index)
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Log({})", self.id)
    }
}
