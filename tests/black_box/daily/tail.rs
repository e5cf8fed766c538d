//! The tail of Server-Sent Events.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::TcpStream;

use tierlog_tests::time::PATIENCE;

use super::*;

struct Tail(Lines<BufReader<TcpStream>>);

impl Tail {
    fn open(broker: &Broker, query: &str, last_id: &str) -> Self {
        let mut stream = TcpStream::connect(broker.http_address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "GET /v1/topics/t/tail{query} HTTP/1.0\r\nLast-Event-ID: {last_id}\r\n\r\n")
            .unwrap();
        Self(BufReader::new(stream).lines())
    }

    /// The next event's id, if it has one, and its data.
    fn next(&mut self) -> (String, Value) {
        let mut id = String::new();
        for line in self.0.by_ref().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("id", text)) => id = text.into(),
                Some(("data", text)) => return (id, serde_json::from_str(text).unwrap()),
                _ => {}
            }
        }
        panic!("the tail ended");
    }

    fn values(&mut self) -> Value {
        fields(&self.next().1["records"], &["value"])
    }
}

#[test]
fn a_tail_resumes_from_its_last_event_with_nothing_lost_or_repeated() {
    let mut broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 2, &[]);
    client.append(&topic.partition(0), Batch::of(&["old"]));
    let mut tail = Tail::open(&broker, "?limit=2", "");
    assert_eq!(tail.values(), json!([]));
    client.append(&topic.partition(1), Batch::of(&["a", "b", "c"]));
    let (id, page) = tail.next();
    assert_eq!(fields(&page["records"], &["value"]), json!([["a"], ["b"]]));

    let mut client = broker.crash();
    let mut tail = Tail::open(&broker, "?from=start", &id);
    assert_eq!(tail.values(), json!([["c"]]));
    client.grow_topic(&topic.name, 3).unwrap();
    client.append(&topic.partition(2), Batch::of(&["new"]));
    client.append(&topic.partition(0), Batch::of(&["wakes"]));
    assert_eq!([tail.values(), tail.values()], [json!([["wakes"]]), json!([["new"]])]);
}

#[test]
fn a_tail_ends_with_its_topic_and_cannot_resume_in_a_namesake() {
    let broker = Broker::start(&[]);
    let (mut client, old) = topic(&broker, 1, &[]);
    let mut tail = Tail::open(&broker, "", "");
    let (id, _) = tail.next();
    client.delete_topic(&old.name).unwrap();
    assert_eq!(tail.next().1, json!({ "error": "there is no topic \"t\"" }));
    topic(&broker, 1, &[]);
    assert_eq!(broker.get(&format!("/v1/topics/t/tail?after={id}")).status, 409);
    assert_eq!(broker.get("/v1/topics/t/tail?after=nonsense").status, 400);
}

#[test]
fn one_caller_has_only_so_many_tails_and_gets_their_room_back() {
    let broker = Broker::start(&[]);
    topic(&broker, 1, &[]);
    let mut tails = Vec::from_iter((0..64).map(|_| Tail::open(&broker, "", "")));
    tails.iter_mut().for_each(|tail| drop(tail.next()));
    assert_eq!(broker.get("/v1/topics/t/records").status, 429);
    tails.pop();
    eventually(|| broker.get("/v1/topics/t/records").status, 200);
}
