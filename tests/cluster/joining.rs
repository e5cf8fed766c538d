//! Which brokers get into a cluster, and how a cluster comes from a lone broker or from a bucket.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;
use tierlog_tests::etcd;
use tierlog_tests::prelude::*;
use tierlog_tests::security::Authority;

use super::{Cluster, ask, refusal};

#[test]
fn a_broker_that_does_not_belong_is_told_why() {
    let mut cluster = Cluster::of(1, &[("etcd.lease.ms", "2s")]);
    let empty = format!("file://{}", cluster.bucket.path().join("elsewhere").display());
    let cases: &[(i32, Settings, &[&str], &str)] = &[
        (2, &[("bucket.url", &empty)], &[], "lacks this cluster's marker"),
        (2, &[("meter.period.ms", "1m")], &[], "was fixed at 1000"),
        (2, &[("etcd.prefix", "no-slash")], &[], "must end in /"),
        (2, &[("cluster.tls.enable", "true")], &[], "must be false, as on broker 1"),
        (2, &[], &["--restore"], "starts without --restore"),
        (2, &[], &["--adopt"], "needs a lone broker's data directory"),
        (2, &[("etcd.prefix", "/other/")], &[], "start with --restore"),
        (1, &[], &[], "another broker is running with that id"),
    ];
    std::thread::scope(|scope| {
        for &(node, settings, arguments, reason) in cases {
            let mut broker = cluster.unstarted(node, settings);
            scope.spawn(move || {
                let said = refusal(&mut broker, arguments);
                assert!(said.contains(reason), "{reason}: {said}");
            });
        }
    });

    let mut copy = cluster.unstarted(1, &[]);
    std::fs::create_dir_all(copy.data_dir()).unwrap();
    for name in ["identity", "checkpoint"] {
        std::fs::copy(cluster[1].data_dir().join(name), copy.data_dir().join(name)).unwrap();
    }
    assert!(refusal(&mut copy, &[]).contains("another broker is running with that id"));

    cluster[1].stop();
    assert!(
        refusal(&mut cluster[1], &["--set=etcd.prefix=/other/"])
            .contains("does not have this data directory's cluster")
    );
    cluster[1].args.retain(|it| !it.contains("etcd.endpoints"));
    assert!(refusal(&mut cluster[1], &[]).contains("is a cluster's: set etcd.endpoints"));
}

#[test]
fn only_a_broker_with_the_clusters_secret_is_served() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let _cluster = Cluster::of(1, &[("cluster.listen", &address)]);
    let mut stream = TcpStream::connect(&address).unwrap();
    let hello = json!({ "version": 1, "from": 2, "run": 0, "to": 1, "purpose": "Ask", "nonce": vec![0; 16] });
    for message in [hello.to_string().as_bytes(), &[0; 32]] {
        stream.write_all(&[&(message.len() as u32).to_be_bytes(), message].concat()).unwrap();
    }

    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    assert!(answer.ends_with(b"the caller does not know this cluster's secret"), "{answer:?}");
}

#[test]
fn brokers_replicate_under_tls_with_an_etcd_that_demands_it() {
    let (authority, home) = (Authority::named("etcd"), tempfile::tempdir().unwrap());
    let identity = authority.issue("tierlog");
    let [trusted, own] = [("ca", authority.pem()), ("own", identity.key + &identity.certificate)]
        .map(|(name, pem)| {
            fs::write(home.path().join(name), pem).unwrap();
            home.path().join(name).display().to_string()
        });
    let settings = [
        ("etcd.ssl.truststore.location", &*trusted),
        ("etcd.ssl.keystore.location", &own),
        ("cluster.tls.enable", "true"),
    ];
    let mut cluster = Cluster::empty(etcd::Cluster::with_tls(&authority), &settings);
    (0..2).for_each(|_| cluster.grow(&[]));
    cluster.await_health();

    let partition = cluster.partition(&[1, 2], &[("min.insync.replicas", "2")]);
    assert_eq!(cluster[1].connect().produce(&partition, &Batch::of(&["a"])), Ok(0));
}

#[test]
fn a_lone_broker_becomes_the_first_member_with_all_that_it_had() {
    let mut cluster = Cluster::empty(etcd::Cluster::of(1, &[]), &[]);
    let mut first = cluster.unstarted(1, &[]);
    let in_cluster = first.args.clone();
    first.args.retain(|it| !it.contains("etcd.endpoints"));
    first.boot();
    let mut client = first.connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    client.append(&partition, Batch::of(&["uploaded"]));
    ask(&first, "tier flush");
    client.append(&partition, Batch::of(&["local"]));
    group.commit(&partition, &Committed::at(1)).unwrap();
    first.stop();

    first.args = in_cluster;
    assert!(refusal(&mut first, &[]).contains("give --adopt"));
    first.boot_with(|command| _ = command.arg("--adopt"));
    cluster.brokers.push(first);
    cluster.grow(&[]);
    cluster.await_health();
    ask(&cluster[2], "cluster drain 1");
    cluster[1].stop();

    assert_eq!(cluster.leader(2, &partition).values(&partition), ["uploaded", "local"]);
    group.reconnect(&cluster[2].connect());
    assert_eq!(group.committed(&partition).offset, 1);
    ask(&cluster[2], "tier flush");
    ask(&cluster[2], "tier sweep");
    assert_eq!(ask(&cluster[2], "usage verify")["findings"], json!([]));
}

#[test]
fn a_whole_cluster_is_restored_from_the_bucket() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[2, 3], &[("min.insync.replicas", "2")]);
    cluster[2].connect().append(&partition, Batch::of(&["a"]));
    ask(&cluster[1], "tier flush");
    cluster.each(&[1, 2, 3], Broker::kill);
    // Whole periods pass with no broker at all.
    std::thread::sleep(Duration::from_secs(3));

    cluster.etcd = etcd::Cluster::of(1, &[]);
    cluster.settings[0].1 = cluster.etcd.url(0);
    cluster[1] = cluster.unstarted(1, &[]);
    cluster[1].boot_with(|command| _ = command.arg("--restore"));
    assert_eq!(cluster.leader(1, &partition).values(&partition), ["a"]);
    (2..=3).for_each(|node| cluster.replace(node));
    cluster.await_health();

    cluster.expect(2, &partition, 2, &[2, 3]);
    let mut client = cluster.leader(2, &partition);
    client.append(&partition, Batch::of(&["b"]));
    assert_eq!(client.values(&partition), ["a", "b"]);
    ask(&cluster[3], "tier flush");
    ask(&cluster[3], "tier sweep");
    assert_eq!(ask(&cluster[3], "usage verify")["findings"], json!([]));
}
