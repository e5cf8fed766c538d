//! What each format version stored still opens. `tests/fixtures` has an archive of a data directory,
//! with its bucket, for each. To add the present version's as `vN.tar.gz`:
//!
//! ```sh
//! NEW_FIXTURE=vN cargo test --workspace --test black_box fixtures::
//! ```

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tierlog_tests::prelude::*;
use tierlog_tests::tiering::{local_start, tier};

use crate::daily::{ask, shown};

/// Nothing expires, however old the archive gets.
const SETTINGS: Settings = &[
    ("journal.bytes", "1MiB"),
    ("log.retention.ms", "-1"),
    ("offsets.retention.minutes", "36500d"),
    ("offsets.topic.num.partitions", "1"),
    ("share.coordinator.state.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

fn tar(action: &str, archive: &Path, data_dir: &Path) {
    fs::create_dir_all(data_dir).unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", action]).arg(archive).arg("-C").arg(data_dir).arg(".");
    assert!(tar.status().unwrap().success());
}

/// Something of every kind, in both tiers. The last record is only on disk, and in the journal.
fn fill(broker: &mut Broker) {
    shown(
        broker,
        "topic create log --set segment.bytes=16KiB --set local.retention.ms=1 --set billing.account=acme",
    );
    shown(broker, "topic create jobs");
    shown(
        broker,
        "queue alter workers --dead-letters dlq.jobs --start earliest --set share.isolation.level=read_committed",
    );
    shown(broker, "quota set --user alice --produce 1MiB");
    let mut client = broker.connect();
    let [log, jobs] = ["log", "jobs"].map(|name| client.find_topic(name).partition(0));
    (0..6).for_each(|it| _ = client.append(&log, Batch::of(&[&it.to_string().repeat(6000)])));
    eventually(|| local_start(&mut client, &log), 4);
    Group::named(text("readers"), &client).commit(&log, &Committed::at(3)).unwrap();

    client.append(&jobs, Batch::of(&["accepted", "rejected", "released"]));
    let mut worker = Group::named(text("workers"), &client).worker(&jobs);
    worker.take();
    for (offset, verdict) in (0..).zip([Verdict::Accept, Verdict::Reject, Verdict::Release]) {
        worker.answer(offset..=offset, verdict).unwrap();
    }
    let mut transactor = Transactor::new(&client, Dialect::Bumping);
    transactor.write(&jobs, "aborted");
    transactor.end(Abort).unwrap();
    eventually(|| client.stable_offset(&jobs), 5);
    eventually(|| ask(broker, "queue describe workers")["dead_letters"].clone(), 1);
    tier(broker, "flush").unwrap();
    client.append(&log, Batch::of(&["6"]));
    broker.kill();
}

fn check(broker: &Broker, digits: &str) {
    let mut client = broker.connect();
    let [log, jobs] = ["log", "jobs"].map(|name| client.find_topic(name).partition(0));
    assert_eq!(String::from_iter(client.values(&log).iter().map(|it| &it[..1])), digits);
    assert_eq!(client.setting(&log.topic, "billing.account"), "acme");
    assert_eq!(Group::named(text("readers"), &client).committed(&log).offset, 3);
    assert_eq!(client.committed_values(&jobs), ["accepted", "rejected", "released"]);
    assert_eq!(Group::named(text("workers"), &client).worker(&jobs).take(), [(2, 2)]);
    assert_eq!(ask(broker, "queue redrive workers")["revived"], 1);
    assert!(shown(broker, "quota list").contains("alice"));
    assert_eq!(ask(broker, "audit --type queue.dead_lettered")[0]["data"]["rejected"][0], 1);
}

fn open_and_restore(archive: &Path) {
    let [mut whole, lost, mut restored] = [(); 3].map(|()| Broker::unstarted(SETTINGS));
    tar("-xzf", archive, &whole.data_dir());
    whole.boot();
    check(&whole, "0123456");

    tar("-xzf", archive, &lost.data_dir());
    restored.args.push(format!("--bucket=file://{}", lost.bucket().display()));
    restored.boot_with(|command| _ = command.arg("--restore"));
    check(&restored, "012345");
}

#[test]
fn every_released_format_opens_from_its_directory_and_from_its_bucket() {
    let archives = Vec::from_iter(fs::read_dir(folder()).unwrap().map(|it| it.unwrap().path()));
    assert!(!archives.is_empty());
    archives.iter().for_each(|archive| open_and_restore(archive));
}

#[test]
fn so_does_the_present_format() {
    let mut broker = Broker::start(SETTINGS);
    fill(&mut broker);
    let archive = match env::var("NEW_FIXTURE") {
        Ok(name) => folder().join(format!("{name}.tar.gz")),
        Err(_) => broker.path("present.tar.gz"),
    };
    tar("-czf", &archive, &broker.data_dir());
    open_and_restore(&archive);
}
