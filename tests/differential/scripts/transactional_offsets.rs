//! AddOffsetsToTxn, TxnOffsetCommit, and OffsetFetch while offsets are pending.

use tierlog_tests::prelude::*;

use super::absent_partitions;
use super::membership::ask_as_impostors;
use super::writers::{ask_for_the_state, impostors, new_writer};
use crate::stage::Stage;

pub fn add_offsets(stage: &mut Stage) {
    let (group, mut writer) = (Group::new(stage).id, new_writer(stage));
    for (case, impostor) in impostors(&writer) {
        stage.ask(case, &impostor.add_offsets_request(&group));
    }
    stage.ask("a group", &writer.add_offsets_request(&group));
    stage.ask("the same group", &writer.add_offsets_request(&group));
    stage.ask("no group id", &writer.add_offsets_request(&text("")));
    ask_for_the_state(stage, "a group", &mut writer);
}

pub fn commit(stage: &mut Stage) {
    let (log, group) = (stage.new_partition(&[]), Group::new(stage).id);
    let fetch = request::offset_fetch(&group, None, Client::version::<OffsetFetchRequest>(stage));
    let mut writer = new_writer(stage);
    let commit = writer.offset_request(&group, &log, 5);
    for (case, impostor) in impostors(&writer) {
        stage.ask(case, &impostor.offset_request(&group, &log, 1));
    }
    stage.ask("a group that was not added", &commit);
    writer.add_offsets(&group).unwrap();
    stage.vary("no topics", &commit, |it| it.topics.clear());
    stage.vary("no group id", &commit, |it| it.group_id = text(""));
    stage.vary("too much metadata", &commit, |it| {
        it.topics[0].partitions[0].committed_metadata = Some(text(&"x".repeat(4097)));
    });
    for (case, absent) in absent_partitions(&log.topic) {
        stage.ask(case, &writer.offset_request(&group, &absent, 1));
    }
    stage.vary("an offset", &commit, |it| {
        let entry = &mut it.topics[0].partitions[0];
        (entry.committed_leader_epoch, entry.committed_metadata) = (3, Some(text("note")));
    });
    writer.end(Commit).unwrap();
    stage.ask("the offsets after a commit", &fetch);

    writer.add_offsets(&group).unwrap();
    stage.ask("an offset to abort", &writer.offset_request(&group, &log, 9));
    writer.end(Abort).unwrap();
    stage.ask("the offsets after an abort", &fetch);
    stage.ask("an offset after the end", &commit);
}

pub fn commit_as_member(stage: &mut Stage) {
    let (log, group) = (stage.new_partition(&[]), Group::new(stage));
    let mut writer = new_writer(stage);
    writer.add_offsets(&group.id).unwrap();
    let commit = |member: &Member| {
        (writer.offset_request(&member.group, &log, 1))
            .with_member_id(member.id.clone())
            .with_generation_id(member.generation)
            .with_group_instance_id(member.instance.clone())
    };
    let mut member = Member { instance: Some(text("one")), ..group.member() };
    member.join().unwrap();
    stage.ask("a member before the sync", &commit(&member));
    member.sync(&[]).unwrap();
    stage.ask("a member", &commit(&member));
    stage.ask("an outsider to a stable group", &commit(&group.member()));
    stage.vary("a fenced instance", &commit(&member), |it| it.member_id = text("stranger"));
    member.instance = None;
    ask_as_impostors(stage, &member, commit);
}

pub fn fetch(stage: &mut Stage) {
    let (topic, mut group) = (stage.new_topic(3, &[]), Group::new(stage));
    let (mut writer, version) = (new_writer(stage), stage.version);
    writer.add_offsets(&group.id).unwrap();
    for index in [0, 1] {
        group.commit(&topic.partition(index), &Committed::at(1)).unwrap();
        stage.call(&writer.offset_request(&group.id, &topic.partition(index + 1), 2));
    }
    let some = request::offset_fetch(&group.id, Some((&topic.name, &[0, 1, 2])), version);
    stage.ask("pending offsets", &some);
    if version >= 7 {
        let all = request::offset_fetch(&group.id, None, version);
        stage.vary("pending offsets that must be stable", &some, |it| it.require_stable = true);
        stage.vary("all offsets, which must be stable", &all, |it| it.require_stable = true);
    }
    stage.ask("deleting a group with pending offsets", &request::delete_group(&group.id));
    writer.end(Commit).unwrap();
    stage.ask("pending offsets of a deleted group", &some);
}
