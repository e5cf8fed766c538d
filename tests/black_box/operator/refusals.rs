//! Starts that must fail, each with one clear line.

use std::fs;
use std::net::TcpListener;

use tierlog_tests::prelude::*;
use tierlog_tests::{files, process};

const FAILURE: i32 = 1;
const MISUSE: i32 = 2;

#[track_caller]
fn assert_refused(broker: &Broker, code: i32, mention: &str) {
    let exit = process::run(&mut broker.command());
    assert_eq!((exit.code, &*exit.stdout), (Some(code), ""), "{exit:?}");
    let errors: Vec<_> = exit.stderr.lines().filter(|line| line.starts_with("error: ")).collect();
    assert!(matches!(errors[..], [line] if line.contains(mention)), "{mention}: {exit:?}");
    assert_eq!(exit.stderr.lines().last(), Some(errors[0]), "the error runs past one line");
}

#[test]
fn a_second_broker_on_a_data_directory_is_refused_and_the_first_goes_on() {
    let mut broker = Broker::start(&[]);
    let partition = broker.connect().new_partition(&[]);
    assert_refused(&broker, FAILURE, &broker.data_dir().to_string_lossy());
    broker.connect().append(&partition, Batch::of(&["a"]));
    assert_eq!(broker.crash().values(&partition), ["a"]);
}

#[test]
fn a_taken_port_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut broker = Broker::unstarted(&[]);

    broker.listen = address.clone();
    assert_refused(&broker, FAILURE, &address);
    std::mem::swap(&mut broker.listen, &mut broker.listen_http);
    assert_refused(&broker, FAILURE, &address);
}

#[test]
fn a_bad_setting_is_refused_before_anything_is_written() {
    for (key, value) in [
        ("num.partitions", "many"),
        ("log.segment.bytes", "1"),
        ("meter.period.ms", "7000"),
        ("authorizer.class.name", "com.example.OwnAuthorizer"),
    ] {
        let broker = Broker::unstarted(&[(key, value)]);
        assert_refused(&broker, MISUSE, key);
        assert!(!broker.data_dir().exists(), "{key}");
    }
}

#[test]
fn a_directory_that_is_not_tierlogs_is_refused_untouched() {
    let broker = Broker::unstarted(&[]);
    let data_dir = broker.data_dir();
    fs::create_dir_all(data_dir.join("orders-0")).unwrap();
    fs::write(data_dir.join("meta.properties"), "version=1\nnode.id=1\n").unwrap();
    fs::write(data_dir.join("orders-0/00000000000000000000.log"), "Kafka's").unwrap();
    let before = files::fingerprint(&data_dir);

    assert_refused(&broker, FAILURE, &data_dir.to_string_lossy());
    assert_eq!(files::fingerprint(&data_dir), before);
    assert_eq!(fs::read_dir(&data_dir).unwrap().count(), 2);
}

#[test]
fn a_data_directory_refuses_any_bucket_but_its_own_wherever_that_has_moved() {
    let (mut broker, neighbour) = (Broker::start(&[]), Broker::start(&[]));
    broker.stop();
    let (empty, moved) = (broker.path("empty"), broker.path("moved"));
    for other in [&empty, &neighbour.bucket()] {
        broker.args.push(format!("--bucket=file://{}", other.display()));
        assert_refused(&broker, FAILURE, "bucket");
        broker.args.pop();
    }
    assert_eq!(files::total_bytes(&empty), 0);

    fs::rename(broker.bucket(), &moved).unwrap();
    broker.args.push(format!("--bucket=file://{}", moved.display()));
    broker.boot();
}

#[test]
fn the_bucket_that_a_move_left_behind_is_refused() {
    let mut broker = Broker::start(&[]);
    broker.stop();
    let copy = broker.path("copy");
    fs::create_dir(&copy).unwrap();
    fs::copy(broker.bucket().join("marker"), copy.join("marker")).unwrap();
    broker.args.push(format!("--bucket=file://{}", copy.display()));
    broker.boot();
    broker.stop();

    broker.args.pop();
    assert_refused(&broker, FAILURE, &copy.display().to_string());
}

#[test]
fn a_new_data_directory_refuses_a_bucket_that_another_cluster_uses() {
    let (owner, mut intruder) = (Broker::start(&[]), Broker::unstarted(&[]));
    intruder.args.push(format!("--bucket=file://{}", owner.bucket().display()));
    assert_refused(&intruder, FAILURE, "bucket");
}

#[test]
fn a_bucket_of_an_unknown_kind_is_refused() {
    let mut broker = Broker::unstarted(&[]);
    broker.args.push("--bucket=carrier-pigeon:///loft".into());
    assert_refused(&broker, MISUSE, "carrier-pigeon");
}

#[test]
fn the_meters_period_is_fixed_at_the_first_start() {
    let mut broker = Broker::start(&[]);
    broker.stop();
    broker.args.push("--set=meter.period.ms=60000".into());
    assert_refused(&broker, FAILURE, "meter.period.ms");
}

#[test]
fn a_missing_properties_file_is_refused() {
    let mut broker = Broker::unstarted(&[]);
    broker.args.push("absent.properties".into());
    assert_refused(&broker, MISUSE, "absent.properties");
}
