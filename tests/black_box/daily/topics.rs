//! `tierlog topic`, but for records.

use super::*;

#[test]
fn a_topic_is_made_changed_and_deleted_as_kafka_clients_see_it() {
    let broker = Broker::start(&[]);
    assert!(shown(&broker, "topic list").contains("tierlog topic create"));
    ask(&broker, "topic create t -p 2 --set Retention.ms=3d --set billing.account=acme");
    let mut client = broker.connect();
    let topic = client.find_topic("t");
    assert_eq!(client.setting(&topic, "retention.ms"), "259200000");
    let size = client.append(&topic.partition(1), Batch::of(&["a", "b"])).encode().len();
    let listed =
        fields(&ask(&broker, "topic list"), &["topic", "records", "retained_bytes", "account"]);
    assert_eq!(listed, json!([["t", 2, size, "acme"]]));
    assert!(shown(&broker, "topic list --internal").contains("__usage"));

    ask(&broker, "topic alter t -p 3 --unset retention.ms --set segment.bytes=1MiB");
    let described = ask(&broker, "topic describe t");
    assert_eq!(fields(&described["partitions"], &["end_offset"]), json!([[0], [2], [0]]));
    assert_eq!(client.setting(&topic, "retention.ms"), "604800000");
    assert!(shown(&broker, "topic describe t").contains("segment.bytes    1MiB"));

    assert_eq!(shown(&broker, "topic delete t --yes"), "Deleted t.\n");
    assert_eq!(client.describe_topic(&topic.name).map(drop), Err(UnknownTopicOrPartition));
    let event = &ask(&broker, "audit --type topic.deleted")[0];
    assert!(event["data"]["who"]["client"].as_str().unwrap().starts_with("tierlog/"));
}

#[test]
fn nothing_is_destroyed_without_consent() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    client.append(&topic.partition(0), Batch::of(&["a", "b", "c"]));
    group(&client).commit(&topic.partition(0), &Committed::at(1)).unwrap();
    refuses(
        &broker,
        &[
            ("topic delete t", 2, "its 3 records"),
            ("topic alter t --set retention.bytes=0", 2, "\"g\" has yet to read 2"),
            ("topic alter t --set cleanup.policy=compact", 2, "each key's last record"),
            ("group delete g", 2, "--yes"),
            ("group seek g --to end", 2, "skip 2 offsets"),
        ],
    );
    assert_eq!(client.start_offset(&topic.partition(0)), 0);
    assert_eq!(group(&client).committed(&topic.partition(0)).offset, 1);
    ask(&broker, "topic alter t --set retention.bytes=0 --yes");
    eventually(|| client.start_offset(&topic.partition(0)), 3);
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 2, &[]);
    refuses(
        &broker,
        &[
            ("topic create t", 1, "already exists"),
            ("topic create a/b", 2, "characters other than"),
            ("topic describe ..", 2, "only dots"),
            ("topic create u -p 0", 2, "at least 1 partition"),
            ("topic create u -r 3", 2, "needs 3 brokers"),
            ("topic create u --set retention.mss=1", 2, "retention.ms"),
            ("topic describe u", 1, "tierlog topic list"),
            ("topic alter t", 2, "give --set"),
            ("topic alter t -p 1", 2, "would not be more"),
            ("topic alter t -p 5 --set retention.ms=soon", 2, "retention.ms=soon"),
            ("topic alter t -p 5 --unset retention", 2, "no setting"),
            ("topic alter t --set segment.ms=1d --unset segment.ms", 2, "twice"),
            ("usage --by minute", 2, "does not divide"),
            ("topic delete __usage --yes", 2, "internal"),
        ],
    );
    assert_eq!(client.describe_topic(&topic.name).unwrap().partitions.len(), 2);
    assert_eq!(fields(&ask(&broker, "topic list"), &["topic"]), json!([["t"]]));
}
