//! What a live topic does, as the cost simulator needs to know it.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;
use tierlog_storage::Outline;
use tierlog_storage::meter::AGE_BANDS;

use crate::text::{DAY, HOUR, time};
use crate::{Plan, Row};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    pub topic: String,
    /// The history that was asked for, widened to a period's start and clipped to the topic's life.
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub from: Moment,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub to: Moment,
    pub covered_ms: u64,

    /// Those that bear on cost, as they are in force.
    pub settings: BTreeMap<String, String>,
    pub broker_settings: BTreeMap<String, String>,
    /// The bucket's: `s3`, `gs`, `az` or `file`.
    pub scheme: String,
    /// The one that the topic's account has now.
    pub plan: Option<Plan>,

    pub partition_bytes_in: Vec<u64>,
    /// By hour of the day in UTC: what was appended, and how much of the history fell in that hour.
    pub hourly_bytes_in: [u64; 24],
    pub hourly_ms: [u64; 24],
    pub bytes_out: u64,
    pub cold_bytes_out: u64,
    /// Every band, youngest first. They add up to `bytes_out`.
    pub reads: Vec<Reads>,
    pub oldest_read_ms: u64,

    pub now: Held,
    pub would_go: WouldGo,
}

/// What was served at this age or more, and less than that of the next band.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reads {
    pub older_than_ms: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub retained_bytes: u64,
    pub local_bytes: u64,
    pub remote_bytes: u64,
    /// The size of the segments that compaction has been through.
    pub cleaned_bytes: u64,
    /// The age of the oldest retained data, or zero without any.
    pub oldest_ms: u64,
    /// The mean of the retained records as they were appended, batch headers included.
    pub record_bytes: Option<u64>,
}

/// What would leave at once under other settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WouldGo {
    pub bytes: u64,
    /// Offsets, so those that compaction has emptied count too.
    pub records: u64,
    /// What would leave the disk, even if it stays in the bucket.
    pub local_bytes: u64,
    /// The group that would miss most comes first.
    pub unread: Vec<Unread>,
}

/// What would go before a group has read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unread {
    pub group: String,
    pub records: u64,
}

impl Observed {
    /// A topic that did nothing in `stretch`.
    pub fn idle(topic: &str, partitions: usize, stretch: Range<Moment>) -> Self {
        let Range { start: from, end: to } = stretch;
        let (mut hourly_ms, mut at) = ([0; 24], from);
        while at < to {
            let next = to.min(at.floor(HOUR) + HOUR);
            hourly_ms[hour_of_day(at)] += next.since(at).as_millis() as u64;
            at = next;
        }
        let reads = AGE_BANDS.map(|age| Reads { older_than_ms: age.as_millis() as u64, bytes: 0 });
        Self {
            topic: topic.into(),
            from,
            to,
            covered_ms: to.since(from).as_millis() as u64,
            partition_bytes_in: vec![0; partitions],
            hourly_ms,
            reads: reads.into(),
            ..Self::default()
        }
    }

    /// Takes in one of the topic's rows. A period divides an hour, so it lies within one.
    pub fn add(&mut self, row: &Row) {
        if let Some(bytes) = self.partition_bytes_in.get_mut(row.partition as usize) {
            *bytes += row.bytes_in;
        }
        self.hourly_bytes_in[hour_of_day(row.period_start)] += row.bytes_in;
        self.bytes_out += row.bytes_out;
        self.cold_bytes_out += row.cold_bytes_out;
        self.oldest_read_ms = self.oldest_read_ms.max(row.oldest_read_ms);

        let aged = row.aged_bytes_out.as_deref().copied().unwrap_or_default();
        let bands = [row.bytes_out.saturating_sub(aged.iter().sum())].into_iter().chain(aged);
        self.reads.iter_mut().zip(bands).for_each(|(band, bytes)| band.bytes += bytes);
    }
}

impl Held {
    pub fn of(logs: &[Outline], now: Moment) -> Self {
        let sum = |part: fn(&Outline) -> u64| logs.iter().map(part).sum::<u64>();
        let (oldest, records) =
            (logs.iter().filter_map(|it| it.oldest).min(), sum(|it| it.records));
        Self {
            retained_bytes: sum(|it| it.levels.retained),
            local_bytes: sum(|it| it.levels.local),
            remote_bytes: sum(|it| it.levels.remote),
            cleaned_bytes: sum(|it| it.cleaned_bytes),
            oldest_ms: now.since(oldest.unwrap_or(now)).as_millis() as u64,
            record_bytes: (records > 0).then(|| sum(|it| it.appended_bytes).div_ceil(records)),
        }
    }
}

impl WouldGo {
    pub fn of(logs: &[Outline], unread: Vec<Unread>) -> Self {
        let losses = || logs.iter().map(|log| &log.loss);
        Self {
            bytes: losses().map(|loss| loss.bytes).sum(),
            records: losses().map(|loss| loss.offsets.end.since(loss.offsets.start)).sum(),
            local_bytes: losses().map(|loss| loss.local_bytes).sum(),
            unread,
        }
    }
}

fn hour_of_day(at: Moment) -> usize {
    (at.since(at.floor(DAY)).as_secs() / HOUR.as_secs()) as usize
}
