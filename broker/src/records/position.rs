//! A place in a partition as people name it, and the offset that it stands for.

use std::collections::BTreeMap;
use std::ops::Range;

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, ListOffsetsRequest};
use kafka_protocol::protocol::Message;
use tierlog_billing::text::time;
use tierlog_protocol::{Moment, Offset};
use tierlog_settings::parse_duration;
use tierlog_storage::Isolation;

use super::{invalid, outcome, topic_name};
use crate::api::Local;
use crate::refusal::Refusal;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Start,
    End,
    Offset(Offset),
    BeforeEnd(u32),
    /// The first record of this time or later.
    Time(Moment),
}

/// An offset for a position, which may lie outside the log.
#[derive(Clone, Debug)]
pub struct Located {
    pub offset: Offset,
    pub log: Range<Offset>,
}

impl Position {
    pub const FORM: &str = "start, end, an offset, -N for the last N records, \
        a time such as 2026-11-01T08:00:00Z, or an age such as 10m";

    pub fn parse(text: &str, now: Moment) -> Option<Self> {
        let lower = text.trim().to_ascii_lowercase();
        match (lower.as_str(), lower.parse::<i64>()) {
            ("start" | "earliest" | "beginning", _) => Some(Self::Start),
            ("end" | "latest", _) => Some(Self::End),
            (_, Ok(count)) if lower.starts_with('-') => {
                count.unsigned_abs().try_into().ok().map(Self::BeforeEnd)
            }
            (_, Ok(offset)) => Offset::new(offset).map(Self::Offset),
            (age, _) => {
                let age =
                    parse_duration(age.trim_start_matches('-').trim_end_matches("ago").trim());
                time::parse(text.trim()).or(age.map(|age| now - age)).map(Self::Time)
            }
        }
    }
}

/// Refuses an offset that none of the partitions has reached.
pub async fn find_offsets(
    client: &Local,
    topic: &str,
    partitions: &[u32],
    position: Position,
    isolation: Isolation,
) -> Result<BTreeMap<u32, Located>, Refusal> {
    let list = |timestamp| list(client, topic, partitions, timestamp, isolation);
    let (starts, ends) = (list(EARLIEST).await?, list(LATEST).await?);
    let timed = match position {
        Position::Time(time) => list(time.millis().max(0)).await?,
        _ => BTreeMap::new(),
    };
    let furthest = ends.values().copied().max().unwrap_or_default();
    if let Position::Offset(offset) = position
        && furthest < offset
    {
        return Err(invalid(format!("the offset {offset} is past the end, which is {furthest}")));
    }
    let locate = |(&partition, &end): (&u32, &Offset)| {
        let start = starts.get(&partition).map_or(end, |start| end.min(*start));
        let offset = match position {
            Position::Start => start,
            Position::End => end,
            Position::Offset(offset) => offset.min(end),
            Position::BeforeEnd(count) => {
                Offset::new(end.get() - i64::from(count)).unwrap_or_default().max(start)
            }
            Position::Time(_) => timed.get(&partition).copied().unwrap_or(end),
        };
        (partition, Located { offset, log: start..end })
    };
    Ok(ends.iter().map(locate).collect())
}

/// Leaves out the partitions that have no such offset.
async fn list(
    client: &Local,
    topic: &str,
    partitions: &[u32],
    timestamp: i64,
    isolation: Isolation,
) -> Result<BTreeMap<u32, Offset>, Refusal> {
    let wanted = |&index: &u32| {
        let wanted = ListOffsetsPartition::default().with_partition_index(index.cast_signed());
        (index, wanted.with_timestamp(timestamp))
    };
    let request = |wanted, _| {
        let asked = ListOffsetsTopic::default().with_name(topic_name(topic));
        ListOffsetsRequest::default()
            .with_replica_id(BrokerId(-1))
            .with_isolation_level((isolation == Isolation::Committed).into())
            .with_topics(vec![asked.with_partitions(wanted)])
    };
    let (wanted, mut offsets) = (Vec::from_iter(partitions.iter().map(wanted)), BTreeMap::new());
    let responses =
        client.ask_leaders((topic, ListOffsetsRequest::VERSIONS.max), wanted, request).await?;
    for answer in responses.into_iter().flat_map(|it| it.topics).flat_map(|it| it.partitions) {
        outcome(topic, "Describe", answer.error_code, &None)?;
        let partition = answer.partition_index.cast_unsigned();
        offsets.extend(Offset::new(answer.offset).map(|offset| (partition, offset)));
    }
    Ok(offsets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_read_as_people_type_them() {
        let (now, at) =
            (Moment::from_millis(900_000), |it| Position::Time(Moment::from_millis(it)));
        let cases = [
            (" Start ", Some(Position::Start)),
            ("LATEST", Some(Position::End)),
            ("0", Some(Position::Offset(Offset::ZERO))),
            ("-0", Some(Position::BeforeEnd(0))),
            ("-10", Some(Position::BeforeEnd(10))),
            ("10m", Some(at(300_000))),
            ("-10m", Some(at(300_000))),
            ("10m ago", Some(at(300_000))),
            ("1970-01-02", Some(at(86_400_000))),
            ("1970-01-01T01:00:01+01:00", Some(at(1000))),
            ("1970-01-01T01:00:01", None),
            ("-99999999999", None),
            ("", None),
        ];
        for (text, position) in cases {
            assert_eq!(Position::parse(text, now), position, "{text}");
        }
    }
}
