//! No group loses records in silence.

use super::*;

/// Each event's type and offsets, after a fresh look at the groups.
fn losses(broker: &Broker) -> Value {
    wait_for("the groups", || run(broker, "group list").code == Some(0));
    let events = ask(broker, "audit --topic t --group g --type group.records");
    let row =
        |it: &Value| json!([it["type"], it["data"]["start_offset"], it["data"]["end_offset"]]);
    events.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_group_that_retention_overtakes_is_warned_and_then_told_its_exact_offsets_once() {
    let mut broker = Broker::start(&[("group.lag.window.ms", "1s")]);
    let (mut client, topic) = topic(&broker, 1, &[("retention.ms", "30m")]);
    let partition = topic.partition(0);
    client.append(&partition, Batch::of(&["a"; 10]).stamped(now_ms()));
    group(&client).commit(&partition, &Committed::at(3)).unwrap();
    eventually(
        || fields(&ask(&broker, "audit --group g"), &["type"]),
        json!([["group.loss_near"]]),
    );
    let left = ask(&broker, "group describe g")["loss_in_ms"].as_u64().unwrap();
    assert!((1_700_000..=1_800_000).contains(&left), "{left}");

    client.alter_setting(&topic, 0, "retention.ms", "1").unwrap();
    eventually(|| client.start_offset(&partition), 10);
    let first = json!(["group.records_lost", 3, 10]);
    assert_eq!(losses(&broker), json!([first]));

    let mut client = broker.crash();
    assert_eq!(losses(&broker), json!([first]));
    client.append(&partition, Batch::of(&["b"; 5]));
    eventually(|| client.start_offset(&partition), 15);
    assert_eq!(losses(&broker), json!([first, ["group.records_lost", 10, 15]]));
    let known = &ask(&broker, "group describe g")["losses"];
    assert_eq!(fields(known, &["start_offset", "end_offset"]), json!([[3, 15]]));
    assert!(broker.get("/metrics").body.contains("\ntierlog_group_lost_records_total 5\n"));
}

#[test]
fn a_live_member_loses_from_its_fetch_and_is_seen_to_jump_to_the_end() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    let partition = topic.partition(0);
    client.append(&partition, Batch::of(&["a"; 20]));
    let mut consumer = group(&client).consumer(&topic);
    consumer.await_share(1);
    consumer.commit(&partition, 2).unwrap();
    client.trim(&partition, 8).unwrap();
    assert_eq!(losses(&broker), json!([]), "it may have fetched them already");

    assert_eq!(client.fetch(&partition, 5).map(drop), Err(OffsetOutOfRange));
    let end = client.end_offset(&partition);
    consumer.commit(&partition, end).unwrap();
    assert_eq!(
        losses(&broker),
        json!([["group.records_lost", 5, 8], ["group.records_skipped", 8, 20]])
    );
}

#[test]
fn under_a_limit_of_size_the_time_left_comes_from_the_rate_of_bytes() {
    let broker = Broker::start(&[("group.lag.window.ms", "1s")]);
    let (mut client, topic) =
        topic(&broker, 1, &[("retention.ms", "-1"), ("retention.bytes", "1GiB")]);
    group(&client).commit(&topic.partition(0), &Committed::at(0)).unwrap();
    let left = || ask(&broker, "group list")[0]["loss_in_ms"].clone();
    wait_for("a forecast", || client.fill(&topic.partition(0), 1).len() == 1 && left().is_u64());
    eventually(left, Value::Null);
}

#[test]
fn a_member_that_never_commits_is_not_caught_up_and_its_loss_is_seen() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    let partition = topic.partition(0);
    client.append(&partition, Batch::of(&["a"; 20]));
    let mut consumer = group(&client).consumer(&topic);
    consumer.await_share(1);
    assert_eq!(ask(&broker, "group describe g")["trend"], "measuring");

    client.trim(&partition, 8).unwrap();
    assert_eq!(client.fetch(&partition, 5).map(drop), Err(OffsetOutOfRange));
    client.start_offset(&partition);
    for _ in 0..2 {
        assert_eq!(losses(&broker), json!([["group.records_lost", 5, 8]]));
    }
}
