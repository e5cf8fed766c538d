//! DescribeConfigs, AlterConfigs and IncrementalAlterConfigs.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{APPEND, BROKER_RESOURCE, DELETE, SET, SUBTRACT};

const FROM_TOPIC: i8 = 1;
const FROM_DEFAULT: i8 = 5;
const LONG_TYPE: i8 = 5;
const A_WEEK_MS: &str = "604800000";

#[test]
fn describe_configs_lists_overrides_and_defaults_at_every_version() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[("retention.bytes", "5000000")]);
    client.at_each_version::<DescribeConfigsRequest>(|client, version| {
        for (key, value, source) in [
            ("retention.bytes", "5000000", FROM_TOPIC),
            ("retention.ms", A_WEEK_MS, FROM_DEFAULT),
            ("cleanup.policy", "delete", FROM_DEFAULT),
            ("max.message.bytes", "1048588", FROM_DEFAULT),
            ("message.timestamp.type", "CreateTime", FROM_DEFAULT),
        ] {
            let found = client.describe_setting(&topic, key);
            assert_eq!((found.value, found.config_source), (Some(text(value)), source), "{key}");
            assert!(!found.read_only && !found.is_sensitive, "{key}");
        }
        let config_type = client.describe_setting(&topic, "retention.ms").config_type;
        assert_eq!(config_type == LONG_TYPE, 3 <= version);
    });
}

#[test]
fn describe_configs_gives_only_the_keys_asked_and_synonyms_on_request() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[("retention.bytes", "5000000")]);
    let mut request = request::describe_configs(&[&topic.name]);
    request.resources[0].configuration_keys = Some(vec![text("retention.bytes"), text("unknown")]);
    assert_eq!(only(only(client.call(&request).results).configs).synonyms, []);

    let setting = only(only(client.call(&request.with_include_synonyms(true)).results).configs);
    let synonyms: Vec<_> = setting.synonyms.iter().map(|it| (&*it.name, it.source)).collect();
    assert_eq!(synonyms, [("retention.bytes", FROM_TOPIC), ("log.retention.bytes", FROM_DEFAULT)]);
}

#[test]
fn describe_configs_answers_each_resource_in_order_with_its_own_error() {
    let mut client = Target::connect();
    let (known, absent, bad) = (client.new_topic(1, &[]).name, Topic::absent().name, text("a b"));
    let results = client.call(&request::describe_configs(&[&absent, &known, &bad])).results;
    assert_eq!(
        results
            .into_iter()
            .map(|it| (it.resource_name, outcome(it.error_code)))
            .collect::<Vec<_>>(),
        [
            (absent.0, Err(UnknownTopicOrPartition)),
            (known.0, Ok(())),
            (bad.0, Err(InvalidTopicException)),
        ]
    );
}

#[test]
fn a_broker_describes_its_own_settings_and_no_others() {
    let mut client = Target::connect();
    let mut describe = |node| {
        let mut request = request::describe_configs(&[&text(node)]);
        request.resources[0].resource_type = BROKER_RESOURCE;
        let result = only(client.call(&request).results);
        let setting = result.configs.into_iter().find(|it| it.name == *"num.partitions");
        outcome(result.error_code).map(|()| setting.and_then(|it| it.value))
    };
    assert_eq!(describe("1"), Ok(Some(text("1"))));
    assert_eq!(describe("99"), Err(InvalidRequest));
    assert_eq!(describe("one"), Err(InvalidRequest));
}

#[test]
fn alter_configs_replaces_every_override_at_every_version() {
    Target::connect().at_each_version::<AlterConfigsRequest>(|client, _| {
        let topic = client.new_topic(1, &[("retention.ms", "123456")]);
        let request = request::alter_configs(&topic.name, &[("retention.bytes", "5000000")]);
        assert_eq!(only(client.call(&request).responses).error_code, 0);
        eventually(|| client.setting(&topic, "retention.bytes"), "5000000");
        assert_eq!(client.setting(&topic, "retention.ms"), A_WEEK_MS);
    });
}

#[test]
fn incremental_alter_configs_changes_only_its_keys_at_every_version() {
    Target::connect().at_each_version::<IncrementalAlterConfigsRequest>(|client, _| {
        let topic = client.new_topic(1, &[("retention.ms", "123456")]);
        assert_eq!(client.alter_setting(&topic, SET, "retention.bytes", "5000000"), Ok(()));
        eventually(|| client.setting(&topic, "retention.bytes"), "5000000");
        assert_eq!(client.setting(&topic, "retention.ms"), "123456");

        assert_eq!(client.alter_setting(&topic, DELETE, "retention.ms", ""), Ok(()));
        eventually(|| client.setting(&topic, "retention.ms"), A_WEEK_MS);
        assert_eq!(client.setting(&topic, "retention.bytes"), "5000000");
    });
}

#[test]
fn a_changed_setting_takes_effect_without_a_restart() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let batch = client.append(&partition, Batch::of(&[&"x".repeat(2000)]));
    client.alter_setting(&partition.topic, SET, "max.message.bytes", "1000").unwrap();
    eventually(|| client.produce(&partition, &batch).err(), Some(MessageTooLarge));
}

#[test]
fn a_bad_change_is_refused_and_the_broker_takes_the_next() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    for (operation, key, value, error) in [
        (SET, "no.such.setting", "1", InvalidConfig),
        (SET, "retention.ms", "soon", InvalidConfig),
        (SET, "retention.ms", "-2", InvalidConfig),
        (SET, "cleanup.policy", "shred", InvalidConfig),
        (SET, "min.insync.replicas", "0", InvalidConfig),
        (APPEND, "retention.ms", "1", InvalidConfig),
        (SUBTRACT, "retention.ms", "1", InvalidConfig),
    ] {
        let answer = client.alter_setting(&topic, operation, key, value);
        assert_eq!(answer, Err(error), "operation {operation} on {key}={value}");
    }
    assert!(client.alter_setting(&topic, 9, "retention.ms", "1").is_err());
    assert_eq!(client.alter_setting(&topic, APPEND, "cleanup.policy", "delete"), Ok(()));
    assert_eq!(client.setting(&topic, "cleanup.policy"), "delete");
    assert_eq!(client.setting(&topic, "retention.ms"), A_WEEK_MS);
}

#[test]
fn a_change_applies_wholly_or_not_at_all() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    let change = |settings| request::incremental_alter_configs(&topic.name, SET, settings);
    for (request, expected) in [
        (change(&[("retention.ms", "1"), ("segment.ms", "never")]), Err(InvalidConfig)),
        (change(&[("retention.ms", "1"), ("retention.ms", "2")]), Err(InvalidRequest)),
        (change(&[("retention.ms", "1")]).with_validate_only(true), Ok(())),
    ] {
        assert_eq!(outcome(only(client.call(&request).responses).error_code), expected);
    }
    let replace = request::alter_configs(&topic.name, &[("retention.ms", "1")]);
    assert_eq!(only(client.call(&replace.with_validate_only(true)).responses).error_code, 0);

    // Changes apply in order, so once this one shows, any earlier one would too.
    client.alter_setting(&topic, SET, "retention.bytes", "5000000").unwrap();
    eventually(|| client.setting(&topic, "retention.bytes"), "5000000");
    assert_eq!(client.setting(&topic, "retention.ms"), A_WEEK_MS);
}

#[test]
fn the_settings_of_an_absent_topic_cannot_be_changed() {
    let mut client = Target::connect();
    let absent = Topic::absent();
    assert_eq!(
        client.alter_setting(&absent, SET, "retention.ms", "1"),
        Err(UnknownTopicOrPartition)
    );
    let response = client.call(&request::alter_configs(&absent.name, &[("retention.ms", "1")]));
    assert_eq!(outcome(only(response.responses).error_code), Err(UnknownTopicOrPartition));
}
