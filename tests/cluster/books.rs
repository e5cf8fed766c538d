//! One ledger for the cluster, whichever broker keeps it.

use serde_json::{Value, json};
use tierlog_tests::prelude::*;

use super::{Cluster, ask};

/// The ledger's rows, from its leader.
fn rows(cluster: &Cluster, node: i32) -> Vec<Value> {
    let ledger = cluster[node].connect().find_topic("__usage").partition(0);
    cluster
        .leader(node, &ledger)
        .values(&ledger)
        .iter()
        .map(|row| serde_json::from_str(row).unwrap())
        .collect()
}

#[test]
fn a_record_is_billed_once_and_without_a_break_when_the_bookkeeper_dies() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], &[]);
    let size = cluster[1].connect().append(&partition, Batch::of(&["a"])).encode().len() as u64;
    let of_partition = |rows: &[Value], kind: &str| {
        Vec::from_iter(
            rows.iter()
                .filter(|it| it["topic"] == partition.topic.name.as_str() && it["kind"] == kind)
                .cloned(),
        )
    };
    wait_for("two periods", || {
        (ask(&cluster[3], "usage verify"), of_partition(&rows(&cluster, 1), "partition").len() > 1)
            .1
    });
    cluster[1].kill();
    let killed = of_partition(&rows(&cluster, 2), "partition").len();
    wait_for("the periods since", || {
        (
            ask(&cluster[3], "tier flush"),
            of_partition(&rows(&cluster, 2), "partition").len() > killed + 6,
        )
            .1
    });

    let all = rows(&cluster, 2);
    let mut periods = of_partition(&all, "partition");
    periods.dedup_by_key(|row| row["period_start"].clone());
    assert_eq!(periods.iter().map(|row| row["bytes_in"].as_u64().unwrap()).sum::<u64>(), size);
    for row in periods.iter().skip_while(|row| row["bytes_in"] == 0).skip(1) {
        assert_eq!(row["retained_byte_ms"], (size * 1000).to_string(), "{row}");
    }
    let last = |kind: &str, field: &str, of: &[Value]| {
        let last = of.iter().rev().filter(|it| {
            it["kind"] == kind && it["period_start"] == periods.last().unwrap()["period_start"]
        });
        std::collections::BTreeMap::from_iter(
            last.map(|it| (it["node"].as_i64().unwrap(), it[field].as_u64().unwrap())),
        )
    };
    assert_eq!(
        last("replica", "local_bytes", &of_partition(&all, "replica")),
        [(-1, 0), (1, size), (2, size), (3, size)].into()
    );
    assert_eq!(last("broker", "node_ms", &all), [(-1, 0), (1, 0), (2, 1000), (3, 1000)].into());
    ask(&cluster[3], "tier sweep");
    assert_eq!(ask(&cluster[3], "usage verify")["findings"], json!([]));
    assert_eq!(ask(&cluster[3], "audit --type broker.failover")[0]["data"]["node"], 1);
}

#[test]
fn what_a_leader_takes_back_from_the_bucket_is_not_billed_again() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[2], &[]);
    let size = cluster[2].connect().append(&partition, Batch::of(&["a"])).encode().len();
    let bytes_in = |cluster: &Cluster| {
        ask(&cluster[1], "tier flush");
        ask(&cluster[1], &format!("usage --topic {}", partition.topic.name.as_str()))[0]["bytes_in"]
            .clone()
    };
    eventually(|| bytes_in(&cluster), json!(size));
    let name = partition.topic.name.as_str();
    ask(&cluster[1], &format!("topic alter {name} --set remote.storage.enable=false"));
    cluster[2].kill();
    cluster.replace(2);
    let mut client = cluster.leader(2, &partition);
    let added = client.append(&partition, Batch::of(&["bb"])).encode().len();
    wait_for("the second record", || bytes_in(&cluster) != json!(size));
    assert_eq!(bytes_in(&cluster), json!(size + added));
}

#[test]
fn an_accounts_cap_counts_the_partitions_of_every_broker() {
    let cluster = Cluster::of(2, &[]);
    let [one, other] =
        [1, 2].map(|node| cluster.partition(&[node], &[("billing.account", "acme")]));
    ask(&cluster[2], "account set acme --max-retained 100KiB");
    cluster[1].connect().append(&one, Batch::random(&mut Rng::with_seed(1), 200 << 10));

    wait_for("the cap", || cluster[2].get("/metrics").body.contains("tierlog_accounts_at_cap 1"));
    assert_eq!(cluster[2].connect().produce(&other, &Batch::of(&["a"])), Err(PolicyViolation));
}
