//! The defaults for topics, changed on a running broker.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{APPEND, BROKER_RESOURCE, DELETE, SET};

const THIS_BROKER: &str = "1";
const ALL_BROKERS: &str = "";

fn alter(client: &mut Client, node: &str, operation: i8, settings: Settings) -> Answer {
    let mut request = request::incremental_alter_configs(&text(node), operation, settings);
    request.resources[0].resource_type = BROKER_RESOURCE;
    outcome(only(client.call(&request).responses).error_code)
}

/// The keys that can be changed, with their values and sources.
fn writable(client: &mut Client, node: &str) -> Vec<(String, String, i8)> {
    let mut request = request::describe_configs(&[&text(node)]);
    request.resources[0].resource_type = BROKER_RESOURCE;
    let settings = only(client.call(&request).results).configs.into_iter();
    settings
        .filter(|it| !it.read_only)
        .map(|it| (it.name.to_string(), it.value.unwrap_or_default().to_string(), it.config_source))
        .collect()
}

#[test]
fn a_topic_beats_its_broker_beats_the_cluster_beats_the_start_even_after_a_crash() {
    let mut broker = Broker::start(&[("log.retention.hours", "4")]);
    let mut client = broker.connect();
    let topic = client.new_topic(1, &[("retention.ms", "1h")]);
    alter(&mut client, THIS_BROKER, SET, &[("log.retention.ms", "2h")]).unwrap();
    alter(&mut client, ALL_BROKERS, SET, &[("log.retention.ms", "3h")]).unwrap();

    let mut client = broker.crash();
    let entry = |value: &str, source| ("log.retention.ms".to_owned(), value.to_owned(), source);
    assert!(writable(&mut client, THIS_BROKER).contains(&entry("7200000", 2)));
    assert_eq!(writable(&mut client, ALL_BROKERS), [entry("10800000", 3)]);

    let in_force = |client: &mut Client| {
        let setting = client.describe_setting(&topic, "retention.ms");
        (setting.value.unwrap().parse::<i64>().unwrap() / 3_600_000, setting.config_source)
    };
    assert_eq!(in_force(&mut client), (1, 1));
    client.alter_setting(&topic, DELETE, "retention.ms", "").unwrap();
    assert_eq!(in_force(&mut client), (2, 2));
    alter(&mut client, THIS_BROKER, DELETE, &[("log.retention.ms", "")]).unwrap();
    assert_eq!(in_force(&mut client), (3, 3));

    let mut replace = request::alter_configs(&text(ALL_BROKERS), &[]);
    replace.resources[0].resource_type = BROKER_RESOURCE;
    assert_eq!(only(client.call(&replace).responses).error_code, 0);
    assert_eq!(in_force(&mut client), (4, 4));
}

#[test]
fn a_new_default_reaches_logs_that_are_open() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    client.fill(&partition, 1);

    let settings = [("log.segment.bytes", "16KiB"), ("message.max.bytes", "5000")];
    alter(&mut client, ALL_BROKERS, SET, &settings).unwrap();
    client.fill(&partition, 5);
    assert_eq!(broker.segments(&partition).len(), 2);
    assert_eq!(client.produce(&partition, &Batch::of(&[&"x".repeat(5000)])), Err(MessageTooLarge));
}

#[test]
fn a_longer_retention_holds_through_a_restart() {
    let settings = [("log.retention.ms", "1"), ("log.retention.check.interval.ms", "1")];
    let mut broker = Broker::start(&settings);
    let mut client = broker.connect();
    alter(&mut client, THIS_BROKER, SET, &[("log.retention.ms", "-1")]).unwrap();
    let (kept, expiring) =
        (client.new_partition(&[]), client.new_partition(&[("retention.ms", "1")]));
    let stored = client.fill(&kept, 2);

    let mut client = broker.restart();
    client.fill(&expiring, 1);
    eventually(|| client.start_offset(&expiring), 1);
    client.assert_serves(&kept, &stored);
}

#[test]
fn a_bad_change_is_refused_whole() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    for (key, value) in [
        ("log.retention.ms", "soon"),
        ("log.retention.hours", "1"),
        ("retention.ms", "1"),
        ("num.partitions", "2"),
        ("colour", "red"),
    ] {
        let settings = [("log.roll.ms", "1d"), (key, value)];
        assert_eq!(alter(&mut client, ALL_BROKERS, SET, &settings), Err(InvalidRequest), "{key}");
    }
    assert_eq!(alter(&mut client, "2", SET, &[("log.roll.ms", "1d")]), Err(InvalidRequest));
    assert_eq!(
        alter(&mut client, ALL_BROKERS, APPEND, &[("log.roll.ms", "1")]),
        Err(InvalidConfig)
    );
    assert_eq!(writable(&mut client, ALL_BROKERS), []);

    alter(&mut client, ALL_BROKERS, APPEND, &[("log.cleanup.policy", "delete")]).unwrap();
    assert_eq!(only(writable(&mut client, ALL_BROKERS)).1, "delete");
}
