//! Closed forms, worked out from list prices without the simulator.

use super::*;
use crate::compare::{BUILT_IN, Service, compare};

/// 1,000 even partitions with 10 MiB/s in all, kept for 30 days. A hundredth of them is simulated.
/// The closed form has two PUTs a segment, and no other request.
#[test]
fn the_cost_of_each_roll_time() {
    let cases =
        [("1m", 438.00, 8.58, 1028.77), ("10m", 43.80, 9.84, 635.83), ("1h", 7.30, 16.88, 606.36)];
    for (lag, requests, disks, total) in cases {
        let outcome = simulate(&format!(
            "duration = '730h'\nwarm_up = '31d'
            cluster = {{ replicas = 3, zones = 3, local_producers = true, local_consumers = true }}
            [[topic]]\nname = 't'\npartitions = 10\nrate = '0.1 MiB/s'
            settings = {{ retention.ms = '30d', tier.max.lag.ms = '{lag}' }}"
        ));
        // From quantities, since cents are too coarse at this scale.
        let cost = |items: &[&str], price: f64| 100.0 * sum(&outcome.total, items).0 * price;
        let found = [
            cost(&["storage"], 0.023),
            cost(&["segment_puts", "manifest_puts"], 0.005 / 1000.0),
            cost(&["disk"], 0.08),
        ];
        for (found, expected) in found.into_iter().zip([582.19, requests, disks]) {
            assert_near(found, expected, 2.0);
        }
        assert_near(found.iter().sum(), total, 2.0);
        assert_near(100.0 * sum(&outcome.total, &["zone_replication"]).1, 1026.56, 0.1);
    }
}

/// A TiB in objects of 256 MiB, kept for 30 days. The closed form has one PUT an object.
#[test]
fn the_cost_of_a_tebibyte_in_each_class() {
    let cases = [
        ("s3-standard", [23.25, 23.30]),
        ("s3-standard-ia", [12.67, 23.04]),
        ("s3-glacier-instant", [12.20, 44.23]),
    ];
    for (sheet, costs) in cases {
        for (replay, expected) in ["", "[[topic.replay]]\nat = '15d'"].into_iter().zip(costs) {
            let outcome = simulate(&format!(
                "duration = '33d'\nsheet = '{sheet}'
                [[topic]]\nname = 't'\nrate = '1 TiB/day'
                settings = {{ retention.ms = '30d', segment.bytes = '256MiB' }}
                [[topic.change]]\nat = '1d'\nrate = 0\n{replay}"
            ));
            let items = ["storage", "min_duration", "segment_puts", "read_gets", "retrieval"];
            assert_near(sum(&outcome.total, &items).1, expected, 2.0);
        }
    }
}

/// A million messages of 1 KB a day for 30 days, with one consumer and 730 hours of capacity.
#[test]
fn the_cost_of_each_managed_service() {
    let simulation = Simulation::new(scenario(
        "duration = '730h'
        [[topic]]\nname = 't'\nrate = '1000000 records/day'\nrecord_size = '1KB'
        settings.retention.ms = '24h'\n[[topic.change]]\nat = '30d'\nrate = 0",
    ));
    let services = BUILT_IN.map(|(_, text)| Service::parse(text.as_bytes()).unwrap());
    let offers = compare(&simulation.unwrap(), &services, &|_| {}).offers;
    let offer = |name| offers.iter().find(|offer| offer.service == name).unwrap();

    assert_eq!(offer("SQS standard").cost.to_string(), "35.60");
    assert_near(float(offer("Kinesis provisioned").cost), 11.40, 2.0);
    assert_near(float(offer("Event Hubs Standard").cost), 22.70, 2.0);
    // 60 GB, less 10 GiB that are free, at 40 a TiB.
    assert_eq!(offer("Pub/Sub").cost.to_string(), "1.79");
    let serverless = offer("MSK Serverless");
    assert_near(float(serverless.floor), 547.50, 2.0);
    assert_near(float(serverless.cost), 547.50, 2.0);
    assert!(!serverless.is_complete && offer("Pub/Sub").is_complete);
}
