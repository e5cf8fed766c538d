//! When the broker forgets a producer or a group's offsets.

use tierlog_tests::group::subscription;
use tierlog_tests::prelude::*;
use tierlog_tests::time::{PATIENCE, poll};

#[test]
fn an_idle_producer_is_forgotten_and_may_then_use_any_sequence() {
    let broker = Broker::start(&[("producer.id.expiration.ms", "1000")]);
    let mut client = broker.connect();
    let (partition, producer) = (client.new_partition(&[]), client.new_producer());
    let began = now_ms();
    // Kafka goes by the records' timestamps and would forget this producer at once.
    client.append(&partition, Batch::at(&[1]).by(producer, 0));
    client.append(&partition, Batch::at(&[1]).by(producer, 1));

    eventually(|| client.produce(&partition, &Batch::of(&["a"]).by(producer, 9)), Ok(2));
    assert!(began + 1000 <= now_ms(), "it was forgotten early");
}

/// Kafka forgets such a producer at a restart, and would store the retry again.
#[test]
fn a_producer_is_remembered_after_its_records_are_gone() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("retention.ms", "1")]);
    let producer = client.new_producer();
    let batch = client.append(&partition, Batch::of(&["a"]).by(producer, 0));
    eventually(|| client.start_offset(&partition), 1);

    let mut client = broker.restart();
    assert_eq!(client.produce(&partition, &batch), Ok(0));
    let gap = Batch::of(&["a"]).by(producer, 2);
    assert_eq!(client.produce(&partition, &gap), Err(OutOfOrderSequenceNumber));
}

/// This takes a minute, the least retention that the setting can express.
#[test]
fn offsets_expire_only_once_nobody_has_used_them_for_the_retention_time() {
    let broker = Broker::start(&[
        ("offsets.retention.minutes", "1"),
        ("offsets.retention.check.interval.ms", "100"),
    ]);
    let mut client = broker.connect();
    let (subscribed, dropped) = (client.new_partition(&[]), client.new_partition(&[]));
    let in_use = || {
        let group = Group::new(&client);
        let mut member =
            Member { metadata: subscription(&subscribed.topic.name), ..group.member() };
        member.join_alone();
        member.commit(&subscribed, 1).unwrap();
        member.commit(&dropped, 1).unwrap();
        (group, member)
    };
    let [(mut stable, _), (mut rebalancing, _), (mut emptied, mut leaver)] =
        [in_use(), in_use(), in_use()];
    let mut newcomer = rebalancing.member();
    let _joining = newcomer.begin_join();

    // This commit is the youngest, so the others are old enough by the time that it expires.
    let (mut abandoned, committed_at) = (Group::new(&client), now_ms());
    abandoned.commit(&subscribed, &Committed::at(1)).unwrap();
    wait_until(committed_at + 20_000);
    leaver.leave().unwrap();
    let expired = || (abandoned.committed(&subscribed).offset == -1).then(now_ms);
    let expired_at = poll(Duration::from_secs(60) + PATIENCE, expired).expect("an expiry");

    assert!(committed_at + 60_000 <= expired_at, "it expired early");
    for group in [&mut stable, &mut rebalancing, &mut emptied] {
        assert_eq!(group.committed(&subscribed).offset, 1, "{}", group.state());
    }
    eventually(|| stable.committed(&dropped).offset, -1);
}
