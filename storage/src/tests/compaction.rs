//! What compaction keeps, and when it runs.

use std::sync::Arc;

use tierlog_protocol::batch::{self, BatchBuilder, Marker, Outcome, ProducerId, Sequence};

use super::keyed::{COMPACTED, RULES, records_of, with_records};
use super::rig::{HOUR, Rig, START, TIERED, offset};
use crate::{Clock, Compaction, Disk, LogConfig, Retention, Standing};

fn rig_with(rules: Compaction) -> Rig {
    Rig::new(&[LogConfig { compaction: Some(rules), ..COMPACTED }])
}

impl Rig {
    fn put_as(&self, builder: BatchBuilder, records: &str) {
        self.log(0).term().append(self.clock.wall(), with_records(builder, records)).unwrap();
        self.commit_all().unwrap();
    }

    fn put(&self, records: &str) {
        self.put_as(BatchBuilder::new(self.clock.wall()), records);
    }

    fn put_in_transaction(&self, producer: i64, sequence: i32, records: &str) {
        let builder =
            BatchBuilder::new(START).with_producer(ProducerId(producer), 0, Sequence(sequence));
        self.put_as(builder.transactional(), records);
    }

    fn decide(&self, producer: i64, outcome: Outcome) {
        let marker =
            Marker { producer: ProducerId(producer), epoch: 0, outcome, coordinator_epoch: 0 };
        self.log(0).term().append_marker(self.clock.wall(), marker, false).unwrap();
        self.commit_all().unwrap();
    }

    /// Seals the active segment, and runs the rounds that are then due.
    fn clean(&self) {
        self.log(0).seal().unwrap();
        self.tend(0).unwrap();
        while self.log(0).wants_compaction() {
            self.tend(0).unwrap();
        }
    }

    fn clean_after_an_hour(&self) {
        self.clock.advance(HOUR);
        self.clean();
    }

    /// Each batch in brackets, with each record as `offset:key=value`.
    fn shown(&self) -> String {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let show = |batch: batch::Batch<'_>| match batch.marker() {
            Some(marker) => format!("[{}:{:?}]", batch.header.base_offset(), marker.outcome),
            None => {
                let records = records_of(batch).into_iter().map(|record| {
                    let value = record.value.map(|value| format!("={}", text(&value)));
                    format!("{}:{}{}", record.offset, text(&record.key), value.unwrap_or_default())
                });
                format!("[{}]", records.collect::<Vec<_>>().join(" "))
            }
        };
        batch::split(&self.batches(0).unwrap().concat()).map(Result::unwrap).map(show).collect()
    }
}

#[test]
fn the_latest_record_of_each_key_keeps_its_offset_through_any_restart() {
    let mut rig = rig_with(RULES);
    rig.put("a=1 b=1");
    rig.put("a=2");
    rig.clean();
    rig.put("c=1 a=3 c=2");
    rig.clean();
    rig.put("b=2");

    for lost in ["nothing", ".index"] {
        rig.files(lost).iter().for_each(|path| rig.disk.remove(path).unwrap());
        rig.start().unwrap();
        rig.tend(0).unwrap();
        assert_eq!(rig.shown(), "[1:b=1][4:a=3 5:c=2][6:b=2]");
        assert_eq!(rig.files(".log").len(), 2, "small segments are merged");
    }
}

#[test]
fn a_tombstone_outlasts_its_first_cleaning_by_the_delete_retention() {
    let mut rig = rig_with(RULES);
    rig.put("gone=1 empty=1");
    rig.put("gone empty=");
    rig.clean_after_an_hour();
    assert_eq!(rig.shown(), "[2:gone 3:empty=]");

    rig.clock.advance(HOUR / 2);
    rig.start().unwrap();
    rig.put("other=1");
    rig.clean();
    assert_eq!(rig.shown(), "[2:gone 3:empty=][4:other=1]");
    rig.clock.advance(HOUR / 2);
    rig.clean();
    assert_eq!(rig.shown(), "[3:empty=][4:other=1]");
}

#[test]
fn an_empty_batch_marks_the_end_of_a_segment_and_a_producers_last_sequence() {
    let mut rig = rig_with(RULES);
    let last = || BatchBuilder::new(START).with_producer(ProducerId(1), 0, Sequence(7));
    rig.put_as(last(), "a=1 a=2");
    rig.put("a=3");
    rig.put("a");
    rig.clean();
    rig.clean_after_an_hour();
    assert_eq!(rig.shown(), "[][]");

    rig.files(".index").iter().for_each(|path| rig.disk.remove(path).unwrap());
    rig.start().unwrap();
    let retried = rig.log(0).term().append(START, with_records(last(), "a=1 a=2")).unwrap();
    assert_eq!((retried.base, rig.log(0).status().unwrap().end), (offset(0), offset(4)));
}

#[test]
fn aborted_and_undecided_records_never_replace_committed_ones() {
    let rig = rig_with(RULES);
    rig.put("a=kept b=kept");
    rig.put_in_transaction(1, 0, "a=aborted");
    rig.decide(1, Outcome::Abort);
    rig.clean();
    rig.put_in_transaction(2, 0, "b=open");
    rig.clean();
    assert_eq!(rig.shown(), "[0:a=kept 1:b=kept][][3:Abort][4:b=open]");

    rig.decide(2, Outcome::Commit);
    rig.clean();
    assert_eq!(rig.shown(), "[0:a=kept][][3:Abort][4:b=open][5:Commit]");
}

#[test]
fn a_marker_goes_only_after_its_data_and_takes_no_part_in_matching_keys() {
    let rig = rig_with(RULES);
    for (sequence, records) in (0..).zip(["a=1", "b=1", "c=1"]) {
        rig.put_in_transaction(1, sequence, records);
        rig.clean();
        rig.decide(1, Outcome::Commit);
    }
    // This is also the key of every commit marker.
    rig.put("\0\0\0\u{1}=x");
    rig.clean();
    rig.clean_after_an_hour();
    let rest = "[2:b=1][3:Commit][4:c=1][5:Commit][6:\0\0\0\u{1}=x]";
    assert_eq!(rig.shown(), format!("[0:a=1][1:Commit]{rest}"));

    rig.put("a=2");
    rig.clean();
    assert_eq!(rig.shown(), format!("[1:Commit]{rest}[7:a=2]"));
    rig.clean_after_an_hour();
    assert_eq!(rig.shown(), format!("{rest}[7:a=2]"));
}

#[test]
fn more_keys_than_memory_holds_take_more_rounds() {
    let rig = rig_with(Compaction { buffer_bytes: 1024, min_dirty_ratio: 0.9, ..RULES });
    for pass in 0..3 {
        rig.put(&(0..100).map(|key| format!("{key}={pass}")).collect::<Vec<_>>().join(" "));
    }
    rig.clean();
    let offsets: Vec<_> = rig.committed(0).unwrap().iter().map(|record| record.offset).collect();
    assert_eq!(offsets, (200..300).map(offset).collect::<Vec<_>>());
    assert!(rig.storage().stats().compactions.get() > 20);
}

#[test]
fn a_round_waits_for_the_minimum_lag() {
    let rig = rig_with(Compaction { min_lag: HOUR, ..RULES });
    rig.put("a=1 a=2");
    rig.clean();
    assert_eq!(rig.shown(), "[0:a=1 1:a=2]");
    rig.clean_after_an_hour();
    assert_eq!(rig.shown(), "[1:a=2]");
}

#[test]
fn a_log_with_little_that_is_new_waits_for_the_maximum_lag() {
    let rig = rig_with(Compaction { min_dirty_ratio: 0.6, max_lag: HOUR, ..RULES });
    rig.put("a=1 b=1");
    rig.clean();
    rig.put("a=2");
    rig.clean();
    assert_eq!(rig.shown(), "[0:a=1 1:b=1][2:a=2]");

    // The lag also seals the active segment.
    rig.put("b=2");
    rig.clock.advance(HOUR);
    rig.tend(0).unwrap();
    assert_eq!(rig.shown(), "[2:a=2][3:b=2]");
}

#[test]
fn retention_and_the_meter_go_by_the_bytes_that_are_left() {
    let mut rig = rig_with(RULES);
    let large = format!("a={}", "x".repeat(10_000));
    (0..4).for_each(|_| rig.put(&large));
    rig.clean();
    rig.put("b=1");
    let readable = rig.batches(0).unwrap().concat().len() as u64;
    let levels = rig.log(0).meter().levels();
    assert_eq!((levels.retained, levels.local), (readable, readable));
    assert!(readable < 11_000 && levels.appended > 40_000, "{levels:?}");

    let limit = |rig: &mut Rig, bytes| {
        Arc::make_mut(&mut rig.specs[0].config).retention =
            Retention { age: None, bytes: Some(bytes) };
        rig.tend(0).unwrap();
        rig.committed(0).unwrap().len()
    };
    assert_eq!([11_000, 10].map(|bytes| limit(&mut rig, bytes)), [2, 1]);
}

#[test]
fn segments_are_compacted_in_the_bucket_whether_or_not_they_are_on_disk_too() {
    for local_retention in [TIERED.local_retention, Retention::FOREVER] {
        let rig = Rig::new(&[LogConfig { tiered: true, local_retention, ..COMPACTED }]);
        for records in ["a=1 b=1 gone=1", "a=2", "gone b=2"] {
            rig.put(records);
            rig.clean();
        }
        rig.clean_after_an_hour();
        assert_eq!([rig.shown(), rig.restored().shown()], ["[3:a=2][5:b=2]"; 2]);
        assert_eq!(rig.objects("segments/").len(), 1);
    }
}

#[test]
fn a_rewrite_whose_commit_is_in_doubt_is_not_replaced_by_one_of_fewer_segments() {
    let config = LogConfig { tiered: true, local_retention: TIERED.local_retention, ..COMPACTED };
    for seed in 0..60 {
        let mut rig = Rig::new(&[TIERED]);
        for records in ["a=1", "b=1", "c=1"] {
            rig.put(records);
            rig.clean();
        }
        rig.specs[0].config = config.clone().into();
        *rig.weather.lock() = Some(fastrand::Rng::with_seed(seed));
        rig.drive(rig.log(0).compact()).ok();

        *rig.weather.lock() = None;
        rig.specs[0].config = LogConfig { segment_bytes: 1, ..config }.into();
        rig.drive(rig.log(0).compact()).ok();
        rig.clean();
        assert_eq!(rig.restored().shown(), "[0:a=1][1:b=1][2:c=1]", "seed {seed}");
    }
}

#[test]
fn a_restore_brings_the_brokers_own_state_back_to_the_disk() {
    let old = Rig::new(&[LogConfig { tiered: true, standing: Standing::Broker, ..COMPACTED }]);
    old.put("a=1 a=2");
    old.clean();
    old.put_in_transaction(1, 0, "a=aborted");
    old.put_in_transaction(2, 0, "b=aborted");
    old.log(0).seal().unwrap();
    old.decide(1, Outcome::Abort);
    old.put("c=1");
    old.log(0).seal().unwrap();
    old.decide(2, Outcome::Abort);
    old.drive(old.log(0).tend_disk()).unwrap();
    old.drive(old.log(0).tend_bucket()).unwrap();

    let mut new = old.restored();
    for _restart in 0..2 {
        let downloaded = new.storage().stats().downloaded_bytes.get();
        assert_eq!(new.log(0).status().unwrap().local_start, offset(0));
        assert_eq!(new.committed(0).unwrap(), old.committed(0).unwrap());
        assert_eq!(new.storage().stats().downloaded_bytes.get(), downloaded);
        new.disk.cut_power(&mut fastrand::Rng::with_seed(0));
        new.start().unwrap();
    }
    new.put("a=3");
    new.clean();
    new.require_tidy_bucket(0).unwrap();
}

#[test]
fn a_record_that_is_not_in_the_bucket_yet_supersedes_nothing_there() {
    let rig = Rig::new(&[LogConfig { tiered: true, ..COMPACTED }]);
    rig.put("a=1");
    rig.clean();
    rig.put("a=2");
    rig.log(0).seal().unwrap();
    rig.drive(rig.log(0).tend_disk()).unwrap();
    assert!(!rig.log(0).wants_compaction());
    assert_eq!(rig.restored().shown(), "[0:a=1]");
}

#[test]
fn a_restore_writes_the_markers_that_were_lost_with_the_tail() {
    let rig = Rig::new(&[LogConfig { tiered: true, ..COMPACTED }]);
    rig.put_in_transaction(1, 0, "a=committed");
    rig.put_in_transaction(2, 0, "a=aborted");
    rig.log(0).seal().unwrap();
    (0..5).for_each(|_| rig.put("lost=1"));
    rig.decide(2, Outcome::Abort);
    rig.decide(1, Outcome::Commit);
    rig.tend(0).unwrap();

    // This takes offsets at which the old footer has the aborted transaction still open.
    let new = rig.restored();
    new.put_in_transaction(2, 1, "b=later");
    new.decide(2, Outcome::Commit);
    for _before_and_after_compaction in 0..2 {
        let committed = new.committed(0).unwrap().into_iter().map(|record| record.offset.get());
        assert_eq!(committed.collect::<Vec<_>>(), [0, 4]);
        new.clean();
    }
}
