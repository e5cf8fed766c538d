//! A bucket that fails never looks like an empty log or an offset out of range.

use super::*;

/// A fetch from `offset` may come back empty while it tries, but ends in a retriable error.
#[track_caller]
fn assert_fails_retriably(client: &mut Client, partition: &Partition, offset: i64) {
    wait_for("an error", || match client.fetch(partition, offset) {
        Ok(batches) => {
            assert!(batches.is_empty(), "records came from nowhere");
            false
        }
        Err(error) => {
            assert!(error.is_retriable(), "{error:?}");
            true
        }
    });
}

/// Waits for the first cold read to work again.
fn await_recovery(client: &mut Client, partition: &Partition) {
    wait_for("the bucket", || client.fetch(partition, 0).is_ok_and(|it| !it.is_empty()));
}

#[test]
fn during_an_outage_cold_reads_are_retriable_and_local_ones_work() {
    let mut broker = Broker::start(&[]);
    let (partition, stored) = tiered_partition(&broker);
    let mut client = broker.connect();
    during_outage(&mut broker, |_| {
        assert_fails_retriably(&mut client, &partition, 0);
        let search = client.list_offset(&partition, stored[1].max_timestamp);
        assert!(search.as_ref().is_err_and(|error| error.is_retriable()), "{search:?}");
        assert_eq!(client.start_offset(&partition), 0);
        assert!(client.read_from(&partition, 16) == stored[16..]);
    });
    await_recovery(&mut client, &partition);
    client.assert_serves(&partition, &stored);
}

#[test]
fn during_an_outage_segments_stay_on_disk_and_afterwards_they_move_unprompted() {
    let mut broker = Broker::start(&[]);
    let (partition, mut stored) = tiered_partition(&broker);
    let mut client = broker.connect();
    during_outage(&mut broker, |broker| {
        let logged = broker.log().len();
        stored.extend(client.fill(&partition, 12));
        wait_for("a failed upload to be logged", || broker.log()[logged..].contains("WARN"));
        assert_eq!(local_start(&mut client, &partition), 16);
        assert!(client.read_from(&partition, 16) == stored[16..]);
    });
    eventually(|| local_start(&mut client, &partition), 28);
    assert!(client.read_from(&partition, 0) == stored);
}

#[test]
fn a_missing_or_damaged_object_is_an_error_and_spares_the_others() {
    let mut broker = Broker::start(&[]);
    let (partition, stored) = tiered_partition(&broker);
    broker.stop();
    let objects = objects(&broker, &partition);
    fs::remove_file(&objects[0]).unwrap();
    files::edit(&objects[1], |object| object[1000] ^= 1);
    files::edit(&objects[2], |object| object.truncate(10_000));

    broker.boot();
    let mut client = broker.connect();
    client.assert_serves(&partition, &stored[12..]);
    for offset in [0, 4, 8] {
        assert_fails_retriably(&mut client, &partition, offset);
    }
    assert_eq!(client.start_offset(&partition), 0);
}

#[test]
fn cold_partitions_that_hang_neither_starve_a_live_one_nor_end_a_fetch_early() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let (cold, live) = ([(); 3].map(|()| tiered_partition(&broker).0), client.new_partition(&[]));
    for object in cold.iter().flat_map(|partition| objects(&broker, partition)) {
        // Opening a pipe that no one writes to never returns.
        fs::remove_file(&object).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, &object, rustix::fs::Mode::RUSR).unwrap();
    }

    let positions: Vec<_> = cold.iter().chain([&live]).map(|partition| (partition, 0)).collect();
    let pending = client.send(
        &request::fetch(&positions)
            .with_max_bytes(20_000)
            .with_min_bytes(1)
            .with_max_wait_ms(600_000),
    );
    assert!(!client.connection().reacts_within(Duration::from_millis(200)));
    let stored = broker.connect().append(&live, Batch::of(&["live"]));
    assert_eq!(batches_of(&client.receive(pending).responses[3].partitions[0]), Ok(vec![stored]));
}
