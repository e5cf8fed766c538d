//! DescribeLogDirs, DescribeTopicPartitions and ListConfigResources.

use kafka_protocol::messages::describe_topic_partitions_request::Cursor;
use tierlog_tests::prelude::*;
use tierlog_tests::request::{BROKER_RESOURCE, GROUP_RESOURCE, TOPIC_RESOURCE};

use super::{absent_partitions, batch_at};
use crate::stage::Stage;

pub fn describe_log_dirs(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    stage.produce(&topic.partition(0), &batch_at(&[0, 1])).unwrap();
    let describe = |indexes: &[_]| request::describe_log_dirs(&topic.name, indexes);
    stage.ask("a log", &describe(&[0]));
    stage.ask("an empty log", &describe(&[1]));
    stage.ask("a partition twice", &describe(&[0, 0]));
    stage.ask("no partitions", &describe(&[]));
    stage.vary("a topic twice", &describe(&[0]), |it| {
        it.topics.as_mut().unwrap().extend(describe(&[1]).topics.unwrap());
    });
    stage.vary("no topics", &describe(&[]), |it| it.topics = Some(vec![]));
    for (case, Partition { topic, index }) in absent_partitions(&topic) {
        stage.ask(case, &request::describe_log_dirs(&topic.name, &[index]));
    }
    stage.ask_for("all topics", &describe(&[]).with_topics(None), |mut response| {
        response.results.iter_mut().for_each(|dir| dir.topics.retain(|it| it.name == topic.name));
        response
    });
}

pub fn describe_topic_partitions(stage: &mut Stage) {
    let stem = unique("topic");
    let [a, absent, c] = ["a", "b", "c"].map(|suffix| text(&format!("{stem}-{suffix}")));
    for name in [&a, &c] {
        stage.create_topic(request::creatable(name, 3, &[])).unwrap();
        stage.await_topic(name, 3);
    }
    let describe = request::describe_topic_partitions;
    stage.ask("a topic", &describe(&[&a]));
    stage.ask("a topic twice", &describe(&[&a, &a]));
    stage.ask("an absent topic", &describe(&[&absent]));
    stage.ask("an illegal name", &describe(&[&text("a b")]));

    let all = describe(&[&c, &absent, &a]);
    for limit in [-1, 0, 2, 3, 4, 6] {
        stage.vary(&format!("a page of {limit}"), &all, |it| it.response_partition_limit = limit);
    }
    let at = |name: &TopicName, index| {
        Some(Cursor::default().with_topic_name(name.clone()).with_partition_index(index))
    };
    for (case, cursor) in [
        ("a cursor in the first topic", at(&a, 2)),
        ("a cursor in the last topic", at(&c, 1)),
        ("a cursor past a topic's end", at(&a, 9)),
        ("a negative cursor", at(&a, -1)),
        ("a cursor in an absent topic", at(&absent, 0)),
        ("a cursor outside the request", at(&text("other"), 0)),
    ] {
        stage.vary(case, &all, |it| it.cursor = cursor);
    }
    let page = describe(&[]).with_cursor(at(&a, 1)).with_response_partition_limit(3);
    stage.ask("a page of all topics", &page);
}

pub fn list_config_resources(stage: &mut Stage) {
    let name = stage.new_topic(1, &[]).name;
    let mut cases = vec![("the default types", vec![])];
    if stage.version >= 1 {
        cases.extend([
            ("topics", vec![TOPIC_RESOURCE]),
            ("brokers", vec![BROKER_RESOURCE]),
            ("loggers", vec![8]),
            ("client metrics", vec![16]),
            ("groups", vec![GROUP_RESOURCE]),
            ("a type twice", vec![BROKER_RESOURCE; 2]),
            ("an unknown type", vec![TOPIC_RESOURCE, 99]),
        ]);
    }
    for (case, types) in cases {
        let request = ListConfigResourcesRequest::default().with_resource_types(types);
        stage.ask_for(case, &request, |mut response| {
            let resources = &mut response.config_resources;
            resources.retain(|it| it.resource_type != TOPIC_RESOURCE || it.resource_name == *name);
            response
        });
    }
}
