//! `GET /v1/cost/observed`: the age of reads, and what other settings would remove.

use serde_json::json;
use tierlog_tests::tiering::local_start;

use super::*;

const DAY_MS: i64 = 24 * HOUR_MS;

fn observed(broker: &Broker, topic: &Topic, query: &str) -> Value {
    let response = broker.get(&format!("/v1/cost/observed?topic={}{query}", topic.name.as_str()));
    assert_eq!(response.status, 200, "{}", response.body);
    serde_json::from_str(&response.body).unwrap()
}

/// Appends three segments of one batch: 20 days old, 2 days old, and new.
fn aged(client: &mut Client, partition: &Partition) -> [Batch; 3] {
    let mut rng = Rng::with_seed(1);
    [20, 2, 0].map(|days| {
        client.append(partition, Batch::random(&mut rng, 12_000).stamped(now_ms() - days * DAY_MS))
    })
}

fn size(batch: &Batch) -> usize {
    batch.encode().len()
}

#[test]
fn reads_are_counted_by_the_age_of_their_segment_in_either_tier() {
    let broker = Broker::start(&[("tier.interval.ms", "20")]);
    let mut client = broker.connect();
    let settings =
        &[("segment.bytes", "16384"), ("retention.ms", "30d"), ("local.retention.bytes", "0")];
    let topic = client.new_topic(2, settings);
    let partition = topic.partition(1);
    let batches = aged(&mut client, &partition);
    let [old, recent, new] = batches.each_ref().map(size);
    eventually(|| local_start(&mut client, &partition), batches[1].end_offset());
    assert_eq!(client.read_from(&partition, 0), batches);

    let seen = observed(&broker, &topic, "");
    let reads = seen["reads"].as_array().unwrap().iter().filter(|band| band["bytes"] != 0);
    let band = |days: i64, bytes| json!({ "older_than_ms": days * DAY_MS, "bytes": bytes });
    assert_eq!(Vec::from_iter(reads.cloned()), [band(0, new), band(1, recent), band(14, old)]);
    for age in [&seen["oldest_read_ms"], &seen["now"]["oldest_ms"]] {
        assert_eq!(age.as_i64().unwrap() / DAY_MS, 20);
    }
    assert_eq!([&seen["bytes_out"], &seen["now"]["retained_bytes"]], [old + recent + new; 2]);
    assert_eq!([&seen["cold_bytes_out"], &seen["now"]["local_bytes"]], [old + recent, new]);
    assert_eq!(seen["partition_bytes_in"], json!([0, old + recent + new]));

    assert_eq!(seen["scheme"], "file");
    assert_eq!(seen["settings"]["retention.ms"], (30 * DAY_MS).to_string());
    assert_eq!(seen["settings"]["cleanup.policy"], "delete");
    assert_eq!(seen["broker_settings"]["tier.interval.ms"], "20");
    assert_eq!(seen["broker_settings"].as_object().unwrap().len(), 4);
}

#[test]
fn it_tells_what_would_go_and_who_has_not_read_it() {
    let broker = Broker::start(&[("offsets.topic.num.partitions", "1")]);
    let mut client = broker.connect();
    let settings = &[("segment.bytes", "16384"), ("retention.ms", "30d")];
    let (partition, elsewhere) = (client.new_partition(settings), client.new_partition(&[]));
    let batches = aged(&mut client, &partition);
    let (first, second) = (batches[0].end_offset(), batches[1].end_offset());
    let commits = [(&partition, first), (&partition, 0), (&partition, second), (&elsewhere, 0)];
    let [halfway, idle, ..] = commits.map(|(partition, offset)| {
        let mut group = Group::new(&client);
        group.commit(partition, &Committed::at(offset)).unwrap();
        group.id.to_string()
    });

    let mut queue = Group::named(text("~queue"), &client);
    queue.share_from(&partition, second - 1);

    let would_go = |set| observed(&broker, &partition.topic, set)["would_go"].clone();
    let bytes = size(&batches[0]) + size(&batches[1]);
    let cut = "&set=retention.ms=1d;segment.ms=1h";
    // What was only just appended has a grace, however old its timestamps are.
    assert_eq!(would_go(cut)["bytes"], 0);
    assert_eq!(would_go(""), json!({ "bytes": 0, "records": 0, "local_bytes": 0, "unread": [] }));
    assert_eq!(
        would_go("&set=retention.bytes=1KiB;segment.ms=1h"),
        json!({ "bytes": bytes, "records": second, "local_bytes": bytes, "unread": [
            { "group": idle, "records": second },
            { "group": halfway, "records": second - first },
            { "group": "~queue", "records": 1 },
        ] })
    );
    assert_eq!(client.read_from(&partition, 0), batches);
    assert_eq!(client.setting(&partition.topic, "retention.bytes"), "-1");
}

#[test]
fn a_bad_question_is_explained() {
    let broker = Broker::start(&[]);
    let topic = broker.connect().new_topic(1, &[("min.compaction.lag.ms", "1h")]);
    let long = format!("topic=T&set={}", ";".repeat(4097));
    let cases = [
        ("", 400, "missing field `topic`"),
        ("topic=absent", 404, "there is no topic"),
        ("topic=T&window=1h", 400, "unknown field `window`"),
        ("topic=T&history=soon", 400, "from 1ms to 90d"),
        ("topic=T&history=0s", 400, "from 1ms to 90d"),
        ("topic=T&history=91d", 400, "from 1ms to 90d"),
        ("topic=T&set=7d", 400, "not KEY=VALUE"),
        ("topic=T&set=retenton.ms=7d", 400, "retention.ms"),
        ("topic=T&set=retention.ms=soon", 400, "retention.ms=soon: expected"),
        ("topic=T&set=retention.ms=1d;retention.ms=2d", 400, "twice"),
        ("topic=T&set=max.compaction.lag.ms=1m", 400, "at most max.compaction.lag.ms"),
        ("topic=T&set=tier.storage.class=MARBLE", 400, "tier.storage.class=MARBLE"),
        ("topic=__usage&set=retention.ms=1d", 400, "internal"),
        (&long, 400, "over 4096 bytes"),
        ("topic=T&history=90d&set=", 200, "would_go"),
        ("topic=__usage", 200, "would_go"),
    ];
    for (query, status, words) in cases {
        let query = query.replace("=T&", &format!("={}&", topic.name.as_str()));
        let response = broker.get(&format!("/v1/cost/observed?{query}"));
        assert!(
            response.status == status && response.body.contains(words),
            "{query}: {response:?}"
        );
    }
}
