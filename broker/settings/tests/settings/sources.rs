//! Which source wins, and what becomes of keys that Tierlog does not have.

use tierlog_settings::Sources;

use crate::{env, file, flags, load, pairs, refusal, reported, warnings};

#[test]
fn flags_beat_our_variables_beat_kafkas_beat_the_file() {
    let mut sources = Sources {
        env: pairs(&["TIERLOG_NODE_ID=3", "KAFKA_NODE_ID=2"]),
        flags: pairs(&["node.id=4", "node.id=5"]),
        ..file("node.id=0")
    };
    assert_eq!(load(&sources).node_id, 5);
    sources.flags.clear();
    assert_eq!(load(&sources).node_id, 3);
    sources.env.remove(0);
    assert_eq!(load(&sources).node_id, 2);
    sources.env.clear();
    assert_eq!(load(&sources).node_id, 0);
}

#[test]
fn the_source_outranks_the_key() {
    let mut sources = file("log.retention.ms=5\nlog.retention.hours=1");
    assert_eq!(reported(&sources, "log.retention.ms").unwrap(), "5");
    sources.flags = pairs(&["log.retention.hours=2"]);
    assert_eq!(reported(&sources, "log.retention.ms").unwrap(), "7200000");
}

#[test]
fn a_flag_stands_in_for_a_refused_line() {
    let flags = pairs(&["log.dir=c", "authorizer.class.name=", "broker.rack="]);
    let file = file("log.dirs=a,b\nauthorizer.class.name=Standard\nbroker.rack=r");
    let settings = load(&Sources { flags, ..file });
    assert_eq!((settings.data_dir.to_str(), settings.rack), (Some("c"), None));
}

#[test]
fn variables_are_spelled_as_in_kafkas_image() {
    assert_eq!(
        warnings(&env(&["KAFKA_ONE_TWO__THREE___FOUR=x"])),
        ["ignoring settings that have no meaning in Tierlog: one.two_three-four"]
    );
}

#[test]
fn variables_with_other_purposes_are_passed_over() {
    let sources = env(&[
        "NODE_ID=x",
        "KAFKA_OPTS=-Dx",
        "KAFKA_HEAP_OPTS=-Xmx1G",
        "KAFKA_LOG4J_ROOT_LOGLEVEL=WARN",
        "KAFKA_PORT=tcp://10.0.0.1:9092",
        "KAFKA_PORT_9092_TCP_ADDR=10.0.0.1",
        "TIERLOG_HEADLESS_SERVICE_HOST=10.0.0.1",
        "TIERLOG_URL=http://localhost:9644",
        "TIERLOG_LOG=debug",
        "TIERLOG_BIN=tierlog",
    ]);
    assert_eq!(warnings(&sources), [""; 0]);
}

#[test]
fn a_near_miss_gets_a_suggestion() {
    let cases = [
        ("num.partitons", "num.partitions"),
        ("log_retention_hours", "log.retention.hours"),
        ("retention.ms", "log.retention.ms"),
        ("max.message.bytes", "message.max.bytes"),
    ];
    for (key, meant) in cases {
        let hint = format!("did you mean {meant}?");
        assert_eq!(
            warnings(&file(format!("{key}=1"))),
            [format!("ignoring unknown setting {key} (from server.properties:1); {hint}")]
        );
        assert_eq!(
            refusal(&flags(&[&format!("{key}=1")])),
            format!("{key}=1 (from the command line): unknown setting; {hint}")
        );
    }
}

#[test]
fn a_flag_must_be_ours_or_kafkas() {
    assert!(refusal(&flags(&["colour=red"])).contains("unknown setting; docs/"));
    assert_eq!(
        warnings(&flags(&["num.io.threads=8", "num.io.threads=9"])),
        ["ignoring settings that have no meaning in Tierlog: num.io.threads"]
    );
}
