//! Dead letters, and `tierlog queue`.

use super::*;

#[test]
fn a_record_that_kills_its_workers_is_tried_alone_at_last_and_takes_no_other_with_it() {
    let broker = Broker::start(&[]);
    let (group, partition) = queue(&broker, 3, &[]);
    shown(&broker, "queue alter g --dead-letters dlq.g --attempts 3");
    for attempt in 1..=2 {
        assert_eq!(group.worker(&partition).take(), each(0..3, attempt));
    }
    let mut last = group.worker(&partition);
    assert_eq!(last.take(), [(0, 3)]);
    last.answer(0..=0, Accept).unwrap();
    assert_eq!(last.take(), [(1, 3)]);
    drop(last);
    let mut heir = group.worker(&partition);
    assert_eq!(heir.take(), [(2, 3)]);
    heir.answer(2..=2, Accept).unwrap();

    eventually(|| figures(&broker, ["depth", "in_flight", "dead_letters"]), [0, 0, 1]);
    let mut client = broker.connect();
    let letters = client.find_topic("dlq.g").partition(0);
    assert_eq!(client.values(&letters), ["1"]);
    let event = &ask(&broker, "audit --type queue.dead_lettered")[0];
    assert_eq!([&event["data"]["group"], &event["data"]["exhausted"]], [&json!("g"), &json!([1])]);
    eventually(
        || broker.get("/metrics").body.contains("tierlog_queue_dead_letters{group=\"g\"} 1"),
        true,
    );

    assert_eq!(redrive(&broker, ""), [1, 0, 0, 0]);
    assert_eq!(heir.take(), [(1, 1)]);
    assert_eq!(client.end_offset(&partition), 3, "no other group sees it twice");
    assert_eq!(redrive(&broker, ""), [0; 4]);
}

#[test]
fn a_record_is_not_given_up_until_its_letter_is_written_even_across_a_crash() {
    let mut broker = Broker::start(&[]);
    let (mut group, partition) = queue(&broker, 2, &[]);
    group.set(&[("errors.deadletterqueue.topic.name", "dlq.g")]).unwrap();
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=0, Reject).and(worker.answer(1..=1, Accept)).unwrap();
    let mut client = broker.crash();
    let trouble = || ask(&broker, "queue describe g")["trouble"].clone();
    eventually(trouble, json!("the dead-letter topic dlq.g does not exist"));
    let warning = || ask(&broker, "cluster")["warnings"][0]["message"].clone();
    eventually(warning, json!("1 queue cannot write dead letters."));
    shown(&broker, "topic create dlq.g");
    eventually(|| trouble().to_string().contains("lacks the setting"), true);
    assert!(shown(&broker, "queue list").contains("1 dead letter(s) have to wait"));
    shown(&broker, "topic alter dlq.g --set errors.deadletterqueue.group.enable=true");
    eventually(|| figures(&broker, ["dead_letters_due", "dead_letters", "dropped"]), [0, 1, 0]);
    let letters = client.find_topic("dlq.g").partition(0);
    assert_eq!(only(only(client.read_from(&letters, 0)).records).value, None, "it only points");
}

#[test]
fn the_broker_can_make_the_dead_letter_topic() {
    let broker = Broker::start(&[
        ("errors.deadletterqueue.auto.create.topics.enable", "true"),
        ("errors.deadletterqueue.topic.name.prefix", ""),
        ("group.errors.deadletterqueue.topic.name", "failed"),
    ]);
    let (group, partition) = queue(&broker, 1, &[]);
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=0, Reject).unwrap();
    eventually(|| figures(&broker, ["dead_letters"]), [1]);
}

#[test]
fn without_its_dead_letter_topic_a_queue_drops_records_and_so_keeps_its_label() {
    let broker = Broker::start(&[("metrics.max.names", "1")]);
    let (group, partition) = queue(&broker, 1, &[]);
    Group::named(text("backlog"), &broker.connect()).share_from(&partition, 0);
    shown(&broker, "queue alter g --dead-letters dlq.g");
    shown(&broker, "queue alter g --dead-letters=");
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=0, Reject).unwrap();
    let wanted = ["tierlog_queue_dropped_records{group=\"g\"} 1", "tierlog_unlabelled_queues 1"];
    wait_for("the label", || wanted.iter().all(|it| broker.get("/metrics").body.contains(it)));
}

#[test]
fn the_commands_discard_delete_and_say_what_is_wrong() {
    let broker = Broker::start(&[]);
    let mut worker = after_rejecting(&broker, 2, "");
    assert_eq!(worker.answer(0..=0, Accept), Err(InvalidRecordState), "it may yet come again");
    refuses(
        &broker,
        &[
            ("queue describe h", 1, "no share group h"),
            ("queue redrive h", 1, "no share group h"),
            ("queue redrive g --topic t", 1, "has not read a topic"),
            ("queue redrive g --discard", 2, "2 dead letter(s)"),
            ("queue alter g", 2, "nothing to change"),
            ("queue alter g --dead-letters letters", 2, "begins with \"dlq.\""),
            ("queue alter g --dead-letters dlq./", 2, "dlq./"),
            ("queue alter g --lock 2m", 2, "group.share.max.record.lock.duration.ms"),
            ("queue alter g --start soon", 2, "latest, earliest"),
            ("queue delete g --yes", 1, "has members"),
        ],
    );
    assert_eq!(redrive(&broker, "--discard --yes"), [0, 0, 0, 2]);
    let csv = shown(&broker, "queue list --format csv");
    assert!(csv.lines().nth(1).unwrap().ends_with(",1,0,0,0,0,0,0,0,"), "{csv}");
    worker.leave();
    shown(&broker, "queue delete g --yes");
    assert_eq!(ask(&broker, "queue list"), json!([]));
}
