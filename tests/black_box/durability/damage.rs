//! Files that changed while the broker was down.

use std::fs;
use std::path::Path;

use tierlog_tests::files;
use tierlog_tests::prelude::*;

/// Nothing is in the bucket, so the local copy is the only one.
const LOCAL_ONLY: Settings = &[("segment.bytes", "16384"), ("remote.storage.enable", "false")];

/// A partition of two full segments and a third that is half full.
fn three_segments(broker: &Broker) -> (Partition, Vec<Batch>) {
    let mut client = broker.connect();
    let partition = client.new_partition(LOCAL_ONLY);
    let stored = client.fill(&partition, 10);
    assert_eq!(broker.segments(&partition).len(), 3);
    (partition, stored)
}

#[test]
fn a_torn_tail_is_cut_and_its_offsets_are_used_again() {
    let unfinished = Batch { base_offset: 10, ..Batch::of(&[&"x".repeat(1000)]) }.encode();
    let mut holed = unfinished.to_vec();
    holed[512..].fill(0);

    for tail in [&unfinished[..5], &unfinished[..500], &holed, &[0; 4096]] {
        println!("a tail of {} bytes", tail.len());
        let mut broker = Broker::start(&[]);
        let (partition, mut stored) = three_segments(&broker);
        broker.kill();
        let active = &broker.segments(&partition)[2];
        files::edit(active, |log| log.extend(tail));

        broker.boot();
        stored.push(broker.connect().append(&partition, Batch::of(&["next"])));
        assert_eq!(stored[10].base_offset, 10);
        assert!(broker.restart().read_from(&partition, 0) == stored);
        let length: usize = stored[8..].iter().map(|batch| batch.encode().len()).sum();
        assert_eq!(fs::read(active).unwrap().len(), length, "the tail is still in the file");
    }
}

#[test]
fn a_lost_or_damaged_index_is_rebuilt() {
    type Damage = fn(&Path);
    let cases: [(&str, Damage); 5] = [
        ("removed", |index| fs::remove_file(index).unwrap()),
        ("emptied", |index| files::edit(index, Vec::clear)),
        ("halved", |index| files::edit(index, |bytes| bytes.truncate(bytes.len() / 2))),
        ("overwritten", |index| files::edit(index, |bytes| Rng::with_seed(52).fill(bytes))),
        ("a bit off", |index| files::edit(index, |bytes| *bytes.last_mut().unwrap() ^= 1)),
    ];
    for (case, damage) in cases {
        println!("{case}");
        let mut broker = Broker::start(&[]);
        let (partition, stored) = three_segments(&broker);
        broker.stop();
        let indexes = files::with_extension(&broker.log_dir(&partition), "index");
        assert!(2 <= indexes.len(), "each sealed segment has an index");
        indexes.iter().for_each(|index| damage(index));

        broker.boot();
        broker.connect().assert_serves(&partition, &stored);
    }
}

/// Flips a bit in the first batch of a segment that has lost its index, and so must be read.
fn assert_damage_is_contained(segment: usize) {
    let mut broker = Broker::start(&[]);
    let (damaged, stored) = three_segments(&broker);
    let (healthy, _) = three_segments(&broker);
    broker.stop();
    let segments = broker.segments(&damaged);
    files::edit(&segments[segment], |log| log[1000] ^= 1);
    for index in files::with_extension(&broker.log_dir(&damaged), "index") {
        fs::remove_file(index).unwrap();
    }
    let logs = || segments.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
    let before = logs();

    // The second start shows that the first did not make the damage look like a torn tail.
    for _ in 0..2 {
        broker.boot();
        let mut client = broker.connect();
        assert_eq!(client.fetch(&damaged, 4 * segment as i64).err(), Some(KafkaStorageError));
        assert_eq!(client.produce(&damaged, &Batch::of(&["a"])), Err(KafkaStorageError));
        let written = client.append(&healthy, Batch::of(&["a"]));
        assert_eq!(client.read_from(&healthy, 0).last(), Some(&written));
        broker.stop();
        assert!(logs() == before, "the damaged log was changed");
    }

    files::edit(&segments[segment], |log| log[1000] ^= 1);
    broker.boot();
    broker.connect().assert_serves(&damaged, &stored);
}

#[test]
fn damage_in_a_sealed_segment_takes_only_its_partition_offline_and_deletes_nothing() {
    assert_damage_is_contained(1);
}

#[test]
fn damage_in_the_synced_part_of_the_last_segment_is_not_taken_for_a_torn_tail() {
    assert_damage_is_contained(2);
}

#[test]
fn a_missing_segment_is_an_error_and_not_a_gap() {
    for segment in 0..3 {
        let mut broker = Broker::start(&[]);
        let (partition, _) = three_segments(&broker);
        broker.stop();
        fs::remove_file(&broker.segments(&partition)[segment]).unwrap();

        broker.boot();
        let answer = broker.connect().fetch(&partition, 4 * segment as i64);
        assert_eq!(answer.err(), Some(KafkaStorageError), "segment {segment}");
    }
}

/// The broker may refuse to start or carry on, but must not conclude that a topic was deleted.
fn assert_no_record_is_deleted(damage: impl Fn(&Path)) {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("segment.bytes", "16384")]);
    client.fill(&partition, 10);
    eventually(|| client.search(&partition, request::LATEST_TIERED).0, 7);
    broker.stop();
    let objects = files::below(&broker.prefix(&partition.topic).join("0/segments"));
    let holders = [objects, broker.segments(&partition)].concat();
    assert_eq!(holders.len(), 5);
    let before = files::fingerprint(&broker.data_dir());

    damage(&broker.data_dir());
    match broker.try_boot(&mut broker.command()) {
        Err(exit) => assert!(exit.code == Some(1) && exit.stderr.contains("error: "), "{exit:?}"),
        Ok(()) => {
            // Once this topic's files have gone, whatever deletes files has had its turn.
            let (witness, _) = three_segments(&broker);
            broker.connect().delete_topic(&witness.topic.name).unwrap();
            wait_for("the directory to go", || !broker.log_dir(&witness).exists());
            broker.stop();
        }
    }
    let after = files::fingerprint(&broker.data_dir());
    for path in &holders {
        assert_eq!(after.get(path), before.get(path), "{}", path.display());
    }
}

#[test]
fn lost_or_unreadable_metadata_deletes_no_record() {
    let broker = Broker::start(&[]);
    let mut bookkeeping = files::below(&broker.data_dir());
    bookkeeping.retain(|path| path.parent() == Some(&broker.data_dir()));
    assert!(!bookkeeping.is_empty());

    for name in bookkeeping.iter().flat_map(|path| path.file_name()) {
        println!("without {name:?}");
        assert_no_record_is_deleted(|dir| fs::remove_file(dir.join(name)).unwrap());
        println!("with noise in {name:?}");
        assert_no_record_is_deleted(|dir| {
            files::edit(&dir.join(name), |bytes| Rng::with_seed(53).fill(bytes));
        });
    }
}
