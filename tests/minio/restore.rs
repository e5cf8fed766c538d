//! `tierlog serve --restore`, with and without a flush, and beside the old broker.

use super::*;

const COLD: Settings = &[SMALL_SEGMENTS, EVICT_AT_ONCE];

#[test]
fn after_a_flush_nothing_is_lost_and_a_group_resumes_where_it_was() {
    let bucket = Bucket::start();
    let old = bucket.broker(&[]);
    let mut client = old.connect();
    let (topic, mut group) = (client.new_topic(8, COLD), Group::new(&client));
    make_unreliable(&bucket, 10);
    let fill = |index| {
        let partition = topic.partition(index);
        let stored = append_segments(&mut client, &partition, 10);
        group.commit(&partition, &Committed::at(index.into())).unwrap();
        (partition, stored)
    };
    let partitions: Vec<_> = (0..8).map(fill).collect();
    tier(&old, "flush").unwrap();
    let data_dir = old.data_dir();
    drop(old);
    assert!(!data_dir.exists());

    // A restore does not repeat its first look at the bucket, so that a wrong one is reported at once.
    let (mut has_begun, mut fault) = (false, brief_faults(10));
    bucket.proxy.spoil(move |request| {
        has_begun |= request.is(Kind::Put, "/owner/");
        fault().filter(|_| has_begun)
    });
    let new = bucket.restored_broker(&[]);
    let mut client = new.connect();
    group.reconnect(&client);
    assert_eq!(client.setting(&topic, SMALL_SEGMENTS.0), SMALL_SEGMENTS.1);
    for (partition, stored) in &partitions {
        assert_eq!(group.committed(partition).offset, i64::from(partition.index));
        assert_replays(&mut client, partition, stored);
        assert_eq!(client.produce(partition, &Batch::of(&["next"])), Ok(10));
    }
}

#[test]
fn a_restore_outlasts_faults_that_pass() {
    let bucket = Bucket::start();
    let mut broker = bucket.broker(&[]);
    let partition = broker.connect().new_partition(COLD);
    let stored = append_segments(&mut broker.connect(), &partition, 2);
    tier(&broker, "flush").unwrap();
    broker.kill();

    let mut has_begun = false;
    let (mut tries, mut faults) = (std::collections::HashMap::new(), BRIEF_FAULTS.iter().cycle());
    bucket.proxy.spoil(move |request| {
        has_begun |= request.is(Kind::Put, "/owner/");
        has_begun.then_some(())?;
        let plan = || std::iter::repeat_n(*faults.next().unwrap(), 3);
        tries.entry((request.kind, request.key.clone())).or_insert_with(plan).next()
    });
    assert_replays(&mut bucket.restored_broker(&[]).connect(), &partition, &stored);
}

#[test]
fn without_a_flush_only_the_tail_is_lost_and_no_consumer_is_misled() {
    let bucket = Bucket::start();
    let old = bucket.broker(&[]);
    let mut client = old.connect();
    let (partition, mut group) = (client.new_partition(COLD), Group::new(&client));
    let (mut producer, old_epoch) =
        (Transactor::new(&client, Dialect::Bumping), client.leader_epoch(&partition));
    let value = |name: &str| format!("{name:9000}");
    // The second record of the aborted transaction seals the first away from its marker.
    for (names, ending) in [(&["committed"][..], Commit), (&["aborted", "aborted too"], Abort)] {
        names.iter().for_each(|name| _ = producer.write(&partition, &value(name)));
        producer.end(ending).unwrap();
    }
    eventually(|| local_start(&mut client, &partition), 3);

    // The group's offset and the open transaction reach the bucket, and the records' tail does not.
    let ours = folder(&partition);
    bucket.proxy.spoil(move |request| request.key.contains(&ours).then_some(Fault::Error));
    client.append(&partition, Batch::of(&["lost"]));
    producer.write(&partition, "open");
    group.commit(&partition, &Committed::at(6)).unwrap();
    tier(&old, "flush --timeout 100ms").unwrap_err();
    eventually(|| pending(&old, "__consumer_offsets") + pending(&old, "__transaction_state"), 0);
    drop(old);

    bucket.proxy.heal();
    let new = bucket.restored_broker(&[]);
    let mut client = new.connect();
    group.reconnect(&client);
    producer.reconnect(&client);
    producer.await_state("CompleteAbort");
    let resumed = group.committed(&partition).offset;
    let fresh: Vec<_> = (0..5).map(|_| client.append(&partition, Batch::of(&["new"]))).collect();

    assert_eq!(client.stable_offset(&partition), client.end_offset(&partition));
    let expected = [vec![value("committed")], vec!["new".into(); 5]].concat();
    assert!(client.committed_values(&partition) == expected);
    assert!((3..=fresh[0].base_offset).contains(&resumed), "the group resumes at {resumed}");
    // A consumer that had read the lost tail is told where its log and this one part.
    let mut stale = request::fetch(&[(&partition, 6)]);
    stale.topics[0].partitions[0].last_fetched_epoch = old_epoch;
    assert_eq!(client.fetch_one(&stale).diverging_epoch.end_offset, 3);
}

#[test]
fn the_old_broker_left_running_and_restarted_twice_changes_nothing() {
    let bucket = Bucket::start();
    let old_way = bucket.by_another_proxy();
    let mut old = old_way.broker(&[]);
    let mut client = old.connect();
    let mut partitions = [(); 3].map(|()| {
        let partition = client.new_partition(COLD);
        (partition.clone(), append_segments(&mut client, &partition, 4))
    });
    let [appended, trimmed, deleted] = partitions.each_ref().map(|it| it.0.clone());
    tier(&old, "flush").unwrap();

    // It can write and delete, but cannot learn that it has been replaced.
    old_way.proxy.spoil(|request| request.is(Kind::Get, "/owner/").then_some(Fault::Error));
    let mut new = bucket.restored_broker(&[]);
    partitions[0].1.extend(append_segments(&mut new.connect(), &appended, 3));
    old_way.proxy.take_requests();
    append_segments(&mut client, &appended, 3);
    client.trim(&trimmed, 4).unwrap();
    client.delete_topic(&deleted.topic.name).unwrap();
    for written in [folder(&appended) + "/manifests", folder(&trimmed), "/metadata/".into()] {
        wait_for("the old broker's writes", || 0 < old_way.proxy.counts(&written).put);
    }
    for _restart in 0..2 {
        append_segments(&mut old.crash(), &appended, 3);
        tier(&old, "flush --timeout 500ms").unwrap_err();
    }

    old_way.proxy.heal();
    assert!(old.await_exit().stderr.contains("has restored this bucket"));
    for _restart in 0..2 {
        let refusal = old.try_boot(&mut old.command()).unwrap_err();
        assert!(refusal.stderr.contains("has restored this bucket"), "{refusal:?}");
    }
    assert_eq!(old_way.proxy.counts("").delete, 0);

    let assert_unchanged = |mut client: Client| {
        partitions.iter().for_each(|(it, stored)| assert_replays(&mut client, it, stored));
    };
    assert_unchanged(new.restart());
    tier(&new, "flush").unwrap();
    tier(&new, "verify").unwrap();
    drop(new);
    assert_unchanged(bucket.restored_broker(&[]).connect());
}
