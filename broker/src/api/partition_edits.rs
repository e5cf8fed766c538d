//! What requests share that change partitions' leaders or replicas.

use std::collections::HashMap;

use tierlog_protocol::ErrorCode;

use super::Call;
use crate::broker::Intent;
use crate::metadata::{Image, Partition, Topic};
use crate::refusal::Refusal;

/// Puts the partitions of the topic `name` through `edit`, and returns an outcome for each of
/// `indexes`. `edit` is given the place among those, and changes nothing if it fails.
pub async fn apply(
    call: &Call<'_>,
    name: &str,
    indexes: &[i32],
    edit: impl Fn(&Image, &Topic, usize, &mut Partition) -> Result<(), Refusal>,
) -> Vec<Result<(), Refusal>> {
    let places = HashMap::<_, _>::from_iter(indexes.iter().copied().zip(0..));
    let decide = |image: &Image| {
        let (mut outcomes, mut writes) = (HashMap::new(), Vec::new());
        if let Some(topic) = image.topic(name) {
            writes = image.edit_partitions(topic, |id, partition| {
                let index = id.index.cast_signed();
                outcomes.extend(
                    places.get(&index).map(|&place| (index, edit(image, topic, place, partition))),
                );
            });
        }
        Ok((writes, outcomes))
    };
    let outcomes = call.broker.change(Intent::Apply, &call.actor(), decide).await;
    let outcome = |index| {
        outcomes
            .as_ref()
            .map_err(Refusal::clone)?
            .get(index)
            .cloned()
            .unwrap_or(Err(ErrorCode::UnknownTopicOrPartition.into()))
    };
    indexes.iter().map(outcome).collect()
}
