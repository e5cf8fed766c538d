//! An object that has changed in the bucket is named, and never served.

use super::*;

type Damage = fn(&Bucket, &str);

fn edit(bucket: &Bucket, key: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = bucket.get(key).to_vec();
    change(&mut bytes);
    bucket.put(key, bytes);
}

const DAMAGES: [Damage; 6] = [
    |bucket, key| bucket.delete(key),
    |bucket, key| edit(bucket, key, |object| object[1000] ^= 1),
    |bucket, key| edit(bucket, key, |object| *object.iter_mut().nth_back(20).unwrap() ^= 1),
    |bucket, key| edit(bucket, key, |object| object.truncate(object.len() - 1)),
    |bucket, key| edit(bucket, key, |object| object.truncate(object.len() / 2)),
    |bucket, key| edit(bucket, key, Vec::clear),
];

/// A segment of up to 1 MiB is read in one GET, and a larger one in ranges.
#[test]
fn whether_the_object_is_read_whole_or_in_ranges() {
    let bucket = Bucket::start();
    let (broker, mut rng) = (bucket.broker(&[("message.max.bytes", "2MiB")]), Rng::with_seed(1));
    let mut client = broker.connect();
    for bytes in [9000, MIB + 9000] {
        let segment_bytes = (bytes * 2).to_string();
        let partition = client.new_partition(&[("segment.bytes", &segment_bytes), EVICT_AT_ONCE]);
        let append = |_| client.append(&partition, Batch::random(&mut rng, bytes));
        let stored: Vec<_> = (0..DAMAGES.len() + 2).map(append).collect();
        eventually(|| local_start(&mut client, &partition), DAMAGES.len() as i64 + 1);
        let keys = segment_keys(&bucket, &partition);
        DAMAGES.iter().zip(&keys).for_each(|(damage, key)| damage(&bucket, key));

        let verify = format!("verify --topic {}", partition.topic.name.as_str());
        let report = tier(&broker, &verify).unwrap_err();
        assert!(report.ends_with(&format!("damaged objects: {}\n", DAMAGES.len())), "{report}");
        for (offset, key) in (0..).zip(&keys[..DAMAGES.len()]) {
            assert!(report.contains(key), "{key} is not in {report}");
            let answer = client.fetch_one(&request::long_poll(&partition, offset));
            assert_eq!(outcome(answer.error_code), Err(KafkaStorageError), "{key}");
            assert!(answer.records.unwrap_or_default().is_empty());
            wait_for("the log to name it", || broker.log().contains(key));
        }
        let spared = &stored[DAMAGES.len()..];
        assert!(client.read_from(&partition, spared[0].base_offset) == spared);
    }
}

/// Its checksums are sound, and only the manifest shows that it is the wrong one.
#[test]
fn an_object_that_holds_another_partitions_segment_is_not_served() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let mut client = broker.connect();
    let topic = client.new_topic(2, &[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    let [ours, theirs] = [0, 1].map(|index| {
        let partition = topic.partition(index);
        append_segments(&mut client, &partition, 2);
        eventually(|| local_start(&mut client, &partition), 1);
        only(segment_keys(&bucket, &partition))
    });
    bucket.put(&ours, bucket.get(&theirs));

    let answer = client.fetch_one(&request::long_poll(&topic.partition(0), 0));
    assert_eq!(outcome(answer.error_code), Err(KafkaStorageError));
    assert!(tier(&broker, "verify").unwrap_err().contains(&ours));
}
