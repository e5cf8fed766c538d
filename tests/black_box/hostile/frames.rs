//! Spoiled frames, for every API and version that the broker advertises.

use tierlog_tests::client::connection::{self, Closed, Connection};
use tierlog_tests::prelude::*;
use tierlog_tests::samples::Samples;

use super::Confined;
use super::mutation::{HUGE_I32, HUGE_VARINT, mutated, spliced};

/// The API key, the version and the correlation id, which mutants keep.
const FIXED_HEADER_BYTES: usize = 8;
const RANDOM_MUTANTS: usize = 100;
/// A mutant may be a valid request to wait. After this long, its client hangs up.
const WAITING: Duration = Duration::from_millis(250);

/// Sends frames one at a time, and connects again whenever it has to.
struct Sender {
    address: String,
    connection: Option<Connection>,
    served: usize,
    refused: usize,
}

impl Sender {
    fn new(broker: &Broker) -> Self {
        Self { address: broker.address().into(), connection: None, served: 0, refused: 0 }
    }

    fn send(&mut self, frame: &[u8]) {
        let open = self.connection.take();
        let mut connection = open.unwrap_or_else(|| Connection::open(&self.address));
        match exchange(&mut connection, frame) {
            Ok(true) => (self.served, self.connection) = (self.served + 1, Some(connection)),
            Ok(false) => {}
            Err(Closed) => self.refused += 1,
        }
    }
}

/// Whether `frame` was dealt with in time. It may need no answer, so a marker follows it.
fn exchange(connection: &mut Connection, frame: &[u8]) -> Result<bool, Closed> {
    const MARKER: i32 = i32::MAX;
    connection.write_frame(frame)?;
    connection.write_frame(&connection::encode(&HeartbeatRequest::default(), 0, MARKER))?;
    while connection.reacts_within(WAITING) {
        if connection.read_frame()?.starts_with(&MARKER.to_be_bytes()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Calls `spoil` for each API and version, with a source of valid frames.
fn for_each_version(mut spoil: impl FnMut(&mut Sender, &dyn Fn() -> Vec<u8>)) {
    let mut confined = Confined::start();
    let mut client = confined.broker.connect();
    for (key, versions) in client.advertised().clone() {
        let api = ApiKey::try_from(key).unwrap();
        let mut sender = Sender::new(&confined.broker);
        // Produce before v3 is advertised only to be refused.
        for version in versions.filter(|&version| api != ApiKey::Produce || 3 <= version) {
            println!("{api:?} v{version}");
            let samples = Samples::new(&mut client);
            spoil(&mut sender, &|| samples.frame(api, version));
            confined.assert_still_serving();

            let mut connection = Connection::open(confined.broker.address());
            connection.write_frame(&samples.frame(api, version)).unwrap();
            assert!(connection.read_frame().is_ok(), "the sample itself is not valid");
        }
        assert!(0 < sender.served && 0 < sender.refused, "the mutants of {api:?} are all alike");
    }
    confined.assert_restarts();
}

#[test]
fn random_mutants_of_every_request_do_no_harm() {
    let mut rng = Rng::with_seed(6);
    for_each_version(|sender, sample| {
        for _ in 0..RANDOM_MUTANTS {
            sender.send(&mutated(&mut rng, &sample(), FIXED_HEADER_BYTES));
        }
    });
}

#[test]
fn a_huge_count_at_any_position_of_any_request_does_no_harm() {
    for_each_version(|sender, sample| {
        for at in FIXED_HEADER_BYTES..=sample().len() {
            sender.send(&spliced(&sample(), at, HUGE_I32.len(), HUGE_I32));
            sender.send(&spliced(&sample(), at, 1, HUGE_VARINT));
        }
    });
}

#[test]
fn a_frame_cut_short_closes_the_connection() {
    let mut confined = Confined::start();
    let frame = connection::encode(&request::metadata([&text("topic")], false), 12, 1);
    for length in 0..frame.len() {
        let mut connection = Connection::open(confined.broker.address());
        connection.write_frame(&frame[..length]).unwrap();
        assert_eq!(connection.read_frame(), Err(Closed), "{length} bytes");
    }
    confined.assert_still_serving();
}

#[test]
fn an_impossible_length_or_another_protocol_closes_the_connection() {
    let mut confined = Confined::start();
    let tls_hello = b"\x16\x03\x01\x02\x00\x01";
    for opening in [HUGE_I32, &[0xff; 4], &[0x80, 0, 0, 0], b"GET / HTTP/1.1\r\n\r\n", tls_hello] {
        let mut connection = Connection::open(confined.broker.address());
        connection.write(opening).unwrap();
        assert_eq!(connection.read_frame(), Err(Closed), "{opening:?}");
    }
    confined.assert_still_serving();
}

#[test]
fn large_frames_that_are_announced_and_never_sent_starve_nobody() {
    let mut confined = Confined::start();
    let announce = |_| {
        let mut connection = Connection::open(confined.broker.address());
        connection.write(&[&(100_u32 << 20).to_be_bytes()[..], &[0, 0, 0, 9]].concat()).unwrap();
        connection
    };
    let _held_open: Vec<_> = (0..40).map(announce).collect();
    for _ in 0..20 {
        confined.assert_still_serving();
    }
}

#[test]
fn a_topic_cannot_be_given_billions_of_partitions() {
    let mut confined = Confined::start();
    let mut client = confined.broker.connect();
    assert!(client.create_topic(request::creatable(&text("vast"), i32::MAX, &[])).is_err());
    assert!(client.grow_topic(&confined.partition.topic.name, i32::MAX).is_err());
    confined.assert_still_serving();
}

#[test]
fn a_subscription_with_a_huge_count_does_no_harm() {
    let mut confined = Confined::start();
    let mut group = Group::new(&confined.bystander);
    let metadata = [&[0, 0], HUGE_I32].concat().into();
    let mut member = Member { metadata, ..group.member() };
    member.join_alone();
    assert_eq!(member.commit(&confined.partition, 1), Ok(()));
    // This makes the coordinator read the subscription. If it cannot, any topic may be in use.
    assert_eq!(group.delete_offset(&confined.partition), Err(GroupSubscribedToTopic));
    confined.assert_still_serving();
    confined.assert_restarts();
}
