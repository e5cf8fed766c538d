//! Uploads, eviction, cold reads and retention, against a bucket in memory.

use std::time::Duration;

use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::rig::{HOUR, Rig, START, TIERED, offset};
use crate::{Disk, Fault, LogConfig, ReadError, Retention};

/// `count` segments of one record each, all in the bucket, and an active one.
fn tiered(config: LogConfig, count: usize) -> Rig {
    let rig = Rig::new(&[config]);
    rig.produce_many(count + 1, 10_000);
    rig.tend(0).unwrap();
    rig
}

/// Takes the objects whose keys contain `part` away, and returns how to put them back.
fn hide<'a>(rig: &'a Rig, part: &str) -> impl FnOnce(&Rig) + use<> {
    let keys: Vec<_> = rig.objects(part).into_iter().map(|object| object.location).collect();
    let hidden = |key: &Path| Path::from(format!("hidden/{key}"));
    keys.iter()
        .for_each(|key| rig.runtime.block_on(rig.objects.rename(key, &hidden(key))).unwrap());
    move |rig| {
        keys.iter()
            .for_each(|key| rig.runtime.block_on(rig.objects.rename(&hidden(key), key)).unwrap())
    }
}

#[test]
fn a_long_history_reads_back_with_or_without_the_manifests_copy() {
    let mut rig = tiered(TIERED, 300);
    let counts = ["segments/", "pages/", "manifests/"].map(|part| rig.objects(part).len());
    assert_eq!((counts, rig.files(".log").len(), rig.files(".index").len()), ([300, 1, 1], 1, 1));
    rig.require_tidy_bucket(0).unwrap();
    let before = rig.batches(0).unwrap();
    assert_eq!(before.len(), 301);

    for lost in ["nothing", ".page", "manifest"] {
        rig.files(lost).iter().for_each(|path| rig.disk.remove(path).unwrap());
        rig.start().unwrap();
        assert!(rig.batches(0).unwrap() == before, "lost {lost}");
    }
}

#[test]
fn expired_objects_wait_for_the_next_upload_unless_that_is_far_off_or_someone_asks() {
    let retention = Retention { age: None, bytes: Some(15_000) };
    let expired = |tier_max_lag| {
        let rig = tiered(LogConfig { retention, tier_max_lag, ..TIERED }, 2);
        rig.produce(6000, START);
        rig.tend(0).unwrap();
        assert_eq!(rig.log(0).status().unwrap().watermarks.start, offset(2));
        rig
    };
    let objects = |rig: &Rig| rig.tend(0).map(|()| rig.objects("segments/").len()).unwrap();
    assert_eq!(objects(&expired(2 * HOUR)), 0);

    let ways: [fn(&mut Rig); 3] = [
        |rig| std::sync::Arc::make_mut(&mut rig.specs[0].config).retention.bytes = Some(14_000),
        |rig| assert_eq!(rig.drive(rig.log(0).delete_before(offset(2))).unwrap(), offset(2)),
        |rig| rig.start().unwrap(),
    ];
    for hurry in ways {
        let mut rig = expired(HOUR);
        assert_eq!(objects(&rig), 1);
        hurry(&mut rig);
        assert_eq!(objects(&rig), 0);
    }

    let rig = expired(HOUR);
    let puts = || rig.log(0).meter().read(START).open().usage.requests.put;
    let before = puts();
    rig.log(0).seal().unwrap();
    assert_eq!((objects(&rig), puts() - before), (1, 2));
}

#[test]
fn a_batch_that_straddles_two_chunks_reads_whole() {
    let mut rig = Rig::new(&[LogConfig { segment_bytes: 18 << 20, ..TIERED }]);
    rig.journal_bytes = 32 << 20;
    rig.start().unwrap();
    rig.produce_many(7, (3 << 20) - 100);
    let before = rig.batches(0).unwrap();
    rig.tend(0).unwrap();
    assert_eq!(rig.log(0).status().unwrap().local_start, offset(6));
    assert!(rig.batches(0).unwrap() == before);
}

#[test]
fn a_quiet_segment_is_uploaded_after_the_lag_and_evicted_after_the_local_retention() {
    let local_retention = Retention { age: Some(HOUR), bytes: None };
    let rig =
        tiered(LogConfig { tier_max_lag: Duration::from_mins(10), local_retention, ..TIERED }, 0);
    let after = |minutes| {
        rig.clock.advance(Duration::from_mins(minutes));
        rig.tend(0).unwrap();
        (rig.objects("segments/").len(), rig.log(0).status().unwrap().local_start.get())
    };
    assert_eq!([9, 1, 49, 1].map(after), [(0, 0), (1, 0), (1, 0), (1, 1)]);
    assert_eq!(rig.batches(0).unwrap().len(), 1);
}

#[test]
fn nothing_is_evicted_until_its_manifest_is_committed() {
    let mut rig = Rig::new(&[TIERED]);
    rig.produce_many(4, 10_000);
    let restore = hide(&rig, "marker");
    rig.start().unwrap();
    for _attempt in 0..2 {
        assert!(matches!(rig.tend(0), Err(Fault::Bucket { .. })));
        assert_eq!(rig.files(".log").len(), 4);
    }
    restore(&rig);
    rig.tend(0).unwrap();
    assert_eq!((rig.files(".log").len(), rig.batches(0).unwrap().len()), (1, 4));
}

#[test]
fn trouble_in_the_bucket_is_a_fault_and_never_out_of_range() {
    for part in ["segments/", "manifests/", "marker"] {
        let mut rig = tiered(TIERED, 3);
        rig.disk.remove(&rig.files("manifest")[0]).unwrap();
        let restore = hide(&rig, part);
        rig.start().unwrap();
        assert!(matches!(rig.batches(0), Err(ReadError::Fault(_))), "without {part}");
        restore(&rig);
        assert_eq!(rig.batches(0).unwrap().len(), 4);
    }
}

#[test]
fn a_damaged_object_is_named_and_never_served() {
    let rig = tiered(TIERED, 1);
    let key = rig.objects("segments/").remove(0).location;
    rig.flip_a_bit(&key, 5000);
    assert_eq!(
        rig.batches(0).unwrap_err().to_string(),
        format!("{key} is damaged: the checksum of MiB 0 does not match")
    );
}

#[test]
fn retention_moves_the_start_without_the_bucket_and_empties_it_later() {
    let mut rig =
        tiered(LogConfig { retention: Retention { age: Some(HOUR), bytes: None }, ..TIERED }, 300);
    let restore = hide(&rig, "marker");
    rig.clock.advance(HOUR);
    rig.start().unwrap();
    assert!(rig.tend(0).is_err());
    let status = rig.log(0).status().unwrap();
    assert_eq!((status.watermarks.start, status.end), (offset(301), offset(301)));
    assert_eq!(rig.objects("segments/").len(), 300);

    restore(&rig);
    rig.tend(0).unwrap();
    assert_eq!(
        (rig.objects("topics/").len(), rig.files(".page").len()),
        (1, 0),
        "only a manifest is left"
    );
    rig.require_tidy_bucket(0).unwrap();
    rig.start().unwrap();
    assert_eq!(rig.produce(1, START).base, offset(301));
}

#[test]
fn a_clock_that_jumps_a_year_expires_nothing_until_it_is_confirmed() {
    let rig =
        tiered(LogConfig { retention: Retention { age: Some(HOUR), bytes: None }, ..TIERED }, 2);
    rig.clock.step_to(START + 24 * 365 * HOUR);
    rig.tend(0).unwrap();
    assert_eq!(rig.batches(0).unwrap().len(), 3);
    rig.storage().time().confirm();
    rig.tend(0).unwrap();
    assert_eq!(rig.batches(0).unwrap().len(), 0);
}

#[test]
fn a_search_by_time_reads_only_the_object_that_holds_the_answer() {
    let rig = Rig::new(&[TIERED]);
    (0..40).for_each(|minute| _ = rig.produce(10_000, START + minute * HOUR / 60));
    rig.tend(0).unwrap();
    rig.drive(rig.log(0).delete_before(offset(10))).unwrap();
    let search = |minute| {
        let found = rig.runtime.block_on(rig.log(0).first_at_or_after(START + minute * HOUR / 60));
        found.unwrap().map(|found| found.offset.get())
    };
    assert_eq!([0, 39, 40].map(search), [Some(10), Some(39), None]);

    rig.log(0).meter().take_requests();
    assert_eq!(search(30), Some(30));
    assert!(rig.log(0).meter().take_requests().get <= 9, "its own, and those read ahead");
}

#[test]
fn tiering_can_be_switched_off_and_on_again() {
    let mut rig = tiered(TIERED, 2);
    for (tiered, objects) in [(false, 2), (true, 6)] {
        rig.specs[0].config = LogConfig { tiered, ..TIERED }.into();
        rig.produce_many(2, 10_000);
        rig.tend(0).unwrap();
        assert_eq!(rig.objects("segments/").len(), objects);
    }
    assert_eq!(rig.batches(0).unwrap().len(), 7);
}

#[test]
fn a_deleted_topic_leaves_no_files_objects_or_cached_records() {
    let rig = tiered(TIERED, 3);
    let (storage, log) = (rig.storage(), rig.log(0));
    rig.batches(0).unwrap();
    assert!(storage.cached_bytes() > 0);
    rig.runtime.block_on(storage.remove_from_disk(log.id().topic, 1)).unwrap();
    assert_eq!(storage.cached_bytes(), 0);
    rig.runtime.block_on(storage.remove_from_bucket(log.id().topic, log.meter())).unwrap();
    assert_eq!(
        (rig.files("").len(), rig.objects("topics/").len(), storage.logs().len()),
        (0, 0, 0)
    );
    assert!(matches!(log.status(), Err(Fault::Closed)));
}

#[test]
fn a_damaged_segment_that_is_in_the_bucket_is_read_from_there_and_evicted() {
    let mut rig = tiered(LogConfig { local_retention: Retention::FOREVER, ..TIERED }, 3);
    let before = rig.batches(0).unwrap();
    rig.storage().checkpoint(crate::log::Flush::Everything).unwrap();
    rig.disk.edit(&rig.files(".log")[1], |bytes| bytes[5000] ^= 1);
    rig.start().unwrap();
    assert!(rig.batches(0).unwrap() == before);
    rig.tend(0).unwrap();
    assert_eq!(rig.log(0).status().unwrap().local_start, offset(2));
}
