//! A log's share of the disk budget.
//!
//! Appends are counted as they happen. Whenever other files come or go, the folder is weighed afresh.

use tierlog_protocol::Moment;
use tierlog_protocol::batch::Header;

use super::compaction::DRAFT_FILE;
use super::{Log, State};
use crate::disk::BLOCK_BYTES;
use crate::fault::Fault;
use crate::plan::{Holding, Relief};
use crate::segment::files::{LOG_SUFFIX, Stem};
use crate::space::Standing;

/// The folder's own block, and the unused ends of the newest file and of its sidecar.
const SLACK_BYTES: u64 = 3 * BLOCK_BYTES as u64;

impl Log {
    /// Takes the space for `size` bytes that begin with `batch` out of the budget, and returns how much that is.
    pub(super) fn claim(
        &self,
        state: &State,
        batch: Header<'_>,
        size: usize,
    ) -> Result<u64, Fault> {
        let standing = match state.config.standing {
            _ if batch.is_control() => Standing::Vital,
            Standing::Tenant if !state.can_upload() => Standing::Stuck,
            standing => standing,
        };
        let bytes = size as u64 + if state.active.summary.is_empty() { SLACK_BYTES } else { 0 };
        let claimed = self.shared.space.claim(bytes, standing);
        claimed.inspect_err(|_| self.shared.stats.refused_appends.add(1)).map(|()| bytes)
    }

    /// Call with `maintaining` held.
    pub(super) fn weigh(&self) {
        let growing = self.state.lock().active.summary.start;
        let files = match self.shared.disk.sizes(&self.shared.files.dir(self.id)) {
            Ok(files) if !files.is_empty() => files,
            Ok(_) => return,
            Err(error) => return tracing::warn!(partition = %self, "{error}"),
        };
        // A draft has a loan of its own, and the files that may grow meanwhile go by their marks.
        let is_settled = |name: &str| {
            let stem = Stem::parse(name, LOG_SUFFIX);
            name != DRAFT_FILE && stem.is_none_or(|stem| stem.base < growing.offset)
        };
        let settled: u64 = files.iter().filter(|file| is_settled(&file.0)).map(|file| file.1).sum();
        let mut state = self.state.lock();
        let footprint = settled + state.end().bytes_since(growing) + SLACK_BYTES;
        self.shared.space.reweigh(std::mem::replace(&mut state.footprint, footprint), footprint);
    }

    /// The log's folder is gone.
    pub(crate) fn release_footprint(&self) {
        self.shared.space.reweigh(std::mem::take(&mut self.state.lock().footprint), 0);
    }

    /// Also returns how many bytes are on their way off the disk already.
    pub(crate) fn holding(&self, with_segments: bool) -> (Holding, u64) {
        let state = self.state.lock();
        if state.halted.is_some() || state.config.is_pinned() {
            return Default::default();
        }
        let uploaded = state.local().take_while(|segment| {
            with_segments && !segment.is_empty() && segment.end <= state.tiered_end
        });
        let (leaving, uploaded): (Vec<_>, _) =
            uploaded.copied().partition(|segment| segment.end <= state.condemned);
        let if_movable = |bytes| if state.can_upload() { bytes } else { 0 };
        // Only a leader decides where a segment ends.
        let active_bytes =
            if_movable(state.active.summary.size() as u64 * u64::from(state.leads()));
        let movable_bytes = if_movable(state.footprint);
        (
            Holding { uploaded, active_bytes, movable_bytes },
            leaving.iter().map(|it| it.size() as u64).sum(),
        )
    }

    pub(crate) fn relieve(&self, Relief { evict_before, seal }: Relief) -> Result<(), Fault> {
        let mut state = self.writable()?;
        // Compaction may have replaced those segments since they were counted.
        let evictable = state.local().map(|segment| segment.end);
        let limit = evict_before.min(state.tiered_end);
        let end = evictable.take_while(|&end| end <= limit).last().unwrap_or_default();
        state.condemned = state.condemned.max(end);
        drop(state);
        self.tend_at(Moment::MIN);
        if seal { self.seal() } else { Ok(()) }
    }
}

impl State {
    fn can_upload(&self) -> bool {
        let is_held = |open| open < self.active.summary.start;
        self.config.tiered && !self.history.producers.first_open().is_some_and(is_held)
    }
}
