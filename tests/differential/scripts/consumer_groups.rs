//! ConsumerGroupDescribe, and the older requests about groups when they meet a consumer group.

use tierlog_tests::group::subscription;
use tierlog_tests::prelude::*;
use tierlog_tests::request::describe_consumers;

use super::consumers::{beat, join, owning};
use super::group_admin;
use crate::stage::Stage;

/// Takes a new group through its states, and calls `look` in each.
fn in_each_state(stage: &mut Stage, look: impl Fn(&mut Stage, &str, &GroupId)) {
    let (topic, group) = (&stage.new_topic(2, &[]), &Group::new(stage).id);
    let first = stage.call(&join(group, "a", topic).with_rack_id(Some(text("east")))).member_epoch;
    look(stage, "a stable consumer group", group);
    stage.call(&join(group, "b", topic).with_instance_id(Some(text("one"))));
    stage.call(&beat(group, "a", first));
    look(stage, "a consumer group that reconciles", group);
    stage.call(&owning(topic, &[1], beat(group, "a", first)));
    stage.call(&beat(group, "b", -2).with_instance_id(Some(text("one"))));
    look(stage, "a consumer group with a paused member", group);
    stage.call(&beat(group, "a", -1));
    look(stage, "a consumer group that has lost a member", group);
    stage.call(&beat(group, "b", -1).with_instance_id(Some(text("one"))));
    look(stage, "an empty consumer group", group);
}

pub fn describe(stage: &mut Stage) {
    in_each_state(stage, |stage, case, group| stage.ask(case, &describe_consumers(group)));
    let (topic, group) = (stage.new_topic(1, &[]), Group::new(stage));
    let describe = describe_consumers(&group.id);
    stage.ask("an absent group", &describe);
    stage.ask("no group id", &describe_consumers(&text("")));
    stage.vary("no groups", &describe, |it| it.group_ids.clear());
    stage.call(&join(&group.id, "a", &topic).with_server_assignor(None));
    stage.vary("operations", &describe, |it| it.include_authorized_operations = true);
    stage.vary("a group twice", &describe, |it| it.group_ids.extend_from_within(..));
}

/// A classic group gains a consumer while it is stable, and loses it again.
pub fn migrate(stage: &mut Stage) {
    let (topic, group) = (stage.new_topic(2, &[]), Group::new(stage));
    let mut classic = Member { metadata: subscription(&topic.name), ..group.member() };
    classic.join_alone();
    stage.ask("a classic group", &describe_consumers(&group.id));
    // No member id sorts before this one.
    stage.ask("a consumer joins a classic group", &join(&group.id, "!", &topic));
    stage.ask("a group of both protocols", &describe_consumers(&group.id));
    stage.ask("a classic member's heartbeat", &classic.heartbeat_request());
    stage.ask("a classic member's join", &classic.join_request());
    classic.join().unwrap();
    stage.ask("a classic member's sync", &classic.sync_request(&[]));
    stage.ask("a group that has migrated", &describe_consumers(&group.id));
    stage.ask("the last consumer leaves", &beat(&group.id, "!", -1));
    stage.ask("a group that is classic again", &describe_consumers(&group.id));
    stage.ask("a classic member's heartbeat afterwards", &classic.heartbeat_request());
}

pub fn describe_as_classic(stage: &mut Stage) {
    in_each_state(stage, |stage, case, group| stage.ask(case, &request::describe_group(group)));
}

pub fn list(stage: &mut Stage) {
    let all = ListGroupsRequest::default();
    in_each_state(stage, |stage, case, group| group_admin::ask_to_list(stage, case, &all, group));
}

pub fn delete(stage: &mut Stage) {
    in_each_state(stage, |stage, case, group| stage.ask(case, &request::delete_group(group)));
}

/// A group whose only member is "a", with the member's epoch and its partition.
fn with_a_member(stage: &mut Stage) -> (GroupId, i32, Partition) {
    let (log, group) = (stage.new_partition(&[]), Group::new(stage).id);
    let epoch = stage.call(&join(&group, "a", &log.topic)).member_epoch;
    (group, epoch, log)
}

fn claims(epoch: i32) -> [(&'static str, &'static str, i32); 5] {
    [
        ("a consumer", "a", epoch),
        ("a consumer's earlier epoch", "a", epoch - 1),
        ("a consumer's later epoch", "a", epoch + 1),
        ("a stranger to a consumer group", "x", epoch),
        ("an outsider to a consumer group", "", -1),
    ]
}

pub fn commit(stage: &mut Stage) {
    let (group, epoch, log) = with_a_member(stage);
    let commit = request::offset_commit(&group, &log, &Committed::at(1));
    for (case, member, epoch) in claims(epoch) {
        stage.vary(case, &commit, |it| {
            (it.member_id, it.generation_id_or_member_epoch) = (text(member), epoch);
        });
    }
    stage.call(&beat(&group, "a", -1));
    stage.ask("an outsider to an empty consumer group", &commit);
}

pub fn fetch(stage: &mut Stage) {
    let (group, epoch, log) = with_a_member(stage);
    let fetch = request::offset_fetch(&group, Some((&log.topic.name, &[0])), stage.version);
    for (case, member, epoch) in claims(epoch) {
        stage.vary(case, &fetch, |it| {
            it.groups[0].member_id = (!member.is_empty()).then(|| text(member));
            it.groups[0].member_epoch = epoch;
        });
    }
}

pub fn delete_offsets(stage: &mut Stage) {
    let ((group, _, read), unread) = (with_a_member(stage), stage.new_partition(&[]));
    stage.ask("a topic that a consumer reads", &request::offset_delete(&group, &read));
    stage.ask("a topic that no consumer reads", &request::offset_delete(&group, &unread));
}
