//! The commands and routes of everyday work: topics, records, groups and their lag.

mod demo;
mod dump;
mod groups;
mod losses;
mod records;
mod tail;
mod topics;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tierlog_tests::http;
use tierlog_tests::prelude::*;
use tierlog_tests::process::{self, Exit, Process};

/// Words are split at spaces.
fn command(url: &str, line: &str) -> Command {
    let mut command = process::tierlog();
    command.env("TIERLOG_URL", url).args(line.split(' ')).stdin(Stdio::null());
    command
}

pub fn run(broker: &Broker, line: &str) -> Exit {
    process::run(&mut command(broker.http_address(), line))
}

fn pipe(broker: &Broker, input: &[u8], line: &str) -> Exit {
    fs::write(broker.path("input"), input).unwrap();
    let input = fs::File::open(broker.path("input")).unwrap();
    process::run(command(broker.http_address(), line).stdin(input))
}

#[track_caller]
pub fn shown(broker: &Broker, line: &str) -> String {
    let exit = run(broker, line);
    assert_eq!(exit.code, Some(0), "{line}: {exit:?}");
    exit.stdout
}

#[track_caller]
pub fn ask(broker: &Broker, line: &str) -> Value {
    serde_json::from_str(&shown(broker, &format!("{line} --format json"))).unwrap()
}

/// Each is a command, its exit code, and a part of its error.
#[track_caller]
pub fn refuses(broker: &Broker, cases: &[(&str, i32, &str)]) {
    for &(line, code, reason) in cases {
        let exit = run(broker, line);
        assert!(exit.code == Some(code) && exit.stderr.contains(reason), "{line}: {exit:?}");
    }
}

pub fn call(broker: &Broker, route: &str, body: Value) -> (u16, Value) {
    let response = http::send(broker.http_address(), route, &[], &body.to_string());
    (response.status, serde_json::from_str(&response.body).unwrap())
}

#[track_caller]
fn get(broker: &Broker, path: &str) -> Value {
    let response = broker.get(path);
    assert_eq!(response.status, 200, "{path}: {}", response.body);
    serde_json::from_str(&response.body).unwrap()
}

/// Each row as a list of these fields.
fn fields(rows: &Value, names: &[&str]) -> Value {
    let row = |row: &Value| Value::from_iter(names.iter().map(|name| row[name].clone()));
    rows.as_array().unwrap().iter().map(row).collect()
}

/// The topic `t`.
fn topic(broker: &Broker, partitions: i32, settings: Settings) -> (Client, Topic) {
    let mut client = broker.connect();
    client.create_topic(request::creatable(&text("t"), partitions, settings)).unwrap();
    let topic = client.find_topic("t");
    (client, topic)
}

/// The group `g`.
fn group(client: &Client) -> Group {
    Group::named(GroupId(text("g")), client)
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let output = |line: &str| process::run(&mut command("unused", line)).stdout;
    let help = output("--help");
    let names = help.lines().skip_while(|it| *it != "Commands:").skip(1);
    let names = Vec::from_iter(names.map_while(|line| line.split_whitespace().next()));
    assert!(names.len() > 15, "{names:?}");
    let scripts = ["bash", "zsh", "fish"].map(|shell| output(&format!("completions {shell}")));
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(output(&format!("{name} --help")).contains("\nExample"), "{name}");
        assert!(scripts.iter().all(|script| script.contains(name)), "{name}");
    }
}

#[test]
fn the_cluster_says_what_needs_attention() {
    let broker = Broker::start(&[("group.lag.max.records", "1")]);
    let (mut client, topic) = topic(&broker, 2, &[]);
    client.append(&topic.partition(0), Batch::of(&["a", "b"]));
    let cluster = ask(&broker, "cluster");
    assert_eq!(
        [&cluster["topics"], &cluster["partitions"], &cluster["demo"]],
        [&json!(1), &json!(2), &json!(false)]
    );
    assert_eq!(
        cluster["brokers"][0]["listeners"],
        json!([format!("PLAINTEXT://{}", broker.address())])
    );
    assert_eq!(shown(&broker, "cluster health"), "All is well.\n");

    group(&client).commit(&topic.partition(0), &Committed::at(0)).unwrap();
    eventually(|| run(&broker, "cluster health").code, Some(1));
    assert!(run(&broker, "cluster health").stdout.contains("1 group passed the limit"));
}
