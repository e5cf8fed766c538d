//! Sees a partition's transactions as a `read_committed` consumer and an operator do.

use std::collections::BTreeSet;

use kafka_protocol::messages::describe_producers_response::ProducerState;
use kafka_protocol::messages::fetch_response::PartitionData;

use super::{Answer, Client, batches_of, only, outcome};
use crate::batch::{CONTROL, Producer};
use crate::request;
use crate::time::wait_for;
use crate::topic::Partition;

impl Client {
    pub fn fetch_committed(&mut self, partition: &Partition, offset: i64) -> PartitionData {
        self.fetch_one(&request::fetch(&[(partition, offset)]).with_isolation_level(1))
    }

    /// The values that a `read_committed` consumer gives its application.
    pub fn committed_values(&mut self, partition: &Partition) -> Vec<String> {
        let (mut offset, mut values) = (0, vec![]);
        wait_for("the last stable offset", || {
            let data = self.fetch_committed(partition, offset);
            let (mut aborts, mut aborting) =
                (data.aborted_transactions.iter().flatten().peekable(), BTreeSet::new());
            for batch in batches_of(&data).unwrap() {
                offset = batch.end_offset();
                while let Some(abort) = aborts.next_if(|it| it.first_offset < offset) {
                    aborting.insert(abort.producer_id.0);
                }
                if batch.flags & CONTROL != 0 {
                    aborting.remove(&batch.producer.id);
                } else if !aborting.contains(&batch.producer.id) {
                    values.extend(batch.values());
                }
            }
            data.last_stable_offset <= offset
        });
        values
    }

    /// The last stable offset.
    pub fn stable_offset(&mut self, partition: &Partition) -> i64 {
        let request = request::list_offsets(partition, request::LATEST).with_isolation_level(1);
        let found = only(only(self.call(&request).topics).partitions);
        outcome(found.error_code).map(|()| found.offset).unwrap()
    }

    pub fn producers(&mut self, partition: &Partition) -> Answer<Vec<ProducerState>> {
        let response = self.call(&request::describe_producers(partition));
        let described = only(only(response.topics).partitions);
        outcome(described.error_code).map(|()| described.active_producers)
    }

    /// Writes an abort marker without the coordinator's knowledge.
    pub fn force_abort(
        &mut self,
        partition: &Partition,
        producer: Producer,
        coordinator_epoch: i32,
    ) -> Answer {
        let response = self.call(&request::abort_marker(partition, producer, coordinator_epoch));
        outcome(only(only(only(response.markers).topics).partitions).error_code)
    }
}
