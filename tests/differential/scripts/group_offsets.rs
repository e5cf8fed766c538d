//! OffsetCommit, OffsetFetch and OffsetDelete.

use tierlog_tests::group::subscription;
use tierlog_tests::prelude::*;

use super::absent_partitions;
use super::membership::ask_as_impostors;
use crate::stage::Stage;

pub fn commit(stage: &mut Stage) {
    let (topic, group) = (stage.new_topic(1, &[]), Group::new(stage).id);
    let partition = topic.partition(0);
    let commit = |committed| request::offset_commit(&group, &partition, &committed);
    let noted = |bytes| Committed { metadata: "x".repeat(bytes), ..Committed::at(5) };
    let plain = commit(Committed::at(5));
    let mut null = plain.clone();
    null.topics[0].partitions[0].committed_metadata = None;
    let fetch = request::offset_fetch(&group, None, Client::version::<OffsetFetchRequest>(stage));

    for (case, request) in [
        ("a first commit", plain.clone()),
        ("an offset that goes back", commit(Committed::at(2))),
        ("a negative offset", commit(Committed::at(-7))),
        ("a leader epoch", commit(Committed { leader_epoch: 3, ..Committed::at(5) })),
        ("the most metadata", commit(noted(4096))),
        ("too much metadata", commit(noted(4097))),
        ("null metadata", null),
    ] {
        stage.ask(case, &request);
        stage.ask(&format!("the offsets after {case}"), &fetch);
    }
    for (case, partition) in absent_partitions(&topic) {
        stage.ask(case, &request::offset_commit(&group, &partition, &Committed::at(1)));
    }
    stage.vary("no topics", &plain, |it| it.topics.clear());
    stage.vary("a partition twice", &plain, |it| it.topics[0].partitions.extend_from_within(..));
    stage.vary("an outsider without a group id", &plain, |it| it.group_id = text(""));
    stage.vary("a generation of an empty group", &plain, |it| it.generation_id_or_member_epoch = 1);
}

pub fn commit_as_member(stage: &mut Stage) {
    let (partition, mut group) = (stage.new_partition(&[]), Group::new(stage));
    let commit = |member: &Member| {
        request::offset_commit(&member.group, &partition, &Committed::at(1))
            .with_member_id(member.id.clone())
            .with_generation_id_or_member_epoch(member.generation)
    };
    let mut leader = group.member();
    leader.join().unwrap();
    stage.ask("a member before the sync", &commit(&leader));
    leader.sync(&[]).unwrap();
    stage.ask("a member", &commit(&leader));
    stage.ask("an outsider to a stable group", &commit(&group.member()));
    // Both brokers must have the group with the empty id, whichever script came first.
    Group::named(text(""), stage).commit(&partition, &Committed::at(1)).unwrap();
    ask_as_impostors(stage, &leader, commit);
    if stage.version >= 7 {
        let instance = Some(text("one"));
        stage.vary("an unknown instance", &commit(&leader), |it| it.group_instance_id = instance);
    }
    let mut follower = group.member();
    let _joining = follower.begin_join();
    group.await_state("PreparingRebalance");
    stage.ask("a member during a rebalance", &commit(&leader));
}

pub fn fetch(stage: &mut Stage) {
    let (topic, mut group) = (stage.new_topic(3, &[]), Group::new(stage));
    let committed = Committed { offset: 5, leader_epoch: 3, metadata: "note".into() };
    group.commit(&topic.partition(0), &committed).unwrap();
    group.commit(&topic.partition(1), &Committed::at(0)).unwrap();
    let (version, absent) = (stage.version, unique("group").into());
    let of =
        |group, name, indexes: &[_]| request::offset_fetch(group, Some((name, indexes)), version);

    for (case, indexes) in [
        ("an offset", &[0][..]),
        ("a partition without an offset", &[2]),
        ("three partitions", &[2, 0, 1]),
        ("a partition twice", &[0, 0]),
        ("an absent partition", &[99]),
        ("a negative partition", &[-1]),
        ("no partitions", &[]),
    ] {
        stage.ask(case, &of(&group.id, &topic.name, indexes));
    }
    let (nowhere, nameless) = (Topic::absent().name, text(""));
    stage.ask("an absent topic", &of(&group.id, &nowhere, &[0]));
    stage.ask("an absent group", &of(&absent, &topic.name, &[0]));
    stage.ask("no group id", &of(&nameless, &topic.name, &[0]));
    if version >= 2 {
        stage.ask("all offsets", &request::offset_fetch(&group.id, None, version));
        stage.ask("all offsets of an absent group", &request::offset_fetch(&absent, None, version));
    }
    let fetch = of(&group.id, &topic.name, &[0]);
    if version >= 7 {
        stage.vary("stable offsets", &fetch, |it| it.require_stable = true);
    }
    if version >= 8 {
        let other = of(&absent, &topic.name, &[0]).groups;
        stage.vary("two groups", &fetch, |it| it.groups.extend(other));
        stage.vary("a group twice", &fetch, |it| it.groups.extend_from_within(..));
        stage.vary("no groups", &fetch, |it| it.groups.clear());
    }
}

pub fn delete(stage: &mut Stage) {
    let (read, unread) = (stage.new_partition(&[]), stage.new_partition(&[]));
    let mut group = Group::new(stage);
    let id = group.id.clone();
    let delete = |partition: &Partition| request::offset_delete(&id, partition);
    stage.ask("an absent group", &delete(&read));
    stage.vary("no group id", &delete(&read), |it| it.group_id = text(""));

    group.commit(&read, &Committed::at(1)).unwrap();
    stage.ask("an offset", &delete(&read));
    stage.ask("an offset that is gone", &delete(&read));
    stage.vary("no topics", &delete(&read), |it| it.topics.clear());
    for (case, partition) in absent_partitions(&read.topic) {
        stage.ask(case, &delete(&partition));
    }

    let mut member = Member { metadata: subscription(&read.topic.name), ..group.member() };
    member.join_alone();
    member.commit(&read, 2).unwrap();
    member.commit(&unread, 3).unwrap();
    stage.ask("a topic that the group reads", &delete(&read));
    stage.ask("a topic that the group does not read", &delete(&unread));
    let version = Client::version::<OffsetFetchRequest>(stage);
    stage.ask("the offsets afterwards", &request::offset_fetch(&id, None, version));

    let workers = Group::new(stage);
    Member { protocol_type: "connect", ..workers.member() }.join_alone();
    stage.ask("a group that is not of consumers", &request::offset_delete(&workers.id, &read));
}
