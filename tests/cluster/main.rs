//! Brokers on a real etcd, with a folder as their bucket. `interop/run test_etcd.py` runs these.

mod books;
mod failover;
mod joining;
mod moving;
mod queues;
mod routes;

use std::ops::{Index, IndexMut};

use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
use serde_json::Value;
use tempfile::TempDir;
use tierlog_tests::etcd;
use tierlog_tests::prelude::*;
use tierlog_tests::process::{self, Exit};
use tierlog_tests::time::{PATIENCE, poll};

const SETTINGS: Settings = &[
    ("cluster.listen", "127.0.0.1:0"),
    ("offsets.topic.num.partitions", "3"),
    ("share.coordinator.state.topic.num.partitions", "3"),
    ("transaction.state.log.num.partitions", "3"),
    ("meter.period.ms", "1s"),
];

/// Its brokers are numbered from 1.
struct Cluster {
    brokers: Vec<Broker>,
    etcd: etcd::Cluster,
    bucket: TempDir,
    settings: Vec<(String, String)>,
}

impl Cluster {
    fn empty(etcd: etcd::Cluster, settings: Settings) -> Self {
        let bucket = TempDir::with_prefix("bucket-").unwrap();
        let own = [
            ("etcd.endpoints", etcd.url(0)),
            ("bucket.url", format!("file://{}", bucket.path().display())),
        ];
        let given = SETTINGS.iter().chain(settings).map(|&(key, value)| (key, value.to_owned()));
        let settings =
            own.into_iter().chain(given).map(|(key, value)| (key.to_owned(), value)).collect();
        Self { brokers: Vec::new(), etcd, bucket, settings }
    }

    fn of(size: usize, settings: Settings) -> Self {
        let mut cluster = Self::empty(etcd::Cluster::of(1, &[]), settings);
        (0..size).for_each(|_| cluster.grow(&[]));
        cluster.await_health();
        cluster
    }

    fn unstarted(&self, node: i32, own: Settings) -> Broker {
        let node = node.to_string();
        let shared = self
            .settings
            .iter()
            .map(|(key, value)| (&**key, &**value))
            .chain([("node.id", &*node)]);
        let kept = shared.filter(|(key, _)| own.iter().all(|(other, _)| other != key));
        Broker::unstarted(&Vec::from_iter(kept.chain(own.iter().copied())))
    }

    fn grow(&mut self, own: Settings) {
        let mut broker = self.unstarted(self.brokers.len() as i32 + 1, own);
        broker.boot();
        self.brokers.push(broker);
    }

    fn each(&mut self, nodes: &[i32], act: impl Fn(&mut Broker)) {
        nodes.iter().for_each(|&node| act(&mut self[node]));
    }

    /// Starts a broker that has been ended again, on an empty disk.
    fn replace(&mut self, node: i32) {
        self[node] = self.unstarted(node, &[]);
        self[node].boot();
    }

    fn await_health(&self) {
        let replicas = || ask(&self[1], "topic describe __usage")["replicas"].clone();
        eventually(replicas, self.brokers.len().min(3));
        let state =
            || ["warnings", "moving_partitions"].map(|it| ask(&self[1], "cluster")[it].to_string());
        eventually(state, ["[]", "0"]);
    }

    /// The only partition of a new topic. The first of `replicas` leads it.
    fn partition(&self, replicas: &[i32], settings: Settings) -> Partition {
        let (mut client, name) = (self[replicas[0]].connect(), unique("topic").into());
        let assignment = CreatableReplicaAssignment::default()
            .with_broker_ids(replicas.iter().copied().map(BrokerId).collect());
        let topic = request::creatable(&name, -1, settings).with_replication_factor(-1);
        client.create_topic(topic.with_assignments(vec![assignment])).unwrap();
        client.await_topic(&name, 1).partition(0)
    }

    /// Waits until `node` knows the partition to have this leader, and these replicas in sync.
    #[track_caller]
    fn expect(&self, node: i32, partition: &Partition, leader: i32, in_sync: &[i32]) {
        let mut client = self[node].connect();
        let mut state = || {
            let found = only(client.describe_topic(&partition.topic.name).ok()?.partitions);
            let mut in_sync = Vec::from_iter(found.isr_nodes.iter().map(|it| it.0));
            in_sync.sort_unstable();
            Some((found.leader_id.0, in_sync))
        };
        eventually(&mut state, Some((leader, in_sync.to_vec())));
    }

    /// A client of `node`, once that leads the partition and knows its high watermark.
    #[track_caller]
    fn leader(&self, node: i32, partition: &Partition) -> Client {
        let mut client = self[node].connect();
        eventually(|| client.list_offset(partition, request::LATEST).map(drop), Ok(()));
        client
    }
}

impl Index<i32> for Cluster {
    type Output = Broker;

    fn index(&self, node: i32) -> &Broker {
        &self.brokers[node as usize - 1]
    }
}

impl IndexMut<i32> for Cluster {
    fn index_mut(&mut self, node: i32) -> &mut Broker {
        &mut self.brokers[node as usize - 1]
    }
}

/// Words are split at spaces.
fn run(broker: &Broker, line: &str) -> Exit {
    let mut command = process::tierlog();
    process::run(
        command
            .env("TIERLOG_URL", broker.http_address())
            .args(line.split(' '))
            .arg("--format=json"),
    )
}

/// Asks again while leadership moves.
#[track_caller]
fn ask(broker: &Broker, line: &str) -> Value {
    let succeeded = poll(PATIENCE, || Some(run(broker, line)).filter(|exit| exit.code == Some(0)));
    let exit = succeeded.unwrap_or_else(|| run(broker, line));
    assert_eq!(exit.code, Some(0), "{line}: {exit:?}");
    serde_json::from_str(&exit.stdout).unwrap_or_default()
}

/// Starts `broker` with further arguments, and returns why it would not.
#[track_caller]
fn refusal(broker: &mut Broker, arguments: &[&str]) -> String {
    let mut command = broker.command();
    broker.try_boot(command.args(arguments)).expect_err("it starts").stderr
}
