//! DeleteRecords moves a partition's start forward. The new start is durable before the answer.

use std::time::Duration;

use futures::{StreamExt, stream};
use kafka_protocol::messages::delete_records_request::DeleteRecordsPartition;
use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use serde_json::json;
use tierlog_protocol::{ErrorCode, Offset, PartitionId};
use tierlog_storage::Watermarks;
use tokio::time::{Instant, sleep};

use super::{Call, wire};
use crate::audit::{Audit, Event};
use crate::internal;
use crate::partitions::Catalog;
use crate::refusal::Refusal;

const HIGH_WATERMARK: i64 = -1;
const FOLLOWER_POLL: Duration = Duration::from_millis(10);
const PARALLEL_PARTITIONS: usize = 16;

pub async fn handle(call: &Call<'_>, request: DeleteRecordsRequest) -> DeleteRecordsResponse {
    let catalog = call.broker.partitions.catalog();
    let (deadline, mut topics) = (call.received + wire::duration(request.timeout_ms), Vec::new());
    for topic in request.topics {
        let deletions = stream::iter(topic.partitions)
            .map(|wanted| answer(call, &catalog, &topic.name, wanted, deadline));
        let partitions = deletions.buffered(PARALLEL_PARTITIONS).collect().await;
        topics.push(
            DeleteRecordsTopicResult::default().with_name(topic.name).with_partitions(partitions),
        );
    }
    DeleteRecordsResponse::default().with_topics(topics)
}

async fn answer(
    call: &Call<'_>,
    catalog: &Catalog,
    topic: &str,
    wanted: DeleteRecordsPartition,
    deadline: Instant,
) -> DeleteRecordsPartitionResult {
    let start = delete(call, catalog, topic, &wanted, deadline).await;
    DeleteRecordsPartitionResult::default()
        .with_partition_index(wanted.partition_index)
        .with_error_code(wire::error(&start).0)
        .with_low_watermark(start.map_or(-1, Offset::get))
}

async fn delete(
    call: &Call<'_>,
    catalog: &Catalog,
    topic: &str,
    wanted: &DeleteRecordsPartition,
    deadline: Instant,
) -> Result<Offset, Refusal> {
    let hosted = catalog.by_name(topic)?;
    let log = hosted.led(wanted.partition_index)?;
    internal::require_users_own(topic)?;
    if hosted.settings.compacts && !hosted.settings.deletes {
        return Err(ErrorCode::PolicyViolation.into());
    }
    let Watermarks { start, high, .. } = log.status()?.watermarks;
    let before = match wanted.offset {
        HIGH_WATERMARK => high,
        offset => Offset::new(offset).ok_or(ErrorCode::OffsetOutOfRange)?,
    };
    if start < before && before <= high {
        note_request(call, log.id(), topic, before).await;
    }
    let start = log.delete_before(before).await?;
    // Otherwise a follower that took over would bring the records back.
    while !log.followers_start_at(start)? {
        (Instant::now() < deadline).then_some(()).ok_or(ErrorCode::RequestTimedOut)?;
        sleep(FOLLOWER_POLL).await;
    }
    Ok(start)
}

/// A full disk must not keep anyone from making room, so a failure is only logged.
async fn note_request(call: &Call<'_>, id: PartitionId, topic: &str, before: Offset) {
    let (broker, calendar) = (call.broker, call.broker.calendar());
    let account = broker.metadata.image().terms.owner(id.topic, topic, calendar.open());
    let details = json!({
        "topic": topic, "topic_id": id.topic.to_string(), "partition": id.index,
        "account": account, "before_offset": before,
    });
    let asked = ("records.delete_requested", topic.into(), details);
    if let Err(error) =
        Audit::append(broker, &[Event::new(calendar.now, Some(&call.actor()), asked)]).await
    {
        tracing::error!(topic, "cannot audit a request to delete records: {error}");
    }
}
