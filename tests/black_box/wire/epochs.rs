//! Leader epochs, as each API reports and checks them.

use tierlog_tests::prelude::*;

#[test]
fn every_api_reports_the_same_leader_epoch() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let epoch = client.leader_epoch(&partition);
    client.produce(&partition, &Batch { leader_epoch: 77, ..Batch::of(&["a"]) }).unwrap();

    assert_eq!(only(client.fetch(&partition, 0).unwrap()).leader_epoch, epoch);
    for timestamp in [request::EARLIEST, request::LATEST, 0] {
        assert_eq!(client.list_offset(&partition, timestamp).unwrap().leader_epoch, epoch);
    }
    assert_eq!(client.list_offset(&partition, i64::MAX).unwrap().leader_epoch, -1);
}

#[test]
fn offset_for_leader_epoch_finds_the_end_of_an_epoch_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let epoch = client.append(&partition, Batch::of(&["a", "b"])).leader_epoch;
    client.at_each_version::<OffsetForLeaderEpochRequest>(|client, _| {
        assert_eq!(client.epoch_end(&partition, epoch), Ok((epoch, 2)));
        assert_eq!(client.epoch_end(&partition, epoch + 1), Ok((-1, -1)));
        assert_eq!(client.epoch_end(&partition, -1), Ok((-1, -1)));
        let absent = partition.topic.partition(1);
        assert_eq!(client.epoch_end(&absent, epoch), Err(UnknownTopicOrPartition));
    });
}

#[test]
fn a_request_from_a_later_epoch_is_refused() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let epoch = client.leader_epoch(&partition);
    assert_eq!(client.claim_epoch(&partition, epoch), [Ok(()); 3]);
    assert_eq!(client.claim_epoch(&partition, epoch + 1), [Err(UnknownLeaderEpoch); 3]);
}
