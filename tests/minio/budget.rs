//! The data directory stays within `disk.budget.bytes`, whatever the bucket does.

use super::gauge::{budgeted_broker, within_budget};
use super::*;

const PARTITIONS: usize = 16;
const CLIENTS: usize = 4;
const VALUE_BYTES: usize = 256 << 10;

/// Deals the partitions out among clients that run at once. Returns how long they took.
fn share_out(broker: &Broker, work: impl Fn(&mut Client, &[usize]) + Sync) -> Duration {
    let (began, indexes): (_, Vec<_>) = (Instant::now(), (0..PARTITIONS).collect());
    thread::scope(|scope| {
        for share in indexes.chunks(PARTITIONS / CLIENTS) {
            scope.spawn(|| work(&mut broker.connect(), share));
        }
    });
    began.elapsed()
}

#[test]
fn twenty_times_the_budget_passes_through_it_and_reads_back_whole() {
    let bucket = Bucket::start();
    let broker = budgeted_broker(&bucket);
    let (topic, noise) = (broker.connect().new_topic(PARTITIONS as i32, &[]), Noise::new());
    let rounds = 20 * budget() / VALUE_BYTES / PARTITIONS;
    let value = |index, round| noise.value(round * PARTITIONS + index, VALUE_BYTES);
    let write = |client: &mut Client, share: &[usize]| {
        for (round, &index) in (0..rounds).flat_map(|round| share.iter().map(move |it| (round, it)))
        {
            let batch = Batch::new([Record::new(value(index, round))]);
            let offset = produce_patiently(client, &topic.partition(index as i32), &batch);
            assert_eq!(offset, round as i64);
        }
    };
    let read = |client: &mut Client, share: &[usize]| {
        for &index in share {
            let partition = topic.partition(index as i32);
            let values = replay(client, &partition, 0).map(|it| only(it.records).value.unwrap());
            assert!(values.eq((0..rounds).map(|round| value(index, round))), "partition {index}");
        }
    };

    make_unreliable(&bucket, 50);
    let mut took = [Duration::ZERO; 2];
    let peak = within_budget(&broker.data_dir(), || {
        took = [share_out(&broker, write), share_out(&broker, read)];
    });
    println!(
        "{} MiB written and read in {took:.1?}. The directory peaked at {} of {} MiB. {:?}",
        rounds * PARTITIONS * VALUE_BYTES / MIB,
        peak / MIB,
        budget() / MIB,
        bucket.proxy.counts("")
    );
}

#[test]
fn an_open_transaction_that_fills_the_budget_can_still_abort() {
    let bucket = Bucket::start();
    let broker = budgeted_broker(&bucket);
    let mut client = broker.connect();
    let (partition, value) = (client.new_partition(&[]), "x".repeat(VALUE_BYTES));
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    make_unreliable(&bucket, 50);

    let mut written = 0;
    let peak = within_budget(&broker.data_dir(), || {
        while let Ok(offset) = producer.produce(&partition, &value) {
            written = (offset as usize + 1) * VALUE_BYTES;
        }
        assert_eq!(producer.produce(&partition, &value), Err(KafkaStorageError));
        assert!(budget() / 2 < written && segment_keys(&bucket, &partition).is_empty());
        producer.end(Abort).unwrap();

        // The marker lets the data leave the disk, so as much again can come.
        for _ in 0..written / VALUE_BYTES {
            produce_patiently(&mut client, &partition, &Batch::of(&[&value]));
        }
    });
    bucket.proxy.heal();
    assert!(0 < local_start(&mut client, &partition));
    assert_eq!(client.committed_values(&partition).len(), written / VALUE_BYTES);
    println!("Aborted {} MiB. The directory peaked at {} MiB.", written / MIB, peak / MIB);
}

#[test]
fn while_uploads_fail_producers_are_refused_and_nothing_leaves_the_disk() {
    let bucket = Bucket::start();
    let broker = budgeted_broker(&bucket);
    let mut client = broker.connect();
    let partition = client.new_partition(&[EVICT_AT_ONCE]);
    let batch = Batch::random(&mut Rng::with_seed(1), VALUE_BYTES);
    // Segments get through, which is not enough.
    bucket.proxy.spoil(|request| request.is(Kind::Put, "/manifests/").then_some(Fault::Throttle));

    within_budget(&broker.data_dir(), || {
        while client.produce(&partition, &batch).is_ok() {}
        assert_eq!(client.produce(&partition, &batch), Err(KafkaStorageError));
        assert_eq!(local_start(&mut client, &partition), 0);
        let count = client.read_from(&partition, 0).len();
        assert!(budget() / 2 < count * VALUE_BYTES);
        let status = || tier(&broker, "status").unwrap().to_string();
        wait_for("the cause to be shown", || status().contains("SlowDown"));

        bucket.proxy.heal();
        wait_for("uploads to resume unprompted", || 0 < local_start(&mut client, &partition));
        assert_eq!(produce_patiently(&mut client, &partition, &batch), count as i64);
        assert_eq!(replay(&mut client, &partition, 0).count(), count + 1);
    });
}
