//! Adding, draining and removing brokers, and what leaves a broker's disk.

use serde_json::{Value, json};
use tierlog_tests::files;
use tierlog_tests::prelude::*;

use super::{Cluster, ask, run};

fn column(broker: &Broker, name: &str) -> Value {
    ask(broker, "cluster")["brokers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it[name].clone())
        .collect()
}

#[test]
fn a_broker_is_added_drained_and_removed() {
    let mut cluster = Cluster::of(2, &[]);
    ask(&cluster[1], "topic create t --partitions 6 --replicas 2");
    let partition = cluster.partition(&[1], &[]);
    cluster[1].connect().append(&partition, Batch::of(&["a"]));
    for (line, reason) in [
        ("cluster drain 1", "t has more replicas than the 1 other"),
        ("cluster add 3", "there is no broker 3"),
        ("cluster remove 1", "drain it first"),
    ] {
        let exit = run(&cluster[1], line);
        assert!(exit.code != Some(0) && exit.stderr.contains(reason), "{line}: {exit:?}");
    }
    cluster.grow(&[]);
    cluster.await_health();

    let planned = ask(&cluster[1], "cluster add 3 --dry-run");
    assert_eq!(column(&cluster[1], "replicas"), json!([20, 19, 13]));
    assert_eq!(ask(&cluster[1], "cluster add 3"), planned);
    assert_eq!(column(&cluster[1], "replicas"), json!([18, 17, 17]));
    assert_eq!(ask(&cluster[1], "cluster rebalance"), json!([]));

    ask(&cluster[2], "cluster drain 1");
    assert_eq!(column(&cluster[2], "replicas")[0], 0);
    eventually(|| cluster[1].segments(&partition).len(), 0);
    assert!(run(&cluster[2], "cluster remove 1").stderr.contains("stop it first"));
    cluster[1].stop();
    ask(&cluster[2], "cluster remove 1");
    assert_eq!(column(&cluster[2], "node"), json!([2, 3]));
    let read = ask(&cluster[3], &format!("topic describe {}", *partition.topic.name));
    assert_eq!(read["records"], 1);
    let changes = || {
        Vec::from_iter(
            ask(&cluster[3], "audit --type broker.scaled")
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["data"]["change"].to_string().replace('"', "")),
        )
    };
    eventually(changes, ["joined", "joined", "joined", "added", "draining", "removed"]);
}

#[test]
fn a_deleted_topic_leaves_the_bucket_and_every_disk_even_one_that_was_away() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], &[]);
    cluster[1].connect().append(&partition, Batch::of(&["a"]));
    ask(&cluster[1], "tier flush");
    let objects = cluster.bucket.path().join("topics").join(partition.topic.printed_id());
    assert!(files::total_bytes(&objects) > 0);
    cluster[3].stop();

    cluster[2].connect().delete_topic(&partition.topic.name).unwrap();
    eventually(|| files::total_bytes(&objects), 0);
    assert!(cluster[3].log_dir(&partition).exists());
    cluster[3].boot();
    eventually(|| [1, 2, 3].map(|node| cluster[node].log_dir(&partition).exists()), [false; 3]);
}

#[test]
fn deleted_records_stay_deleted_under_the_next_leader() {
    let mut cluster = Cluster::of(2, &[]);
    let partition = cluster.partition(&[1, 2], &[]);
    let mut client = cluster[1].connect();
    for value in ["a", "b"] {
        client.append(&partition, Batch::of(&[value]));
    }
    assert_eq!(client.trim(&partition, 1), Ok(1));
    cluster[1].kill();

    assert_eq!(cluster.leader(2, &partition).values(&partition), ["b"]);
}
