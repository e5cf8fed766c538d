//! DescribeTransactions, ListTransactions, DescribeProducers and WriteTxnMarkers.

use tierlog_tests::prelude::*;

use super::writers::{new_writer, write};
use super::{START_MS, absent_partitions, batch_at, fetch};
use crate::stage::Stage;

/// Takes a new id through its states, and calls `look` in each.
fn in_each_state(stage: &mut Stage, log: &Partition, look: impl Fn(&mut Stage, &str, &Transactor)) {
    let mut writer = new_writer(stage);
    look(stage, "no transaction", &writer);
    write(&mut writer, log, 0);
    look(stage, "an open transaction", &writer);
    writer.end(Commit).unwrap();
    look(stage, "a committed transaction", &writer);
    write(&mut writer, log, 1);
    writer.end(Abort).unwrap();
    look(stage, "an aborted transaction", &writer);
}

pub fn describe(stage: &mut Stage) {
    let log = stage.new_partition(&[]);
    in_each_state(stage, &log, |stage, case, writer| {
        stage.ask(case, &request::describe_transaction(&writer.id))
    });
    let mut writer = new_writer(stage);
    let describe = request::describe_transaction(&writer.id);
    stage.vary("an unknown id", &describe, |it| it.transactional_ids[0] = text("unknown"));
    stage.vary("an empty id", &describe, |it| it.transactional_ids[0] = text(""));
    stage.vary("no ids", &describe, |it| it.transactional_ids.clear());
    stage.vary("an id twice", &describe, |it| it.transactional_ids.extend_from_within(..));
    write(&mut writer, &log, 0);
    stage.delete_topic(&log.topic.name).unwrap();
    stage.ask("a transaction in a deleted topic", &describe);
}

pub fn list(stage: &mut Stage) {
    fn ask(stage: &mut Stage, case: &str, request: &ListTransactionsRequest, of: &Transactor) {
        stage.ask_for(case, request, |mut response| {
            response.transaction_states.retain(|it| it.transactional_id == of.id);
            response
        });
    }
    let (log, all) = (stage.new_partition(&[]), ListTransactionsRequest::default);
    in_each_state(stage, &log, |stage, case, writer| ask(stage, case, &all(), writer));

    let (mut writer, idle) = (new_writer(stage), new_writer(stage));
    write(&mut writer, &log, 0);
    for state in ["Ongoing", "ONGOING", "Empty", "Dead", "PrepareEpochFence", "Sleepy"] {
        let request = all().with_state_filters(vec![text(state)]);
        ask(stage, &format!("the state {state}"), &request, &writer);
    }
    for (case, id) in [("its producer", writer.producer.id), ("another producer", -5)] {
        ask(stage, case, &all().with_producer_id_filters(vec![id.into()]), &writer);
    }
    if stage.version >= 1 {
        wait_until(now_ms() + 2);
        for (age, millis) in [("a moment", 0), ("an hour", 3_600_000)] {
            let request = all().with_duration_filter(millis);
            ask(stage, &format!("open for {age}"), &request, &writer);
            ask(stage, &format!("never opened, and older than {age}"), &request, &idle);
        }
    }
    if stage.version >= 2 {
        for pattern in ["transactor-.*", "transactor", "", "("] {
            let request = all().with_transactional_id_pattern(Some(text(pattern)));
            ask(stage, &format!("the pattern {pattern:?}"), &request, &writer);
        }
    }
}

fn ask_for_producers(stage: &mut Stage, case: &str, topic: &Topic, indexes: &[i32]) {
    let mut request = request::describe_producers(&topic.partition(0));
    request.topics[0].partition_indexes = indexes.into();
    stage.ask_for(case, &request, |mut response| {
        let partitions = response.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
        // A marker's time comes from the broker's clock, and is later than any that was sent.
        for producer in partitions.flat_map(|partition| &mut partition.active_producers) {
            producer.last_timestamp = producer.last_timestamp.min(*START_MS + 1);
        }
        response
    });
}

pub fn describe_producers(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    in_each_state(stage, &topic.partition(0), |stage, case, _| {
        ask_for_producers(stage, case, &topic, &[0]);
    });
    let producer = stage.new_producer();
    stage.produce(&topic.partition(1), &batch_at(&[0, -1]).by(producer, 0)).unwrap();
    ask_for_producers(stage, "an idempotent producer", &topic, &[1]);
    ask_for_producers(stage, "a partition twice", &topic, &[1, 1]);
    ask_for_producers(stage, "no partitions", &topic, &[]);
    for (case, Partition { topic, index }) in absent_partitions(&topic) {
        ask_for_producers(stage, case, &topic, &[index]);
    }
}

pub fn write_markers(stage: &mut Stage) {
    let (log, mut writer) = (stage.new_partition(&[]), new_writer(stage));
    let (producer, stranger) = (writer.producer, stage.new_producer());
    write(&mut writer, &log, 0);
    stage.ask("an earlier epoch", &request::abort_marker(&log, producer.with_epoch(0), 5));
    stage.ask("an open transaction", &request::abort_marker(&log, producer, 5));
    stage.ask("a transaction that has ended", &request::abort_marker(&log, producer, 5));
    stage.ask("an earlier coordinator", &request::abort_marker(&log, producer, 4));
    stage.ask("a later epoch", &request::abort_marker(&log, producer.with_epoch(7), 5));
    stage.ask("an unknown producer", &request::abort_marker(&log, stranger, 0));
    for (case, absent) in absent_partitions(&log.topic) {
        stage.ask(case, &request::abort_marker(&absent, producer, 5));
    }
    stage.ask("no markers", &WriteTxnMarkersRequest::default());
    fetch::ask(stage, "the log afterwards", &request::fetch(&[(&log, 0)]).with_isolation_level(1));
}
