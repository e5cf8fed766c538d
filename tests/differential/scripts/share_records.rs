//! ShareFetch and ShareAcknowledge: sessions, locks, verdicts and dead letters.

use tierlog_protocol::share::{ForgottenTopic, ShareFetchResponse};
use tierlog_tests::prelude::Verdict::*;
use tierlog_tests::prelude::*;
use tierlog_tests::request::share_topics;

use crate::stage::{Stage, edited};

/// The first and last offsets, and their verdicts.
type Acknowledged = (i64, i64, &'static [i8]);

/// A share group at the start of a partition that has a batch for each of `sizes`.
fn queue(stage: &mut Stage, sizes: &[usize], settings: Settings) -> (Group, Partition) {
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    group.set(settings).unwrap();
    stage.settle();
    sizes.iter().for_each(|&size| _ = stage.append(&partition, Batch::of(&vec!["a"; size])));
    group.share_from(&partition, 0);
    (group, partition)
}

/// All but the records' bytes and how their offsets are grouped, and partitions with nothing to say.
fn gist(mut response: ShareFetchResponse) -> impl std::fmt::Debug {
    let delivered = Worker::delivered(response.clone());
    for topic in &mut response.responses {
        topic.partitions.retain(|it| (it.error_code, it.acknowledge_error_code) != (0, 0));
        topic
            .partitions
            .iter_mut()
            .for_each(|it| (it.records, it.acquired_records) = Default::default());
    }
    response.responses.retain(|it| !it.partitions.is_empty());
    (response, format!("{delivered:?}"))
}

/// The start offset is left out, because Kafka's trails behind its workers.
fn lag(group: &mut Group, partition: &Partition) -> Answer<i64> {
    group.share_place(partition).map(|(_, lag)| lag)
}

fn note(stage: &mut Stage, case: &str, answer: impl std::fmt::Debug) {
    stage.note(case, &(), &format!("{answer:?}"));
}

pub fn sessions(stage: &mut Stage) {
    let (group, partition) = queue(stage, &[], &[]);
    let mut worker = group.worker(&partition);
    let open = edited(&worker.fetch_request(), |it| it.max_wait_ms = 100);
    let mut vary = |case, edit: &dyn Fn(&mut ShareFetchRequest)| {
        stage.ask_for(case, &edited(&open, edit), gist);
    };
    vary("no group id", &|it| it.group_id = None);
    vary("no member id", &|it| it.member_id = None);
    vary("too long a member id", &|it| it.member_id = Some(text(&"m".repeat(37))));
    vary("no session", &|it| it.share_session_epoch = 1);
    vary("closing no session", &|it| it.share_session_epoch = -1);
    vary("opening with an acknowledgement", &|it| {
        it.topics = share_topics(&partition, &[(0, 0, &[1])])
    });
    vary("an unknown topic", &|it| it.topics[0].topic_id = Topic::absent().id);
    vary("an unknown partition", &|it| it.topics[0].partitions[0].partition_index = 7);
    vary("opening", &|_| ());
    vary("an epoch that is ahead", &|it| it.share_session_epoch = 2);
    vary("the next epoch", &|it| it.share_session_epoch = 1);
    vary("an epoch again", &|it| it.share_session_epoch = 1);
    vary("forgetting", &|it| {
        let forgotten = ForgottenTopic { topic_id: partition.topic.id, partitions: vec![0] };
        (it.share_session_epoch, it.topics, it.forgotten_topics_data) =
            (2, vec![], vec![forgotten]);
    });
    stage.append(&partition, Batch::of(&["a"]));
    let later = |epoch| edited(&open, |it| (it.share_session_epoch, it.topics) = (epoch, vec![]));
    stage.ask_for("a forgotten partition", &later(3), gist);
    stage.ask_for("closing", &later(-1), gist);
    stage.ask_for("a closed session", &later(4), gist);
}

pub fn deliveries(stage: &mut Stage) {
    let (mut group, partition) = queue(stage, &[3, 3, 3, 3], &[]);
    let [mut first, mut second] = [(); 2].map(|()| group.worker(&partition));
    (first.next.max_records, second.next.max_records) = (4, 1);
    note(stage, "on to the end of a batch", first.take());
    note(stage, "another worker", second.take());
    let mut acknowledging = first.fetch_request();
    acknowledging.topics = share_topics(&partition, &[(0, 5, &[1, 1, 3, 1, 1, 1])]);
    acknowledging.max_wait_ms = 5000;
    note(stage, "with acknowledgements", gist(first.client.call(&acknowledging)));
    let mut trespassing = first.fetch_request();
    trespassing.topics = share_topics(&partition, &[(6, 8, &[1])]);
    stage.note("acknowledging another's", &trespassing, &gist(first.client.call(&trespassing)));
    note(stage, "the lag", lag(&mut group, &partition));

    second.leave();
    note(stage, "after a session is closed", first.take());
    let mut heir = group.worker(&partition);
    heir.next.max_records = 1;
    drop(first);
    note(stage, "after a connection is lost", heir.take());
}

pub fn exact_limits_and_renewals(stage: &mut Stage) {
    let (group, partition) = queue(stage, &[5], &[]);
    let mut worker = group.worker(&partition);
    (worker.next.max_records, worker.next.share_acquire_mode) = (2, 1);
    note(stage, "within a batch", [worker.take(), worker.take()]);
    let renew = |it: &mut ShareFetchRequest| {
        (it.is_renew_ack, it.topics) = (true, share_topics(&partition, &[(0, 1, &[4])]));
    };
    let greedy = edited(&worker.next, renew);
    stage.ask_for("renewing and fetching", &greedy, gist);
    let modest = edited(&greedy, |it| (it.min_bytes, it.max_bytes, it.max_records) = (0, 0, 0));
    stage.ask_for("renewing", &modest, gist);
}

pub fn beginnings_and_transactions(stage: &mut Stage) {
    let partition = stage.new_partition(&[]);
    let mut transactor = Transactor::new(stage, Dialect::Bumping);
    stage.append(&partition, Batch::of(&["old"]).stamped(now_ms() - 7_200_000));
    for (value, ending) in [("aborted", Abort), ("committed", Commit)] {
        let offset = transactor.write(&partition, value);
        transactor.end(ending).unwrap();
        eventually(|| stage.stable_offset(&partition), offset + 2);
    }
    let cases: [(_, Settings); 3] = [
        ("earliest", &[("share.auto.offset.reset", "earliest")]),
        ("by duration", &[("share.auto.offset.reset", "by_duration:PT1H")]),
        (
            "read_committed",
            &[("share.auto.offset.reset", "earliest"), ("share.isolation.level", "read_committed")],
        ),
    ];
    for (case, settings) in cases {
        let mut group = Group::new(stage);
        group.set(settings).unwrap();
        stage.settle();
        // Kafka also hands out the markers, at 2 and 4, which clients acknowledge as gaps.
        let mut delivered = group.worker(&partition).take();
        delivered.retain(|(offset, _)| ![2, 4].contains(offset));
        note(stage, case, delivered);
    }
    // Nothing shows when a group has chosen its place, so records are written until one comes.
    let (mut worker, mut first) = (Group::new(stage).worker(&partition), None);
    wait_for("a new record", || {
        stage.append(&partition, Batch::of(&["new"]));
        first = worker.fetch().ok().and_then(|it| it.first().copied());
        first.is_some()
    });
    note(stage, "latest", first.map(|(offset, deliveries)| (offset > 4, deliveries)));
}

pub fn acknowledge(stage: &mut Stage) {
    let (mut group, partition) = queue(stage, &[6], &[]);
    let mut worker = group.worker(&partition);
    let early = worker.acknowledge_request(vec![]);
    stage.ask("opening a session", &early);
    stage.vary("no session", &early, |it| it.share_session_epoch = 1);
    stage.vary("no group id", &early, |it| it.group_id = None);
    worker.next.share_session_epoch = 0;
    worker.take();
    stage.vary("an epoch that is ahead", &early, |it| it.share_session_epoch = 1000);

    let cases: [(_, &[Acknowledged]); 13] = [
        ("backwards", &[(2, 1, &[1])]),
        ("overlapping", &[(0, 2, &[1]), (1, 3, &[1])]),
        ("no types", &[(0, 1, &[])]),
        ("too few types", &[(0, 2, &[1, 1])]),
        ("an unknown type", &[(0, 0, &[9])]),
        ("a renewal unannounced", &[(0, 0, &[4])]),
        ("never delivered", &[(4, 6, &[1])]),
        ("in the midst", &[(3, 3, &[1])]),
        ("that again, with another", &[(0, 0, &[1]), (3, 3, &[1])]),
        ("the first", &[(0, 0, &[1])]),
        ("the first again", &[(0, 0, &[1])]),
        ("each its own way", &[(1, 2, &[2, 3]), (4, 4, &[0])]),
        ("a released one", &[(1, 1, &[1])]),
    ];
    for (case, acknowledged) in cases {
        stage.ask(case, &worker.acknowledge_request(share_topics(&partition, acknowledged)));
    }
    let absent = Topic::absent().partition(0);
    stage.ask(
        "an unknown topic",
        &worker.acknowledge_request(share_topics(&absent, &[(0, 0, &[1])])),
    );
    if stage.version >= 2 {
        note(stage, "a renewal", worker.answer(5..=5, Renew));
    }
    note(stage, "what comes again", worker.take());
    note(stage, "the lag", lag(&mut group, &partition));
    stage.vary("closing", &early, |it| it.share_session_epoch = -1);
}

pub fn dead_letters(stage: &mut Stage) {
    let target = TopicName(unique("dlq.topic"));
    stage
        .create_topic(request::creatable(
            &target,
            1,
            &[("errors.deadletterqueue.group.enable", "true")],
        ))
        .unwrap();
    let letters = stage.await_topic(&target, 1).partition(0);
    let settings = [
        ("errors.deadletterqueue.topic.name", target.as_str()),
        ("errors.deadletterqueue.copy.record.enable", "true"),
        ("share.delivery.count.limit", "3"),
    ];
    let (group, partition) = queue(stage, &[2], &settings);
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=0, Reject).unwrap();
    eventually(|| stage.end_offset(&letters), 1);
    for attempt in 2..=3 {
        worker.answer(1..=1, Release).unwrap();
        note(stage, &format!("attempt {attempt}"), worker.take());
    }
    worker.answer(1..=1, Release).unwrap();
    eventually(|| stage.end_offset(&letters), 2);
    let records = stage.read_from(&letters, 0).into_iter().flat_map(|it| it.records);
    let records = Vec::from_iter(records.map(|it| format!("{:?}", (it.key, it.value, it.headers))));
    stage.note("the letters", &(&group.id, &partition), &records);
}
