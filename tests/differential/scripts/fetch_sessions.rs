//! Fetch in a session.

use kafka_protocol::messages::fetch_request::ForgottenTopic;
use tierlog_tests::prelude::*;

use super::batch_at;
use super::fetch::ask;
use crate::stage::Stage;

/// Opens a session, and gives what makes its requests from the partitions that have moved.
fn open(
    stage: &mut Stage,
    positions: &[(&Partition, i64)],
) -> impl FnMut(&[(&Partition, i64)]) -> FetchRequest + use<> {
    let id = stage.call(&request::fetch(positions).with_session_epoch(0)).session_id;
    let mut epoch = 0;
    move |moved| {
        epoch += 1;
        request::fetch(moved).with_session_id(id).with_session_epoch(epoch)
    }
}

fn forgetting(partition: &Partition, request: FetchRequest) -> FetchRequest {
    let topic = ForgottenTopic::default()
        .with_topic(partition.topic.name.clone())
        .with_topic_id(partition.topic.id)
        .with_partitions(vec![partition.index]);
    request.with_forgotten_topics_data(vec![topic])
}

pub fn changes(stage: &mut Stage) {
    let topic = stage.new_topic(3, &[]);
    let [a, b, c, absent] = &[0, 1, 2, 99].map(|index| topic.partition(index));
    let mut next = open(stage, &[(a, 0), (b, 0)]);
    ask(stage, "a session without news", &next(&[]));
    stage.produce(b, &batch_at(&[0])).unwrap();
    ask(stage, "a session with a new batch", &next(&[]));
    ask(stage, "a session that has not moved", &next(&[]));
    ask(stage, "a session that has moved", &next(&[(b, 1)]));
    ask(stage, "a session that gains a partition", &next(&[(c, 0)]));
    stage.trim(b, 1).unwrap();
    ask(stage, "a session with a new log start", &next(&[]));
    ask(stage, "a session that leaves the log", &next(&[(c, 9)]));
    ask(stage, "a session that stays outside the log", &next(&[]));
    ask(stage, "a session that returns to the log", &next(&[(c, 0)]));
    ask(stage, "a session that gains an absent partition", &next(&[(absent, 0)]));
    ask(stage, "a session that forgets a partition", &forgetting(absent, next(&[])));
    ask(stage, "a session that forgets it again", &forgetting(absent, next(&[])));

    for partition in [a, c] {
        stage.produce(partition, &batch_at(&[0])).unwrap();
    }
    for turn in 1..=3 {
        ask(stage, &format!("turn {turn} in a narrow session"), &next(&[]).with_max_bytes(1));
    }
}

pub fn lifetime(stage: &mut Stage) {
    let log = &stage.new_partition(&[]);
    let whole = request::fetch(&[(log, 0)]);
    ask(stage, "a new session", &whole.clone().with_session_epoch(0));
    ask(stage, "a new session of nothing", &request::fetch(&[]).with_session_epoch(0));
    ask(stage, "an epoch without a session", &whole.clone().with_session_epoch(1));
    ask(stage, "an unknown session", &whole.with_session_id(12345).with_session_epoch(1));

    let first = open(stage, &[(log, 0)])(&[]);
    ask(stage, "a future session epoch", &first.clone().with_session_epoch(2));
    ask(stage, "a negative session epoch", &first.clone().with_session_epoch(-2));
    ask(stage, "the right session epoch", &first);
    ask(stage, "a past session epoch", &first);

    for (end, epoch) in [("closed", -1), ("replaced", 0), ("emptied", 1)] {
        let mut next = open(stage, &[(log, 0)]);
        let last = forgetting(log, next(&[])).with_session_epoch(epoch);
        ask(stage, &format!("a session that is {end}"), &last);
        ask(stage, &format!("a session that was {end}"), &next(&[]));
    }
}
