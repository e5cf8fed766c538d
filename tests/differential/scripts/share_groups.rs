//! A share group's members, offsets and settings, and the older requests when they meet one.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{describe_share, share_forget, share_join, share_offsets, share_seek};

use crate::stage::{Stage, edited};

/// Kafka takes more epochs than Tierlog, to set up each partition's state before it assigns it.
fn timeless(it: ShareGroupHeartbeatResponse) -> ShareGroupHeartbeatResponse {
    let epoch = it.member_epoch.signum();
    it.with_member_epoch(epoch)
}

pub fn heartbeat(stage: &mut Stage) {
    let (topic, mut group) = (stage.new_topic(2, &[]), Group::new(stage));
    let join = share_join(&group.id, "a", &topic.name);
    stage.vary("no group id", &join, |it| it.group_id = text(""));
    stage.vary("no member id", &join, |it| it.member_id = text(""));
    stage.vary("too long a member id", &join, |it| it.member_id = text(&"m".repeat(37)));
    stage.vary("an empty rack", &join, |it| it.rack_id = Some(text("")));
    stage.vary("no topics", &join, |it| it.subscribed_topic_names = None);
    stage.vary("an epoch below -1", &join, |it| it.member_epoch = -2);
    stage.vary("an absent group", &join, |it| it.member_epoch = 1);
    stage.ask_for(
        "an absent topic",
        &share_join(&Group::new(stage).id, "a", &Topic::absent().name),
        timeless,
    );

    (0..2).for_each(|index| group.share_from(&topic.partition(index), 0));
    stage.ask_for("joining", &join, timeless);
    let epoch = stage.call(&join).member_epoch;
    let beat = edited(&join, |it| (it.member_epoch, it.subscribed_topic_names) = (epoch, None));
    stage.ask_for("no news", &beat, timeless);
    stage.vary("an epoch that is ahead", &beat, |it| it.member_epoch += 10);
    stage.vary("a stranger", &beat, |it| it.member_id = text("b"));
    stage.vary("leaving", &beat, |it| it.member_epoch = -1);
    stage.vary("leaving again", &beat, |it| it.member_epoch = -1);

    let member = Group::new(stage).with_one_member();
    stage.ask("a classic group's id", &share_join(&member.group, "a", &topic.name));
    stage.ask("a classic member joins", &group.member().join_request());
    stage.ask("a consumer joins", &request::consumer_join(&group.id, &text("a"), &topic.name));
    stage.ask(
        "a commit",
        &request::offset_commit(&group.id, &topic.partition(0), &Committed::at(1)),
    );
    stage.ask("an offset fetch", &request::offset_fetch(&group.id, None, 9));
    stage.ask("described as classic", &request::describe_group(&group.id));
    stage.ask("described as consumers", &request::describe_consumers(&group.id));
}

pub fn describe(stage: &mut Stage) {
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    let id = group.id.clone();
    let look = |stage: &mut Stage, case: &str| {
        let describe = describe_share(&id).with_include_authorized_operations(true);
        stage.ask_for(case, &describe, |mut response| {
            for it in &mut response.groups {
                (it.group_epoch, it.assignment_epoch) = (0, 0);
                it.members.iter_mut().for_each(|it| it.member_epoch = 0);
            }
            response
        });
        let list = ListGroupsRequest::default().with_types_filter(vec![text("Share")]);
        let listed = stage.call(&list).groups.into_iter().find(|it| it.group_id == id);
        stage.note(&format!("{case}, listed"), &id, &listed);
    };
    look(stage, "an absent group");
    group.share_from(&partition, 0);
    look(stage, "an empty group");
    let join = share_join(&id, "a", &partition.topic.name).with_rack_id(Some(text("east")));
    stage.call(&join);
    look(stage, "a group with a member");
    stage.ask("deleting that", &request::delete_group(&id));
    stage.call(&join.with_member_epoch(-1));
    stage.ask("deleting an empty one", &request::delete_group(&id));
    look(stage, "a deleted group");
    stage.ask("a deleted group's offsets", &share_offsets(&id, Some(&partition)));
    let member = Group::new(stage).with_one_member();
    stage.ask("a classic group", &describe_share(&member.group));
}

pub fn describe_offsets(stage: &mut Stage) {
    let (topic, mut group) = (stage.new_topic(2, &[]), Group::new(stage));
    let (partition, id) = (topic.partition(0), group.id.clone());
    stage.append(&partition, Batch::of(&["a"; 5]));
    stage.ask("an absent group", &share_offsets(&id, Some(&partition)));
    stage.ask("all of an absent group", &share_offsets(&id, None));
    group.share_from(&partition, 1);
    stage.ask("all partitions", &share_offsets(&id, None));
    stage.ask("a partition without state", &share_offsets(&id, Some(&topic.partition(1))));
    stage.ask("an absent topic", &share_offsets(&id, Some(&Topic::absent().partition(0))));
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(1..=1, Verdict::Accept).and(worker.answer(3..=3, Verdict::Accept)).unwrap();
    stage.ask("with work under way", &share_offsets(&id, Some(&partition)));
}

pub fn alter_offsets(stage: &mut Stage) {
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    let id = group.id.clone();
    stage.append(&partition, Batch::of(&["a"; 3]));
    stage.ask("no group id", &share_seek(&text(""), &partition, 0));
    stage.ask("a new group", &share_seek(&id, &partition, 0));
    stage.ask("an absent topic", &share_seek(&id, &Topic::absent().partition(0), 0));
    stage.ask("an absent partition", &share_seek(&id, &partition.topic.partition(4), 0));
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=2, Verdict::Accept).unwrap();
    stage.ask("a group with a member", &share_seek(&id, &partition, 1));
    worker.leave();
    group.share_from(&partition, 1);
    stage.note("what comes again", &(), &format!("{:?}", group.worker(&partition).take()));
    let member = Group::new(stage).with_one_member();
    stage.ask("a classic group", &share_seek(&member.group, &partition, 0));
}

pub fn delete_offsets(stage: &mut Stage) {
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    let (id, topic) = (group.id.clone(), &partition.topic.name);
    stage.ask("no group id", &share_forget(&text(""), topic));
    stage.ask("an absent group", &share_forget(&id, topic));
    group.share_from(&partition, 0);
    let worker = group.worker(&partition);
    stage.ask("a group with a member", &share_forget(&id, topic));
    worker.leave();
    stage.ask("an absent topic", &share_forget(&id, &Topic::absent().name));
    stage.ask("a topic", &share_forget(&id, topic));
    stage.ask("that again", &share_forget(&id, topic));
    stage.ask("the offsets afterwards", &share_offsets(&id, None));
}

pub fn settings(stage: &mut Stage) {
    let group = Group::new(stage).id;
    for (case, key, value) in [
        ("a lock", "share.record.lock.duration.ms", "15000"),
        ("too short a lock", "share.record.lock.duration.ms", "14999"),
        ("too long a lock", "share.record.lock.duration.ms", "60001"),
        ("too few attempts", "share.delivery.count.limit", "1"),
        ("too many attempts", "share.delivery.count.limit", "11"),
        ("too many locks", "share.partition.max.record.locks", "4001"),
        ("too short a share session", "share.session.timeout.ms", "44999"),
        ("an unknown beginning", "share.auto.offset.reset", "none"),
        ("a negative age", "share.auto.offset.reset", "by_duration:-PT1H"),
        ("an unknown isolation", "share.isolation.level", "serializable"),
        ("internal dead letters", "errors.deadletterqueue.topic.name", "__dlq"),
        ("dead letters without the prefix", "errors.deadletterqueue.topic.name", "letters"),
    ] {
        stage.ask(case, &request::set_on_group(&group, &[(key, value)]));
    }
}
