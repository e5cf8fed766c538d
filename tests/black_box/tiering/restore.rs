//! `tierlog serve --restore`.

use super::*;

/// A broker whose bucket outlives its data directory.
fn with_own_bucket() -> Broker {
    let mut broker = Broker::unstarted(&[]);
    broker.args.push(format!("--bucket=file://{}", broker.path("cold").display()));
    broker.boot();
    broker
}

/// A broker with an empty data directory, on the bucket of `old`.
fn successor(old: &Broker) -> Broker {
    let mut new = Broker::unstarted(&[]);
    new.args.clone_from(&old.args);
    new
}

fn restored(old: &Broker) -> Broker {
    let mut new = successor(old);
    new.boot_with(|command| _ = command.arg("--restore"));
    new
}

#[track_caller]
fn refusal(broker: &mut Broker, more: &[&str]) -> String {
    let exit = broker.try_boot(broker.command().args(more)).unwrap_err();
    assert_eq!(exit.code, Some(1), "{}", exit.stderr);
    exit.stderr.lines().last().unwrap().to_owned()
}

#[test]
fn after_a_flush_everything_comes_back() {
    let mut old = with_own_bucket();
    let (partition, stored) = tiered_partition(&old);
    let mut client = old.connect();
    let (deleted, empty) =
        (client.new_partition(&[]), client.new_topic(3, &[("retention.ms", "5")]));
    client.append(&deleted, Batch::of(&["a"]));
    client.delete_topic(&deleted.topic.name).unwrap();
    client.trim(&partition, 2).unwrap();
    let (producer, last) = (client.new_producer(), Batch::of(&["last"]));
    let stored =
        [&stored[2..], &[client.append(&partition, last.clone().by(producer, 0))]].concat();
    let mut group = Group::new(&client);
    group.commit(&partition, &Committed::at(7)).unwrap();
    let bytes_in = |broker: &Broker| {
        let rows: Vec<Value> = serde_json::from_str(&broker.get("/v1/usage").body).unwrap();
        rows.iter().map(|row| row["bytes_in"].to_string()).collect::<Vec<_>>()
    };
    let billed = bytes_in(&old);
    tier(&old, "flush").unwrap();
    old.kill();

    let mut new = restored(&old);
    for _restart in 0..2 {
        let mut client = new.connect();
        group.reconnect(&client);
        client.assert_serves(&partition, &stored);
        assert_eq!(client.start_offset(&partition), 2);
        assert_eq!(client.produce(&partition, &last.clone().by(producer, 0)), Ok(18));
        assert_eq!(group.committed(&partition).offset, 7);
        assert_eq!(client.setting(&empty, "retention.ms"), "5");
        assert_eq!(client.describe_topic(&deleted.topic.name).err(), Some(UnknownTopicOrPartition));
        assert!(client.new_producer().id >= 1 << 40 && client.leader_epoch(&partition) >= 1 << 20);
        assert_eq!(bytes_in(&new), billed);
        tier(&new, "verify").unwrap();
        new.crash();
    }
}

#[test]
fn a_restored_broker_starts_and_serves_groups_without_the_buckets_segments() {
    let mut old = with_own_bucket();
    let mut client = old.connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    client.fill(&partition, 2);
    group.commit(&partition, &Committed::at(1)).unwrap();
    tier(&old, "flush").unwrap();
    old.kill();

    let mut new = restored(&old);
    new.kill();
    fs::remove_dir_all(old.path("cold/topics")).unwrap();
    new.boot();
    group.reconnect(&new.connect());
    assert_eq!(group.committed(&partition).offset, 1);
}

#[test]
fn without_a_flush_only_the_tail_is_lost_and_no_consumer_skips_what_follows() {
    let mut old = Broker::unstarted(&[("offsets.topic.segment.bytes", "16384")]);
    old.args.push(format!("--bucket=file://{}", old.path("cold").display()));
    old.boot();
    let (partition, stored) = tiered_partition(&old);
    let mut client = old.connect();
    let (mut group, old_epoch) = (Group::new(&client), client.leader_epoch(&partition));
    let wordy = Committed { metadata: "x".repeat(4000), ..Committed::at(18) };
    (0..6).for_each(|_| group.commit(&partition, &wordy).unwrap());
    wait_for("an upload of the offsets", || {
        let rows = tier(&old, "status --topic __consumer_offsets").unwrap();
        rows.as_array().unwrap().iter().any(|row| row["remote_bytes"] != 0)
    });
    old.kill();

    let new = restored(&old);
    let mut client = new.connect();
    group.reconnect(&client);
    assert!(client.read_from(&partition, 0) == stored[..16]);
    assert_eq!(group.committed(&partition).offset, 16);
    client.fill(&partition, 5);
    assert_eq!(client.epoch_end(&partition, old_epoch), Ok((old_epoch, 16)));
}

#[test]
fn an_open_transaction_is_aborted_and_its_id_can_be_used_again() {
    let mut old = with_own_bucket();
    let mut client = old.connect();
    let partition = client.new_partition(&[]);
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    for (value, ending) in [("committed", Commit), ("aborted", Abort)] {
        producer.write(&partition, value);
        producer.end(ending).unwrap();
    }
    tier(&old, "flush").unwrap();
    producer.write(&partition, "open");
    let stalled = tier(&old, "flush --timeout 2s").unwrap_err();
    assert!(stalled.contains("the transaction at offset 4 is still open"), "{stalled}");
    eventually(|| pending(&old, "__transaction_state"), 0);
    old.kill();

    let new = restored(&old);
    let mut client = new.connect();
    producer.reconnect(&client);
    producer.await_state("CompleteAbort");
    assert!(producer.end(Commit).is_err());
    let old_id = producer.producer.id;
    producer.init().unwrap();
    assert_ne!(producer.producer.id, old_id);
    producer.write(&partition, "new");
    producer.end(Commit).unwrap();
    assert_eq!(client.committed_values(&partition), ["committed", "new"]);
}

#[test]
fn the_old_broker_stops_and_cannot_start_again_or_delete_anything() {
    let mut old = with_own_bucket();
    let (partition, stored) = tiered_partition(&old);
    tier(&old, "flush").unwrap();
    let mut new = restored(&old);

    let mut client = old.connect();
    let _maybe_unanswered = client.send(&request::delete_records(&partition, 16));
    let exit = old.await_exit();
    assert!(exit.code == Some(1) && exit.stderr.contains("has restored this bucket"), "{exit:?}");
    for _restart in 0..2 {
        assert!(refusal(&mut old, &[]).contains("has restored this bucket"));
    }
    new.restart().assert_serves(&partition, &stored);
    tier(&new, "verify").unwrap();
}

#[test]
fn an_empty_directory_on_a_used_bucket_is_told_to_restore_and_then_can() {
    let old = with_own_bucket();
    let partition = old.connect().new_partition(&[]);
    tier(&old, "flush").unwrap();
    let mut new = successor(&old);
    assert!(refusal(&mut new, &[]).contains("start with --restore"));

    // A flag that is left in place does not restore a second time.
    for offset in 0..2 {
        new.boot_with(|command| _ = command.arg("--restore"));
        assert_eq!(new.connect().produce(&partition, &Batch::of(&["a"])), Ok(offset));
        new.kill();
    }
}

#[test]
fn a_restore_is_refused_over_data_or_from_a_bucket_that_holds_none() {
    let mut old = with_own_bucket();
    old.stop();
    let before = files::fingerprint(&old.data_dir());
    assert!(refusal(&mut old, &["--restore"]).contains("needs an empty data directory"));
    assert_eq!(files::fingerprint(&old.data_dir()), before);

    let mut new = Broker::unstarted(&[]);
    assert!(refusal(&mut new, &["--restore"]).contains("give the old one as --bucket"));
    fs::create_dir(new.bucket()).unwrap();
    assert!(refusal(&mut new, &["--restore"]).contains("holds no Tierlog cluster"));
}

#[test]
fn a_restore_that_was_cut_short_serves_nothing_until_it_is_done_again() {
    let old = with_own_bucket();
    let (partition, stored) = tiered_partition(&old);
    tier(&old, "flush").unwrap();
    let objects = old.path("cold").join("topics").join(partition.topic.printed_id());
    let (last, aside) =
        (files::below(&objects.join("0/segments")).pop().unwrap(), old.path("aside"));
    fs::rename(&last, &aside).unwrap();

    let mut new = successor(&old);
    assert!(refusal(&mut new, &["--restore"]).contains("it is missing"));
    assert!(refusal(&mut new, &[]).contains("did not finish"));
    fs::rename(&aside, &last).unwrap();
    new.boot_with(|command| _ = command.arg("--restore"));
    new.connect().assert_serves(&partition, &stored);
}
