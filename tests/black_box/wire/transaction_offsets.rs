//! Offsets committed in a transaction.

use tierlog_tests::prelude::*;

#[test]
fn an_offset_is_hidden_and_unstable_until_its_transaction_commits() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    for dialect in Dialect::BOTH {
        let (mut group, mut producer) = (Group::new(&client), Transactor::new(&client, dialect));
        for (offset, ending, before, after) in [(5, Commit, -1, 5), (9, Abort, 5, 5)] {
            producer.commit_offset(&group.id, &partition, offset).unwrap();
            assert_eq!(group.committed(&partition).offset, before);
            assert_eq!(group.stable_offset(&partition), Err(UnstableOffsetCommit));
            producer.end(ending).unwrap();
            eventually(|| group.stable_offset(&partition), Ok(after));
        }
    }
}

#[test]
fn a_commit_needs_its_group_to_be_added_until_v5_adds_it() {
    Target::connect().at_each_version::<TxnOffsetCommitRequest>(|client, version| {
        let (partition, mut group) = (client.new_partition(&[]), Group::new(client));
        let mut producer = Transactor::new(client, Dialect::Bumping);
        let request = producer.offset_request(&group.id, &partition, 7);
        let unannounced = match version {
            ..4 => Err(InvalidTxnState),
            4 => Err(TransactionAbortable),
            5.. => Ok(()),
        };
        assert_eq!(producer.send_offset(&request), unannounced);
        producer.add_offsets(&group.id).unwrap();
        producer.send_offset(&request).unwrap();
        producer.end(Commit).unwrap();
        eventually(|| group.stable_offset(&partition), Ok(7));
    });
}

#[test]
fn a_commit_that_names_a_member_is_checked_and_a_refused_one_is_not_left_pending() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let (member, mut producer) =
        (group.with_one_member(), Transactor::new(&client, Dialect::Bumping));
    let anonymous = producer.offset_request(&group.id, &partition, 7);
    let valid =
        anonymous.clone().with_member_id(member.id.clone()).with_generation_id(member.generation);
    let mut wordy = valid.clone();
    wordy.topics[0].partitions[0].committed_metadata = Some(text(&"x".repeat(5000)));

    for (request, refusal) in [
        (valid.clone().with_member_id(text("stranger")), UnknownMemberId),
        (valid.clone().with_generation_id(member.generation + 1), IllegalGeneration),
        (wordy, OffsetMetadataTooLarge),
    ] {
        assert_eq!(producer.send_offset(&request), Err(refusal));
        assert_eq!(group.stable_offset(&partition), Ok(-1));
    }
    assert_eq!([valid, anonymous].map(|it| producer.send_offset(&it)), [Ok(()); 2]);
}

#[test]
fn a_fenced_producers_offset_is_dropped_and_it_can_commit_no_other() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let mut old = Transactor::new(&client, Dialect::Bumping);
    old.commit_offset(&group.id, &partition, 7).unwrap();
    old.twin().init().unwrap();

    assert_eq!(old.commit_offset(&group.id, &partition, 8), Err(InvalidProducerEpoch));
    eventually(|| group.stable_offset(&partition), Ok(-1));
}

#[test]
fn a_plain_commit_made_during_a_transaction_outlasts_it() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    producer.commit_offset(&group.id, &partition, 7).unwrap();
    group.commit(&partition, &Committed::at(3)).unwrap();
    producer.end(Commit).unwrap();
    eventually(|| group.stable_offset(&partition), Ok(3));
}
