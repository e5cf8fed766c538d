//! Asks a broker what is in which tier.

use serde_json::Value;

use crate::broker::Broker;
use crate::client::Client;
use crate::topic::Partition;
use crate::{process, request};

/// Runs `tierlog tier`. Returns its JSON, or what it says when it fails.
pub fn tier(broker: &Broker, arguments: &str) -> Result<Value, String> {
    let mut command = process::tierlog();
    command.arg("tier").args(arguments.split(' ')).args(["--format=json", "--url"]);
    let exit = process::run(command.arg(broker.http_address()));
    if exit.code == Some(0) {
        Ok(serde_json::from_str(&exit.stdout).unwrap())
    } else {
        Err(exit.stderr)
    }
}

/// The bytes of a topic that are not in the bucket.
pub fn pending(broker: &Broker, topic: &str) -> u64 {
    let rows = tier(broker, &format!("status --topic {topic}")).unwrap();
    rows.as_array().unwrap().iter().map(|row| row["pending_bytes"].as_u64().unwrap()).sum()
}

pub fn local_start(client: &mut Client, partition: &Partition) -> i64 {
    client.search(partition, request::EARLIEST_LOCAL).0
}

pub fn last_tiered(client: &mut Client, partition: &Partition) -> i64 {
    client.search(partition, request::LATEST_TIERED).0
}

/// The folder of a bucket that holds the partition's objects.
pub fn folder(partition: &Partition) -> String {
    format!("topics/{}/{}", partition.topic.printed_id(), partition.index)
}
