//! `tierlog cost`, through the command line.

use std::path::Path;

use serde_json::Value;
use tierlog_tests::prelude::*;
use tierlog_tests::process::{self, Exit};

const SCENARIO: &str = "name = '=1+1'\nduration = '40d'\nsheet = 'mine.toml'
    [[topic]]\nname = 't'\npartitions = 2\nrate = '1 MiB/s'";

fn run(folder: &Path, line: &str) -> Exit {
    process::run(process::tierlog().current_dir(folder).arg("cost").args(line.split(' ')))
}

#[track_caller]
fn print(folder: &Path, line: &str) -> String {
    let exit = run(folder, line);
    assert_eq!(exit.code, Some(0), "{line}: {exit:?}");
    exit.stdout
}

#[track_caller]
fn ask(folder: &Path, line: &str) -> Value {
    serde_json::from_str(&print(folder, &format!("{line} --format json"))).unwrap()
}

/// A folder with `lab/a.toml`, and beside that a sheet in which storage costs a dollar.
fn lab() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    let (lab, sheet) = (root.path().join("lab"), print(root.path(), "sheet gcs-standard"));
    std::fs::create_dir(&lab).unwrap();
    std::fs::write(lab.join("mine.toml"), sheet.replacen("price = 0.020", "price = 1", 1)).unwrap();
    std::fs::write(lab.join("a.toml"), SCENARIO).unwrap();
    root
}

#[test]
fn a_scenario_is_priced_by_the_sheet_beside_it_in_every_format() {
    let lab = lab();
    let outcome = ask(lab.path(), "simulate lab/a.toml");
    let storage = &outcome["months"][0]["lines"][0];
    let [quantity, amount] = ["quantity", "amount"].map(|key| storage[key].as_str().unwrap());
    assert_eq!((&storage["item"], quantity), (&"storage".into(), amount));

    let csv = print(lab.path(), "simulate lab/a.toml --format csv");
    let row = format!("1,2628000000,storage,,{amount},GiB-months,{amount},USD,counted");
    assert_eq!(csv.lines().nth(1), Some(&*row));
    let table = print(lab.path(), "simulate lab/a.toml");
    assert!(table.contains(&format!("cost {} USD", outcome["total"]["cost"].as_str().unwrap())));
    let curve = print(lab.path(), "simulate lab/a.toml --curve --format csv");
    assert_eq!(curve.lines().count(), 1 + outcome["curve"].as_array().unwrap().len());

    let offers = ask(lab.path(), "compare lab/a.toml --service pubsub")["offers"].clone();
    assert_eq!(
        (&offers[0]["cost"], &offers[1]["service"]),
        (&outcome["total"]["cost"], &"Pub/Sub".into())
    );
}

#[test]
fn a_sweep_fails_if_nothing_meets_its_limits() {
    let lab = lab();
    let line = "sweep lab/a.toml --vary local.retention.ms=1d,1h --format csv --max-disk";
    let csv = print(lab.path(), &format!("{line} 10GiB"));
    let ends: Vec<_> = csv.lines().map(|line| line.splitn(10, ',').last().unwrap()).collect();
    assert_eq!(ends, ["within_limits,cheapest", "false,false", "true,true"]);
    assert_eq!(run(lab.path(), &format!("{line} 1GiB")).code, Some(1));
}

#[test]
fn misuse_names_its_cause_and_overwrites_nothing() {
    let lab = lab();
    print(lab.path(), "init new.toml --example archive");
    std::fs::write(
        lab.path().join("bad.toml"),
        "duration = '1d'\nsead = 1\ntopic = { name = 't', rate = 0 }",
    )
    .unwrap();
    let cases = [
        ("init lab/a.toml", "cannot create lab/a.toml"),
        ("simulate lost.toml", "cannot read lost.toml"),
        ("simulate bad.toml", "bad.toml: line 2: sead means nothing here: is it seed?"),
        ("simulate new.toml --report lab/a.toml", "ends in .html"),
        ("simulate new.toml --report lost/a.html", "no folder lost"),
        ("compare new.toml --service kinesis", "kinesis-provisioned"),
        ("sheet s4", "s3-standard"),
        ("what-if t --set retention=7d", "is it retention.ms?"),
    ];
    for (line, words) in cases {
        let exit = run(lab.path(), line);
        assert!(exit.code == Some(2) && exit.stderr.contains(words), "{line}: {exit:?}");
    }
    assert_eq!(std::fs::read_to_string(lab.path().join("lab/a.toml")).unwrap(), SCENARIO);
}

#[test]
fn what_if_tells_what_would_go_and_changes_nothing() {
    let broker = Broker::start(&[("log.retention.check.interval.ms", "1")]);
    let (mut client, mut rng) = (broker.connect(), Rng::with_seed(1));
    let topic = client.new_topic(1, &[("segment.bytes", "16384"), ("retention.ms", "3d")]);
    let batches = [2, 0].map(|days| {
        let batch = Batch::random(&mut rng, 12_000).stamped(now_ms() - days * 86_400_000);
        client.append(&topic.partition(0), batch)
    });
    assert_eq!(client.read_from(&topic.partition(0), 0), batches);
    // The rate is taken to last, so these keep a month of it to few segments.
    client.alter_setting(&topic, request::SET, "segment.bytes", "1MiB").unwrap();
    wait_until(now_ms() + 2000);

    let (folder, name) = (broker.path(""), topic.name.as_str());
    let line = format!("what-if {name} --set retention.ms=1d --url {}", broker.http_address());
    let answer = ask(&folder, &format!("{line} --save saved.toml"));
    assert_eq!(answer["observed"]["would_go"]["bytes"], batches[0].encode().len());
    assert!(answer["saving"].as_str().unwrap().parse::<f64>().unwrap() > 0.0);
    assert!(answer["commands"][0].as_str().unwrap().ends_with("retention.ms=86400000"));
    assert!(print(&folder, &line).contains("Consumers have read data that was 2d old"));
    assert_eq!(
        ask(&folder, "simulate saved.toml")["total"]["cost"],
        answer["before"]["total"]["cost"]
    );
    assert_eq!(client.read_from(&topic.partition(0), 0), batches);
}
