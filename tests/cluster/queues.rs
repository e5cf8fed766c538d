//! A queue whose partition, coordinators and dead-letter topic are on any brokers.

use tierlog_tests::prelude::Verdict::*;
use tierlog_tests::prelude::*;

use super::{Cluster, ask};

fn coordinator(cluster: &Cluster, group: &GroupId) -> i32 {
    let (mut client, mut found) = (cluster[1].connect(), -1);
    wait_for("a coordinator", || {
        found = client.call_at(0, &request::find_coordinator(group, 0)).node_id.0;
        found > 0
    });
    found
}

#[test]
fn verdicts_dead_letters_and_a_redrive_outlast_the_death_of_each_broker() {
    let mut cluster = Cluster::of(3, &[]);
    eventually(|| ask(&cluster[1], "topic describe __share_group_state")["replicas"].clone(), 3);
    ask(
        &cluster[1],
        "topic create dlq.g --replicas 3 --set errors.deadletterqueue.group.enable=true",
    );
    ask(&cluster[1], "queue alter g --dead-letters dlq.g --start earliest");
    let (partition, id) = (cluster.partition(&[1, 2, 3], &[]), GroupId(text("g")));
    let group = Group::named(id.clone(), &cluster[coordinator(&cluster, &id)].connect());
    let mut worker = group.worker(&partition);

    for (victim, first) in (1..=3).zip((0..).step_by(3)) {
        let leader_by = |node: i32| {
            let topic = cluster[node].connect().describe_topic(&partition.topic.name);
            topic.map_or(-1, |it| only(it.partitions).leader_id.0)
        };
        let mut leader = cluster.leader(leader_by(victim), &partition);
        leader.append(&partition, Batch::of(&["accepted", "rejected", "released"]));
        worker.reconnect(leader.another());
        assert_eq!(worker.take(), [(first, 1), (first + 1, 1), (first + 2, 1)]);
        for (offset, verdict) in (first..).zip([Accept, Reject, Release]) {
            worker.answer(offset..=offset, verdict).unwrap();
        }

        cluster[victim].kill();
        let witness = victim % 3 + 1;
        let (mut client, mut heir) = (cluster[witness].connect(), victim);
        wait_for("a leader", || {
            heir =
                only(client.describe_topic(&partition.topic.name).unwrap().partitions).leader_id.0;
            heir > 0 && heir != victim
        });
        worker.reconnect(cluster.leader(heir, &partition));
        assert_eq!(worker.take(), [(first + 2, 2)]);
        worker.answer(first + 2..=first + 2, Accept).unwrap();
        let figures = || {
            ["dead_letters_due", "depth"]
                .map(|it| ask(&cluster[witness], "queue describe g")[it].as_u64())
        };
        eventually(figures, [Some(0); 2]);
        assert_eq!(ask(&cluster[witness], "queue redrive g")["revived"], 1);
        assert_eq!(worker.take(), [(first + 1, 1)]);
        worker.answer(first + 1..=first + 1, Accept).unwrap();
        cluster[victim].boot();
        cluster.await_health();
    }
    eventually(
        || ask(&cluster[2], "usage --by account")[0]["queue_requests"].as_u64() > Some(0),
        true,
    );
}
