//! The cost simulator predicts what a broker on MinIO meters.

use serde_json::Value;
use tempfile::TempDir;
use tierlog_tests::process::{Process, run, tierlog};
use tierlog_tests::time::poll;

use super::*;

/// The most by which each prediction may be off, in percent.
const BOUNDS: [(&str, f64); 5] = [
    ("retained_byte_hours", 2.0),
    ("local_byte_hours", 2.0),
    ("bucket_byte_hours", 2.0),
    ("put", 2.0),
    ("get", 10.0),
];
const LONGEST: Duration = Duration::from_mins(2);

#[test]
fn steady() {
    check("calibrate-steady");
}

#[test]
fn skewed() {
    check("calibrate-skewed");
}

#[test]
fn replay() {
    check("calibrate-replay");
}

fn check(example: &str) {
    let (bucket, dir) = (Bucket::start(), TempDir::new().unwrap());
    let file = dir.path().join("scenario.toml");
    let written = run(tierlog().args(["cost", "init", "--example", example]).arg(&file));
    assert_eq!(written.code, Some(0), "{written:?}");
    bucket.put("neighbour", "stays");

    let mut command = tierlog();
    command.args(["cost", "calibrate", "--format=json", "--bucket", &bucket.url()]);
    let mut process = Process::spawn(command.arg(&file).envs(bucket.env()));
    poll(LONGEST, || process.has_ended().then_some(()));
    let exit = process.wait();
    assert_eq!(exit.code, Some(0), "{exit:?}");

    let result: Value = serde_json::from_str(&exit.stdout).unwrap();
    let figures = result["figures"].as_array().unwrap();
    let lines: String = figures.iter().map(|figure| format!("{figure}\n")).collect();
    println!("{example}, at most {} ms behind:\n{lines}{}", result["behind_ms"], exit.stderr);
    for (name, bound) in BOUNDS {
        let figure = figures.iter().find(|figure| figure["figure"] == name).unwrap();
        let [predicted, measured] =
            ["predicted", "measured"].map(|it| figure[it].as_f64().unwrap());
        assert!(100.0 <= measured, "too few for a percentage: {figure}");
        assert!((predicted - measured).abs() <= measured * bound / 100.0, "{figure}");
    }
    assert!(100 < bucket.proxy.counts("/segments/").put, "the segments went elsewhere");
    assert_eq!(bucket.list("").into_keys().collect::<Vec<_>>(), ["neighbour"]);
}
