//! The settings of a group.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{DELETE, GROUP_RESOURCE, SET};

use super::configs::describing;
use super::consumers::join;
use crate::stage::{Stage, edited};

const SESSION: &str = "consumer.session.timeout.ms";
const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";

pub fn alter_incrementally(stage: &mut Stage) {
    let (topic, group) = (stage.new_topic(1, &[]), Group::new(stage).id);
    let name = TopicName(group.0.clone());
    let describe = describing(&name, &[SESSION, HEARTBEAT]);
    let describe = edited(&describe, |it| it.resources[0].resource_type = GROUP_RESOURCE);
    let apply = |operation, key, value| {
        let request = request::incremental_alter_configs(&name, operation, &[(key, value)]);
        edited(&request, |it| it.resources[0].resource_type = GROUP_RESOURCE)
    };
    stage.ask("a group's defaults", &describe);
    for (case, operation, key, value) in [
        ("a group's session", SET, SESSION, "50000"),
        ("a group's heartbeat", SET, HEARTBEAT, "6000"),
        ("too short a session", SET, SESSION, "44999"),
        ("too long a session", SET, SESSION, "60001"),
        ("too slow a heartbeat", SET, HEARTBEAT, "15001"),
        ("a session that is no number", SET, SESSION, "soon"),
        ("a group's unknown key", SET, "no.such.key", "1"),
        ("deleting a group's session", DELETE, SESSION, ""),
    ] {
        stage.ask(case, &apply(operation, key, value));
    }
    stage.vary("no group id", &apply(SET, SESSION, "50000"), |it| {
        it.resources[0].resource_name = text("");
    });
    stage.settle();
    stage.ask("a group's settings afterwards", &describe);
    stage.ask("a member of a group with settings", &join(&group, "a", &topic));
    stage.call(&apply(DELETE, HEARTBEAT, ""));
}
