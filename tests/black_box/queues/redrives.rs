//! Giving dead letters back.

use tierlog_tests::tiering::tier;

use super::*;

#[test]
fn a_redrive_that_is_cut_off_goes_on_and_revives_nothing_twice() {
    let mut broker = Broker::start(&[]);
    let mut worker = after_rejecting(&broker, 2500, "");
    // A bound on the letters stands for a call that stopped there.
    let until = json!([{"topic": "dlq.g", "partition": 0, "offset": 1200}]);
    let (_, part) = call(&broker, "POST /v1/queues/redrive", json!({"group": "g", "until": until}));
    assert_eq!(part["revived"], 1200);
    assert_eq!(worker.take(), each(0..1200, 1));
    worker.answer(0..=1199, Accept).unwrap();

    worker.reconnect(broker.crash());
    eventually(
        || call(&broker, "GET /v1/queues/describe?group=g", Value::Null).1["dead_letters"].clone(),
        1300,
    );
    assert_eq!(redrive(&broker, ""), [1300, 0, 0, 0]);
    assert_eq!(worker.take(), each(1200..2500, 1));
}

#[test]
fn a_record_that_has_left_its_topic_comes_back_from_its_copy_if_it_has_one() {
    for (copies, expected) in [(true, [1, 1, 1, 0]), (false, [1, 0, 2, 0])] {
        let broker = Broker::start(&[]);
        let flag = format!("--set errors.deadletterqueue.copy.record.enable={copies}");
        let Worker { mut client, partition, .. } = after_rejecting(&broker, 3, &flag);
        let letters = client.find_topic("dlq.g").partition(0);
        client.trim(&partition, 2).and(client.trim(&letters, 1)).unwrap();
        assert_eq!(redrive(&broker, ""), expected);
        let again = client.read_from(&partition, 3).into_iter().flat_map(|it| it.records);
        let again = Vec::from_iter(again.map(|it| (it.value.unwrap(), it.headers.len())));
        assert_eq!(again, Vec::from_iter(copies.then(|| ("1".into(), 0))));
        assert_eq!(figures(&broker, ["dead_letters"]), [0]);
    }
}

#[test]
fn a_copy_that_is_refused_waits_and_redrives_at_once_write_it_back_once() {
    let broker = Broker::start(&[]);
    let Worker { mut client, partition, .. } = after_rejecting(&broker, 3, "");
    let topic = partition.topic.name.to_string();
    client.trim(&partition, 3).unwrap();
    shown(&broker, &format!("topic alter {topic} --set max.message.bytes=62"));
    let why = format!("dlq.g-0 from offset 0 on cannot be written back to {topic}: record 1 needs");
    refuses(&broker, &[("queue redrive g", 1, &why)]);

    shown(&broker, &format!("topic alter {topic} --set max.message.bytes=1000"));
    let redrive = || call(&broker, "POST /v1/queues/redrive", json!({"group": "g"})).0;
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| assert_eq!(redrive(), 200))));
    assert_eq!(client.values(&partition), ["0", "1", "2"]);
}

#[test]
fn a_letter_that_a_crash_repeats_is_redriven_once() {
    let mut broker = Broker::start(&[]);
    let mut worker = after_rejecting(&broker, 1, "");
    let takes_letters = |broker: &Broker, it: bool| {
        shown(broker, &format!("topic alter dlq.g --set errors.deadletterqueue.group.enable={it}"))
    };
    takes_letters(&broker, false);
    worker.client.append(&worker.partition, Batch::of(&["1"]));
    worker.take();
    worker.answer(1..=1, Reject).unwrap();

    // What the broker leaves if it dies between writing the letter and noting that.
    let topic = worker.partition.topic.name.to_string();
    let address = [("group", "g"), ("topic", &topic), ("partition", "0"), ("offset", "1")];
    let headers =
        address.map(|(key, it)| json!({"key": format!("__dlq.errors.{key}"), "value": it}));
    let letter = json!({"records": [{"value": "1", "headers": headers}]});
    assert_eq!(call(&broker, "POST /v1/topics/dlq.g/records", letter).0, 200);
    broker.crash();
    takes_letters(&broker, true);
    eventually(|| figures(&broker, ["dead_letters"]), [2]);
    assert_eq!(redrive(&broker, ""), [2, 0, 0, 0]);
}

#[test]
fn after_a_restore_an_offset_that_has_a_new_record_is_not_revived() {
    let mut old = Broker::unstarted(&[]);
    old.args.push(format!("--bucket=file://{}", old.path("cold").display()));
    old.boot();
    let (group, partition) = queue(&old, 1, &[("remote.storage.enable", "false")]);
    shown(&old, "queue alter g --dead-letters dlq.g");
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=0, Reject).unwrap();
    eventually(|| figures(&old, ["dead_letters"]), [1]);
    worker.leave();
    tier(&old, "flush").unwrap();
    old.kill();

    let mut new = Broker::unstarted(&[]);
    new.args.clone_from(&old.args);
    new.boot_with(|command| _ = command.arg("--restore"));
    let mut client = new.connect();
    client.append(&partition, Batch::of(&["new"]));
    let mut worker = Group::named(text("g"), &client).worker(&partition);
    worker.take();
    worker.answer(0..=0, Accept).unwrap();
    assert_eq!(redrive(&new, ""), [0, 1, 0, 0]);
    assert_eq!(worker.take(), [(1, 1)]);
    assert_eq!(client.values(&partition), ["new", "0"]);
}

#[test]
fn each_letter_is_counted_once_whether_it_is_discarded_or_its_topic_is_deleted() {
    let broker = Broker::start(&[]);
    after_rejecting(&broker, 10, "");
    let until = json!([{"topic": "dlq.g", "partition": 0, "offset": 7}]);
    let part = json!({"group": "g", "discard": true, "until": until});
    assert_eq!(call(&broker, "POST /v1/queues/redrive", part).1["discarded"], 7);
    shown(&broker, "topic delete dlq.g --yes");
    assert_eq!(figures(&broker, ["dead_letters"]), [3]);
    assert_eq!(redrive(&broker, ""), [0, 0, 3, 0]);
    assert_eq!(figures(&broker, ["dead_letters"]), [0]);
}

#[test]
fn partitions_whose_letters_lie_among_each_other_share_one_reading() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let (topic, mut group) = (client.new_topic(4, &[]), Group::named(text("g"), &client));
    let partitions = [0, 1, 2, 3].map(|it| topic.partition(it));
    group.share_from(&partitions[0], 0);
    shown(&broker, "queue alter g --dead-letters dlq.g --start earliest");
    partitions.iter().for_each(|it| _ = client.append(it, Batch::of(&["a", "b"])));
    assert_eq!(figures(&broker, ["depth"]), [8], "also where the group has not begun");

    let mut workers = partitions.map(|it| group.worker(&it));
    workers.iter_mut().for_each(|it| _ = it.take());
    for offset in 0..2 {
        workers.iter_mut().for_each(|it| it.answer(offset..=offset, Reject).unwrap());
        eventually(|| figures(&broker, ["dead_letters"]), [4 * (offset as u64 + 1)]);
    }
    assert_eq!(redrive(&broker, ""), [8, 0, 0, 0]);
    let usage = &ask(&broker, "usage --topic dlq.g")[0];
    assert_eq!(usage["bytes_out"], usage["bytes_in"]);
}

#[test]
fn a_partition_whose_copy_is_refused_holds_up_no_other() {
    let broker = Broker::start(&[]);
    let Worker { mut client, partition, .. } = after_rejecting(&broker, 1, "--start earliest");
    let other = client.new_partition(&[]);
    client.append(&other, Batch::of(&["a", "b"]));
    let mut worker = Group::named(text("g"), &client).worker(&other);
    worker.take();
    worker.answer(0..=1, Reject).unwrap();
    eventually(|| figures(&broker, ["dead_letters"]), [3]);
    client.trim(&partition, 1).unwrap();
    let topic = partition.topic.name.to_string();
    shown(&broker, &format!("topic alter {topic} --set max.message.bytes=62"));
    refuses(&broker, &[("queue redrive g", 1, "stopped after 2 records")]);
    assert_eq!(worker.take(), each(0..2, 1));
}

#[test]
fn a_copy_is_not_written_back_to_a_compacted_topic() {
    let broker = Broker::start(&[]);
    let (group, partition) = queue(&broker, 0, &[("cleanup.policy", "compact,delete")]);
    shown(&broker, "queue alter g --dead-letters dlq.g");
    let mut worker = group.worker(&partition);
    let values = ["old", "new"].map(|it| Record::keyed("k", Some(it)));
    worker.client.append(&partition, Batch::new(values));
    worker.take();
    worker.answer(0..=0, Reject).unwrap();
    eventually(|| figures(&broker, ["dead_letters"]), [1]);
    worker.client.trim(&partition, 1).unwrap();
    assert_eq!(redrive(&broker, ""), [0, 0, 1, 0]);
    assert_eq!(worker.client.end_offset(&partition), 2);
}
