//! ElectLeaders, AlterPartitionReassignments and ListPartitionReassignments.

use kafka_protocol::messages::list_partition_reassignments_request::ListPartitionReassignmentsTopics;
use tierlog_tests::prelude::*;

use super::absent_partitions;
use crate::stage::Stage;

pub fn elect_leaders(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    let elect = |indexes: &[_]| request::elect_leaders(&topic.name, indexes);
    stage.ask("two partitions", &elect(&[0, 1]));
    stage.ask("a partition twice", &elect(&[0, 0]));
    stage.ask("no partitions", &elect(&[]));
    stage.ask("no topics", &elect(&[]).with_topic_partitions(Some(vec![])));
    for (case, Partition { topic, index }) in absent_partitions(&topic) {
        stage.ask(case, &request::elect_leaders(&topic.name, &[index]));
    }
    stage.ask_for("all topics", &elect(&[]).with_topic_partitions(None), |mut response| {
        response.replica_election_results.retain(|it| it.topic == topic.name);
        response
    });
    if stage.version >= 1 {
        stage.ask("an unclean election", &elect(&[0]).with_election_type(1));
        stage.ask("an unknown kind of election", &elect(&[0]).with_election_type(9));
    }
}

pub fn alter_reassignments(stage: &mut Stage) {
    let partition = stage.new_partition(&[]);
    let cases: [(_, Option<&[_]>); 6] = [
        ("the replica in place", Some(&[1])),
        ("a cancellation", None),
        ("no replicas", Some(&[])),
        ("an absent broker", Some(&[7])),
        ("an absent broker as well", Some(&[1, 7])),
        ("a broker twice", Some(&[1, 1])),
    ];
    for (case, replicas) in cases {
        let request = request::reassign(&partition, replicas);
        stage.ask(case, &request);
        if stage.version >= 1 {
            let request = request.with_allow_replication_factor_change(false);
            stage.ask(&format!("{case}, at a fixed replication factor"), &request);
        }
    }
    for (case, partition) in absent_partitions(&partition.topic) {
        stage.ask(case, &request::reassign(&partition, Some(&[1])));
    }
    let stay = request::reassign(&partition, Some(&[1]));
    stage.vary("no topics", &stay, |it| it.topics.clear());
    stage.vary("no partitions", &stay, |it| it.topics[0].partitions.clear());
    stage.vary("a partition twice", &stay, |it| it.topics[0].partitions.extend_from_within(..));
    stage.settle();
    stage.ask("the topic afterwards", &request::metadata([&partition.topic.name], false));
}

pub fn list_reassignments(stage: &mut Stage) {
    let (partition, all) = (stage.new_partition(&[]), ListPartitionReassignmentsRequest::default());
    stage.vary("all topics", &all, |it| it.topics = None);
    stage.vary("no topics", &all, |it| it.topics = Some(vec![]));
    let absent = absent_partitions(&partition.topic);
    for (case, Partition { topic, index }) in absent.into_iter().chain([("a partition", partition)])
    {
        let topic = ListPartitionReassignmentsTopics::default().with_name(topic.name);
        let topics = vec![topic.with_partition_indexes(vec![index])];
        stage.vary(case, &all, |it| it.topics = Some(topics));
    }
}
