//! Damage, and errors that the disk reports.

use std::io::ErrorKind;
use std::path::Path;

use fastrand::Rng;

use super::rig::{CONFIG, Rig, START, batch_of, offset};
use crate::log::Flush;
use crate::{AppendError, Disk, Fault, LogConfig, ReadError};

/// Log 0 has two sealed segments of four records and an active one of two, all synced.
fn ten_records() -> Rig {
    let rig = Rig::new(&[CONFIG, CONFIG]);
    rig.produce_many(10, 4000);
    rig.storage().checkpoint(Flush::Everything).unwrap();
    rig
}

fn is_damage<T>(outcome: Result<T, ReadError>) -> bool {
    matches!(outcome, Err(ReadError::Fault(Fault::Damaged { .. })))
}

#[test]
fn a_batch_is_neither_acknowledged_nor_visible_before_its_sync() {
    let rig = Rig::new(&[CONFIG]);
    let appended = rig.log(0).term().append(START, batch_of(0, 3, 10, START)).unwrap();
    let retried = rig.log(0).term().append(START, batch_of(0, 3, 10, START)).unwrap();
    assert_eq!(retried, appended);
    assert!(!rig.log(0).term().has_committed(appended.end));
    assert!(rig.batches(0).unwrap().is_empty());

    rig.commit().unwrap();
    assert!(rig.log(0).term().has_committed(appended.end));
    assert_eq!(rig.batches(0).unwrap().len(), 1);
}

#[test]
fn a_torn_tail_is_cut_with_the_producer_state_and_epoch_in_it() {
    let mut rig = ten_records();
    rig.start().unwrap();
    rig.log(0).term().append(START, batch_of(10, 1, 100, START)).unwrap();
    rig.disk.edit(&rig.files(".log")[2], |bytes| bytes.truncate(bytes.len() - 1));
    rig.start().unwrap();

    assert_eq!(rig.log(0).status().unwrap().end, offset(10));
    assert_eq!(rig.log(0).epoch_at(offset(10)), Some(rig.specs[0].epoch));
    assert_eq!(rig.produce(50, START).base, offset(10));
    assert_eq!(rig.batches(0).unwrap().len(), 11);
}

#[test]
fn sidecars_that_are_lost_or_damaged_are_rebuilt() {
    let harms: [fn(&Rig, &Path); 3] = [
        |rig, path| rig.disk.remove(path).unwrap(),
        |rig, path| rig.disk.edit(path, |bytes| bytes[20] ^= 1),
        |rig, path| rig.disk.edit(path, |bytes| *bytes.last_mut().unwrap() ^= 1),
    ];
    for harm in harms {
        let mut rig = ten_records();
        let before = rig.batches(0).unwrap();
        rig.files(".index").iter().for_each(|path| harm(&rig, path));
        rig.start().unwrap();
        assert_eq!(rig.batches(0).unwrap(), before);
        assert_eq!(
            rig.log(0).term().append(START, batch_of(5, 1, 4000, START)).unwrap().base,
            offset(5),
            "a retry"
        );
    }
}

#[test]
fn damage_in_synced_data_takes_only_that_log_offline_and_removes_nothing() {
    let harms: [fn(&Rig, &Path); 4] = [
        |rig, path| rig.disk.edit(path, |bytes| bytes[5000] ^= 1),
        |rig, path| rig.disk.edit(path, |bytes| bytes[0] ^= 1),
        |rig, path| rig.disk.edit(path, |bytes| bytes.truncate(5000)),
        |rig, path| rig.disk.remove(path).unwrap(),
    ];
    for (case, harm) in harms.into_iter().enumerate() {
        for segment in 0..3 {
            let mut rig = ten_records();
            harm(&rig, &rig.files(".log")[segment]);
            let contents = |rig: &Rig| {
                rig.files(".log")
                    .iter()
                    .map(|path| rig.disk.edit(path, |bytes| bytes.clone()))
                    .collect::<Vec<_>>()
            };
            let harmed = contents(&rig);

            for _restart in 0..2 {
                rig.start().unwrap();
                assert!(is_damage(rig.batches(0)), "harm {case} to segment {segment}");
                assert!(rig.log(0).term().append(START, batch_of(10, 1, 1, START)).is_err());
                assert!(rig.log(1).term().append(START, batch_of(0, 1, 1, START)).is_ok());
            }
            assert!(contents(&rig) == harmed, "harm {case} to segment {segment}");
        }
    }
}

#[test]
fn damage_within_the_journal_is_not_taken_for_its_end() {
    let mut rig = Rig::new(&[CONFIG]);
    rig.produce_many(3, 100);
    rig.disk.edit(Path::new("/journal"), |bytes| bytes[4096 + 2] ^= 1);
    assert_eq!(
        rig.start().unwrap_err().to_string(),
        "/journal is damaged: the commit at byte 4096 is unreadable, and later ones follow"
    );
}

#[test]
fn the_checkpoint_survives_damage_to_one_copy_and_its_loss_removes_nothing() {
    let (mut rig, path) = (ten_records(), Path::new("/checkpoint"));
    rig.disk.edit(path, |bytes| bytes[7] ^= 1);
    rig.start().unwrap();
    assert_eq!(rig.batches(0).unwrap().len(), 10);

    rig.disk.remove(path).unwrap();
    assert!(matches!(rig.start(), Err(Fault::Damaged { .. })));
    assert_eq!(rig.files(".log").len(), 3);
}

#[test]
fn a_full_disk_refuses_the_batch_and_then_takes_its_retry_at_the_same_offset() {
    let mut rig = ten_records();
    rig.disk.machine().failing_write = Some(ErrorKind::StorageFull);
    let refused = rig.log(0).term().append(START, batch_of(10, 1, 3000, START));
    assert!(matches!(refused, Err(AppendError::Fault(Fault::Disk(_)))));

    assert_eq!(rig.produce(10, START).base, offset(10));
    rig.start().unwrap();
    assert_eq!(rig.batches(0).unwrap().len(), 11);
}

#[test]
fn a_write_that_half_fails_stops_the_log_until_it_is_recovered_from_disk() {
    let mut rig = ten_records();
    rig.disk.machine().failing_write = Some(ErrorKind::Other);
    for _attempt in 0..2 {
        assert!(rig.log(0).term().append(START, batch_of(10, 1, 3000, START)).is_err());
    }
    rig.start().unwrap();
    assert_eq!(rig.produce(10, START).base, offset(10));
}

#[test]
fn a_failed_sync_is_never_retried_and_the_journal_is_kept_for_the_next_start() {
    let mut rig = ten_records();
    rig.produce(100, START);
    rig.disk.machine().failing_sync = true;
    for _attempt in 0..2 {
        assert!(rig.storage().checkpoint(Flush::Everything).is_err());
    }
    assert!(rig.log(1).term().append(START, batch_of(0, 1, 1, START)).is_err());

    rig.disk.cut_power(&mut Rng::with_seed(0));
    rig.start().unwrap();
    assert_eq!(rig.batches(0).unwrap().len(), 11);
}

#[test]
fn a_start_does_not_trust_what_a_failed_sync_left_in_the_cache() {
    let mut rig = Rig::new(&[LogConfig::LOCAL]);
    rig.produce(100, START);
    // Large enough to be synced in place, so the journal has no copy.
    rig.log(0).term().append(START, batch_of(1, 1, 20_000, START)).unwrap();
    rig.disk.machine().failing_sync = true;
    assert!(rig.commit().is_err());

    rig.start().unwrap();
    let served = rig.batches(0).unwrap();
    rig.disk.cut_power(&mut Rng::with_seed(0));
    rig.start().unwrap();
    assert!(served.len() == 2 && rig.batches(0).unwrap() == served);
}

#[test]
fn a_failed_commit_acknowledges_nothing() {
    let rig = ten_records();
    let appended = rig.log(0).term().append(START, batch_of(10, 1, 1, START)).unwrap();
    rig.disk.machine().failing_sync = true;
    assert!(rig.commit().is_err());
    assert!(rig.commit().is_err());
    assert!(!rig.log(0).term().has_committed(appended.end));
}

#[test]
fn an_index_that_cannot_be_written_holds_up_neither_checkpoints_nor_retention() {
    let mut rig = Rig::new(&[CONFIG]);
    rig.produce_many(5, 4000);
    rig.disk.machine().failing_write = Some(ErrorKind::StorageFull);
    rig.storage().checkpoint(Flush::Journaled).unwrap();
    rig.disk.machine().failing_write = Some(ErrorKind::StorageFull);
    assert_eq!(rig.drive(rig.log(0).delete_before(offset(4))).unwrap(), offset(4));

    rig.disk.cut_power(&mut Rng::with_seed(0));
    rig.start().unwrap();
    assert_eq!(rig.batches(0).unwrap().len(), 1);
}

#[test]
fn a_log_whose_files_vanish_goes_offline_alone() {
    let rig = Rig::new(&[CONFIG, CONFIG]);
    rig.produce(10, START);
    rig.disk.remove_dir(rig.files(".log")[0].parent().unwrap()).unwrap();
    rig.storage().checkpoint(Flush::Everything).unwrap();
    assert!(rig.log(0).status().is_err() && rig.log(1).status().is_ok());
}

#[test]
fn a_log_that_is_repaired_is_not_metered_twice() {
    let mut rig = ten_records();
    rig.produce(100, START);
    let (mut saved, last) = (rig.log(0).meter().read(START), rig.files(".log").remove(2));
    let bytes_in = saved.open().usage.bytes_in;
    for is_damaged in [true, false] {
        rig.disk.edit(&last, |bytes| bytes[100] ^= 1);
        rig.start().unwrap();
        assert_eq!(rig.log(0).status().is_err(), is_damaged);
        rig.log(0).resume_meter(Some(saved), START);
        saved = rig.log(0).meter().read(START);
    }
    assert_eq!(saved.open().usage.bytes_in, bytes_in);
}
