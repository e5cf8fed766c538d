//! `tierlog audit`.

use super::*;

#[test]
fn a_topics_life_is_on_record_with_who_did_what() {
    let mut broker = Broker::start(SHORT_PERIODS);
    let mut client = broker.connect();
    let partition = topic_of(&mut client, "orders", &[("retention.ms", "86400000")], 1);
    topic_of(&mut client, "other", &[], 1);
    client.alter_setting(&partition.topic, 0, "retention.ms", "3600000").unwrap();
    client.alter_setting(&partition.topic, 0, "billing.account", "acme").unwrap();
    let mut client = broker.crash();
    client.trim(&partition, request::LATEST).unwrap();
    client.delete_topic(&partition.topic.name).unwrap();

    let events = ask(&broker, "audit --topic orders");
    let of = |kind: &str| {
        let events = events.as_array().unwrap().iter().filter(|event| event["type"] == kind);
        only(events.map(|event| event["data"].clone()).collect())
    };
    assert_eq!(of("topic.created")["retention"]["retention_ms"], 86_400_000);
    let change = of("topic.retention_changed");
    assert_eq!(
        [&change["from"]["retention_ms"], &change["to"]["retention_ms"]],
        [86_400_000, 3_600_000]
    );
    assert!(change["who"]["address"].as_str().unwrap().starts_with("127.0.0.1:"), "{change}");
    assert_eq!(
        [&of("ownership.changed")["from"], &of("ownership.changed")["to"]],
        ["unassigned", "acme"]
    );
    assert_eq!(of("records.delete_requested")["who"]["client"], change["who"]["client"]);
    let removed = of("records.removed");
    assert_eq!(
        [&removed["reason"], &removed["records"], &removed["bytes"]],
        [&json!("delete_records"), &json!(1), &json!(1024)]
    );
    assert_eq!(of("topic.deleted")["account"], "acme");

    assert_eq!(column(&ask(&broker, "audit --limit 1 --type topic"), "type"), ["topic.deleted"]);
    assert!(print(&broker, "audit").contains("retention_ms 86400000 → 3600000"));
}

#[test]
fn defaults_that_a_restart_changes_are_on_record_for_every_topic() {
    let mut broker = Broker::start(SHORT_PERIODS);
    topic_of(&mut broker.connect(), "orders", &[], 1);
    broker
        .args
        .extend(["--set=log.retention.hours=1", "--set=log.billing.account=house"].map(Into::into));
    broker.restart();
    broker.restart();

    let events = ask(&broker, "audit --topic orders");
    assert_eq!(
        column(&events, "type"),
        ["topic.created", "ownership.changed", "topic.retention_changed"]
    );
    assert_eq!(events[2]["data"]["to"]["retention_ms"], 3_600_000);
    assert_eq!(column(&ask(&broker, "account list"), "account"), ["house"]);
}

#[test]
fn plans_are_on_record_once_for_each_change() {
    let broker = Broker::start(SHORT_PERIODS);
    apply(&broker, PLAN);
    assert!(apply(&broker, PLAN).contains("is unchanged"));
    apply(&broker, &format!("floor = 9\n{PLAN}"));
    print(&broker, "account set acme --plan NONE");

    let events = ask(&broker, "audit");
    assert_eq!(column(&events, "type"), ["plan.changed", "plan.changed", "account.plan_changed"]);
    assert_eq!(
        [&events[1]["data"]["from"]["floor"], &events[1]["data"]["to"]["floor"]],
        ["0", "9"]
    );
    assert_eq!(column(&ask(&broker, "plan list"), "floor"), ["0", "9"]);
}
