//! Usage by topic, from the ledger's rows and from what the meters have not published yet.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;
use tierlog_protocol::batch::{Batch, Record};
use tierlog_storage::Fault;
use tierlog_storage::meter::Requests;

use super::Ledger;
use super::row::{self, Kind, Row};
use super::text::{decimal, time};
use super::window::Window;
use crate::internal::{self, USAGE};

#[derive(Clone, Copy, Debug, Default)]
pub struct Query {
    /// The start of this month, unless given.
    pub from: Option<Moment>,
    /// Now, unless given.
    pub to: Option<Moment>,
    /// What was written this recently is not billable.
    pub window: Duration,
    /// Whether the broker's own topics are listed.
    pub internal: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("the range ends at {}, which is before its start at {}", time::format(*.to), time::format(*.from))]
    Backwards { from: Moment, to: Moment },
    #[error(
        "a window of {} is not a whole number of the ledger's periods of {}",
        humantime::format_duration(*.window), humantime::format_duration(*.period)
    )]
    Window { window: Duration, period: Duration },
    #[error("cannot read the ledger: {0}")]
    Unreadable(#[from] Fault),
}

/// All partitions of all topics that had one name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicUsage {
    pub topic: String,
    /// The range that was asked for, widened to whole periods and cut off at the present.
    #[serde(with = "time")]
    pub from: Moment,
    #[serde(with = "time")]
    pub to: Moment,
    /// Whether the open period is part of it.
    pub provisional: bool,
    #[serde(with = "decimal")]
    pub retained_byte_ms: u128,
    #[serde(with = "decimal")]
    pub billable_byte_ms: u128,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub cold_bytes_out: u64,
    #[serde(with = "decimal")]
    pub local_byte_ms: u128,
    #[serde(with = "decimal")]
    pub remote_byte_ms: u128,
    pub partition_ms: u64,
    pub requests: Requests,
}

impl Ledger {
    /// In order of topic.
    pub async fn report(&self, query: Query) -> Result<Vec<TopicUsage>, QueryError> {
        let (now, period) = (self.time.now(), self.cluster.meter_period);
        let mut report = Report::new(query, now, period)?;
        // The meters are read first. A period that they drop meanwhile is in the ledger by then.
        let live: Vec<_> = self
            .meters
            .all()
            .into_iter()
            .map(|(subject, meter)| (subject, meter.read(now)))
            .collect();

        // A row is written after its period, so none that matters lies before this.
        if let Some(first) = self.usage.first_at_or_after(report.range.start - query.window).await?
        {
            let end = self.usage.status()?.watermarks.high;
            let add = |batch: Batch<'_>| batch.find_map(|record| report.add_record(record).err());
            self.usage.find_map(first.offset..end, add).await?.map_or(Ok(()), Err)?;
        }
        for (subject, tally) in &live {
            for (start, usage) in tally.closed().chain([tally.open()]) {
                for row in Row::of(subject, self.meters.node, start, period, usage) {
                    report.add(row.key().as_bytes(), &row);
                }
            }
        }
        Ok(report.topics.into_values().collect())
    }
}

/// Adds rows up, in memory that grows with the partitions and not with the rows.
pub(super) struct Report {
    query: Query,
    now: Moment,
    range: Range<Moment>,
    subjects: HashMap<Vec<u8>, Progress>,
    pub(super) topics: BTreeMap<String, TopicUsage>,
}

#[derive(Default)]
struct Progress {
    /// A subject's rows come in order of period, so one that is not later than this is a repeat.
    latest: Option<Moment>,
    window: Window,
}

impl Report {
    pub(super) fn new(query: Query, now: Moment, period: Duration) -> Result<Self, QueryError> {
        if !query.window.as_nanos().is_multiple_of(period.as_nanos()) {
            return Err(QueryError::Window { window: query.window, period });
        }
        let from = query.from.unwrap_or_else(|| start_of_month(now));
        let to = query.to.unwrap_or(now.max(from));
        if to < from {
            return Err(QueryError::Backwards { from, to });
        }
        let range = from.floor(period)..(to + (period - Duration::from_millis(1))).floor(period);
        Ok(Self { query, now, range, subjects: HashMap::new(), topics: BTreeMap::new() })
    }

    fn add_record(&mut self, record: Record<'_>) -> Result<(), Fault> {
        let place = || format!("{USAGE} at offset {}", record.offset);
        let row = serde_json::from_slice::<Row<'_>>(record.value.unwrap_or_default());
        let row = row.map_err(|cause| Fault::damaged(place(), cause))?;
        if row.version > row::VERSION {
            return Err(Fault::TooNew {
                place: place().into(),
                found: row.version,
                known: row::VERSION,
            });
        }
        self.add(record.key.unwrap_or_default(), &row);
        Ok(())
    }

    /// Of two rows with one id, the first counts.
    pub(super) fn add(&mut self, key: &[u8], row: &Row<'_>) {
        let Some(topic) = row
            .topic
            .as_deref()
            .filter(|topic| self.query.internal || !internal::is_internal(topic))
        else {
            return;
        };
        let progress = match self.subjects.get_mut(key) {
            Some(progress) => progress,
            None => self.subjects.entry(key.to_vec()).or_default(),
        };
        if Some(row.period_start) <= progress.latest || self.range.end <= row.period_start {
            return;
        }
        progress.latest = Some(row.period_start);
        let elapsed = self.now.since(row.period_start).min(Duration::from_millis(row.period_ms));
        let billable = if row.kind == Kind::Partition {
            progress.window.billable(self.query.window, row, elapsed)
        } else {
            0
        };
        if self.range.start <= row.period_start {
            self.topic(topic).add(row, billable);
        }
    }

    fn topic(&mut self, name: &str) -> &mut TopicUsage {
        let (from, to, provisional) =
            (self.range.start, self.range.end.min(self.now), self.now < self.range.end);
        let blank = || TopicUsage {
            topic: name.to_owned(),
            from,
            to,
            provisional,
            ..TopicUsage::default()
        };
        self.topics.entry(name.to_owned()).or_insert_with(blank)
    }
}

impl TopicUsage {
    fn add(&mut self, row: &Row<'_>, billable_byte_ms: u128) {
        self.retained_byte_ms += row.retained_byte_ms;
        self.billable_byte_ms += billable_byte_ms;
        self.bytes_in += row.bytes_in;
        self.bytes_out += row.bytes_out;
        self.cold_bytes_out += row.cold_bytes_out;
        self.local_byte_ms += row.local_byte_ms;
        self.remote_byte_ms += row.remote_byte_ms;
        self.partition_ms += row.partition_ms;
        self.requests += row.requests;
    }
}

fn start_of_month(now: Moment) -> Moment {
    let day = TimeZone::UTC.to_datetime(time::timestamp(now)).day();
    now.floor(Duration::from_hours(24))
        - Duration::from_hours(24 * u64::from(day.unsigned_abs() - 1))
}
