//! Cold reads from a bucket that is slow, or fails.

use super::*;

/// Partitions whose offsets 0 and 1 are only in the bucket, with what they hold.
fn cold_partitions<const N: usize>(client: &mut Client) -> [(Partition, Vec<Batch>); N] {
    let topic = client.new_topic(N as i32, &[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    let partitions = std::array::from_fn(|index| topic.partition(index as i32));
    partitions.map(|partition| {
        let stored = append_segments(client, &partition, 3);
        eventually(|| local_start(client, &partition), 2);
        (partition, stored)
    })
}

#[test]
fn a_download_outlives_the_fetches_that_give_up_on_it() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let [(partition, stored)] = cold_partitions(&mut broker.connect());
    let key = segment_keys(&bucket, &partition).remove(0);
    let slow = bucket.proxy.trap(Moment::After, |request| request.is(Kind::Get, "/segments/"));

    let impatient = request::long_poll(&partition, 0).with_max_wait_ms(100);
    for _ in 0..3 {
        let answer = broker.connect().fetch_one(&impatient);
        assert_eq!((batches_of(&answer), answer.high_watermark), (Ok(vec![]), 3));
    }
    slow.await_catch();
    slow.release();
    assert_replays(&mut broker.connect(), &partition, &stored);
    assert_eq!(bucket.proxy.counts(&key).get, 1);
}

#[test]
fn one_fetch_downloads_for_all_its_partitions_at_once_and_keeps_to_one_limit() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let mut client = broker.connect();
    let cold = cold_partitions::<4>(&mut client);
    let mut positions: Vec<_> = cold.iter().map(|(partition, _)| (partition, 0)).collect();
    let first = folder(&cold[0].0);
    let slow = bucket.proxy.trap(Moment::Before, move |request| request.is(Kind::Get, &first));
    let mut counts = |positions: &[_], max_bytes| {
        let request = request::fetch(positions).with_max_bytes(max_bytes);
        let partitions = only(client.call(&request).responses).partitions;
        partitions.iter().map(|it| batches_of(it).unwrap().len()).collect::<Vec<_>>()
    };

    eventually(|| counts(&positions, 100_000), [0, 1, 1, 1]);
    slow.await_catch();
    slow.release();
    eventually(|| counts(&positions, 100_000), [1, 1, 1, 1]);
    assert_eq!(counts(&positions, 20_000), [1, 1, 0, 0]);
    assert_eq!(counts(&positions, 1), [1, 0, 0, 0]);

    // A partition that is read from the disk draws on the same limit, and the same allowance.
    positions[0].1 = 2;
    assert_eq!(counts(&positions, 20_000), [1, 1, 0, 0]);
    assert_eq!(counts(&positions, 1), [1, 0, 0, 0]);
}

#[test]
fn the_chunks_that_a_batch_straddles_are_downloaded_at_once() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let (mut client, noise) = (broker.connect(), Noise::new());
    let partition = client.new_partition(&[("segment.bytes", "9500000"), EVICT_AT_ONCE]);
    let batch = |number| Batch::new([Record::new(noise.value(number, 1_000_000))]);
    let stored: Vec<_> = (0..10).map(|number| client.append(&partition, batch(number))).collect();
    eventually(|| local_start(&mut client, &partition), 9);

    // The ninth megabyte holds the end of the first 8 MiB. The first GET is for the footer.
    let mut gets = 0;
    let slow = bucket.proxy.trap(Moment::Before, move |request| {
        gets += usize::from(request.is(Kind::Get, "/segments/"));
        gets == 2
    });
    let pending = client.send(&request::long_poll(&partition, 8));
    slow.await_catch();
    eventually(|| bucket.proxy.counts(&format!("{}/segments/", folder(&partition))).get, 3);
    assert!(!broker.log().contains("no answer"), "it was only tried again");
    slow.release();
    let answer = only(only(client.receive(pending).responses).partitions);
    assert!(batches_of(&answer).unwrap() == stored[8..9]);
}

#[test]
fn a_read_that_fails_is_retriable_and_never_out_of_range() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let mut client = broker.connect();
    for (fault, (partition, stored)) in
        BRIEF_FAULTS.into_iter().zip(cold_partitions::<4>(&mut client))
    {
        bucket.proxy.spoil(move |_| Some(fault));
        let answer = client.fetch_one(&request::long_poll(&partition, 0));
        assert_eq!(outcome(answer.error_code), Err(KafkaStorageError), "{fault:?}");
        assert_eq!(client.list_offset(&partition, 0).err(), Some(KafkaStorageError), "{fault:?}");
        assert!(client.read_from(&partition, 2) == stored[2..]);
        bucket.proxy.heal();
        assert_replays(&mut client, &partition, &stored);
    }
}

#[test]
fn a_download_that_hangs_is_given_up_and_made_again() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let mut client = broker.connect();
    let ([(partition, stored)], mut hang) = (cold_partitions(&mut client), Some(Fault::Hang));
    bucket.proxy.spoil(move |request| hang.take_if(|_| request.is(Kind::Get, "/segments/")));
    assert_replays(&mut client, &partition, &stored);
    assert!(broker.log().contains("no answer in 20s"));
}
