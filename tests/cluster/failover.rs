//! What clients are told while leaders and followers fail.

use tierlog_tests::broker::Signal;
use tierlog_tests::files;
use tierlog_tests::prelude::*;

use super::{Cluster, ask};

const TWO_IN_SYNC: Settings = &[("min.insync.replicas", "2")];

fn write(client: &mut Client, partition: &Partition, acks: i16, value: &str) -> Answer<i64> {
    produced(
        client.call(&request::produce(partition, Batch::of(&[value]).encode()).with_acks(acks)),
    )
}

#[test]
fn a_deposed_leader_confirms_nothing_and_cuts_off_what_only_it_had() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], TWO_IN_SYNC);
    let mut old = cluster[1].connect();
    assert_eq!(write(&mut old, &partition, -1, "kept"), Ok(0));
    cluster.each(&[2, 3], |broker| broker.signal(Signal::STOP));
    let waiting = old.send(&request::produce(&partition, Batch::of(&["lost"]).encode()));
    wait_for("the append", || files::total_bytes(&cluster[1].log_dir(&partition)) > 100);
    cluster[1].signal(Signal::STOP);
    cluster.each(&[2, 3], Broker::kill);
    cluster.each(&[2, 3], Broker::boot);
    cluster.expect(2, &partition, 2, &[2, 3]);
    assert_eq!(write(&mut cluster.leader(2, &partition), &partition, -1, "new"), Ok(1));

    cluster[1].signal(Signal::CONT);
    assert!(matches!(produced(old.receive(waiting)), Err(NotLeaderOrFollower | RequestTimedOut)));
    cluster.expect(1, &partition, 2, &[1, 2, 3]);
    assert_eq!(write(&mut old, &partition, 1, "late"), Err(NotLeaderOrFollower));
    assert_eq!(old.fetch(&partition, 0).map(drop), Err(NotLeaderOrFollower));
    old.call(&request::elect_leaders(&partition.topic.name, &[0]));
    assert_eq!(cluster.leader(1, &partition).values(&partition), ["kept", "new"]);
}

#[test]
fn below_the_minimum_nothing_is_committed_and_a_new_leader_does_not_show_a_lower_end() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], TWO_IN_SYNC);
    let mut client = cluster[1].connect();
    assert_eq!(write(&mut client, &partition, -1, "a"), Ok(0));
    cluster.each(&[2, 3], Broker::stop);
    cluster.expect(1, &partition, 1, &[1]);
    assert_eq!(write(&mut client, &partition, -1, "refused"), Err(NotEnoughReplicas));
    assert_eq!(write(&mut client, &partition, 1, "b"), Ok(1));
    assert_eq!(client.end_offset(&partition), 1);

    cluster[1].stop();
    cluster[1].boot();
    cluster.expect(1, &partition, 1, &[1]);
    let mut client = cluster[1].connect();
    eventually(
        || client.list_offset(&partition, request::LATEST).map(drop),
        Err(OffsetNotAvailable),
    );
    client.pin::<ListOffsetsRequest>(4);
    assert_eq!(client.list_offset(&partition, request::LATEST).map(drop), Err(LeaderNotAvailable));
    cluster[2].boot();
    assert_eq!(cluster.leader(1, &partition).values(&partition), ["a", "b"]);
}

#[test]
fn the_last_replica_standing_does_not_lead_with_a_new_disk() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], TWO_IN_SYNC);
    cluster[3].stop();
    assert_eq!(write(&mut cluster[1].connect(), &partition, -1, "a"), Ok(0));
    cluster[2].stop();
    cluster.expect(1, &partition, 1, &[1]);
    cluster[1].kill();

    cluster.replace(1);
    cluster[3].boot();
    cluster.expect(3, &partition, -1, &[]);
    cluster[2].boot();
    cluster.expect(1, &partition, 2, &[1, 2, 3]);
    assert_eq!(cluster.leader(2, &partition).values(&partition), ["a"]);
}

#[test]
fn an_unclean_election_goes_on_from_the_bucket_and_only_on_request() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[3, 2], &[]);
    cluster[2].stop();
    let mut client = cluster.leader(3, &partition);
    write(&mut client, &partition, -1, "uploaded").unwrap();
    ask(&cluster[1], "tier flush");
    write(&mut client, &partition, -1, "lost").unwrap();
    cluster[3].kill();
    cluster[2].boot();
    cluster.expect(2, &partition, -1, &[]);

    let elected = cluster[2]
        .connect()
        .call(&request::elect_leaders(&partition.topic.name, &[0]).with_election_type(1));
    assert_eq!(only(only(elected.replica_election_results).partition_result).error_code, 0);
    assert_eq!(cluster.leader(2, &partition).values(&partition), ["uploaded"]);
    cluster[3].boot();
    cluster.expect(3, &partition, 2, &[2, 3]);
    let line =
        format!("audit --type partition.recovered --topic {}", partition.topic.name.as_str());
    eventually(|| ask(&cluster[1], &line)[0]["data"]["end_offset"].as_u64(), Some(1));
}

#[test]
fn after_a_blackout_the_longest_cached_log_is_elected() {
    let mut cluster = Cluster::of(3, &[]);
    let partition =
        cluster.partition(&[1, 2, 3], &[("write.caching", "true"), ("min.insync.replicas", "3")]);
    let mut client = cluster[1].connect();
    for value in ["a", "b"] {
        write(&mut client, &partition, -1, value).unwrap();
    }
    cluster.each(&[1, 2, 3], Broker::kill);
    for node in [1, 2] {
        files::edit(&only(cluster[node].segments(&partition)), |bytes| {
            bytes.truncate(bytes.len() / 2)
        });
    }

    cluster.each(&[1, 2, 3], Broker::boot);
    cluster.expect(1, &partition, 3, &[1, 2, 3]);
    assert_eq!(cluster.leader(3, &partition).values(&partition), ["a", "b"]);
}

#[test]
fn a_directory_that_has_kept_only_its_identity_counts_as_a_new_disk() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], &[("min.insync.replicas", "3")]);
    write(&mut cluster[1].connect(), &partition, -1, "a").unwrap();
    cluster.each(&[1, 2, 3], Broker::kill);
    let dir = cluster[1].data_dir();
    std::fs::remove_dir_all(dir.join("logs")).unwrap();
    for name in ["journal", "checkpoint"] {
        std::fs::remove_file(dir.join(name)).unwrap();
    }

    cluster.each(&[1, 2, 3], Broker::boot);
    cluster.expect(1, &partition, 2, &[1, 2, 3]);
    assert_eq!(cluster.leader(2, &partition).values(&partition), ["a"]);
}

#[test]
fn a_damaged_leader_steps_down_and_is_copied_afresh() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], &[]);
    write(&mut cluster[1].connect(), &partition, -1, "a").unwrap();
    cluster[1].stop();
    files::edit(&only(cluster[1].segments(&partition)), |bytes| bytes[40] ^= 1);
    cluster[1].boot();

    cluster.expect(1, &partition, 2, &[1, 2, 3]);
    cluster[1].connect().call(&request::elect_leaders(&partition.topic.name, &[0]));
    assert_eq!(cluster.leader(1, &partition).values(&partition), ["a"]);
}

#[test]
fn a_killed_leader_is_replaced_without_waiting_for_its_lease() {
    let mut cluster = Cluster::of(2, &[("etcd.lease.ms", "10m")]);
    let partition = cluster.partition(&[1, 2], &[]);
    write(&mut cluster[1].connect(), &partition, -1, "a").unwrap();
    cluster[1].kill();
    assert_eq!(write(&mut cluster.leader(2, &partition), &partition, -1, "b"), Ok(1));

    cluster[2].signal(Signal::STOP);
    cluster[1].boot();
    assert_eq!(
        ["/readyz", "/readyz?in_sync=true"].map(|path| cluster[1].get(path).status),
        [200, 503]
    );
    cluster[2].signal(Signal::CONT);
    eventually(|| cluster[1].get("/readyz?in_sync=true").status, 200);
}

#[test]
fn brokers_stop_when_etcd_has_lost_its_data() {
    let mut cluster = Cluster::of(2, &[]);
    cluster.etcd.erase();
    for node in [1, 2] {
        let exit = cluster[node].await_exit();
        assert!(exit.stderr.contains("etcd has lost some or all"), "{exit:?}");
    }
}

#[test]
fn leaders_go_on_while_etcd_is_away() {
    let mut cluster = Cluster::of(3, &[]);
    let partition = cluster.partition(&[1, 2, 3], TWO_IN_SYNC);
    let mut client = cluster[1].connect();
    cluster.etcd.members[0] = None;
    wait_for("the metric", || cluster[1].get("/metrics").body.contains("tierlog_etcd_connected 0"));

    let producer = client.new_producer();
    assert_eq!(client.produce(&partition, &Batch::of(&["a"]).by(producer, 0)), Ok(0));
    assert_eq!(
        client.create_topic(request::creatable(&unique("t").into(), 1, &[])),
        Err(RequestTimedOut)
    );
    cluster.etcd.restart(0);
    cluster.await_health();
}
