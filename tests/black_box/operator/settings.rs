//! Where settings come from.

use std::fs;

use tierlog_tests::prelude::*;

/// The keys of the file that Kafka ships. The test's flags outrank its addresses and directory.
const KAFKAS_FILE: &str = "
process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=127.0.0.1:9093
listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,\\
    SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=kraft-combined-logs
num.partitions=1
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
# Kafka's own value is 168.
log.retention.hours=48
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
";

fn with_file(properties: &str, flags: Settings) -> Broker {
    let mut broker = Broker::unstarted(flags);
    fs::write(broker.path("server.properties"), properties).unwrap();
    broker.args.push("server.properties".into());
    broker
}

#[test]
fn kafkas_own_properties_start_the_broker_with_one_warning_for_the_idle_keys() {
    let mut broker = with_file(KAFKAS_FILE, &[]);
    broker.boot();
    let mut client = broker.connect();
    let topic = client.new_topic(1, &[]);
    assert_eq!(client.setting(&topic, "retention.ms"), "172800000");
    assert_eq!(client.setting(&topic, "segment.bytes"), "1073741824");

    let log = broker.log();
    let warning = only(log.lines().filter(|line| line.contains("num.io.threads")).collect());
    assert!(warning.contains("WARN") && warning.contains("num.network.threads"), "{warning}");
}

#[test]
fn a_near_miss_gets_a_suggestion() {
    let mut broker = with_file("num.partitoins=3", &[]);
    broker.boot();
    assert!(broker.log().contains("num.partitions"));
}

#[test]
fn flags_outrank_tierlogs_variables_then_kafkas_then_the_file() {
    let file =
        "log.retention.ms=1000\nlog.retention.bytes=1000\nlog.roll.ms=1000\nmessage.max.bytes=1000";
    let mut broker = with_file(file, &[("message.max.bytes", "4000")]);
    broker.boot_with(|command| {
        for key in ["LOG_RETENTION_BYTES", "LOG_ROLL_MS", "MESSAGE_MAX_BYTES"] {
            command.env(format!("KAFKA_{key}"), "2000");
        }
        command.envs([("TIERLOG_LOG_ROLL_MS", "3000"), ("TIERLOG_MESSAGE_MAX_BYTES", "3000")]);
    });
    let mut client = broker.connect();
    let topic = client.new_topic(1, &[]);
    let keys = ["retention.ms", "retention.bytes", "segment.ms", "max.message.bytes"];
    assert_eq!(keys.map(|key| client.setting(&topic, key)), ["1000", "2000", "3000", "4000"]);
}

#[test]
fn metadata_gives_the_advertised_address_and_the_node_id() {
    let mut broker = Broker::unstarted(&[("node.id", "7")]);
    broker.args.push("--advertise=localhost:19092".into());
    broker.boot();
    let node = only(broker.connect().call(&request::metadata([], false)).brokers);
    assert_eq!((node.node_id.0, &*node.host, node.port), (7, "localhost", 19092));
}
