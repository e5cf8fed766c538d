//! Objects go when their records do.

use super::*;

#[test]
fn retention_by_size_counts_both_tiers_and_deletes_objects() {
    let mut broker = Broker::start(&[]);
    let (partition, stored) = tiered_partition(&broker);
    let mut client = broker.connect();
    client.alter_setting(&partition.topic, request::SET, "retention.bytes", "40000").unwrap();
    eventually(|| objects(&broker, &partition).len(), 2);

    let mut client = broker.crash();
    assert_eq!(client.start_offset(&partition), 8);
    assert_eq!(client.fetch(&partition, 7), Err(OffsetOutOfRange));
    client.assert_serves(&partition, &stored[8..]);
}

#[test]
fn tiering_goes_on_after_retention_has_emptied_the_bucket() {
    let mut broker = Broker::start(&[]);
    let (partition, _) = tiered_partition(&broker);
    let mut client = broker.connect();
    client.alter_setting(&partition.topic, request::SET, "retention.ms", "1").unwrap();
    eventually(|| client.start_offset(&partition), 18);
    eventually(|| objects(&broker, &partition).len(), 0);
    client.alter_setting(&partition.topic, request::DELETE, "retention.ms", "").unwrap();

    let mut client = broker.restart();
    let stored = client.fill(&partition, 6);
    eventually(|| local_start(&mut client, &partition), 22);
    client.assert_serves(&partition, &stored);
}

#[test]
fn delete_records_reaches_into_the_bucket() {
    let broker = Broker::start(&[]);
    let (partition, stored) = tiered_partition(&broker);
    let mut client = broker.connect();
    assert_eq!(client.trim(&partition, 6), Ok(6));
    assert_eq!(client.fetch(&partition, 5), Err(OffsetOutOfRange));
    assert_eq!(client.search(&partition, 0).0, 6);
    eventually(|| objects(&broker, &partition).len(), 3);
    client.assert_serves(&partition, &stored[6..]);
}

#[test]
fn deleting_a_topic_empties_its_prefix_and_no_other_even_across_a_crash() {
    for crash in [false, true] {
        let mut broker = Broker::start(&[]);
        let ((doomed, _), (kept, stored)) = (tiered_partition(&broker), tiered_partition(&broker));
        broker.connect().delete_topic(&doomed.topic.name).unwrap();
        let mut client = if crash { broker.crash() } else { broker.connect() };

        eventually(|| files::below(&broker.prefix(&doomed.topic)), Vec::<PathBuf>::new());
        wait_for("the directory to go", || !broker.log_dir(&doomed).exists());
        client.assert_serves(&kept, &stored);
    }
}
