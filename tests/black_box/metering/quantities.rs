//! What the meter reads for bytes whose size and times are known.

use super::*;

/// Longer than the meter's checkpoint interval, within which a crash may forget a change.
const SETTLED_MS: i64 = 6500;

#[test]
fn a_known_size_held_for_a_known_time_reads_within_1_percent_across_a_kill() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    let batch = Batch::random(&mut Rng::with_seed(5), 100_000).encode();
    let size = batch.len() as i64;

    let before_append = now_ms();
    client.produce_bytes(&partition, batch).unwrap();
    let after_append = now_ms();
    wait_until(after_append + SETTLED_MS);
    broker.kill();
    wait_until(now_ms() + 1000);
    broker.boot();
    let mut client = broker.connect();
    let before_trim = now_ms();
    client.trim(&partition, request::LATEST).unwrap();
    let after_trim = now_ms();
    wait_until(after_trim + 500);

    let row = usage(&broker, &partition.topic, &so_far());
    let least = size * (before_trim - after_append) * 99 / 100;
    let most = size * (after_trim - before_append) * 101 / 100;
    assert!((least..=most).contains(&byte_ms(&row, "retained_byte_ms")), "{least}..={most}: {row}");
    assert_eq!(row["bytes_in"], size);
}

#[test]
fn no_period_is_missing_or_counted_twice_across_kills_and_stops() {
    let mut broker = Broker::start(SHORT_PERIODS);
    let (partition, size) = known_size(&mut broker.connect());
    let from = next_boundary();
    wait_until(from + SETTLED_MS);
    for end in [Broker::kill, Broker::stop, Broker::kill] {
        end(&mut broker);
        wait_until(now_ms() + 3 * PERIOD_MS);
        broker.boot();
    }
    let to = next_boundary();
    wait_until(to);

    let row = usage(&broker, &partition.topic, &range(from, to));
    assert_eq!(byte_ms(&row, "retained_byte_ms"), size * (to - from));
    assert_eq!(usage(&broker, &partition.topic, &so_far())["bytes_in"], size);
}

#[test]
fn only_bytes_older_than_the_window_are_billable() {
    let broker = Broker::start(SHORT_PERIODS);
    let (partition, size) = known_size(&mut broker.connect());
    let from = next_boundary() + 2 * PERIOD_MS;
    let to = from + 3 * PERIOD_MS;
    wait_until(to);

    for (window, billable) in [("400ms", size * (to - from)), ("1h", 0)] {
        let row = usage(&broker, &partition.topic, &format!("{}&window={window}", range(from, to)));
        assert_eq!(byte_ms(&row, "retained_byte_ms"), size * (to - from));
        assert_eq!(byte_ms(&row, "billable_byte_ms"), billable, "{window}");
    }
}

#[test]
fn bytes_in_count_each_stored_batch_once_and_bytes_out_each_delivery() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let (topic, producer) = (client.new_topic(2, &[]), client.new_producer());
    let batch = Batch::of(&[&"x".repeat(5000)]).compressed(Codec::Gzip).by(producer, 0);
    for partition in [0, 0, 1].map(|index| topic.partition(index)) {
        assert_eq!(client.produce(&partition, &batch), Ok(0));
        assert_eq!(client.fetch(&partition, 0).unwrap().len(), 1);
    }

    let (row, size) = (usage(&broker, &topic, &so_far()), batch.encode().len());
    assert_eq!([&row["bytes_in"], &row["bytes_out"]], [2 * size, 3 * size]);
}

#[test]
fn tiering_moves_the_stored_bytes_and_leaves_the_retained_ones_alone() {
    let broker = Broker::start(SHORT_PERIODS);
    let mut client = broker.connect();
    let partition =
        client.new_partition(&[("segment.bytes", "16384"), ("local.retention.ms", "1")]);
    let size = client.fill(&partition, 18)[0].encode().len() as i64;
    eventually(|| broker.segments(&partition).len(), 1);
    client.read_from(&partition, 0);
    let from = next_boundary() + PERIOD_MS;
    wait_until(from + PERIOD_MS);

    let row = usage(&broker, &partition.topic, &range(from, from + PERIOD_MS));
    let held = |field| byte_ms(&row, field) / PERIOD_MS;
    assert_eq!(held("retained_byte_ms"), 18 * size);
    assert!((2 * size..3 * size).contains(&held("local_byte_ms")), "{row}");
    assert!((16 * size..18 * size).contains(&held("remote_byte_ms")), "{row}");

    let requests = &usage(&broker, &partition.topic, &so_far())["requests"];
    assert!(
        Some(4) < requests["put"].as_u64() && Some(4) <= requests["get"].as_u64(),
        "{requests}"
    );
}

#[test]
fn a_deleted_topic_stops_accruing_and_keeps_its_history() {
    let mut broker = Broker::start(SHORT_PERIODS);
    let mut client = broker.connect();
    let began = now_ms();
    let (partition, size) = known_size(&mut client);
    wait_until(now_ms() + PERIOD_MS);
    client.delete_topic(&partition.topic.name).unwrap();
    let deleted = now_ms();
    wait_until(deleted + 5 * PERIOD_MS);

    broker.restart();
    let retained = byte_ms(&usage(&broker, &partition.topic, &so_far()), "retained_byte_ms");
    let plausible = size * PERIOD_MS..=size * (deleted + PERIOD_MS - began);
    assert!(plausible.contains(&retained), "{retained} is outside {plausible:?}");
}
