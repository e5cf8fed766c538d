//! DescribeConfigs, AlterConfigs and IncrementalAlterConfigs.
//!
//! Two cases cannot be played. Kafka never answers an AlterConfigs that names a resource twice, and
//! an unknown operation in IncrementalAlterConfigs makes its controller resign.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{APPEND, BROKER_RESOURCE, DELETE, SET, SUBTRACT};

use crate::stage::{Stage, edited};

pub fn describing(name: &TopicName, keys: &[&str]) -> DescribeConfigsRequest {
    edited(&request::describe_configs(&[name]), |it| {
        it.resources[0].configuration_keys = Some(keys.iter().copied().map(text).collect());
    })
}

fn ask_for_the_outcome(stage: &mut Stage, case: &str, name: &TopicName) {
    stage.settle();
    stage.ask(case, &describing(name, &["retention.ms", "retention.bytes", "cleanup.policy"]));
}

pub fn describe(stage: &mut Stage) {
    let name = stage.new_topic(1, &[("retention.bytes", "1000000")]).name;
    for key in [
        "cleanup.policy",
        "compression.type",
        "delete.retention.ms",
        "local.retention.bytes",
        "local.retention.ms",
        "max.compaction.lag.ms",
        "max.message.bytes",
        "message.timestamp.after.max.ms",
        "message.timestamp.before.max.ms",
        "message.timestamp.type",
        "min.cleanable.dirty.ratio",
        "min.compaction.lag.ms",
        "min.insync.replicas",
        "remote.storage.enable",
        "retention.bytes",
        "retention.ms",
        "segment.bytes",
        "segment.ms",
        "unclean.leader.election.enable",
    ] {
        stage.ask(key, &describing(&name, &[key]));
    }
    let own = describing(&name, &["retention.bytes"]);
    stage.ask("an unknown key", &describing(&name, &["no.such.key"]));
    stage.ask("an absent topic", &describing(&Topic::absent().name, &[]));
    stage.ask("an illegal name", &describing(&text("a b"), &[]));
    stage.vary("synonyms", &own, |it| it.include_synonyms = true);
    stage.vary("no resources", &own, |it| it.resources.clear());
    stage.vary("a resource twice", &own, |it| it.resources.extend_from_within(..));
    stage.vary("an unknown kind of resource", &own, |it| it.resources[0].resource_type = 99);
    if stage.version >= 3 {
        stage.vary("documentation", &own, |it| it.include_documentation = true);
    }
    for (case, broker) in [("this broker", "1"), ("another broker", "7"), ("no broker", "x")] {
        let request = describing(&text(broker), &["auto.create.topics.enable"]);
        stage.vary(case, &request, |it| it.resources[0].resource_type = BROKER_RESOURCE);
    }
}

pub fn alter(stage: &mut Stage) {
    let name = stage.new_topic(1, &[("retention.bytes", "1000000")]).name;
    let set = |settings: Settings| request::alter_configs(&name, settings);
    let valid = set(&[("retention.ms", "86400000")]);
    stage.ask("a setting", &valid);
    stage.ask("a dry run", &set(&[("retention.ms", "5")]).with_validate_only(true));
    stage.ask("a value that is no number", &set(&[("retention.ms", "soon")]));
    stage.ask("a value out of range", &set(&[("retention.ms", "-2")]));
    stage.ask("an unknown key", &set(&[("no.such.key", "1")]));
    stage.ask("a key twice", &set(&[("retention.ms", "1"), ("retention.ms", "2")]));
    stage.ask("an absent topic", &request::alter_configs(&Topic::absent().name, &[]));
    stage.vary("no resources", &valid, |it| it.resources.clear());
    stage.vary("an unknown kind of resource", &valid, |it| it.resources[0].resource_type = 99);
    stage.vary("a null value", &valid, |it| it.resources[0].configs[0].value = None);
    ask_for_the_outcome(stage, "the settings afterwards", &name);
    stage.ask("no settings", &set(&[]));
    ask_for_the_outcome(stage, "the settings after none", &name);
}

pub fn alter_incrementally(stage: &mut Stage) {
    let name = stage.new_topic(1, &[("retention.bytes", "1000000")]).name;
    let apply = |operation, key, value| {
        request::incremental_alter_configs(&name, operation, &[(key, value)])
    };
    for (case, operation, key, value) in [
        ("setting a key", SET, "retention.ms", "86400000"),
        ("a value with spaces around it", SET, "segment.ms", " 86400000 "),
        ("a value that is no number", SET, "retention.ms", "soon"),
        ("a value out of range", SET, "retention.ms", "-2"),
        ("an empty value", SET, "retention.ms", ""),
        ("a choice in the wrong case", SET, "message.timestamp.type", "createtime"),
        ("setting an unknown key", SET, "no.such.key", "1"),
        ("deleting a key", DELETE, "retention.bytes", ""),
        ("deleting a key that is not set", DELETE, "retention.bytes", ""),
        ("deleting an unknown key", DELETE, "no.such.key", ""),
        ("appending what is there", APPEND, "cleanup.policy", "delete"),
        ("appending an unknown item", APPEND, "cleanup.policy", "shred"),
        ("appending to a number", APPEND, "retention.ms", "1"),
        ("subtracting what is not there", SUBTRACT, "cleanup.policy", "compact"),
        ("appending an item", APPEND, "cleanup.policy", "compact"),
        ("subtracting an item", SUBTRACT, "cleanup.policy", "delete"),
        ("subtracting from a number", SUBTRACT, "retention.ms", "1"),
    ] {
        stage.ask(case, &apply(operation, key, value));
    }
    let valid = apply(SET, "retention.ms", "5");
    stage.vary("a dry run", &valid, |it| it.validate_only = true);
    stage.vary("a null value", &valid, |it| it.resources[0].configs[0].value = None);
    stage.vary("a key twice", &valid, |it| it.resources[0].configs.extend_from_within(..));
    stage.vary("no changes", &valid, |it| it.resources[0].configs.clear());
    stage.vary("no resources", &valid, |it| it.resources.clear());
    stage.vary("a resource twice", &valid, |it| it.resources.extend_from_within(..));
    stage.vary("an unknown kind of resource", &valid, |it| it.resources[0].resource_type = 99);
    stage.vary("an absent topic", &valid, |it| it.resources[0].resource_name = unique("topic"));
    ask_for_the_outcome(stage, "the settings afterwards", &name);

    stage.ask("subtracting the last item", &apply(SUBTRACT, "cleanup.policy", "compact"));
    ask_for_the_outcome(stage, "the settings without a policy", &name);
    stage.ask("a greatest lag", &apply(SET, "max.compaction.lag.ms", "5"));
    stage.ask("a least lag above it", &apply(SET, "min.compaction.lag.ms", "6"));
}
