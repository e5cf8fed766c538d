//! Delivery to a webhook, through its failures and the broker's.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

const BATCH_EVENTS: usize = 100;

/// A webhook whose every answer the test gives.
struct Receiver(TcpListener);

struct Post {
    head: String,
    body: String,
    stream: TcpStream,
}

impl Receiver {
    /// With a broker that posts to it, and that has several batches to post in each second.
    fn start() -> (Self, Broker) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut broker = Broker::unstarted(SHORT_PERIODS);
        std::fs::write(broker.path("token"), "\u{feff}s3cret \r\n").unwrap();
        broker.args.push(format!(
            "--set=billing.webhook.url=http://{}/api/v1/events",
            listener.local_addr().unwrap()
        ));
        broker.args.push("--set=billing.webhook.token.file=token".into());
        broker.boot();
        let mut client = broker.connect();
        client.new_topic(80, &[]);
        topic_of(&mut client, "orders", &[("billing.account", "acme")], 64);
        (Self(listener), broker)
    }

    fn try_next(&self) -> Option<Post> {
        let (stream, _) = self.0.accept().ok()?;
        let (mut reader, mut head) = (BufReader::new(&stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|&count| count > 0)?;
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        reader.read_exact(&mut body).ok()?;
        Some(Post { head, body: String::from_utf8(body).unwrap(), stream })
    }

    fn next(&self) -> Post {
        let mut post = None;
        wait_for("a post", || {
            post = self.try_next();
            post.is_some()
        });
        post.unwrap()
    }
}

impl Post {
    /// The broker may be dead by now.
    fn answer(mut self, status: &str) -> String {
        _ = write!(
            self.stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
        );
        self.body
    }
}

/// Each event's id, and its bytes.
fn events(batch: &str) -> Vec<(String, String)> {
    let events: Vec<Box<serde_json::value::RawValue>> = serde_json::from_str(batch).unwrap();
    let id = |text: &str| serde_json::from_str::<Value>(text).unwrap()["id"].to_string();
    events.iter().map(|event| (id(event.get()), event.get().to_owned())).collect()
}

#[test]
fn kills_at_any_point_repeat_at_most_one_batch_each_and_change_no_byte() {
    const KILLS: usize = 9;
    let (receiver, mut broker) = Receiver::start();
    let (mut received, mut random) = (Vec::new(), Rng::with_seed(3));
    wait_until(now_ms() + 1000);
    for kill in 0..KILLS {
        complete(&broker);
        let (post, seen) = (receiver.next(), received.len());
        received.extend(events(&post.body));
        match kill % 3 {
            // The webhook has the batch, and the broker never hears so.
            0 => drop(broker.crash()),
            // It dies about when it moves its cursor.
            1 => {
                post.answer("204 No Content");
                std::thread::sleep(Duration::from_micros(random.u64(..5000)));
                broker.crash();
            }
            _ => {
                post.answer("200 OK");
                received.extend(events(&receiver.next().body));
                broker.crash();
            }
        }
        assert!(received.len() - seen <= 2 * BATCH_EVENTS);
    }

    complete(&broker);
    let export = events(&print(&broker, "usage export --format cloudevents --from 2020-01-01"));
    while !received.contains(export.last().unwrap()) {
        received.extend(events(&receiver.next().answer("200 OK")));
    }
    let first: HashMap<_, _> = received.iter().rev().cloned().collect();
    assert!(received.iter().all(|(id, bytes)| first[id] == *bytes), "an event changed");
    assert!(export.iter().all(|(id, bytes)| first.get(id) == Some(bytes)), "an event is missing");
    let repeats = received.len() - first.len();
    assert!(
        0 < repeats && repeats <= KILLS * BATCH_EVENTS && export.len() > KILLS * BATCH_EVENTS,
        "{repeats} {}",
        export.len()
    );
}

#[test]
fn a_batch_is_sent_unchanged_until_it_is_accepted_even_if_a_plan_reaches_back() {
    let (receiver, mut broker) = Receiver::start();
    let of_acme = |batch: &str| batch.contains(r#""subject":"acme""#);
    complete(&broker);
    let mut post = receiver.next();
    while !of_acme(&post.body) {
        post.answer("200 OK");
        post = receiver.next();
    }
    let head = [
        "POST /api/v1/events ",
        "content-type: application/cloudevents-batch+json\r\n",
        "authorization: Bearer s3cret\r\n",
    ];
    assert!(head.iter().all(|part| post.head.contains(part)), "{}", post.head);

    let batch = post.answer("503 Service Unavailable");
    assert_eq!(receiver.next().answer("302 Found\r\nlocation: /elsewhere"), batch);
    let held = receiver.next();
    assert_eq!(ask(&broker, "usage status")["webhook"]["error"], "the webhook answered 302 Found");
    apply(
        &broker,
        "name = 'default'\ncurrency = 'USD'\nstream.retained_gb_hours = { window = '1h', price = 1 }",
    );
    broker.crash();
    assert_eq!([held.body, receiver.next().body], [batch.clone(), batch]);
    assert!(!broker.log().contains("s3cret"));
}

#[test]
fn a_webhook_that_cannot_work_stops_the_start() {
    let cases = [
        ("ftp://127.0.0.1", "", "not an http:// or https:// URL"),
        ("http://me:secret@127.0.0.1", "", "put its secret in billing.webhook.token.file"),
        ("http://127.0.0.1:1", "absent", "absent, cannot be read"),
    ];
    for (url, file, cause) in cases {
        let broker = Broker::unstarted(&[
            ("billing.webhook.url", url),
            ("billing.webhook.token.file", file),
        ]);
        let exit = process::run(&mut broker.command());
        assert!(exit.code != Some(0) && exit.stderr.contains(cause), "{exit:?}");
    }
}
