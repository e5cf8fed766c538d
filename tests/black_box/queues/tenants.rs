//! What queues cost, and who may use them.

use tierlog_tests::request::{May, On};
use tierlog_tests::security::Login;
use tierlog_tests::security::permissions::secured;

use super::*;

#[test]
fn a_delivery_counts_for_each_64_kib_begun_and_an_acknowledgement_once() {
    let mut broker = Broker::start(&[("meter.period.ms", "1s")]);
    let (group, partition) = queue(&broker, 1, &[]);
    let requests = |broker: &Broker| ask(broker, "usage --by account")[0]["queue_requests"].clone();
    let mut worker = group.worker(&partition);
    worker.take();
    assert_eq!(worker.fetch(), Ok(vec![]));
    assert_eq!(worker.answer(0..=1, Accept), Err(InvalidRequest));
    assert_eq!(requests(&broker), 1, "neither an empty fetch nor a refusal counts");
    worker.answer(0..=0, Accept).unwrap();
    broker.connect().append(&partition, Batch::of(&[&"a".repeat(128 << 10)]));
    worker.take();
    assert_eq!(requests(&broker), 5);

    let in_ledger = |broker: &Broker| {
        let mut client = broker.connect();
        let ledger = client.find_topic("__usage").partition(0);
        let rows = client
            .values(&ledger)
            .into_iter()
            .map(|it| serde_json::from_str::<Value>(&it).unwrap());
        rows.filter_map(|it| it["queue_requests"].as_u64()).sum::<u64>()
    };
    eventually(|| in_ledger(&broker), 5);
    worker.answer(1..=1, Accept).unwrap();
    broker.restart();
    assert_eq!(requests(&broker), 6);

    worker.reconnect(broker.connect());
    (worker.next.share_acquire_mode, worker.next.max_records) = (1, 1);
    broker.connect().append(&partition, Batch::of(&["a".repeat(40 << 10).as_str(); 4]));
    assert_eq!(worker.take(), [(2, 1)]);
    assert_eq!(requests(&broker), 7, "the rest of the batch does not count");
}

#[test]
fn a_worker_needs_its_topic_to_acknowledge_and_an_owner_needs_write_to_direct_letters() {
    let (_broker, mut admin) = secured(&[]);
    admin.add_user("tenant");
    admin.grant("tenant", May::Read, On::Group, "group-");
    admin.grant("tenant", May::AlterConfigs, On::Group, "group-");
    admin.grant("tenant", May::Write, On::Topic, "dlq.own");
    let (partition, mut group) = (admin.new_partition(&[]), Group::new(&admin));
    admin.append(&partition, Batch::of(&["a"]));
    group.share_from(&partition, 0);
    let mut worker = group.worker(&partition);
    worker.take();

    let tenant = Client::connect_as(admin.address(), &Login::user("tenant"));
    group.client = tenant.another();
    let _opener = std::mem::replace(&mut worker.client, tenant);
    assert_eq!(worker.answer(0..=0, Accept), Err(TopicAuthorizationFailed));
    let key = "errors.deadletterqueue.topic.name";
    assert_eq!(group.set(&[(key, " dlq.other ")]), Err(TopicAuthorizationFailed));
    assert_eq!(group.set(&[(key, "dlq.own")]), Ok(()));
}
