//! `tierlog tier`.

use serde_json::json;

use super::*;

fn status(broker: &Broker, partition: &Partition) -> Value {
    tier(broker, &format!("status --topic {}", partition.topic.name.as_str())).unwrap()[0].clone()
}

#[test]
fn status_says_where_the_bytes_are_and_why_the_rest_wait() {
    let mut broker = Broker::start(&[]);
    let (partition, stored) = tiered_partition(&broker);
    let on_disk: usize = stored[16..].iter().map(|batch| batch.encode().len()).sum();
    let in_bucket = || files::total_bytes(&broker.prefix(&partition.topic));
    wait_for("garbage to go", || status(&broker, &partition)["remote_bytes"] == in_bucket());
    let row = status(&broker, &partition);
    let found = json!([row["local_bytes"], row["pending_bytes"], row["state"]]);
    assert_eq!(found, json!([on_disk, on_disk, "filling"]));
    assert!(row["pending_ms"].is_u64());

    during_outage(&mut broker, |broker| {
        let refusal = tier(broker, "flush --timeout 1s").unwrap_err();
        assert!(
            refusal.contains("not flushed after 1s") && refusal.contains("marker"),
            "{refusal}"
        );
        assert_eq!(status(broker, &partition)["state"], "failing");
    });
    tier(&broker, "flush").unwrap();
    let row = status(&broker, &partition);
    assert_eq!(json!([row["pending_bytes"], row["state"]]), json!([0, "uploaded"]));
    assert!(tier(&broker, "status --topic absent").unwrap_err().contains("no topic \"absent\""));
}

#[test]
fn a_flush_names_the_topics_that_do_not_tier_until_they_do() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("remote.storage.enable", "false")]);
    client.append(&partition, Batch::of(&["a"]));
    let skipped = || tier(&broker, "flush").unwrap()["skipped_topics"].clone();
    assert_eq!(skipped(), json!([partition.topic.name.as_str()]));
    assert_eq!(status(&broker, &partition)["state"], "disabled");

    client.alter_setting(&partition.topic, request::SET, "remote.storage.enable", "true").unwrap();
    assert_eq!((skipped(), objects(&broker, &partition).len()), (json!([]), 1));
}

#[test]
fn verify_names_each_missing_or_damaged_object() {
    let broker = Broker::start(&[]);
    let objects = objects(&broker, &tiered_partition(&broker).0);
    tier(&broker, "verify").unwrap();
    fs::remove_file(&objects[0]).unwrap();
    files::edit(&objects[1], |object| object.truncate(10_000));
    files::edit(&objects[2], Vec::clear);
    files::edit(&objects[3], |object| object[1000] ^= 1);

    for (command, count) in [("verify --quick", 3), ("verify", 4)] {
        let report = tier(&broker, command).unwrap_err();
        let is_named = |object: &&PathBuf| {
            report.contains(object.strip_prefix(broker.bucket()).unwrap().to_str().unwrap())
        };
        assert!(objects.iter().filter(is_named).eq(&objects[..count]), "{report}");
        assert!(report.ends_with(&format!("damaged objects: {count}\n")), "{report}");
    }
}

#[test]
fn orphans_are_swept_after_a_restart_or_on_request() {
    let mut broker = Broker::start(&[]);
    let (partition, _) = tiered_partition(&broker);
    let strays = ["0000000000-000000000900", "0000000000-000000000901#1"]
        .map(|name| objects(&broker, &partition)[0].with_file_name(name));
    let litter = || strays.iter().for_each(|stray| fs::write(stray, "stray").unwrap());
    let is_swept = || !strays.iter().any(|stray| stray.exists());

    litter();
    assert_eq!(tier(&broker, "sweep").unwrap()["orphans"], 1);
    assert!(is_swept());
    litter();
    broker.crash().fill(&partition, 4);
    wait_for("a sweep", is_swept);
    tier(&broker, "verify").unwrap();
}
