//! OffsetForLeaderEpoch says where an epoch ended, so that a client can tell if the log it read
//! has since been cut.

use kafka_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
use tierlog_protocol::{LeaderEpoch, Offset};

use super::{Call, wire};
use crate::partitions::Catalog;
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let catalog = call.broker.partitions.catalog();
    let topics = request.topics.into_iter().map(|topic| {
        let answer = |wanted: &OffsetForLeaderPartition| {
            let found = find(&catalog, &topic.topic, wanted);
            let answer = EpochEndOffset::default()
                .with_partition(wanted.partition)
                .with_error_code(wire::error(&found).0);
            let Ok(Some((epoch, end))) = found else { return answer };
            answer.with_leader_epoch(epoch.get()).with_end_offset(end.get())
        };
        let partitions = topic.partitions.iter().map(answer).collect();
        OffsetForLeaderTopicResult::default().with_topic(topic.topic).with_partitions(partitions)
    });
    OffsetForLeaderEpochResponse::default().with_topics(topics.collect())
}

fn find(
    catalog: &Catalog,
    topic: &str,
    wanted: &OffsetForLeaderPartition,
) -> Result<Option<(LeaderEpoch, Offset)>, Refusal> {
    let log = catalog
        .by_name(topic)?
        .led_in(wanted.partition, LeaderEpoch::new(wanted.current_leader_epoch))?;
    Ok(LeaderEpoch::new(wanted.leader_epoch)
        .map(|epoch| log.end_of_epoch(epoch))
        .transpose()?
        .flatten())
}
