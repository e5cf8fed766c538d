//! Producing and fetching over HTTP, and the commands that do so.

use std::io::Read;

use super::*;

fn values(broker: &Broker, flags: &str) -> String {
    shown(broker, format!("topic consume t --values {flags}").trim()).replace('\n', " ")
}

#[test]
fn lines_as_people_save_them_become_records() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    let exit = pipe(&broker, b"\xef\xbb\xbfa:1\r\n\r\nb:2:3\n:\xff", "topic produce t -s : -H h=v");
    assert_eq!(exit.code, Some(0), "{exit:?}");
    let stored = client.read_from(&topic.partition(0), 0).into_iter().flat_map(|it| it.records);
    let stored = Vec::from_iter(stored.map(|it| [it.key.unwrap(), it.value.unwrap()]));
    assert_eq!(stored, [[&b"a"[..], b"1"], [b"b", b"2:3"], [b"", b"\xff"]]);

    let copy = shown(&broker, "topic consume t --format json");
    ask(&broker, "topic create u");
    assert_eq!(pipe(&broker, copy.as_bytes(), "topic produce u --json").code, Some(0));
    let read = |name| {
        let page = get(&broker, &format!("/v1/topics/{name}/records"));
        fields(&page["records"], &["key", "value", "headers"])
    };
    assert_eq!(read("u"), read("t"));
    assert_eq!(read("u")[2], json!(["", { "base64": "/w==" }, [{ "key": "h", "value": "v" }]]));
}

#[test]
fn a_bad_line_is_named_and_what_came_before_is_counted() {
    let broker = Broker::start(&[]);
    topic(&broker, 1, &[("max.message.bytes", "300")]);
    let exit = pipe(&broker, b"a:1\nb\nc:3\n", "topic produce t -s :");
    assert_eq!(exit.code, Some(2));
    assert!(exit.stderr.contains("after writing 1 record(s): line 2 lacks"), "{exit:?}");
    assert_eq!(values(&broker, ""), "1 ");
    let exit =
        pipe(&broker, format!("2\r\r{}\r4\r", "x".repeat(500)).as_bytes(), "topic produce t");
    assert!(exit.stderr.contains("after writing 1 record(s): line 3 needs"), "{exit:?}");
    assert_eq!(values(&broker, ""), "1 2 ");
    refuses(&broker, &[("topic produce absent", 1, "no topic")]);
    let exit = pipe(&broker, br#"{"key": "k"}"#, "topic produce t --json");
    assert!(exit.stderr.contains("missing field `value`"), "{exit:?}");
}

/// The hashes are those of Kafka's `Utils.murmur2`.
#[test]
fn a_key_goes_where_kafkas_java_client_would_send_it() {
    let broker = Broker::start(&[]);
    topic(&broker, 97, &[]);
    for (key, hash) in [("21", -973_932_308), ("foobar", -790_332_482), ("abc", 479_470_107)] {
        let body = json!({ "records": [{ "key": key, "value": null }] });
        let (status, answer) = call(&broker, "POST /v1/topics/t/records", body);
        assert_eq!(
            (status, &answer["records"][0]["partition"]),
            (200, &json!((hash & i32::MAX) % 97))
        );
    }
}

#[test]
fn records_are_split_into_batches_that_fit_and_one_bad_record_stops_all() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[("max.message.bytes", "300")]);
    let produce = |last: Value| {
        let records =
            (0..20).map(|number| json!({ "value": format!("{number:050}") })).chain([last]);
        call(&broker, "POST /v1/topics/t/records", json!({ "records": Value::from_iter(records) }))
    };
    for (last, status, reason) in [
        (json!({ "value": "x".repeat(300) }), 413, "record 21 needs"),
        (json!({ "value": { "base64": "?" } }), 400, "record 21 has base64"),
        (json!({ "value": "x", "partition": 1 }), 400, "0 to 0, and not 1"),
        (json!({ "value": 7 }), 400, "bytes are a string"),
    ] {
        let (found, answer) = produce(last);
        assert!(found == status && answer["error"].as_str().unwrap().contains(reason), "{answer}");
    }
    assert_eq!(client.end_offset(&topic.partition(0)), 0);
    let (_, answer) = produce(json!({ "value": "x" }));
    assert_eq!(
        fields(&answer["records"], &["offset"]),
        Value::from_iter((0..21).map(|it| json!([it])))
    );
    assert!(client.read_from(&topic.partition(0), 0).len() > 3);
}

#[test]
fn reading_begins_at_an_offset_or_a_time_even_inside_a_batch() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 2, &[("retention.ms", "-1")]);
    let dated =
        |values, day: i64| Batch::of(values).stamped(day * 86_400_000).compressed(Codec::Zstd);
    client.append(&topic.partition(1), dated(&["a", "b", "c"], 1));
    client.append(&topic.partition(0), dated(&["d"], 2));
    client.append(&topic.partition(1), dated(&["e"], 3));
    for (flags, expected) in [
        ("", "a b c d e "),
        ("--from 1", "b c e "),
        ("--from -1", "d e "),
        ("--from 1970-01-03", "d e "),
        ("--from 1h", ""),
        ("--from end", ""),
        ("-p 1 -n 2", "a b "),
    ] {
        assert_eq!(values(&broker, flags), expected, "{flags}");
    }
    refuses(
        &broker,
        &[
            ("topic consume t --from 5", 2, "past the end, which is 4"),
            ("topic consume t --from yesterday", 2, "an age such as 10m"),
            ("topic consume t -p 2", 2, "0 to 1, and not 2"),
        ],
    );
    client.trim(&topic.partition(1), 2).unwrap();
    let exit = run(&broker, "topic consume t -p 1 --from 0 --values");
    assert!(
        exit.stdout == "c\ne\n" && exit.stderr.contains("offsets 0 to 1 of partition 1"),
        "{exit:?}"
    );
}

#[test]
fn pages_of_any_size_give_each_record_once_from_either_tier() {
    let broker = Broker::start(&[]);
    let (mut client, topic) =
        topic(&broker, 3, &[("segment.bytes", "16384"), ("local.retention.ms", "1")]);
    let (mut rng, mut ends) = (Rng::with_seed(1), [0; 3]);
    for _ in 0..60 {
        let (index, count) = (rng.usize(..3), rng.usize(1..9));
        client.append(&topic.partition(index as i32), Batch::of(&vec![&*"x".repeat(700); count]));
        ends[index] += count;
    }
    wait_for("eviction", || {
        tierlog_tests::tiering::local_start(&mut client, &topic.partition(0)) > 0
    });
    let (mut next, mut after) = ([0; 3], String::new());
    while next != ends {
        let limit = rng.usize(1..30);
        let page = get(&broker, &format!("/v1/topics/t/records?limit={limit}{after}"));
        assert!((1..=limit).contains(&page["records"].as_array().unwrap().len()));
        for record in page["records"].as_array().unwrap() {
            let place = &mut next[record["partition"].as_u64().unwrap() as usize];
            assert_eq!(record["offset"], std::mem::replace(place, *place + 1));
        }
        assert_eq!(page["more"], next != ends);
        after = format!("&after={}", page["cursor"].as_str().unwrap());
    }
}

#[test]
fn only_committed_records_are_read_on_request_and_markers_never() {
    let broker = Broker::start(&[]);
    let (client, topic) = topic(&broker, 1, &[]);
    let mut transactor = Transactor::new(&client, Dialect::Bumping);
    for (value, ending) in [("a", Commit), ("b", Abort), ("c", Commit)] {
        transactor.write(&topic.partition(0), value);
        transactor.end(ending).unwrap();
    }
    transactor.write(&topic.partition(0), "d");
    assert_eq!([values(&broker, ""), values(&broker, "--committed")], ["a b c d ", "a c "]);
    assert_eq!(values(&broker, "--committed --from 2 -n 1"), "c ");
}

#[test]
fn a_record_cannot_steer_a_terminal_or_a_spreadsheet() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    client.append(&topic.partition(0), Batch::of(&["=1+1\x1b[2J\nforged"]));
    let table = shown(&broker, "topic consume t");
    assert!(table.lines().count() == 2 && !table.contains('\x1b'), "{table}");
    assert!(shown(&broker, "topic consume t --format csv").contains("\"'=1+1"));
}

#[test]
fn consuming_stops_at_the_end_that_there_was_when_it_began() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    let large = || Batch::of(&[&"x".repeat(900_000)]);
    for _ in 0..3 {
        client.append(&topic.partition(0), large());
    }
    // It cannot get past its first page until its output is read.
    let mut consumer = command(broker.http_address(), "topic consume t --values")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    consumer.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    client.append(&topic.partition(0), Batch::of(&["late"]));
    assert_eq!(consumer.wait_with_output().unwrap().stdout.len(), 3 * 900_001 - 1);
}

#[test]
fn following_outlasts_a_restart() {
    let mut broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    client.append(&topic.partition(0), Batch::of(&["a"]));
    broker.listen_http = broker.http_address().into();
    let follower = Process::spawn(&mut command(
        broker.http_address(),
        "topic follow t --from 0 --values -n 2",
    ));
    eventually(|| follower.stdout(), "a\n");
    broker.crash().append(&topic.partition(0), Batch::of(&["b", "c"]));
    assert_eq!(follower.wait().stdout, "a\nb\n");
}
