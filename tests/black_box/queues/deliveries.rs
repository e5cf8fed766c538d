//! Locks, crashes, and logs that change beneath a queue.

use tierlog_tests::tiering::{local_start, tier};

use super::*;

#[test]
fn a_lock_that_lapses_wakes_a_waiting_worker_and_refuses_the_late_one() {
    let broker = Broker::start(SHORT_LOCKS);
    let (group, partition) = queue(&broker, 2, &[]);
    let [mut slow, mut waiting] = [(); 2].map(|()| group.worker(&partition));
    assert_eq!(slow.take(), each(0..2, 1));
    waiting.next.max_wait_ms = 600_000;
    assert_eq!(waiting.fetch(), Ok(each(0..2, 2)));
    assert_eq!(slow.answer(0..=1, Accept), Err(InvalidRecordState));
}

#[test]
fn a_record_that_is_stuck_holds_up_no_other_however_many_pass() {
    let broker = Broker::start(&[("group.share.partition.max.record.locks", "100")]);
    let (mut group, partition) = queue(&broker, 1000, &[]);
    let mut worker = group.worker(&partition);
    (worker.next.max_records, worker.next.share_acquire_mode) = (500, 1);
    assert_eq!(worker.take(), each(0..100, 1));
    assert_eq!(worker.fetch(), Ok(vec![]), "the locks are spent");
    let mut first = 1;
    for end in (100..1000).step_by(99) {
        worker.answer(first..=end - 1, Accept).unwrap();
        assert_eq!(worker.take(), each(end..1000.min(end + 99), 1));
        first = end;
    }
    assert_eq!(group.share_place(&partition), Ok((0, 10)));
    assert_eq!(figures(&broker, ["depth", "in_flight"]), [0, 10]);
}

#[test]
fn a_stop_or_a_crash_keeps_every_confirmed_verdict_and_costs_no_attempt() {
    for interrupt in [Broker::restart, Broker::crash] {
        let mut broker = Broker::start(&[]);
        let (mut group, partition) = queue(&broker, 5, &[]);
        let mut worker = group.worker(&partition);
        worker.take();
        for (offset, verdict) in [(1, Accept), (2, Release), (3, Reject)] {
            worker.answer(offset..=offset, verdict).unwrap();
        }
        worker.reconnect(interrupt(&mut broker));
        assert_eq!(worker.take(), [(0, 1), (2, 2), (4, 1)]);
        group.reconnect(&worker.client);
        assert_eq!(group.delete(), Err(NonEmptyGroup), "the member is remembered");
        assert_eq!(figures(&broker, ["dropped"]), [1]);
    }
}

#[test]
fn work_comes_from_the_bucket_and_what_retention_takes_is_counted() {
    let broker = Broker::start(&[]);
    let (group, partition) =
        queue(&broker, 0, &[("segment.bytes", "16384"), ("local.retention.ms", "1")]);
    let mut client = broker.connect();
    client.fill(&partition, 18);
    eventually(|| local_start(&mut client, &partition), 16);
    client.trim(&partition, 2).unwrap();
    assert_eq!(figures(&broker, ["depth", "missed"]), [16, 2]);

    let (mut worker, mut delivered) = (group.worker(&partition), vec![]);
    while delivered.len() < 16 {
        delivered.extend(worker.take());
    }
    assert_eq!(delivered, each(2..18, 1));
    worker.answer(3..=17, Accept).and(worker.answer(2..=2, Release)).unwrap();
    assert_eq!(worker.take(), [(2, 2)]);
    assert!(ask(&broker, "usage")[0]["cold_bytes_out"].as_u64() > Some(0));
    assert_eq!(figures(&broker, ["depth", "missed"]), [0, 2]);
}

#[test]
fn offsets_that_a_restored_log_gives_out_again_are_not_taken_for_finished() {
    let mut old = Broker::unstarted(&[]);
    old.args.push(format!("--bucket=file://{}", old.path("cold").display()));
    old.boot();
    let (group, partition) = queue(&old, 3, &[("remote.storage.enable", "false")]);
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=2, Accept).unwrap();
    tier(&old, "flush").unwrap();
    old.kill();

    let mut new = Broker::unstarted(&[]);
    new.args.clone_from(&old.args);
    new.boot_with(|command| _ = command.arg("--restore"));
    assert_eq!(new.connect().append(&partition, Batch::of(&["new"; 5])).base_offset, 0);
    worker.reconnect(new.connect());
    assert_eq!(worker.take(), each(0..5, 1));
}

#[test]
fn the_gaps_that_compaction_leaves_in_a_batch_are_not_handed_out() {
    let broker = Broker::start(&[]);
    let eager = &[
        ("cleanup.policy", "compact"),
        ("segment.bytes", "16384"),
        ("min.cleanable.dirty.ratio", "0"),
    ];
    let (group, partition) = queue(&broker, 0, eager);
    let mut worker = group.worker(&partition);
    let keyed = |keys: &str, value: &str| {
        Batch::new(keys.split(' ').map(|key| Record::keyed(key, Some(value))))
    };
    worker.client.append(&partition, keyed("a a b c c z", "").compressed(Codec::Zstd));
    (0..3).for_each(|_| _ = worker.client.append(&partition, keyed("z", &"x".repeat(10_000))));
    eventually(|| worker.client.read_from(&partition, 0)[0].record_count, 3);

    (worker.next.share_acquire_mode, worker.next.max_records) = (1, 1);
    for offset in [1, 2, 4] {
        assert_eq!(worker.take(), [(offset, 1)]);
    }
    assert!(worker.take()[0].0 > 5);
    assert_eq!(figures(&broker, ["in_flight", "missed", "dropped"]), [4, 0, 0]);
}

#[test]
fn a_fetch_waits_for_its_minimum_of_bytes() {
    let broker = Broker::start(&[]);
    let (group, partition) = queue(&broker, 1, &[]);
    let mut worker = group.worker(&partition);
    (worker.next.min_bytes, worker.next.max_wait_ms) = (1000, 600_000);
    let request = worker.fetch_request();
    let pending = worker.client.send(&request);
    assert!(!worker.client.connection().reacts_within(Duration::from_millis(200)));
    broker.connect().append(&partition, Batch::of(&[&"a".repeat(1000)]));
    assert_eq!(Worker::delivered(worker.client.receive(pending)), Ok(each(0..2, 1)));
}

#[test]
fn sessions_are_limited_and_a_group_that_does_not_exist_gets_no_state() {
    let broker = Broker::start(&[("group.share.max.share.sessions", "1")]);
    let (group, partition) = queue(&broker, 1, &[]);
    let [mut first, mut second] = [(); 2].map(|()| group.worker(&partition));
    first.take();
    assert_eq!(second.fetch(), Err(ShareSessionLimitReached));
    first.leave();
    let stray = request::share_fetch(&text("nobody"), "w", &partition);
    let stray = ShareFetchRequest { max_wait_ms: 600_000, ..stray };
    eventually(|| Worker::delivered(second.client.call(&stray)), Err(UnknownTopicOrPartition));
}
