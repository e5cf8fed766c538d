//! The stored book against what the bucket really saw and holds.

use serde_json::Value;
use tierlog_tests::prelude::*;
use tierlog_tests::process;
use tierlog_tests::tiering::{local_start, tier};

use super::{Bucket, Counts, Fault};

/// Of every topic, and of the broker itself. It does not touch the bucket.
fn counted(broker: &Broker) -> Counts {
    let body = broker.get("/v1/usage?internal=true&from=2020-01-01").body;
    let rows: Vec<Value> = serde_json::from_str(&body).unwrap();
    let sum = |kind| rows.iter().map(|row| row["requests"][kind].as_u64().unwrap() as usize).sum();
    Counts { put: sum("put"), get: sum("get"), list: sum("list"), delete: sum("delete") }
}

#[test]
fn counted_requests_equal_the_proxys_and_stored_bytes_equal_the_listing() {
    let bucket = Bucket::start();
    let mut count = 0;
    bucket.proxy.spoil(move |_| {
        count += 1;
        [(7, Fault::Throttle), (11, Fault::LostReply)]
            .into_iter()
            .find(|(every, _)| count % every == 0)
            .map(|it| it.1)
    });
    let broker = bucket.broker(&[("log.segment.bytes", "16KiB"), ("log.local.retention.ms", "1")]);
    let mut client = broker.connect();
    let [kept, doomed] = [(); 2].map(|()| client.new_partition(&[]));
    let mut random = Rng::with_seed(1);
    let mut fill = |partition| {
        (0..12)
            .map(|_| client.append(partition, Batch::random(&mut random, 10_000)))
            .collect::<Vec<_>>()
    };
    let (batches, _) = (fill(&kept), fill(&doomed));
    tier(&broker, "flush").unwrap();
    let end = client.end_offset(&kept);
    eventually(|| local_start(&mut client, &kept), end);
    client.assert_serves(&kept, &batches);
    client.trim(&kept, end / 2).unwrap();
    client.delete_topic(&doomed.topic.name).unwrap();
    wait_for("the deleted topic's objects to go", || {
        bucket.list(&format!("topics/{}", doomed.topic.printed_id())).is_empty()
    });
    tier(&broker, "flush").unwrap();
    bucket.proxy.heal();

    let listing = || bucket.list("").values().sum::<u64>();
    wait_for("the stored book to equal the listing", || {
        let exit = process::run(process::tierlog().args([
            "usage",
            "verify",
            "--format=json",
            "--url",
            broker.http_address(),
        ]));
        let verified: Value = serde_json::from_str(&exit.stdout).unwrap();
        exit.code == Some(0) && verified["booked_bytes"] == listing()
    });
    // Each look at the bucket's owner adds a request to both.
    let difference = || Some([counted(&broker), bucket.proxy.counts("")]).filter(|[a, b]| a != b);
    eventually(difference, None);
    let Counts { put, get, list, delete } = counted(&broker);
    println!("{put} PUTs, {get} GETs, {list} LISTs, {delete} DELETEs and {} bytes", listing());
    assert!([put, get, list, delete].iter().all(|&count| count > 10));
}
