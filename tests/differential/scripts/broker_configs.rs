//! Changes to a running broker's settings. Each script leaves them as it found them.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{APPEND, BROKER_RESOURCE, DELETE, SET};

use super::configs::describing;
use crate::stage::{Stage, edited};

const SCOPES: [(&str, &str); 2] = [("all brokers", ""), ("this broker", "1")];
const KEY: &str = "log.retention.bytes";

/// What a topic, this broker and all brokers now have for [`KEY`].
fn ask_for_the_outcome(stage: &mut Stage, after: &str) {
    let topic = stage.new_topic(1, &[]).name;
    let mut request = describing(&topic, &["retention.bytes"]).with_include_synonyms(true);
    for (_, name) in SCOPES {
        let resource = only(describing(&text(name), &[KEY]).resources);
        request.resources.push(resource.with_resource_type(BROKER_RESOURCE));
    }
    stage.ask(&format!("the settings after {after}"), &request);
}

pub fn alter(stage: &mut Stage) {
    let set = |name: &str, settings: Settings| {
        // Kafka refuses a list for all brokers that leaves this out.
        let kept: Settings = if name.is_empty() { &[("min.insync.replicas", "1")] } else { &[] };
        let request = request::alter_configs(&text(name), &[settings, kept].concat());
        edited(&request, |it| it.resources[0].resource_type = BROKER_RESOURCE)
    };
    for (scope, name) in SCOPES {
        stage.ask(&format!("a default for {scope}"), &set(name, &[(KEY, &format!("5000{name}"))]));
        stage.ask(&format!("no number for {scope}"), &set(name, &[(KEY, "much")]));
        stage.ask(&format!("a fixed setting for {scope}"), &set(name, &[("node.id", "2")]));
        ask_for_the_outcome(stage, &format!("a default for {scope}"));
    }
    stage.ask("another broker", &set("7", &[]));
    for (scope, name) in SCOPES {
        stage.ask(&format!("no settings for {scope}"), &set(name, &[]));
        ask_for_the_outcome(stage, &format!("none for {scope}"));
    }
}

pub fn alter_incrementally(stage: &mut Stage) {
    let apply = |name: &str, operation, key: &str, value: &str| {
        let request = request::incremental_alter_configs(&text(name), operation, &[(key, value)]);
        edited(&request, |it| it.resources[0].resource_type = BROKER_RESOURCE)
    };
    for (scope, name) in SCOPES {
        let case = format!("a default for {scope}");
        stage.ask(&case, &apply(name, SET, KEY, &format!("5000{name}")));
        ask_for_the_outcome(stage, &case);
    }
    for (case, name, operation, key, value) in [
        ("another broker", "7", SET, KEY, "1"),
        ("no broker", "x", SET, KEY, "1"),
        ("a default that is no number", "1", SET, KEY, "much"),
        ("a default out of range", "1", SET, "message.max.bytes", "-1"),
        ("a fixed setting", "1", SET, "node.id", "2"),
        ("a setting in hours", "1", SET, "log.retention.hours", "1"),
        ("a broker's unknown key", "1", SET, "no.such.key", "1"),
        ("a broker's threads", "1", SET, "num.io.threads", "9"),
        ("appending to a broker's number", "1", APPEND, KEY, "1"),
        ("appending to a broker's list", "1", APPEND, "log.cleanup.policy", "delete"),
        ("deleting a broker's unknown key", "1", DELETE, "no.such.key", ""),
    ] {
        stage.ask(case, &apply(name, operation, key, value).with_validate_only(true));
    }
    for (scope, name) in SCOPES {
        let case = format!("deleting a default for {scope}");
        stage.ask(&case, &apply(name, DELETE, KEY, ""));
        ask_for_the_outcome(stage, &case);
    }
}
