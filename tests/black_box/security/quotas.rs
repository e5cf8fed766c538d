//! Quotas and caps. The waits are checked as lower bounds, which a slow machine cannot break.

use tierlog_tests::tiering::local_start;

use super::*;

fn with_alice(more: Settings) -> (Broker, Client, Client, Partition) {
    let (broker, mut admin) = secured(more);
    let mut alice = tenant(&mut admin, "alice", "own");
    let partition = create(&mut alice, "own");
    (broker, admin, alice, partition)
}

fn batch(bytes: usize) -> Batch {
    Batch::of(&[&"x".repeat(bytes)])
}

#[test]
fn a_producer_is_told_to_wait_and_is_made_to_on_any_connection() {
    let (_broker, mut admin, mut alice, partition) = with_alice(&[]);
    admin.set_quota("alice", "producer_byte_rate", 100_000.0);
    let (request, began) = (request::produce(&partition, batch(150_000).encode()), Instant::now());
    assert!((500..520).contains(&alice.call(&request).throttle_time_ms));
    assert_eq!(admin.call(&request).throttle_time_ms, 0);
    assert!(is_served(&mut alice) && began.elapsed() >= Duration::from_millis(500));

    let request = request::produce(&partition, batch(50_000).encode());
    (0..3).for_each(|_| _ = alice.another().call(&request));
    assert!(began.elapsed() >= Duration::from_millis(1500));
    assert_eq!(admin.end_offset(&partition), 5);
}

#[test]
fn a_fetch_carries_a_seconds_worth_and_pays_for_it() {
    let (_broker, mut admin, mut alice, partition) = with_alice(&[]);
    (0..8).for_each(|_| _ = admin.append(&partition, batch(40_000)));
    admin.set_quota("alice", "consumer_byte_rate", 100_000.0);
    let began = Instant::now();
    assert_eq!(alice.fetch(&partition, 0).unwrap().len(), 2);
    assert_eq!(alice.read_from(&partition, 2).len(), 6);
    assert!(began.elapsed() >= Duration::from_millis(1400));
}

#[test]
fn only_reads_from_the_bucket_count_as_cold() {
    let (_broker, mut admin, alice, _) = with_alice(&[]);
    admin.grant("alice", May::Read, On::Topic, "topic-");
    let partition = admin.new_partition(&[("segment.bytes", "16384"), ("local.retention.ms", "1")]);
    admin.fill(&partition, 18);
    eventually(|| local_start(&mut admin, &partition), 16);
    admin.set_quota("alice", "cold_read_byte_rate", 1000.0);
    let throttle =
        |offset| alice.another().call(&request::long_poll(&partition, offset)).throttle_time_ms;
    assert_eq!(throttle(16), 0);
    assert!(throttle(0) > 2000);
}

#[test]
fn time_on_the_brokers_threads_is_charged_and_waiting_is_not() {
    let (_broker, mut admin, mut alice, partition) = with_alice(&[]);
    admin.set_quota("alice", "request_percentage", 50.0);
    assert_eq!(
        alice.call(&request::long_poll(&partition, 0).with_max_wait_ms(1000)).throttle_time_ms,
        0
    );
    admin.set_quota("alice", "request_percentage", 0.000_001);
    assert!(alice.call(&request::describe_configs(&[&partition.topic.name])).throttle_time_ms > 0);
}

#[test]
fn partitions_are_made_no_faster_than_the_quota() {
    let (_broker, mut admin, mut alice, _) = with_alice(&[]);
    admin.set_quota("alice", "controller_mutation_rate", 0.1);
    let topics = ["own1", "own2"].map(|name| request::creatable(&text(name), 3, &[]));
    assert_eq!(
        alice
            .call(&request::create_topics(topics.clone()).with_validate_only(true))
            .throttle_time_ms,
        0
    );
    let response = alice.call(&request::create_topics(topics));
    let outcomes = Vec::from_iter(response.topics.iter().map(|it| outcome(it.error_code)));
    assert_eq!(outcomes, [Ok(()), Err(ThrottlingQuotaExceeded)]);
    assert!(response.throttle_time_ms > 0);
}

#[test]
fn neither_an_old_version_nor_a_new_connection_sheds_a_debt_for_partitions() {
    let (_broker, mut admin, alice, _) = with_alice(&[]);
    admin.set_quota("alice", "controller_mutation_rate", 2.0);
    let create = |name: &str, partitions| {
        let request = request::create_topics([request::creatable(&text(name), partitions, &[])]);
        outcome(alice.another().call_at(4, &request).topics[0].error_code)
    };
    assert_eq!(create("own-huge", 10_001), Err(PolicyViolation));
    let began = Instant::now();
    assert_eq!([create("own1", 24), create("own2", 1)], [Ok(()); 2]);
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_new_connection_waits_for_its_users_debt_of_time() {
    let (_broker, mut admin, mut alice, partition) = with_alice(&[]);
    admin.set_quota("alice", "request_percentage", 1.0);
    let request = request::describe_configs(&[&partition.topic.name; 500]);
    let began = Instant::now();
    let told = alice.call(&request).throttle_time_ms;
    assert!(told > 0 && is_served(&mut alice.another()));
    assert!(began.elapsed().as_millis() >= told as u128);
}

#[test]
fn an_account_at_its_cap_takes_only_retries_until_it_makes_room() {
    let (broker, mut admin, mut alice, partition) = with_alice(&[]);
    let producer = alice.new_producer();
    let (first, second) = (batch(2000).by(producer, 0), batch(10).by(producer, 1));
    alice.append(&partition, first.clone());
    ask(&broker, "admin", "account set acme --prefix own --max-retained 1KiB");
    let metrics = || {
        tierlog_tests::http::send(
            broker.http_address(),
            "GET /metrics",
            &[tierlog_tests::http::basic("admin", PASSWORD)],
            "",
        )
    };
    wait_for("the cap", || metrics().body.contains("tierlog_accounts_at_cap 1"));
    assert_eq!(
        [&first, &second].map(|it| alice.produce(&partition, it)),
        [Ok(0), Err(PolicyViolation)]
    );
    let elsewhere = admin.new_partition(&[]);
    admin.append(&elsewhere, batch(2000));

    alice.trim(&partition, 1).unwrap();
    eventually(|| alice.produce(&partition, &second), Ok(1));
}

#[test]
fn an_account_pays_for_its_users_produce_quotas_at_each_periods_most() {
    let (broker, mut admin) = secured(&[]);
    ask(&broker, "admin", "account set acme --user alice --user bob");
    let hour = now_ms() / 3_600_000;
    for (user, mib) in [("alice", 4), ("bob", 1), ("stranger", 9), ("alice", 2)] {
        admin.set_quota(user, "producer_byte_rate", f64::from(mib << 20));
    }
    let used =
        column(&ask(&broker, "admin", "usage --by account --account acme"), "/capacity_unit_ms");
    assert!(used == json!([5 * 3_600_000]) || hour != now_ms() / 3_600_000, "{used}");
}
