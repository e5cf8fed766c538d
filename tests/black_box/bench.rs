//! `tierlog bench` against Tierlog. The interop tests run it against Kafka.

use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tierlog_tests::prelude::*;
use tierlog_tests::process::{Process, run, tierlog};

fn command(address: &str, arguments: &str) -> Command {
    let mut command = tierlog();
    command.arg("bench").args(arguments.split(' ')).args(["--bootstrap", address]);
    command
}

#[track_caller]
fn bench(broker: &Broker, arguments: &str) -> Value {
    let exit = run(command(broker.address(), arguments).arg("--format=json"));
    assert_eq!(exit.code, Some(0), "{arguments}: {}", exit.stderr);
    assert_eq!(topics(broker), 0, "{arguments}");
    serde_json::from_str(&exit.stdout).unwrap()
}

fn topics(broker: &Broker) -> usize {
    let all = broker.connect().call(&MetadataRequest::default().with_topics(None)).topics;
    all.iter().filter(|topic| !topic.is_internal).count()
}

fn number(figures: &Value, name: &str) -> f64 {
    figures[name].as_f64().unwrap_or_else(|| panic!("no {name} in {figures}"))
}

#[test]
fn a_producer_stops_at_its_bytes_with_any_mix_of_connections_and_partitions() {
    let broker = Broker::start(&[]);
    for shape in ["--partitions=7 --connections=2", "--partitions=2 --connections=7"] {
        let line = format!("produce {shape} --bytes=3MiB --duration=1h --pid={}", broker.pid());
        let figures = bench(&broker, &line);
        assert!((2.9..=3.0).contains(&(number(&figures, "bytes") / 1_048_576.0)), "{figures}");
        assert_eq!(number(&figures, "records"), 20.0 * number(&figures, "batches"));
        assert!(number(&figures, "broker_cpu_seconds") < 60.0);
    }
}

#[test]
fn every_consumer_reads_everything_in_every_codec() {
    let broker = Broker::start(&[]);
    for (codec, least_records) in [("none", 9_000.0), ("lz4", 30_000.0), ("zstd", 30_000.0)] {
        let line = "consume --partitions=3 --connections=5 --bytes=5MiB --records-per-batch=100";
        let figures = bench(&broker, &format!("{line} --consumers=2 --codec={codec}"));
        assert!((9.0..=10.0).contains(&(number(&figures, "bytes") / 1_048_576.0)), "{figures}");
        assert!(number(&figures, "records") > least_records, "{codec}: {figures}");
    }
}

#[test]
fn a_consumer_notices_batches_that_the_broker_changed() {
    let broker = Broker::start(&[]);
    for setting in ["message.timestamp.type=LogAppendTime", "compression.type=zstd"] {
        let line = format!("consume --bytes=1 --ratio=9 --topic-setting={setting}");
        let exit = run(&mut command(broker.address(), &line));
        assert!(exit.stderr.contains("is not the one that was sent"), "{exit:?}");
        assert_eq!((exit.code, topics(&broker)), (Some(1), 0));
    }
}

#[test]
fn a_stall_counts_against_every_batch_that_it_delays() {
    let broker = Broker::start(&[("log.write.caching", "true")]);
    let line = "latency --rate=400 --records-per-batch=1 --duration=2s --partitions=3 \
        --connections=2 --consumers=2 --format=json";
    let mut process = Process::spawn(&mut command(broker.address(), line));
    wait_for("a fetch", || {
        !broker.get("/metrics").body.contains("\ntierlog_fetched_bytes_total 0\n")
    });
    process.signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(1));
    process.signal(Signal::CONT);

    let figures: Value = serde_json::from_str(&process.wait().stdout).unwrap();
    assert_eq!(number(&figures, "batches"), 800.0);
    // Timed from their sending, at most a few batches would have been slow.
    assert!(number(&figures, "answer_p99_ms") > 300.0, "{figures}");
    assert!(number(&figures, "end_to_end_p99_ms") > 300.0, "{figures}");
}

#[test]
fn transactions_and_commits_are_counted() {
    let broker = Broker::start(&[]);
    for line in ["transactions", "transactions --classic", "commits --in-flight=2"] {
        let figures =
            bench(&broker, &format!("{line} --connections=3 --partitions=2 --duration=100ms"));
        assert!(number(&figures, line.split(' ').next().unwrap()) >= 3.0, "{figures}");
    }
}

#[test]
fn a_queue_is_worked_off_and_leaves_no_group() {
    let broker = Broker::start(&[]);
    let figures = bench(&broker, "queue --bytes=4MiB --connections=3 --records-per-fetch=40");
    assert!((3500.0..=4096.0).contains(&number(&figures, "records")), "{figures}");
    assert_eq!(broker.get("/v1/queues").body, "[]");
}

#[test]
fn an_interrupted_run_deletes_its_topic() {
    let broker = Broker::start(&[]);
    let line = "latency --rate=20 --duration=1h";
    let mut process = Process::spawn(&mut command(broker.address(), line));
    eventually(|| topics(&broker), 1);
    process.signal(Signal::INT);
    let exit = process.wait();
    assert!(exit.stderr.contains("interrupted"), "{exit:?}");
    assert_eq!((exit.code, topics(&broker)), (Some(1), 0));
}

#[test]
fn bad_input_is_named() {
    let broker = Broker::start(&[]);
    let cases = [
        ("produce --record-size=1MiB", 2, "a batch of over 16.0 MiB"),
        ("produce --partitions=100000", 2, "take over 1.0 GiB"),
        ("produce --duration=2h", 2, "from 1ms to 1h"),
        ("produce --topic-setting=x", 2, "not KEY=VALUE"),
        ("produce --pid=4294967295", 2, "cannot find process"),
        ("consume --consumers=101 --connections=100", 2, "10100 connections"),
        ("latency --rate=1 --duration=1s", 2, "make 0 timings"),
        ("queue --bytes=1", 1, "it needs more records"),
        ("produce --topic-setting=no.such=1", 1, "no.such"),
        ("produce --record-size=2MiB --records-per-batch=1", 1, "error: "),
    ];
    for (line, code, words) in cases {
        let exit = run(&mut command(broker.address(), line));
        assert!(exit.code == Some(code) && exit.stderr.contains(words), "{line}: {exit:?}");
    }
    assert_eq!(topics(&broker), 0);

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (address, words) in [(&*closed, "no broker at"), ("nowhere", "not one HOST:PORT")] {
        assert!(run(&mut command(address, "commits")).stderr.contains(words), "{address}");
    }
}
