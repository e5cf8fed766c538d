//! Committing, fetching and deleting offsets.

use tierlog_protocol::ErrorCode::{self, *};
use tierlog_protocol::LeaderEpoch;

use super::stage::*;
use crate::groups::{Groups, PartitionCommit};
use crate::{Machine, Text};

fn delete(stage: &mut Stage, partitions: &[(&str, i32)]) -> Result<Vec<Outcome>, ErrorCode> {
    stage.step(|groups, step| groups.delete_offsets(step, GROUP, partitions))
}

fn count_all(stage: &mut Stage) -> usize {
    stage.step(|groups, step| groups.offsets(step, GROUP).iter().count())
}

#[test]
fn an_offset_comes_back_with_its_metadata_and_epoch() {
    let mut stage = Stage::new();
    let leader_epoch = LeaderEpoch::new(7);
    let commit = PartitionCommit { leader_epoch, metadata: "nøte", ..at("orders", 1, 42) };
    stage.commit(&client("a"), commit).unwrap();
    stage.restart();

    let found = stage.committed("orders", 1).unwrap();
    assert_eq!((found.offset, found.leader_epoch, &*found.metadata), (42, leader_epoch, "nøte"));
    assert_eq!(stage.offset("orders", 0), None);
}

#[test]
fn a_commit_from_outside_needs_an_empty_group() {
    let mut stage = Stage::new();
    let outsider = client("x");
    assert_eq!(stage.commit(&outsider, at("orders", 0, 1)), Ok(()));
    let [a] = stage.settle([client("a")]);
    assert_eq!(stage.commit(&outsider, at("orders", 0, 2)), Err(UnknownMemberId));
    assert_eq!(stage.offset("orders", 0), Some(1));
    stage.leave(&a).unwrap();
    assert_eq!(stage.commit(&outsider, at("orders", 0, 3)), Ok(()));
}

#[test]
fn a_commit_with_a_generation_does_not_create_a_group() {
    let mut stage = Stage::new();
    let ghost = Client { generation: 4, ..client("a") };
    assert_eq!(stage.commit(&ghost, at("orders", 0, 1)), Err(GroupIdNotFound));
    assert_eq!(stage.state(), None);
}

#[test]
fn each_partition_of_a_commit_has_its_own_outcome() {
    let mut stage = Stage::new();
    let (fits, too_long) = ("m".repeat(4096), "m".repeat(4097));
    let (partitions, expected): (Vec<_>, Vec<_>) = [
        (PartitionCommit { metadata: &fits, ..at("orders", 0, 1) }, Ok(())),
        (
            PartitionCommit { metadata: &too_long, ..at("orders", 1, 1) },
            Err(OffsetMetadataTooLarge),
        ),
        (at("orders", 4, 1), Err(UnknownTopicOrPartition)),
        (at("orders", -1, 1), Err(UnknownTopicOrPartition)),
        (at("missing", 0, 1), Err(UnknownTopicOrPartition)),
        (at("payments", 3, -1), Ok(())),
    ]
    .into_iter()
    .unzip();
    assert_eq!(stage.send_commit(&client("a").commit_request(&partitions)), expected);
    assert_eq!(count_all(&mut stage), 2);
}

#[test]
fn a_small_commit_cannot_cause_a_huge_write() {
    let mut stage = Stage::new();
    let a = Client { group: "g".repeat(Text::MAX_BYTES).leak(), ..client("a") };
    let outcomes = stage.send_commit(&a.commit_request(&[at("orders", 0, 1); 1000]));
    assert_eq!(outcomes, [Err(InvalidCommitOffsetSize); 1000]);
    assert_eq!(stage.log, []);
}

#[test]
fn only_offsets_of_topics_that_nobody_reads_can_be_deleted() {
    let mut stage = Stage::new();
    assert_eq!(delete(&mut stage, &[]), Err(GroupIdNotFound));
    let [a] = stage.settle([client("a")]);
    stage.send_commit(&a.commit_request(&[at("orders", 0, 1), at("payments", 0, 2)]));

    let outcomes = delete(&mut stage, &[("orders", 0), ("payments", 0), ("payments", 1), ("x", 0)]);
    let expected = [Err(GroupSubscribedToTopic), Ok(()), Ok(()), Err(UnknownTopicOrPartition)];
    assert_eq!(outcomes.unwrap(), expected);
    assert_eq!((stage.offset("orders", 0), stage.offset("payments", 0)), (Some(1), None));

    stage.leave(&a).unwrap();
    assert_eq!(delete(&mut stage, &[("orders", 0)]), Ok(vec![Ok(())]));
    assert_eq!(count_all(&mut stage), 0);
}

#[test]
fn offsets_cannot_be_deleted_under_members_that_are_not_consumers() {
    let mut stage = Stage::new();
    stage.settle([Client { protocol_type: "connect", ..client("a") }]);
    assert_eq!(delete(&mut stage, &[("payments", 0)]), Err(NonEmptyGroup));
}

#[test]
fn an_unreadable_subscription_may_name_any_topic() {
    let garbage: [&[u8]; 5] = [
        b"",
        b"\0\0\x7f\xff\xff\xff",
        b"\0\0\xff\xff\xff\xff",
        b"\0\0\0\0\0\x01\x7f\xffshort",
        b"\0\0\0\0\0\x01\0\x01\xff",
    ];
    for metadata in garbage {
        let mut stage = Stage::new();
        stage.settle([Client { metadata: metadata.to_vec(), ..client("a") }]);
        assert_eq!(delete(&mut stage, &[("payments", 0)]), Ok(vec![Err(GroupSubscribedToTopic)]));
    }
}

#[test]
fn a_topic_made_again_never_sees_the_old_offsets_even_if_a_crash_hid_the_deletion() {
    let mut stage = Stage::new();
    let a = client("a");
    let mut request = a.commit_request(&[at("orders", 0, 1), at("payments", 0, 2)]);
    request.retention = Some(DAY);
    stage.send_commit(&request);
    stage.create_topic("orders");
    stage.restart();

    assert_eq!(stage.offset("orders", 0), None);
    assert_eq!(count_all(&mut stage), 1);
}

#[test]
fn deleting_a_topic_drops_its_offsets_and_spares_its_successors() {
    let mut stage = Stage::new();
    let a = client("a");
    stage.send_commit(&a.commit_request(&[at("orders", 0, 1), at("payments", 0, 2)]));
    stage.topics.0.remove("payments");
    stage.create_topic("orders");
    stage.commit(&a, at("orders", 1, 3)).unwrap();
    stage.step(Groups::forget_deleted_topics);

    let stored = stage.groups.groups[GROUP].offsets.iter();
    assert_eq!(Vec::from_iter(stored.map(|(_, _, committed)| committed.offset)), [3]);
}
