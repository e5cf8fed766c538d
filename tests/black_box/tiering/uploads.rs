//! When a segment is uploaded, and when its local copy goes.

use super::*;

#[test]
fn sealed_segments_are_uploaded_and_leave_the_disk() {
    let broker = Broker::start(&[]);
    let (partition, _) = tiered_partition(&broker);
    let mut client = broker.connect();
    assert_eq!((client.start_offset(&partition), last_tiered(&mut client, &partition)), (0, 15));
    assert_eq!(objects(&broker, &partition).len(), 4);
    eventually(|| broker.segments(&partition).len(), 1);
}

#[test]
fn an_uploaded_segment_stays_on_disk_for_its_local_retention() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[SMALL_SEGMENTS]);
    client.fill(&partition, 18);
    eventually(|| last_tiered(&mut client, &partition), 15);
    await_tiering(&broker);
    assert_eq!(local_start(&mut client, &partition), 0);

    client.alter_setting(&partition.topic, request::SET, "local.retention.bytes", "20000").unwrap();
    eventually(|| local_start(&mut client, &partition), 12);
}

#[test]
fn an_idle_partitions_last_records_are_uploaded_within_the_lag() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("tier.max.lag.ms", "1000"), EVICT_AT_ONCE]);
    let stored = client.fill(&partition, 2);
    eventually(|| local_start(&mut client, &partition), 2);
    client.assert_serves(&partition, &stored);
    assert_eq!(client.produce(&partition, &Batch::of(&["next"])), Ok(2));
}

#[test]
fn with_tiering_off_nothing_leaves_the_disk_until_it_is_turned_on() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let off = ("remote.storage.enable", "false");
    let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE, off]);
    let stored = client.fill(&partition, 18);
    await_tiering(&broker);
    assert_eq!((objects(&broker, &partition).len(), broker.segments(&partition).len()), (0, 5));

    client.alter_setting(&partition.topic, request::SET, "remote.storage.enable", "true").unwrap();
    eventually(|| local_start(&mut client, &partition), 16);
    client.assert_serves(&partition, &stored);
}

#[test]
fn turning_tiering_off_stops_uploads_and_keeps_both_tiers_readable_until_it_is_on_again() {
    let mut broker = Broker::start(&[]);
    let (partition, _) = tiered_partition(&broker);
    let switch = |client: &mut Client, to| {
        client.alter_setting(&partition.topic, request::SET, "remote.storage.enable", to).unwrap()
    };
    switch(&mut broker.connect(), "false");
    broker.connect().fill(&partition, 8);
    let stored = broker.connect().read_from(&partition, 0);
    assert_eq!(stored.len(), 26);

    let mut client = broker.crash();
    client.trim(&partition, 4).unwrap();
    eventually(|| objects(&broker, &partition).len(), 3);
    await_tiering(&broker);
    assert_eq!(
        (local_start(&mut client, &partition), last_tiered(&mut client, &partition)),
        (16, 15)
    );
    assert!(client.read_from(&partition, 4) == stored[4..]);

    switch(&mut client, "true");
    eventually(|| local_start(&mut client, &partition), 24);
    assert!(client.read_from(&partition, 4) == stored[4..]);
}

#[test]
fn a_bucket_may_be_a_folder_outside_the_data_directory() {
    let mut broker = Broker::unstarted(&[]);
    let bucket = broker.path("elsewhere");
    broker.args.push(format!("--bucket=file://{}", bucket.display()));
    broker.boot();
    let (partition, stored) = tiered_partition(&broker);
    assert!(16 * 4000 < files::total_bytes(&bucket) && !broker.bucket().exists());
    broker.restart().assert_serves(&partition, &stored);
}

#[test]
fn segment_ms_seals_a_quiet_segment() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("segment.ms", "200")]);
    client.fill(&partition, 1);
    eventually(|| last_tiered(&mut client, &partition), 0);
}
