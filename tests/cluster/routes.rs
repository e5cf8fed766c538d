//! The HTTP API on a member that leads little of what it is asked about.

use serde_json::json;
use tierlog_tests::http;
use tierlog_tests::prelude::*;

use super::{Cluster, ask};

#[test]
fn any_member_writes_reads_and_follows_groups_for_the_whole_cluster() {
    let cluster = Cluster::of(3, &[]);
    ask(&cluster[1], "topic create t --partitions 3 --replicas 1");
    let records =
        Vec::from_iter((0..6).map(|it| json!({ "value": it.to_string(), "partition": it % 3 })));
    eventually(|| ask(&cluster[2], "topic describe t")["offline_partitions"].clone(), 0);
    let body = json!({ "records": records }).to_string();
    assert_eq!(
        http::send(cluster[2].http_address(), "POST /v1/topics/t/records", &[], &body).status,
        200
    );

    for node in 1..=3 {
        let (broker, group) = (&cluster[node], format!("g{node}"));
        let page: serde_json::Value =
            serde_json::from_str(&broker.get("/v1/topics/t/records").body).unwrap();
        assert_eq!(page["records"].as_array().map(Vec::len), Some(6), "{page}");
        assert_eq!(ask(broker, "topic list")[0]["records"], 6);
        ask(broker, &format!("group seek {group} --topic t --to 1 --yes"));
        assert_eq!(ask(&cluster[node % 3 + 1], &format!("group describe {group}"))["lag"], 3);
        assert_eq!(ask(broker, "group list").as_array().unwrap().len(), node as usize);
        assert_eq!(ask(broker, "tier status --topic t").as_array().unwrap().len(), 3);
    }
    let change = json!({ "settings": { "retention.ms": "1ms" }, "dry_run": true }).to_string();
    let altered = http::send(cluster[3].http_address(), "PATCH /v1/topics/t", &[], &change).body;
    let altered: serde_json::Value = serde_json::from_str(&altered).unwrap();
    assert_eq!(
        (&altered["removes"]["records"], altered["removes"]["unread"].as_array().unwrap().len()),
        (&json!(6), 3)
    );
    ask(&cluster[2], "group delete g1 --yes");
    assert_eq!(ask(&cluster[1], "group list").as_array().unwrap().len(), 2);
}
