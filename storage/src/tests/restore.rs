//! Bringing logs back from the bucket, beside a broker that does not know yet.

use tierlog_protocol::LeaderEpoch;

use super::rig::{CONFIG, Rig, START, TIERED, batch_of, offset};
use crate::{Disk, Fault, LogConfig, Standing};

impl Rig {
    fn flush_to_bucket(&self) {
        let goal = self.log(0).begin_flush().unwrap();
        self.tend(0).unwrap();
        assert!(self.log(0).has_reached(goal).unwrap());
    }
}

#[test]
fn a_flushed_log_comes_back_with_its_start_its_producers_and_its_epochs() {
    let old = Rig::new(&[TIERED]);
    old.produce_many(3, 100);
    old.flush_to_bucket();
    old.drive(old.log(0).delete_before(offset(1))).unwrap();
    old.flush_to_bucket();

    let mut new = old.restored();
    for _restart in 0..2 {
        assert!(new.batches(0).unwrap() == old.batches(0).unwrap());
        let log = new.log(0);
        assert_eq!(log.term().append(START, batch_of(2, 1, 100, START)).unwrap().base, offset(2));
        let old_epoch = old.specs[0].epoch;
        assert_eq!(log.end_of_epoch(old_epoch.next()).unwrap(), Some((old_epoch, offset(3))));
        assert!(log.epoch_at(offset(3)) > LeaderEpoch::new(1 << 20));
        new.disk.cut_power(&mut fastrand::Rng::with_seed(0));
        new.start().unwrap();
    }
    assert_eq!(new.produce(1, START).base, offset(3));
}

#[test]
fn the_brokers_own_state_leaves_the_bucket_only_as_its_newer_copy_arrives() {
    let pinned = LogConfig { tiered: true, standing: Standing::Broker, ..CONFIG };
    let old = Rig::new(&[pinned]);
    old.produce(100, START);
    old.flush_to_bucket();
    old.produce(100, START);
    old.drive(old.log(0).delete_before(offset(1))).unwrap();
    old.tend(0).unwrap();
    assert!(old.restored().batches(0).unwrap() == old.batches(0).unwrap());
}

#[test]
fn a_restore_downloads_no_large_segment() {
    let old = Rig::new(&[LogConfig { segment_bytes: 4 << 20, ..TIERED }]);
    old.produce_many(150, 20_000);
    old.flush_to_bucket();
    assert!(old.restored().storage().stats().downloaded_bytes.get() < 10_000);
}

#[test]
fn the_old_broker_changes_nothing_that_the_new_one_reads() {
    for uploaded in [0, 3] {
        let mut old = Rig::new(&[TIERED]);
        old.produce_many(uploaded, 10_000);
        old.flush_to_bucket();
        let mut new = old.restored();
        new.produce_many(2, 20);
        let expected = new.batches(0).unwrap();

        // Its retention passes everything, and it has new segments for the same offsets.
        old.produce_many(3, 10_000);
        old.drive(old.log(0).delete_before(offset(uploaded as u32))).unwrap();
        for _restart in 0..3 {
            assert!(matches!(old.tend(0), Err(Fault::Deposed)));
            assert!(matches!(old.runtime.block_on(old.storage().failed()), Fault::Deposed));
            old.start().unwrap();
        }

        new.flush_to_bucket();
        new.disk.remove(&new.files("manifest")[0]).unwrap();
        new.start().unwrap();
        assert!(new.batches(0).unwrap() == expected);
        new.require_tidy_bucket(0).unwrap();
    }
}

#[test]
fn an_old_brokers_last_commit_is_outranked_even_if_the_new_one_never_uploads() {
    let old = Rig::new(&[TIERED]);
    let new = old.restored();
    old.produce_many(3, 10_000);
    assert!(matches!(old.tend(0), Err(Fault::Deposed)));
    assert_eq!(old.objects("manifests/").len(), 2);
    assert_eq!(new.restored().log(0).status().unwrap().end, offset(0));
}
