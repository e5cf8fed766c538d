//! Merging, sweeping and verifying objects, and a crash at each step of the work in the bucket.

use std::sync::Arc;

use fastrand::Rng;
use object_store::{Attribute, ObjectMeta, ObjectStoreExt};
use tierlog_protocol::Offset;

use super::rig::{HOUR, Rig, START, TIERED, offset};
use crate::{LogConfig, Retention, StorageClass};

const MERGING: LogConfig = LogConfig { merges: true, segment_bytes: 1, ..TIERED };

/// `count` small segments that were uploaded one by one, and an active one.
fn uploaded(config: LogConfig, count: usize) -> Rig {
    let rig = Rig::new(&[config]);
    for _ in 0..=count {
        rig.produce(100, START);
        rig.tend(0).unwrap();
    }
    rig
}

impl Rig {
    fn requests(&self) -> crate::meter::Requests {
        self.log(0).meter().take_requests()
    }

    fn damage(&self) -> Vec<String> {
        let log = self.log(0);
        let listed = self.runtime.block_on(log.inventory()).unwrap().damage;
        let read = self.runtime.block_on(log.check_objects(Offset::ZERO, u64::MAX)).unwrap().damage;
        listed.iter().chain(&read).map(ToString::to_string).collect()
    }
}

#[test]
fn thirty_two_small_objects_become_one_that_a_replay_reads_in_one_request() {
    assert_eq!(uploaded(MERGING, 31).objects("segments/").len(), 31);
    let rig = uploaded(MERGING, 320);
    assert_eq!(rig.objects("segments/").len(), 10);
    let puts = rig.requests().put;
    assert!(puts <= 320 * 21 / 10, "{puts}");

    assert_eq!((rig.batches(0).unwrap().len(), rig.requests().get), (321, 10));
    rig.require_tidy_bucket(0).unwrap();
}

#[test]
fn merged_segments_expire_one_by_one_and_the_object_goes_with_the_last() {
    let rig = uploaded(MERGING, 33);
    let objects_from = |start| {
        rig.drive(rig.log(0).delete_before(offset(start))).unwrap();
        rig.tend(0).unwrap();
        assert_eq!(rig.batches(0).unwrap().len() as u32, 34 - start);
        rig.require_tidy_bucket(0).unwrap();
        rig.objects("segments/").len()
    };
    assert_eq!([1, 31, 32].map(objects_from), [2, 2, 1]);
}

#[test]
fn objects_that_will_soon_expire_are_not_merged() {
    let mut rig = uploaded(LogConfig { merges: false, ..MERGING }, 40);
    let retention = Retention { age: Some(2 * HOUR), bytes: None };
    rig.specs[0].config = Arc::new(LogConfig { retention, ..MERGING });
    rig.clock.advance(HOUR);
    rig.tend(0).unwrap();
    assert_eq!(rig.objects("segments/").len(), 40);
}

#[test]
fn merging_neither_deletes_nor_writes_an_object_of_a_storage_class() {
    let rig = Rig::new(&[LogConfig { class: Some(StorageClass("STANDARD_IA")), ..MERGING }]);
    for size in [300_000].into_iter().chain([20_000; 33]) {
        rig.produce(size, START);
        rig.tend(0).unwrap();
    }
    let class = |object: ObjectMeta| {
        let stored = rig.runtime.block_on(rig.objects.get(&object.location)).unwrap();
        stored.attributes.get(&Attribute::StorageClass).map(|class| class.to_string())
    };
    let classes: Vec<_> = rig.objects("segments/").into_iter().map(class).collect();
    assert_eq!(classes, [Some("STANDARD_IA".into()), None]);
}

#[test]
fn verifying_names_each_object_that_is_missing_or_damaged_and_merging_passes_it_over() {
    let rig = uploaded(MERGING, 31);
    assert_eq!(rig.damage(), [""; 0]);
    let keys: Vec<_> = rig.objects("segments/").into_iter().map(|it| it.location).collect();
    rig.runtime.block_on(rig.objects.delete(&keys[0])).unwrap();
    rig.flip_a_bit(&keys[1], 70);

    rig.produce(100, START);
    rig.tend(0).unwrap();
    let missing = format!("{} is damaged: it is missing", keys[0]);
    let flipped = format!("{} is damaged: the checksum of MiB 0 does not match", keys[1]);
    assert_eq!(rig.damage(), [missing.clone(), missing, flipped]);
}

#[test]
fn a_sweep_leaves_alone_what_a_later_leader_or_anyone_else_wrote() {
    let rig = uploaded(MERGING, 1);
    let folder =
        rig.objects("segments/")[0].location.as_ref().rsplit_once('/').unwrap().0.to_owned();
    for name in ["0000000000-000000000009", "0000000099-000000000001", "notes.txt"] {
        let key = format!("{folder}/{name}").into();
        rig.runtime.block_on(rig.objects.put(&key, "stray".into())).unwrap();
    }
    assert_eq!(rig.runtime.block_on(rig.log(0).sweep()).unwrap(), 1);
    assert_eq!(rig.objects("segments/").len(), 3);
}

/// Cuts the power during each change that `tend` makes in turn, to the disk or to the bucket.
fn crash_at_each_step(prepare: impl Fn() -> Rig, objects_after: usize) {
    for step in 0.. {
        let mut rig = prepare();
        let before = rig.batches(0).unwrap();
        rig.disk.machine().fuse = Some(step);
        if rig.tend(0).is_ok() && !rig.disk.machine().off {
            return assert!(step > 20, "too few steps: {step}");
        }
        rig.disk.cut_power(&mut Rng::with_seed(step.into()));
        rig.start().unwrap();
        assert!(rig.batches(0).unwrap() == before, "step {step}");

        rig.tend(0).unwrap();
        rig.require_tidy_bucket(0).unwrap_or_else(|untidy| panic!("step {step}: {untidy}"));
        assert_eq!(rig.objects("segments/").len(), objects_after, "step {step}");
        assert!(rig.batches(0).unwrap() == before, "step {step}");
    }
}

#[test]
fn a_crash_at_any_step_of_an_upload_or_a_merge_loses_nothing_and_leaves_no_orphan() {
    let prepare = || {
        let rig = Rig::new(&[MERGING]);
        rig.produce_many(31, 100);
        rig.tend(0).unwrap();
        rig.produce_many(2, 100);
        rig
    };
    crash_at_each_step(prepare, 1);
}

#[test]
fn a_crash_at_any_step_of_a_deletion_loses_nothing_and_leaves_no_orphan() {
    let prepare = || {
        let rig = uploaded(MERGING, 12);
        rig.drive(rig.log(0).delete_before(offset(10))).unwrap();
        rig
    };
    crash_at_each_step(prepare, 2);
}
