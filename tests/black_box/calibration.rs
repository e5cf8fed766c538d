//! `tierlog cost calibrate` on a folder. How close it comes is tested on MinIO.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;
use tierlog_tests::prelude::*;
use tierlog_tests::process::{Process, run, tierlog};

const TOPIC: &str = r#"
[[topic]]
name = "orders"
partitions = 2
rate = "400 KiB/s"
batch_size = "4KiB"
settings = { segment.bytes = "64KiB", local.retention.ms = 1 }
"#;

/// A bucket that holds someone else's file, and a folder for temporary files.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        let place = Self(TempDir::new().unwrap());
        for folder in ["a #bucket", "tmp"] {
            fs::create_dir(place.path(folder)).unwrap();
        }
        fs::write(place.path("a #bucket/neighbour"), "stays").unwrap();
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn calibrate(&self, scenario: &str) -> Command {
        self.calibrate_on(
            url::Url::from_file_path(self.path("a #bucket")).unwrap().as_str(),
            scenario,
        )
    }

    fn calibrate_on(&self, bucket: &str, scenario: &str) -> Command {
        fs::write(self.path("scenario.toml"), scenario).unwrap();
        let mut command = tierlog();
        command.args(["cost", "calibrate", "--bucket", bucket]).arg(self.path("scenario.toml"));
        command.env("TMPDIR", self.path("tmp"));
        command
    }

    #[track_caller]
    fn assert_is_as_it_was(&self) {
        let count = |folder| fs::read_dir(self.path(folder)).unwrap().count();
        assert_eq!((count("a #bucket"), count("tmp")), (1, 0));
        assert!(self.path("a #bucket/neighbour").exists());
    }
}

#[test]
fn every_client_is_played_and_metered_and_nothing_is_left() {
    // Writing ends early, so that even on a slow machine every byte is written and read in time.
    let scenario = format!(
        r#"duration = "7s"
        settings = {{ tier.interval.ms = 100 }}
        [[topic]]
        name = "idle"
        rate = 0
        {TOPIC}
        keys = 100
        consumers = 2
        lagging = [{{ lag = "1s" }}]
        replay = [{{ at = "4s", parallel = 1 }}]
        change = [{{ at = "1s", rate = 0, settings = {{ tier.max.lag.ms = 1 }} }}]"#
    );
    let place = Place::new();
    let exit = run(place.calibrate(&scenario).arg("--format=csv"));
    assert_eq!(exit.code, Some(0), "{exit:?}");
    let figure = |name: &str| -> [u64; 2] {
        let row = exit.stdout.lines().find(|row| row.starts_with(&format!("{name},"))).unwrap();
        [1, 2].map(|column| row.split(',').nth(column).unwrap().parse().unwrap())
    };
    assert_eq!(figure("bytes_in"), [400 << 10; 2]);
    assert_eq!(figure("bytes_out"), [4 * (400 << 10); 2]);
    // Only the change of settings lets the last segments leave the disk before the replay.
    assert!(400 << 10 <= figure("cold_bytes_out")[1], "{exit:?}");
    for name in ["retained_byte_hours", "local_byte_hours", "bucket_byte_hours", "put", "get"] {
        assert!(!figure(name).contains(&0), "{exit:?}");
    }
    place.assert_is_as_it_was();
}

#[test]
fn an_interrupted_calibration_leaves_nothing() {
    let place = Place::new();
    let mut process = Process::spawn(&mut place.calibrate(&format!("duration = '5m'{TOPIC}")));
    wait_for("uploads", || {
        let folders = fs::read_dir(place.path("a #bucket")).unwrap().flatten();
        folders.into_iter().any(|it| it.path().join("topics").exists())
    });
    process.signal(Signal::INT);
    let exit = process.wait();
    assert_eq!((exit.code, &*exit.stdout, &*exit.stderr), (Some(1), "", "error: interrupted\n"));
    place.assert_is_as_it_was();
}

#[test]
fn a_calibration_that_fails_says_why_and_leaves_nothing() {
    let place = Place::new();
    let scenario = format!("duration = '5m'{}", TOPIC.replace("orders", "__usage"));
    let exit = run(&mut place.calibrate(&scenario));
    assert!(exit.code == Some(1) && exit.stderr.contains("create the topic __usage"), "{exit:?}");
    place.assert_is_as_it_was();
}

#[test]
fn what_cannot_be_played_is_refused() {
    let place = Place::new();
    let refused = |mut command: Command, cause: &str| {
        let exit = run(&mut command);
        assert!(exit.code == Some(2) && exit.stderr.contains(cause), "{cause}: {exit:?}");
        place.assert_is_as_it_was();
    };
    for (top, topic, cause) in [
        ("warm_up = '26m'", "rate = 0", "for at most 30m"),
        ("outage = [{ at = '1s', lasts = '1s' }]", "rate = 0", "[[outage]]"),
        ("settings = { tier.interval.ms = '1m' }", "rate = 0", "at most 10s"),
        ("", "rate = 0\npartitions = 257", "256 partitions"),
        ("", "rate = 0\nconsumers = 65", "64 consumers"),
        ("", "rate = 0\nbatch_size = '2MiB'", "at most 1.0 MiB"),
        ("", "rate = '1 GiB/s'", "64.0 MiB a second"),
        ("", "rate = '10 MiB/s'\nbatch_size = 1024", "5,000 batches a second"),
        ("", "rate = '10 MiB/s'\nrecord_size = 20", "200,000 records a second"),
        ("", "rate = '50 MiB/s'", "8.0 GiB in all"),
        ("", "rate = '1 KiB/s'\nrecord_size = 2", "raise record_size"),
    ] {
        let scenario = format!("duration = '5m'\n{top}\n[[topic]]\nname = 'a'\n{topic}");
        refused(place.calibrate(&scenario), cause);
    }
    let missing = format!("file://{}", place.path("missing").display());
    for (bucket, cause) in [("logs", "is not s3://"), (&missing, "there is no folder")] {
        refused(place.calibrate_on(bucket, &format!("duration = '5m'{TOPIC}")), cause);
    }
}
