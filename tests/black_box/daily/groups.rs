//! `tierlog group`, and the events and metrics of a backlog.

use tierlog_tests::group::assignment;

use super::*;

#[test]
fn a_group_is_moved_to_a_place_a_time_or_by_a_step() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 2, &[("retention.ms", "-1")]);
    client.append(&topic.partition(0), Batch::at(&[0, 86_400_000, 2 * 86_400_000]));
    client.append(&topic.partition(1), Batch::at(&[0]));
    let mut group = group(&client);
    for (flags, expected) in [
        ("--topic t --to end", [3, 1]),
        ("--to 1970-01-02", [1, 1]),
        ("--by -1", [0, 0]),
        ("--by 2", [2, 1]),
        ("--to start -p 1", [2, 0]),
        ("--to start --dry-run", [2, 0]),
    ] {
        ask(&broker, &format!("group seek g --yes {flags}"));
        assert_eq!(
            [0, 1].map(|it| group.committed(&topic.partition(it)).offset),
            expected,
            "{flags}"
        );
    }
    let last = &ask(&broker, "audit --group g --type group.moved --limit 1")[0]["data"];
    assert_eq!([&last["from"], &last["to"]], [&json!({ "1": 1 }), &json!({ "1": 0 })]);

    let mut member = group.with_one_member();
    refuses(
        &broker,
        &[
            ("group seek g --to end --yes", 1, "stop them first"),
            ("group delete g --yes", 1, "stop them first"),
            ("group seek h --to end", 1, "tierlog group list"),
            ("group alter g --unset lag.max", 2, "lag.max.ms"),
        ],
    );
    member.leave().unwrap();
    ask(&broker, "group delete g --yes");
    assert_eq!(ask(&broker, "group list"), json!([]));
}

#[test]
fn any_text_is_a_groups_id() {
    let broker = Broker::start(&[]);
    let (client, topic) = topic(&broker, 1, &[]);
    for id in ["..", "a/b?c#d&e=%2F", "\"\\\n"] {
        Group::named(GroupId(text(id)), &client)
            .commit(&topic.partition(0), &Committed::at(0))
            .unwrap();
        assert_eq!(ask(&broker, &format!("group describe {id}"))["group"], id);
    }
    assert!(broker.get("/metrics").body.contains(r#"tierlog_group_lag_records{group="\"\\\n"} 0"#));
}

#[test]
fn members_of_either_protocol_are_shown_with_their_partitions_or_as_idle() {
    let broker = Broker::start(&[]);
    let (client, topic) = topic(&broker, 1, &[]);
    let mut classic = group(&client);
    let mut leader = classic.with_one_member();
    let mut other = classic.member();
    let joining = other.begin_join();
    classic.await_state("PreparingRebalance");
    leader.join().unwrap();
    other.finish_join(joining).unwrap();
    leader.sync(&[(leader.id.clone(), assignment("t", &[0]))]).unwrap();

    let modern = Group::named(GroupId(text("h")), &client);
    let mut consumers = [modern.consumer(&topic), modern.consumer(&topic)];
    wait_for("a stable group", || {
        consumers.iter_mut().for_each(|it| drop(it.heartbeat()));
        ask(&broker, "group list")[1]["state"] == "Stable"
    });
    for id in ["g", "h"] {
        let described = ask(&broker, &format!("group describe {id}"));
        assert_eq!(described["idle_members"], 1, "{described}");
        assert!(described["partitions"][0]["member"].is_string());
        assert!(described["advice"][0].as_str().unwrap().contains("Add partitions"));
    }
}

#[test]
fn a_marker_is_no_lag_and_an_old_timestamp_no_wait() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[("retention.ms", "-1")]);
    let mut transactor = Transactor::new(&client, Dialect::Bumping);
    let (partition, began) = (topic.partition(0), Instant::now());
    transactor.write(&partition, "a");
    transactor.end(Commit).unwrap();
    eventually(|| client.end_offset(&partition), 2);
    group(&client).commit(&partition, &Committed::at(1)).unwrap();
    assert_eq!(fields(&ask(&broker, "group list"), &["lag", "trend"]), json!([[0, "caught_up"]]));

    client.append(&partition, Batch::at(&[1000]));
    let group = &ask(&broker, "group list")[0];
    assert_eq!(group["lag"], 1);
    assert!(u128::from(group["behind_ms"].as_u64().unwrap()) <= began.elapsed().as_millis() + 5);
}

#[test]
fn a_backlog_raises_one_event_as_it_passes_its_limit_and_one_when_it_has_halved() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 1, &[("billing.account", "acme")]);
    client.append(&topic.partition(0), Batch::of(&["a"; 20]));
    ask(&broker, "group alter g --set lag.max.records=10");
    for (committed, is_over) in [(10, false), (9, true), (14, true), (9, true), (15, false)] {
        group(&client).commit(&topic.partition(0), &Committed::at(committed)).unwrap();
        assert_eq!(ask(&broker, "group list")[0]["over_threshold"], is_over, "{committed}");
    }
    let events = ask(&broker, "audit --group g --account acme");
    assert_eq!(
        fields(&events, &["type"]),
        json!([["group.backlog_exceeded"], ["group.backlog_cleared"]])
    );
    assert_eq!([&events[0]["data"]["lag"], &events[1]["data"]["lag"]], [11, 5]);
}

#[test]
fn metrics_name_only_so_many_and_those_are_the_worst() {
    let broker = Broker::start(&[("metrics.max.names", "1")]);
    let (mut client, topic) = topic(&broker, 1, &[]);
    client.new_topic(1, &[]);
    client.append(&topic.partition(0), Batch::of(&["a"]));
    for (id, offset) in [("a", 1), ("b", 0), ("c", 1)] {
        Group::named(GroupId(text(id)), &client)
            .commit(&topic.partition(0), &Committed::at(offset))
            .unwrap();
    }
    wait_for("an age", || ask(&broker, "group list")[1]["behind_ms"] != 0);
    let metrics = broker.get("/metrics").body;
    let starts = ["tierlog_group_lag_records", "tierlog_topic_remote", "tierlog_unlabelled"];
    let lines =
        Vec::from_iter(metrics.lines().filter(|line| starts.iter().any(|it| line.starts_with(it))));
    assert_eq!(
        lines,
        [
            r#"tierlog_group_lag_records{group="b"} 1"#,
            r#"tierlog_topic_remote_bytes{topic="t"} 0"#,
            "tierlog_unlabelled_groups 2",
            "tierlog_unlabelled_queues 0",
            "tierlog_unlabelled_topics 1",
        ]
    );
}
