//! CreateTopics, CreatePartitions and DeleteTopics.

use create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use delete_topics_request::DeleteTopicState;
use tierlog_tests::prelude::*;

fn fresh(partitions: i32, settings: Settings) -> CreatableTopic {
    request::creatable(&Topic::absent().name, partitions, settings)
}

fn assigned(placements: &[(i32, i32)]) -> CreatableTopic {
    let assignments = placements.iter().map(|&(index, broker)| {
        CreatableReplicaAssignment::default()
            .with_partition_index(index)
            .with_broker_ids(vec![BrokerId(broker)])
    });
    fresh(-1, &[]).with_replication_factor(-1).with_assignments(assignments.collect())
}

#[test]
fn create_topics_makes_a_topic_with_its_settings_at_every_version() {
    Target::connect().at_each_version::<CreateTopicsRequest>(|client, version| {
        let request = request::create_topics([fresh(2, &[("retention.ms", "123456")])]);
        let created = only(client.call(&request).topics);
        assert_eq!(outcome(created.error_code), Ok(()));

        let topic = client.await_topic(&created.name, 2);
        assert_eq!(client.setting(&topic, "retention.ms"), "123456");
        assert_eq!(created.topic_id == topic.id, 7 <= version);
        if 5 <= version {
            assert_eq!((created.num_partitions, created.replication_factor), (2, 1));
            let configs = created.configs.unwrap();
            let echoed = configs.iter().find(|it| it.name == *"retention.ms").unwrap();
            assert_eq!(echoed.value, Some(text("123456")));
        }
    });
}

#[test]
fn a_topic_takes_its_shape_from_the_defaults_or_from_an_assignment() {
    let mut client = Target::connect();
    let defaulted = fresh(-1, &[]).with_replication_factor(-1);
    for (topic, partitions) in [(defaulted, 1), (assigned(&[(0, 1), (1, 1)]), 2)] {
        assert_eq!(client.create_topic(topic.clone()), Ok(()));
        client.await_topic(&topic.name, partitions);
    }
}

#[test]
fn create_topics_answers_each_topic_in_order_with_its_own_error() {
    let mut client = Target::connect();
    let taken = client.new_topic(1, &[]).name;
    let cases = [
        (fresh(1, &[]).with_name(taken), Err(TopicAlreadyExists)),
        (fresh(1, &[]).with_name(text("a b")), Err(InvalidTopicException)),
        (fresh(1, &[]).with_name(text("..")), Err(InvalidTopicException)),
        (fresh(0, &[]), Err(InvalidPartitions)),
        (fresh(-2, &[]), Err(InvalidPartitions)),
        (fresh(1, &[]), Ok(())),
        (fresh(1, &[]).with_replication_factor(0), Err(InvalidReplicationFactor)),
        (fresh(1, &[]).with_replication_factor(2), Err(InvalidReplicationFactor)),
        (fresh(1, &[("no.such.setting", "1")]), Err(InvalidConfig)),
        (fresh(1, &[("retention.ms", "soon")]), Err(InvalidConfig)),
        (fresh(1, &[("segment.bytes", "1")]), Err(InvalidConfig)),
        (assigned(&[(0, 99)]), Err(InvalidReplicaAssignment)),
        (assigned(&[(1, 1)]), Err(InvalidReplicaAssignment)),
        (assigned(&[(0, 1)]).with_num_partitions(1), Err(InvalidRequest)),
    ];
    let request = request::create_topics(cases.clone().map(|(topic, _)| topic));
    let results = client.call(&request).topics;

    assert_eq!(results.len(), cases.len());
    for (result, (topic, expected)) in results.into_iter().zip(cases) {
        assert_eq!(
            (&result.name, outcome(result.error_code)),
            (&topic.name, expected),
            "{topic:?}"
        );
        assert!(expected.is_ok() || result.error_message.is_some_and(|it| !it.is_empty()));
    }
}

#[test]
fn a_topic_named_twice_in_one_request_is_not_created() {
    let mut client = Target::connect();
    let topic = fresh(1, &[]);
    let results = client.call(&request::create_topics([topic.clone(), topic.clone()])).topics;
    assert_eq!(outcome(results[0].error_code), Err(InvalidRequest));
    assert_eq!(client.create_topic(topic), Ok(()));
}

#[test]
fn names_that_differ_only_in_dots_and_underscores_collide() {
    let mut client = Target::connect();
    let mut create = |name: String| client.create_topic(fresh(1, &[]).with_name(text(&name)));
    let stem = unique("topic");
    assert_eq!(create(format!("{stem}.a")), Ok(()));
    assert_eq!(create(format!("{stem}_a")), Err(InvalidTopicException));
}

#[test]
fn validate_only_neither_creates_nor_grows_a_topic() {
    let mut client = Target::connect();
    let topic = fresh(1, &[]);
    let create = request::create_topics([topic.clone()]).with_validate_only(true);
    assert_eq!(only(client.call(&create).topics).error_code, 0);
    assert_eq!(client.create_topic(topic.clone()), Ok(()));

    let grow = request::create_partitions(&[(&topic.name, 5)]).with_validate_only(true);
    assert_eq!(only(client.call(&grow).results).error_code, 0);
    assert_eq!(client.grow_topic(&topic.name, 2), Ok(()));
}

#[test]
fn create_partitions_adds_empty_partitions_at_every_version() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    client.append(&topic.partition(0), Batch::of(&["kept"]));
    client.at_each_version::<CreatePartitionsRequest>(|client, version| {
        let total = i32::from(version) + 2;
        assert_eq!(client.grow_topic(&topic.name, total), Ok(()));
        client.await_topic(&topic.name, total);
        assert_eq!(client.produce(&topic.partition(total - 1), &Batch::of(&["a"])), Ok(0));
        assert_eq!(client.values(&topic.partition(0)), ["kept"]);
    });
}

#[test]
fn create_partitions_answers_each_topic_with_its_own_error() {
    let mut client = Target::connect();
    let [shrunk, same, grown] = [(); 3].map(|()| client.new_topic(2, &[]).name);
    let absent = Topic::absent().name;
    let request =
        request::create_partitions(&[(&absent, 3), (&shrunk, 1), (&grown, 3), (&same, 2)]);
    let results = client.call(&request).results;
    let error_of =
        |name| outcome(results.iter().find(|it| it.name == name).unwrap().error_code).err();
    assert_eq!(
        [absent, shrunk, grown, same].map(error_of),
        [Some(UnknownTopicOrPartition), Some(InvalidPartitions), None, Some(InvalidPartitions)]
    );
}

#[test]
fn delete_topics_removes_a_topic_at_every_version() {
    Target::connect().at_each_version::<DeleteTopicsRequest>(|client, _| {
        let partition = client.new_partition(&[]);
        client.append(&partition, Batch::of(&["a"]));
        assert_eq!(client.delete_topic(&partition.topic.name), Ok(()));
        assert_eq!(client.describe_topic(&partition.topic.name), Err(UnknownTopicOrPartition));
        assert_eq!(client.delete_topic(&partition.topic.name), Err(UnknownTopicOrPartition));
    });
}

#[test]
fn delete_topics_takes_an_id_or_a_name_but_not_both() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    let mut delete = |name| {
        let asked = DeleteTopicState::default().with_name(name).with_topic_id(topic.id);
        let request = request::delete_topics(&[], 6).with_topics(vec![asked]);
        let result = only(client.call(&request).responses);
        outcome(result.error_code).map(|()| result.name)
    };
    assert_eq!(delete(Some(topic.name.clone())), Err(InvalidRequest));
    assert_eq!(delete(None), Ok(Some(topic.name.clone())));
    assert_eq!(delete(None), Err(UnknownTopicId));
}

#[test]
fn a_topic_made_again_inherits_nothing() {
    let mut client = Target::connect();
    let old = client.new_partition(&[("retention.ms", "123456")]);
    let (producer, mut group) = (client.new_producer(), Group::new(&client));
    client.append(&old, Batch::of(&["old"]).by(producer, 0));
    group.commit(&old, &Committed::at(1)).unwrap();

    client.delete_topic(&old.topic.name).unwrap();
    client.create_topic(request::creatable(&old.topic.name, 1, &[])).unwrap();
    let new = client.await_topic(&old.topic.name, 1).partition(0);

    assert_ne!(new.topic.id, old.topic.id);
    assert_eq!(client.setting(&new.topic, "retention.ms"), "604800000");
    assert_eq!(client.produce(&new, &Batch::of(&["new"]).by(producer, 0)), Ok(0));
    assert_eq!(client.fetch(&old, 0), Err(UnknownTopicId));
    assert_eq!(client.produce(&old, &Batch::of(&["stale"])), Err(UnknownTopicId));
    assert_eq!(client.values(&new), ["new"]);
    eventually(|| group.committed(&new).offset, -1);
}
