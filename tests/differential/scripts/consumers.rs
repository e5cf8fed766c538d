//! ConsumerGroupHeartbeat: members of the consumer protocol (KIP-848).

use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use tierlog_tests::prelude::*;

use crate::stage::{Stage, edited};

type Heartbeat = ConsumerGroupHeartbeatRequest;

/// The range assignor goes by member id, so both brokers give `member` the same partitions.
pub fn join(group: &GroupId, member: &str, topic: &Topic) -> Heartbeat {
    request::consumer_join(group, &text(member), &topic.name)
        .with_server_assignor(Some(text("range")))
}

pub fn beat(group: &GroupId, member: &str, epoch: i32) -> Heartbeat {
    Heartbeat::default()
        .with_group_id(group.clone())
        .with_member_id(text(member))
        .with_member_epoch(epoch)
}

pub fn owning(topic: &Topic, indexes: &[i32], beat: Heartbeat) -> Heartbeat {
    let owned = TopicPartitions::default().with_topic_id(topic.id).with_partitions(indexes.into());
    beat.with_topic_partitions(Some(vec![owned]))
}

/// Asks a case, and returns the member's epoch.
fn ask(stage: &mut Stage, case: &str, request: &Heartbeat) -> i32 {
    let response = stage.call(request);
    stage.note(case, request, &response);
    response.member_epoch
}

pub fn refusals(stage: &mut Stage) {
    let (topic, group) = (stage.new_topic(1, &[]), Group::new(stage).id);
    let join = join(&group, "a", &topic);
    stage.vary("no group id", &join, |it| it.group_id = text(""));
    stage.vary("a blank group id", &join, |it| it.group_id = text(" "));
    stage.vary("an empty instance id", &join, |it| it.instance_id = Some(text("")));
    stage.vary("an empty rack", &join, |it| it.rack_id = Some(text("")));
    stage.vary("no rebalance timeout", &join, |it| it.rebalance_timeout_ms = -1);
    stage.vary("no subscription", &join, |it| it.subscribed_topic_names = None);
    stage.vary("no list of partitions", &join, |it| it.topic_partitions = None);
    stage.vary("an unknown assignor", &join, |it| it.server_assignor = Some(text("sticky")));
    stage.ask("partitions at the join", &owning(&topic, &[0], join.clone()));
    stage.ask("an epoch below -2", &beat(&group, "a", -3));
    stage.ask("a pause without an instance id", &beat(&group, "a", -2));
    stage.ask("an absent group", &beat(&group, "a", 1));
    stage.ask("leaving an absent group", &beat(&group, "a", -1));
    stage.ask("an epoch without a member id", &beat(&group, "", 1));

    let joined = stage.call(&join.clone().with_member_id(text("")));
    let id = &joined.member_id;
    stage.note("no member id", &(), &(joined.error_code, id.as_ref().map(|id| id.is_empty())));

    let workers = Group::new(stage);
    Member { protocol_type: "connect", ..workers.member() }.join_alone();
    stage.vary("a group that is not of consumers", &join, |it| it.group_id = workers.id.clone());
    stage.ask("an epoch in a classic group", &beat(&workers.id, "a", 1));
}

pub fn rebalance(stage: &mut Stage) {
    let (topic, group) = (&stage.new_topic(4, &[]), &Group::new(stage).id);
    let first = ask(stage, "the first member", &join(group, "a", topic));
    let a = beat(group, "a", first);
    stage.ask("an acknowledgement", &owning(topic, &[0, 1, 2, 3], a.clone()));
    stage.ask("nothing new", &a);
    stage.ask("everything again", &join(group, "a", topic).with_member_epoch(first));
    stage.ask("a stranger", &beat(group, "x", first));
    stage.ask("a stranger that leaves", &beat(group, "x", -1));
    stage.ask("a later epoch", &beat(group, "a", first + 1));

    let second = ask(stage, "a second member", &join(group, "b", topic));
    let b = beat(group, "b", second);
    stage.ask("a call to revoke", &a);
    stage.ask("a member that has not revoked", &owning(topic, &[0, 1, 2, 3], a.clone()));
    stage.ask("a member that waits", &b);
    stage.ask("a member that has revoked", &owning(topic, &[0, 1], a.clone()));
    stage.ask("a retry in the last epoch", &owning(topic, &[0, 1], a.clone()));
    stage.ask("the last epoch, with lost partitions", &owning(topic, &[0, 1, 2], a.clone()));
    stage.ask("the last epoch, without partitions", &a);
    stage.ask("a member that has waited", &b);
    stage.ask("a member that joins again", &join(group, "b", topic));
    stage.ask("a member that leaves", &beat(group, "a", -1));
    stage.ask("a member that has left", &beat(group, "a", second));
    stage.ask("the member that remains", &b);
}

pub fn subscriptions(stage: &mut Stage) {
    let (topic, other, group) =
        (stage.new_topic(2, &[]), stage.new_topic(1, &[]), Group::new(stage));
    let alone = || join(&unique("group").into(), "a", &topic);
    stage.vary("the default assignor", &alone(), |it| it.server_assignor = None);
    stage.vary("no topics", &alone(), |it| it.subscribed_topic_names = Some(vec![]));
    stage.ask("an absent topic", &join(&unique("group").into(), "a", &Topic::absent()));

    let epoch = stage.call(&join(&group.id, "a", &topic)).member_epoch;
    let to = |topics: &[&Topic], epoch| {
        let names = topics.iter().map(|topic| topic.name.clone()).collect();
        beat(&group.id, "a", epoch).with_subscribed_topic_names(Some(names))
    };
    let epoch = ask(stage, "one more topic", &to(&[&topic, &other], epoch));
    stage.ask("one topic fewer", &to(&[&other], epoch));
    let epoch = ask(stage, "the topic given up", &owning(&other, &[0], to(&[&other], epoch)));
    stage.grow_topic(&other.name, 2).unwrap();
    stage.settle();
    stage.ask("a topic that has grown", &beat(&group.id, "a", epoch));
    if stage.version >= 1 {
        let matching = |pattern: &str| {
            alone()
                .with_subscribed_topic_names(None)
                .with_subscribed_topic_regex(Some(text(pattern)))
        };
        stage.ask("a malformed pattern", &matching("("));
        stage.ask("a pattern that looks ahead", &matching("(?=a)"));
        stage.ask("an empty pattern", &matching(""));
        // Kafka resolves a pattern in the background, so the first answers and epochs vary.
        let join = matching(&format!("{}.", &topic.name[..topic.name.len() - 1]));
        let mut assignment = None;
        wait_for("the pattern's topics", || {
            assignment = stage.call(&join).assignment;
            assignment.as_ref().is_some_and(|it| !it.topic_partitions.is_empty())
        });
        stage.note("a pattern", &topic.id, &assignment);
    }
}

pub fn static_members(stage: &mut Stage) {
    let (topic, group) = (&stage.new_topic(2, &[]), &Group::new(stage).id);
    let of = |instance, request| {
        edited(&request, |it: &mut Heartbeat| it.instance_id = Some(text(instance)))
    };
    let epoch = ask(stage, "a static member", &of("one", join(group, "a", topic)));
    stage.ask("an instance in use", &of("one", join(group, "b", topic)));
    stage.ask("an instance under another id", &of("one", beat(group, "b", epoch)));
    stage.ask("an unknown instance", &of("two", beat(group, "a", epoch)));
    stage.ask("a pause under another id", &of("one", beat(group, "b", -2)));
    stage.ask("a pause", &of("one", beat(group, "a", -2)));
    stage.ask("a heartbeat during a pause", &of("one", beat(group, "a", epoch)));
    stage.ask("an instance that restarts", &of("one", join(group, "b", topic)));
    stage.ask("the instance that was replaced", &of("one", beat(group, "a", epoch)));
    stage.ask("a static member that leaves", &of("one", beat(group, "b", -1)));
}
