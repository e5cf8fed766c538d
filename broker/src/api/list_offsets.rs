//! ListOffsets finds an offset by time, or by one of the special timestamps. v4 adds leader epochs,
//! v7 the newest record, v8 the first offset on disk, and v9 the last one in the bucket.

use std::sync::Arc;

use kafka_protocol::messages::list_offsets_request::ListOffsetsPartition;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, Offset};
use tierlog_storage::{Found, Isolation};

use super::Call;
use super::wire::{self, Repeated};
use crate::partitions::Hosted;
use crate::refusal::Refusal;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;

pub async fn handle(call: &Call<'_>, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let catalog = call.broker.partitions.catalog();
    let named = request.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|wanted| (&topic.name, wanted.partition_index))
    });
    let repeated = Repeated::among(named);

    let mut topics = Vec::new();
    for topic in &request.topics {
        let mut partitions = Vec::new();
        for wanted in wire::distinct(&topic.partitions, |wanted| wanted.partition_index) {
            let found = async {
                repeated.refuse(&(&topic.name, wanted.partition_index), "partition")?;
                let (hosted, isolation) =
                    (catalog.by_name(&topic.name)?, wire::isolation(request.isolation_level));
                let found = find(hosted, wanted, call.version, isolation).await?;
                if let Some(Found { offset, .. }) = found {
                    let partition = hosted.led(wanted.partition_index)?.id();
                    call.broker.lag.resets.lock().told(
                        partition,
                        &call.client_id,
                        call.peer.address,
                        offset,
                    );
                }
                Ok(found)
            };
            partitions.push(
                answer(found.await, call.version).with_partition_index(wanted.partition_index),
            );
        }
        topics.push(
            ListOffsetsTopicResponse::default()
                .with_name(topic.name.clone())
                .with_partitions(partitions),
        );
    }
    ListOffsetsResponse::default().with_topics(topics)
}

async fn find(
    hosted: &Arc<Hosted>,
    wanted: &ListOffsetsPartition,
    version: i16,
    isolation: Isolation,
) -> Result<Option<Found>, Refusal> {
    let log =
        hosted.led_in(wanted.partition_index, LeaderEpoch::new(wanted.current_leader_epoch))?;
    let status = log.status()?;
    // Its high watermark may still be below one that the last leader gave out.
    if ![EARLIEST, EARLIEST_LOCAL].contains(&wanted.timestamp) && !log.is_current() {
        let code = if version >= 5 {
            ErrorCode::OffsetNotAvailable
        } else {
            ErrorCode::LeaderNotAvailable
        };
        return Err(code.into());
    }
    let at =
        |offset| Found { offset, timestamp: Moment::from_millis(-1), epoch: log.epoch_at(offset) };
    let end = status.watermarks.limit(isolation);
    let is_readable = |found: &Found| isolation == Isolation::Uncommitted || found.offset < end;
    Ok(match (wanted.timestamp, version) {
        (LATEST, _) => Some(Found { epoch: Some(log.epoch()), ..at(end) }),
        (EARLIEST, _) => Some(at(status.watermarks.start)),
        (MAX_TIMESTAMP, 7..) => log.newest_record().await?.filter(is_readable),
        (EARLIEST_LOCAL, 8..) => Some(at(status.local_start)),
        (LATEST_TIERED, 9..) => {
            log.tiered_end().await?.and_then(|end| Offset::new(end.get() - 1)).map(at)
        }
        (time @ 0.., _) => {
            log.first_at_or_after(Moment::from_millis(time)).await?.filter(is_readable)
        }
        _ => return Err(ErrorCode::UnsupportedVersion.into()),
    })
}

fn answer(found: Result<Option<Found>, Refusal>, version: i16) -> ListOffsetsPartitionResponse {
    let answer = ListOffsetsPartitionResponse::default().with_error_code(wire::error(&found).0);
    let Ok(Some(Found { offset, timestamp, epoch })) = found else { return answer };
    let epoch = wire::epoch(epoch.filter(|_| version >= 4));
    answer.with_offset(offset.get()).with_timestamp(timestamp.millis()).with_leader_epoch(epoch)
}
