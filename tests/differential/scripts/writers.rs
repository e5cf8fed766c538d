//! Transactional producers that send the same bytes to both brokers.

use tierlog_tests::prelude::*;

use super::batch_at;
use crate::stage::Stage;

/// A producer of the old protocol in its second epoch, so that an earlier one exists.
pub fn new_writer(client: &Client) -> Transactor {
    let mut writer = Transactor::new(client, Dialect::Classic);
    writer.init().unwrap();
    writer
}

/// Producers that are each wrong in one way.
pub fn impostors(writer: &Transactor) -> [(&'static str, Transactor); 5] {
    let impostor = |edit: fn(&mut Transactor)| {
        let mut twin = writer.twin();
        edit(&mut twin);
        twin
    };
    [
        ("an earlier epoch", impostor(|it| it.producer.epoch -= 1)),
        ("a later epoch", impostor(|it| it.producer.epoch += 1)),
        ("another producer id", impostor(|it| it.producer.id += 1_000_000)),
        ("an unknown transactional id", impostor(|it| it.id = unique("transactor").into())),
        ("an empty transactional id", impostor(|it| it.id = text(""))),
    ]
}

pub fn producing(writer: &Transactor, partition: &Partition, sequence: i32) -> ProduceRequest {
    let batch = batch_at(&[0]).by(writer.producer, sequence).transactional();
    request::produce(partition, batch.encode()).with_transactional_id(Some(writer.id.clone()))
}

/// Adds `partition` to the transaction and writes one record to it.
pub fn write(writer: &mut Transactor, partition: &Partition, sequence: i32) {
    only(writer.add(&[partition])).unwrap();
    let request = producing(writer, partition, sequence);
    produced(writer.client.call(&request)).unwrap();
}

/// Kafka answers the end of a transaction before it has written the markers.
pub fn await_markers(writer: &mut Transactor) {
    wait_for("the markers", || {
        !writer.describe().unwrap().transaction_state.starts_with("Prepare")
    });
}

pub fn ask_for_the_state(stage: &mut Stage, after: &str, writer: &mut Transactor) {
    await_markers(writer);
    stage.ask(&format!("the state after {after}"), &request::describe_transaction(&writer.id));
}
