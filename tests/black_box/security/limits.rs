//! What one client can tie up. The benchmark `tenants` does the same at full size.

use std::io::Write;
use std::net::TcpStream;

use tierlog_tests::client::connection::Connection;

use super::*;

fn metric(broker: &Broker, name: &str) -> f64 {
    let page = tierlog_tests::http::send(
        broker.http_address(),
        "GET /metrics",
        &[tierlog_tests::http::basic("admin", PASSWORD)],
        "",
    )
    .body;
    page.lines()
        .find_map(|line| line.strip_prefix(&format!("tierlog_{name} "))?.parse().ok())
        .unwrap()
}

#[test]
fn half_sent_requests_hold_up_only_their_own_sender() {
    let (broker, mut admin) =
        secured(&[("queued.max.request.bytes", "32MiB"), ("socket.request.max.bytes", "8MiB")]);
    let half_send = |size: u32| {
        let mut stream = TcpStream::connect(broker.address()).unwrap();
        stream.write_all(&[&size.to_be_bytes()[..], &[0; 2000]].concat()).unwrap();
        stream
    };
    let _held = Vec::from_iter([2 << 20, 8 << 20].repeat(20).into_iter().map(half_send));
    eventually(|| metric(&broker, "client_memory_bytes"), f64::from(12 << 20));
    let partition = admin.new_partition(&[("max.message.bytes", "8000000")]);
    for size in [1 << 20, 4 << 20] {
        admin.append(&partition, Batch::of(&[&"x".repeat(size)]));
    }
}

#[test]
fn stalled_senders_and_readers_are_closed() {
    let (broker, mut admin) = secured(&[("connections.max.stall.ms", "1s")]);
    let partition = admin.new_partition(&[]);
    admin.append(&partition, Batch::of(&[&"x".repeat(1_000_000)]));
    let (mut sender, mut reader) = (admin.another(), admin.another());
    sender.connection().write(&[&(1_u32 << 20).to_be_bytes()[..], &[0; 2000]].concat()).unwrap();
    (0..100).for_each(|_| _ = reader.send(&request::fetch(&[(&partition, 0)])));
    eventually(
        || [metric(&broker, "connections"), metric(&broker, "client_memory_bytes")],
        [1.0, 0.0],
    );
    assert!(is_served(&mut admin));
}

#[test]
fn an_address_has_only_so_many_connections() {
    let broker = Broker::start(&[("max.connections.per.ip", "2")]);
    let (first, _second) = (broker.connect(), broker.connect());
    assert_eq!(Connection::open(broker.address()).read_frame(), Err(Closed));
    drop(first);
    wait_for("a seat", || {
        !Connection::open(broker.address()).reacts_within(Duration::from_millis(200))
    });
}

#[test]
fn the_fullest_partition_forgets_its_oldest_producers() {
    let (broker, mut admin) = secured(&[("producer.id.max.count", "20")]);
    let (quiet, crowded) = (admin.new_partition(&[]), admin.new_partition(&[]));
    let by = |id| Batch::of(&["a"]).by(Producer { id, epoch: 0 }, 0);
    admin.append(&quiet, by(0));
    (1..=40).for_each(|id| _ = admin.append(&crowded, by(id)));
    let remembered = |admin: &mut Client| {
        only(only(admin.call(&request::describe_producers(&crowded)).topics).partitions)
            .active_producers
            .len()
    };
    wait_for("the limit", || remembered(&mut admin) < 20);
    assert_eq!([admin.produce(&quiet, &by(0)), admin.produce(&crowded, &by(40))], [Ok(0), Ok(39)]);
    assert!(broker.log().contains("producer.id.max.count"));
}

#[test]
fn no_group_is_made_beyond_the_limit() {
    let (_broker, mut admin) = secured(&[("group.max.count", "1")]);
    let (partition, mut first, mut second) =
        (admin.new_partition(&[]), Group::new(&admin), Group::new(&admin));
    assert_eq!(
        [&mut first, &mut second].map(|it| it.commit(&partition, &Committed::at(1))),
        [Ok(()), Err(PolicyViolation)]
    );
    assert_eq!(second.member().join_once().err(), Some(PolicyViolation));
    assert_eq!(first.commit(&partition, &Committed::at(2)), Ok(()));
}

#[test]
fn a_request_for_too_many_topics_is_refused_whole() {
    let topics = (0..10_001).map(|it| request::creatable(&text(&format!("t{it}")), 1, &[]));
    let request = request::create_topics(Vec::from_iter(topics)).with_validate_only(true);
    let answers = Broker::start(&[]).connect().call(&request).topics;
    assert!(answers.iter().all(|it| outcome(it.error_code) == Err(PolicyViolation)));
    assert_eq!(answers.len(), 10_001);
}

#[test]
fn an_idle_connection_is_closed() {
    let broker = Broker::start(&[("connections.max.idle.ms", "1s")]);
    assert_eq!(broker.connect().connection().read_frame(), Err(Closed));
}
