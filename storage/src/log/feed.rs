//! A leader's side of replication: what to send a follower next.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::{self, Header};
use tierlog_protocol::{LeaderEpoch, NodeId, Offset};

use super::follow::{News, Position, Progress};
use super::{Mend, State, Term};
use crate::bell::Bell;
use crate::fault::Fault;
use crate::mark::{Bounds, Mark};
use crate::segment::Summary;
use crate::segment::files::{SIDECAR_SUFFIX, Stem};
use crate::segment::sidecar::{Sidecar, if_intact};

const SHIPMENT_BYTES: usize = 512 << 10;
const NEWS_BYTES: u64 = 1 << 20;
const PIECE_BYTES: usize = 4 << 20;
/// What was written longer ago than this may have left the page cache.
const WARM_BYTES: u64 = 64 << 20;
/// A follower that lacks more of what is in the bucket skips it, and starts afresh behind it.
const MAX_REDUNDANT_BYTES: u64 = 256 << 20;

/// What a follower is sent, beside any bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shipment {
    /// Whole batches from `at` on, in the segment that starts at `segment`.
    Batches {
        segment: Mark,
        at: Mark,
    },
    News(News),
    /// The feed ends with this. The follower asks for another once it has mended its log.
    Mend(Mend),
}

/// The bytes of shipments, end to end.
#[derive(Debug, Default)]
pub struct Cargo {
    /// Only ever grows, so that it is not zeroed for each use.
    buffer: Vec<u8>,
    used: usize,
}

impl Cargo {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.used]
    }

    pub fn clear(&mut self) {
        self.used = 0;
    }

    fn room(&mut self, length: usize) -> &mut [u8] {
        self.buffer.resize(self.buffer.len().max(self.used + length), 0);
        &mut self.buffer[self.used..][..length]
    }

    fn push(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.used += bytes.len();
    }
}

/// What a feed has for its follower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ready {
    Nothing,
    /// Its bytes have been added to the cargo.
    Shipment(Shipment),
    /// Something that takes the disk: call [`Feed::next_from_disk`] where that may block.
    OnDisk,
}

enum Plan {
    Nothing,
    Tell(Shipment),
    Copy { segment: Summary, is_warm: bool },
    Restart(Bounds),
    CopyCleaned(Summary),
}

/// One follower's place in a leader's log. Its bell rings when there may be more to send.
#[derive(Debug)]
pub struct Feed {
    term: Term,
    node: NodeId,
    bell: Arc<Bell>,
    asked: Position,
    sent: Mark,
    told: Option<News>,
    /// Whether the follower's log is known to be a prefix of the leader's.
    is_accepted: bool,
    has_ended: bool,
}

impl Term {
    /// Replaces any earlier feed of `node`, whose broker is in the run `run`.
    pub fn feed(
        &self,
        node: NodeId,
        run: u64,
        asked: Position,
        bell: Arc<Bell>,
    ) -> Result<Feed, Fault> {
        let mut state = self.lock()?;
        let follower = state.office.as_mut().and_then(|office| office.follower(node));
        let follower = follower.ok_or(Fault::NotLeader)?;
        (follower.feed, follower.progress) = (Some((bell.clone(), run)), None);
        let (term, sent) = (self.clone(), asked.end);
        Ok(Feed { term, node, bell, asked, sent, told: None, is_accepted: false, has_ended: false })
    }
}

impl Feed {
    /// Never waits for the disk. It resets the bell.
    pub fn next(&mut self, cargo: &mut Cargo) -> Result<Ready, Fault> {
        self.bell.reset();
        match self.plan()? {
            Plan::Copy { is_warm: false, .. } | Plan::Restart(_) | Plan::CopyCleaned(_) => {
                Ok(Ready::OnDisk)
            }
            plan => self.carry_out(plan, cargo),
        }
    }

    pub fn next_from_disk(&mut self, cargo: &mut Cargo) -> Result<Ready, Fault> {
        self.plan().and_then(|plan| self.carry_out(plan, cargo))
    }

    /// Takes the follower's word. If it `may_join`, returns whether it has just caught up.
    pub fn confirm(&self, progress: Progress, may_join: bool) -> bool {
        let Ok(mut state) = self.term.lock() else { return false };
        let high = state.high_watermark;
        let Some(office) = state.office.as_mut().filter(|_| self.is_accepted) else { return false };
        let committed = high.max(office.began);
        let Some(follower) = office.follower(self.node).filter(|it| self.is_fed_by_this(&it.feed))
        else {
            return false;
        };
        follower.progress = Some(progress);
        let joins = may_join && follower.try_join(committed);
        self.term.raise_high_watermark(&mut state, self.term.shared.time.now());
        joins
    }

    fn is_fed_by_this(&self, feed: &Option<(Arc<Bell>, u64)>) -> bool {
        feed.as_ref().is_some_and(|(bell, _)| Arc::ptr_eq(bell, &self.bell))
    }

    fn plan(&mut self) -> Result<Plan, Fault> {
        if self.has_ended {
            return Ok(Plan::Nothing);
        }
        if !self.is_accepted {
            if let Some(plan) = self.term.lock()?.objection(&self.asked) {
                return Ok(plan);
            }
            self.is_accepted = true;
            self.confirm(self.asked.progress, false);
        }
        Ok(self.term.lock()?.plan_from(self.sent, self.told))
    }

    fn carry_out(&mut self, plan: Plan, cargo: &mut Cargo) -> Result<Ready, Fault> {
        let (before, sent) = (cargo.used, self.sent);
        let loaded = match plan {
            Plan::Nothing => return Ok(Ready::Nothing),
            Plan::Tell(shipment) => Ok(shipment),
            Plan::Copy { segment, .. } => self.load_batches(&segment, cargo),
            Plan::Restart(bounds) => self.load_history(bounds, cargo),
            Plan::CopyCleaned(segment) => self.load_piece(&segment, cargo),
        };
        // A deposed leader may have cut its log meanwhile.
        let shipment = self.term.lock().map(drop).and(loaded);
        let shipment = shipment.inspect_err(|_| (cargo.used, self.sent) = (before, sent))?;
        match shipment {
            Shipment::Batches { .. } => {}
            Shipment::News(news) => self.told = Some(news),
            Shipment::Mend(_) => self.has_ended = true,
        }
        Ok(Ready::Shipment(shipment))
    }

    /// The bytes are copied and not mapped, because those beyond the high watermark may be cut off.
    fn load_batches(&mut self, segment: &Summary, cargo: &mut Cargo) -> Result<Shipment, Fault> {
        let (log, at) = (&*self.term, self.sent);
        let file = log.shared.files.open(log.segment(segment.stem()))?;
        let (position, rest) =
            (at.bytes_since(segment.start), segment.end.bytes_since(at) as usize);
        let mut length = rest.min(SHIPMENT_BYTES);
        file.read_at(cargo.room(length), position)?;
        let first = Header::parse(cargo.room(length)).ok();
        let first = first.filter(|it| it.base_offset() == at.offset && it.size() <= rest);
        let Some(size) = first.map(Header::size) else {
            let misfit =
                format!("no batch begins at byte {position}, where broker {} ends", self.node.0);
            return Err(Fault::damaged(format!("partition {log}"), misfit));
        };
        if length < size {
            length = size;
            file.read_at(cargo.room(length), position)?;
        }
        for header in batch::split(cargo.room(length)).flatten().map(|batch| batch.header) {
            self.sent =
                Mark { offset: header.end_offset(), bytes: self.sent.bytes + header.size() as u64 };
        }
        cargo.used += self.sent.bytes_since(at) as usize;
        Ok(Shipment::Batches { segment: segment.start, at })
    }

    /// The sidecar of the segment before the follower's first has the producers' state there.
    fn load_history(&self, bounds: Bounds, cargo: &mut Cargo) -> Result<Shipment, Fault> {
        let (log, start) = (&*self.term, bounds.local_start);
        let on_disk =
            log.state.lock().local().copied().find(|it| it.end == start && !it.is_empty());
        let sidecar = match on_disk {
            Some(segment) => Some(log.sidecar(&segment)?),
            None => {
                let (disk, files) = (&*log.shared.disk, &log.shared.files);
                let names = disk.list(&files.dir(log.id))?;
                let stems = names.iter().filter_map(|name| Stem::parse(name, SIDECAR_SUFFIX));
                let read = |stem| {
                    let path = files.path(log.segment(stem), SIDECAR_SUFFIX);
                    if_intact(Sidecar::decode(&disk.read(&path)?.into(), path.display()))
                };
                stems.filter(|stem| stem.base < start.offset).max().map(read).transpose()?.flatten()
            }
        };
        if let Some(sidecar) = sidecar.filter(|sidecar| sidecar.summary.end == start) {
            cargo.push(&sidecar.encode());
        }
        Ok(Shipment::Mend(Mend::Restart(bounds)))
    }

    /// A compacted segment travels as a file, with its sidecar behind the last piece.
    fn load_piece(&self, segment: &Summary, cargo: &mut Cargo) -> Result<Shipment, Fault> {
        let log = &*self.term;
        let copied = self.asked.copied.filter(|(of, _)| of == segment);
        let position = copied.map_or(0, |(_, bytes)| bytes).min(segment.size());
        let length = PIECE_BYTES.min(segment.size() - position);
        let file = log.shared.files.open(log.segment(segment.stem()))?;
        file.read_at(cargo.room(length), position as u64)?;
        cargo.used += length;
        if position + length == segment.size() {
            cargo.push(&log.sidecar(segment)?.encode());
        }
        Ok(Shipment::Mend(Mend::Piece { segment: *segment, position }))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut state = self.term.state.lock();
        if let Some(follower) = state.office.as_mut().and_then(|office| office.follower(self.node))
            && self.is_fed_by_this(&follower.feed)
        {
            follower.feed = None;
        }
    }
}

impl State {
    /// What a follower must do before it can be fed from where it is.
    fn objection(&self, asked: &Position) -> Option<Plan> {
        let in_bucket = self.uploaded_end().bytes_since(asked.end);
        let is_new = asked.end == Mark::default();
        let skips =
            self.leans_on_bucket() && (MAX_REDUNDANT_BYTES < in_bucket || is_new && 0 < in_bucket);
        if asked.end < self.bounds.local_start
            || skips && asked.end < self.fresh_start().local_start
        {
            return Some(Plan::Restart(self.fresh_start()));
        }
        let diverged = |(epoch, end)| Plan::Tell(Shipment::Mend(Mend::Diverged { epoch, end }));
        match asked.last_epoch.map(|last| (last, self.end_of_epoch(last))) {
            _ if is_sabotaged() => None,
            Some((last, Some((epoch, end)))) => {
                (epoch < last || end < asked.end.offset).then(|| diverged((epoch, end)))
            }
            // It has nothing on disk, and no history to show that it began in this log.
            None if self.local().any(|it| it.start == asked.end) || self.end() == asked.end => None,
            _ => Some(Plan::Restart(self.fresh_start())),
        }
    }

    fn plan_from(&self, sent: Mark, told: Option<News>) -> Plan {
        let news = self.own_news();
        // News waits for a pause between batches, unless there has been none for long.
        let is_stale = told.is_none_or(|told| NEWS_BYTES < news.high.bytes_since(told.high));
        if self.end() <= sent || is_stale {
            return if told == Some(news) {
                Plan::Nothing
            } else {
                Plan::Tell(Shipment::News(news))
            };
        }
        let segment = self.sealed_at(sent.offset).map_or(self.active.summary, |it| it.summary);
        let (fresh, is_cleaned) = (|| self.fresh_start(), segment.cleaned.is_some());
        match segment.start {
            start if sent < start || is_cleaned && sent < fresh().local_start => {
                Plan::Restart(fresh())
            }
            start if is_cleaned && start < sent => {
                Plan::Tell(Shipment::Mend(Mend::Rewind(start.offset)))
            }
            _ if is_cleaned => Plan::CopyCleaned(segment),

            _ => {
                let is_warm = self.suspect <= sent && self.end().bytes_since(sent) <= WARM_BYTES;
                Plan::Copy { segment, is_warm }
            }
        }
    }

    /// Where a follower with nothing begins: behind what the bucket has, if it can do without that.
    fn fresh_start(&self) -> Bounds {
        let wanted = if self.leans_on_bucket() { self.uploaded_end() } else { Mark::default() };
        let starts = self.local().map(|segment| segment.start).take_while(|start| *start <= wanted);
        let local_start = starts.last().unwrap_or(self.bounds.local_start);
        Bounds { start: self.bounds.start.min(local_start), local_start }
    }

    /// The greatest epoch that is not above `asked`, and where it ends.
    pub(super) fn end_of_epoch(&self, asked: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        let found = self.epochs().end_of(asked, self.end().offset);
        found.map(|(epoch, end)| (epoch, end.max(self.bounds.start.offset)))
    }
}

/// Lets the fault run show that it would notice if followers did not truncate.
fn is_sabotaged() -> bool {
    cfg!(debug_assertions)
        && std::env::var_os("TIERLOG_SABOTAGE").is_some_and(|it| it == "truncation")
}
