//! CreateTopics, CreatePartitions and DeleteTopics.

use kafka_protocol::messages::create_partitions_request::CreatePartitionsAssignment;
use kafka_protocol::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use tierlog_tests::prelude::*;
use uuid::Uuid;

use crate::stage::{Stage, edited};

fn brokers(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

/// Of a new topic's settings, one is compared: each broker has some that the other lacks.
fn ask_to_create(stage: &mut Stage, case: &str, request: &CreateTopicsRequest) {
    stage.ask_for(case, request, |mut response| {
        let lists = response.topics.iter_mut().flat_map(|topic| &mut topic.configs);
        lists.for_each(|settings| settings.retain(|it| it.name == *"retention.ms"));
        response
    });
}

pub fn create(stage: &mut Stage) {
    let existing = stage.new_topic(1, &[]).name;
    let with = |settings: Settings| request::creatable(&Topic::absent().name, 1, settings);
    let new = || with(&[]);
    let assigned = |partitions: &[(i32, &[i32])]| -> CreatableTopic {
        let assignments = partitions.iter().map(|&(index, replicas)| {
            CreatableReplicaAssignment::default()
                .with_partition_index(index)
                .with_broker_ids(brokers(replicas))
        });
        let topic = new().with_num_partitions(-1).with_replication_factor(-1);
        topic.with_assignments(assignments.collect())
    };
    let retention = |value| with(&[("retention.ms", value)]);
    for (case, topic) in [
        ("three partitions", new().with_num_partitions(3)),
        ("the defaults", new().with_num_partitions(-1).with_replication_factor(-1)),
        ("no partitions", new().with_num_partitions(0)),
        ("negative partitions", new().with_num_partitions(-2)),
        ("too many partitions", new().with_num_partitions(1_000_000)),
        ("no replicas", new().with_replication_factor(0)),
        ("negative replicas", new().with_replication_factor(-2)),
        ("more replicas than brokers", new().with_replication_factor(2)),
        ("a name in use", new().with_name(existing.clone())),
        ("an empty name", new().with_name(text(""))),
        ("a dot for a name", new().with_name(text("."))),
        ("an illegal name", new().with_name(text("a/b"))),
        ("too long a name", new().with_name(text(&"x".repeat(250)))),
        ("an assignment", assigned(&[(1, &[1]), (0, &[1])])),
        ("an assignment with a count", assigned(&[(0, &[1])]).with_num_partitions(1)),
        ("an assignment with a gap", assigned(&[(0, &[1]), (2, &[1])])),
        ("a partition assigned twice", assigned(&[(0, &[1]), (0, &[1])])),
        ("an assignment to nobody", assigned(&[(0, &[])])),
        ("an assignment to an absent broker", assigned(&[(0, &[7])])),
        ("an assignment to a broker twice", assigned(&[(0, &[1, 1])])),
        ("a setting", retention("86400000")),
        ("a setting that is no number", retention("soon")),
        ("a setting out of range", retention("-2")),
        ("a setting with a unit", retention("7d")),
        ("a null setting", edited(&retention(""), |it| it.configs[0].value = None)),
        ("an unknown setting", with(&[("no.such.key", "1")])),
        ("an unknown policy", with(&[("cleanup.policy", "shred")])),
        ("an unknown codec", with(&[("compression.type", "brotli")])),
        ("a segment of 16 KiB", with(&[("segment.bytes", "16384")])),
    ] {
        ask_to_create(stage, case, &request::create_topics([topic]));
    }
    let (twice, tried) = (new(), new());
    let dry_run = |topic| request::create_topics([topic]).with_validate_only(true);
    for (case, request) in [
        ("no topics", request::create_topics([])),
        ("a topic twice", request::create_topics([twice.clone(), twice])),
        ("a good topic beside a bad one", request::create_topics([new(), retention("soon")])),
        ("a dry run", dry_run(tried.clone())),
        ("a dry run of a name in use", dry_run(new().with_name(existing))),
        ("a topic after its dry run", request::create_topics([tried])),
    ] {
        ask_to_create(stage, case, &request);
    }
}

pub fn create_partitions(stage: &mut Stage) {
    let name = stage.new_topic(2, &[]).name;
    let grow = |total| request::create_partitions(&[(&name, total)]);
    let assigned = |total, partitions: &[&[i32]]| {
        let assign =
            |ids: &&[_]| CreatePartitionsAssignment::default().with_broker_ids(brokers(ids));
        let assignments = partitions.iter().map(assign).collect();
        edited(&grow(total), |it| it.topics[0].assignments = Some(assignments))
    };
    for (case, request) in [
        ("as many as there are", grow(2)),
        ("fewer", grow(1)),
        ("a negative count", grow(-1)),
        ("a dry run", grow(3).with_validate_only(true)),
        ("one more", grow(3)),
        ("an assignment", assigned(4, &[&[1]])),
        ("too few assignments", assigned(6, &[&[1]])),
        ("an empty list of assignments", assigned(5, &[])),
        ("an assignment to nobody", assigned(5, &[&[]])),
        ("an assignment to an absent broker", assigned(5, &[&[7]])),
        ("an absent topic", request::create_partitions(&[(&Topic::absent().name, 2)])),
        ("an illegal name", request::create_partitions(&[(&text("a b"), 2)])),
        ("no topics", request::create_partitions(&[])),
        ("a topic twice", request::create_partitions(&[(&name, 5), (&name, 6)])),
    ] {
        stage.ask(case, &request);
    }
    stage.settle();
    stage.ask("the topic afterwards", &request::metadata([&name], false));
}

pub fn delete(stage: &mut Stage) {
    let [first, second, third] = [(); 3].map(|()| stage.new_topic(1, &[]));
    let version = stage.version;
    let by_name = |names: &[&TopicName]| request::delete_topics(names, version);
    stage.ask("a topic", &by_name(&[&first.name]));
    stage.ask("a deleted topic", &by_name(&[&first.name]));
    stage.ask("an illegal name", &by_name(&[&text("a b")]));
    stage.ask("no topics", &by_name(&[]));
    stage.ask("a topic twice", &by_name(&[&second.name, &second.name]));
    stage.ask("a topic beside an absent one", &by_name(&[&second.name, &Topic::absent().name]));
    if version >= 6 {
        let state = |name, id| DeleteTopicState::default().with_name(name).with_topic_id(id);
        for (case, topics) in [
            ("a name with an id", vec![state(Some(third.name.clone()), third.id)]),
            ("neither a name nor an id", vec![state(None, Uuid::nil())]),
            ("an id twice", vec![state(None, third.id); 2]),
            ("an id", vec![state(None, third.id)]),
            ("a deleted id", vec![state(None, third.id)]),
        ] {
            stage.ask(case, &by_name(&[]).with_topics(topics));
        }
    }
}

pub fn create_compacted(stage: &mut Stage) {
    let cases: [(_, Settings); 10] = [
        ("compaction", &[("cleanup.policy", "compact")]),
        ("both policies", &[("cleanup.policy", "delete, compact")]),
        ("a policy twice", &[("cleanup.policy", "compact,compact")]),
        ("no policy", &[("cleanup.policy", "")]),
        ("a ratio of 0", &[("min.cleanable.dirty.ratio", "0")]),
        ("a ratio above 1", &[("min.cleanable.dirty.ratio", "1.1")]),
        ("a negative life for tombstones", &[("delete.retention.ms", "-1")]),
        ("a greatest lag of 0", &[("max.compaction.lag.ms", "0")]),
        ("equal lags", &[("min.compaction.lag.ms", "5"), ("max.compaction.lag.ms", "5")]),
        ("crossed lags", &[("min.compaction.lag.ms", "6"), ("max.compaction.lag.ms", "5")]),
    ];
    for (case, settings) in cases {
        let topic = request::creatable(&Topic::absent().name, 1, settings);
        ask_to_create(stage, case, &request::create_topics([topic]).with_validate_only(true));
    }
}
