//! What a log holds, and what it would lose at once under other settings.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, Offset};

use super::Log;
use crate::LogConfig;
use crate::fault::Fault;
use crate::mark::Bounds;
use crate::meter::Levels;
use crate::plan::{self, Layout};
use crate::segment::Summary;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub levels: Levels,
    /// The size of the readable segments that compaction has been through.
    pub cleaned_bytes: u64,
    /// The earliest append of a readable segment, or the date of one if that is earlier still.
    pub oldest: Option<Moment>,
    /// The readable offsets, and the bytes that were appended at them. Compaction changes neither.
    pub records: u64,
    pub appended_bytes: u64,
    pub loss: Loss,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// What consumers could no longer read.
    pub offsets: Range<Offset>,
    pub bytes: u64,
    /// What would leave the disk, whether or not it stays readable in the bucket.
    pub local_bytes: u64,
}

impl Log {
    /// Runs the log's plan as if it had `config`, and acts on none of it.
    pub async fn foresee(self: &Arc<Self>, config: &LogConfig) -> Result<Outline, Fault> {
        if self.state.lock().only_in_bucket().is_none() {
            self.manifest().await?;
        }
        let (now, mut levels) = (self.shared.time.now(), self.meter.levels());
        let state = self.state.lock();
        state.require_serving()?;
        state.fill_in(&mut levels);
        let remote: Vec<_> = state.only_in_bucket().ok_or(Fault::Closed)?.collect();
        let sealed: Vec<_> = state.sealed.iter().map(|sealed| sealed.summary).collect();
        let layout = state.layout();
        drop(state);

        let (start, high) = (layout.bounds.start, layout.high_watermark);
        let local = || sealed.iter().chain([&layout.active]);
        let readable = || {
            let all = remote.iter().chain(local());
            all.filter(|it| start.offset.max(it.base()) < high.offset.min(it.end.offset))
        };
        let size = |segment: &Summary| segment.size() as u64;

        let after = bounds_under(config, now, layout, &remote, &sealed);
        let expired = readable().take_while(|segment| segment.end <= after.start);
        let saved: i64 = expired.map(Summary::saved).sum();
        Ok(Outline {
            levels,
            cleaned_bytes: readable().filter(|it| it.cleaned.is_some()).map(size).sum(),
            oldest: readable().map(|it| it.first_append.min(it.newest())).min(),
            records: high.offset.since(start.offset),
            appended_bytes: high.bytes_since(start),
            loss: Loss {
                offsets: start.offset..after.start.offset,
                bytes: after.start.bytes_since(start).saturating_add_signed(-saved),
                local_bytes: local().take_while(|it| it.end <= after.local_start).map(size).sum(),
            },
        })
    }
}

/// As upkeep does, it plans again after a roll: only a sealed segment can expire.
fn bounds_under(
    config: &LogConfig,
    now: Moment,
    layout: Layout,
    remote: &[Summary],
    sealed: &[Summary],
) -> Bounds {
    let plan_with = |layout, rolled: Option<Summary>| {
        let local = || sealed.iter().copied().chain(rolled);
        plan::plan(config, now, layout, remote.iter().copied().chain(local()), local())
    };
    let mut plan = plan_with(layout, None);
    if plan.roll {
        let active = Summary::empty(layout.active.end);
        plan = plan_with(Layout { active, ..layout }, Some(layout.active));
    }
    plan.trim.unwrap_or(layout.bounds)
}
