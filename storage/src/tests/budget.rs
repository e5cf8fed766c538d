//! The disk budget: what makes room, and who is refused when nothing can.

use tierlog_protocol::batch::{BatchBuilder, Marker, Outcome, ProducerId, Sequence};

use super::rig::{CONFIG, Rig, START, TIERED, batch_of, offset};
use crate::{AppendError, Fault, LogConfig, Retention, SequenceError, Standing};

const BUDGET: u64 = 16 << 20;
const BATCH_BYTES: usize = 100_000;

/// By its own settings, it would keep everything on disk in one segment.
const HOARDER: LogConfig =
    LogConfig { segment_bytes: 1 << 30, local_retention: Retention::FOREVER, ..TIERED };

fn rig_of(configs: &[LogConfig]) -> Rig {
    let mut rig = Rig::new(configs);
    (rig.budget_bytes, rig.journal_bytes) = (Some(BUDGET), 1 << 20);
    rig.start().unwrap();
    rig
}

impl Rig {
    fn offer(&self, number: usize, size: usize) -> Result<(), AppendError> {
        let log = self.log(number);
        log.term().append(START, batch_of(log.status()?.end.get() as i32, 1, size, START))?;
        self.commit_all()?;
        assert!(self.disk.machine().bytes() <= BUDGET);
        Ok(())
    }

    /// Returns how many batches went in.
    fn fill(&self, number: usize) -> usize {
        let mut offers = std::iter::repeat_with(|| self.offer(number, BATCH_BYTES)).enumerate();
        let (count, refusal) = offers.find(|(_, offered)| offered.is_err()).unwrap();
        assert!(matches!(refusal, Err(AppendError::Fault(Fault::Full))), "{refusal:?}");
        count
    }

    fn make_room(&self) {
        for _upload_then_evict in 0..2 {
            self.storage().make_room().unwrap();
            (0..self.specs.len()).for_each(|number| self.tend(number).unwrap());
        }
    }
}

#[test]
fn many_times_the_budget_passes_through_it() {
    let rig = rig_of(&[HOARDER; 24]);
    for turn in 0..480 {
        rig.offer(turn % 24, BATCH_BYTES).unwrap();
        if turn % 10 == 0 {
            rig.make_room();
        }
    }
    assert!((0..24).all(|number| rig.batches(number).unwrap().len() == 20));
    let (counted, real) = (rig.storage().space().taken(), rig.disk.machine().bytes());
    assert!(counted.abs_diff(real) < BUDGET / 20 && real > BUDGET / 2, "{counted} and {real}");
}

#[test]
fn producers_are_refused_while_nothing_uploads_and_then_served_again() {
    let mut rig = rig_of(&[HOARDER]);
    let count = rig.fill(0);
    assert!(count * BATCH_BYTES > BUDGET as usize * 3 / 4);
    rig.start().unwrap();
    assert_eq!((rig.fill(0), rig.batches(0).unwrap().len()), (0, count));
    rig.make_room();
    assert!(rig.fill(0) > 10);
}

#[test]
fn a_partition_that_cannot_upload_is_refused_first_and_the_broker_last() {
    let [broker, vital] =
        [Standing::Broker, Standing::Vital].map(|standing| LogConfig { standing, ..HOARDER });
    let rig = rig_of(&[CONFIG, HOARDER, broker, vital]);
    let counts = [0, 1, 2, 3].map(|number| rig.fill(number));
    assert!(counts.iter().all(|&count| count > 0), "{counts:?}");

    rig.make_room();
    let is_on_disk = |number| rig.log(number).status().unwrap().local_start.get() == 0;
    assert_eq!([0, 1, 2, 3].map(is_on_disk), [true, false, true, true]);
}

#[test]
fn other_partitions_carry_on_in_the_room_that_one_which_cannot_upload_leaves() {
    let rig = rig_of(&[CONFIG, HOARDER, HOARDER, HOARDER]);
    rig.fill(0);
    for turn in 0..150 {
        rig.offer(1 + turn % 3, 20_000).unwrap();
        rig.make_room();
    }
    assert!(rig.objects("segments/").len() < 75);
}

#[test]
fn a_failing_upload_lets_go_of_the_files_that_retention_has_removed() {
    let rig = rig_of(&[TIERED]);
    rig.produce_many(3, BATCH_BYTES);
    let log = rig.log(0);
    rig.drive(log.tend_disk()).unwrap();
    let fail = || {
        rig.disk.machine().off = true;
        assert!(rig.drive(log.tend_bucket()).is_err());
        rig.disk.restart();
    };
    fail();
    rig.drive(log.delete_before(offset(2))).unwrap();
    rig.drive(log.tend_disk()).unwrap();
    fail();

    rig.tend(0).unwrap();
    assert_eq!(rig.storage().stats().uploaded_segments.get(), 0);
}

#[test]
fn a_transaction_that_fills_the_budget_can_still_abort() {
    let (rig, producer) = (rig_of(&[HOARDER]), ProducerId(9));
    let send = |sequence| {
        let mut builder =
            BatchBuilder::new(START).with_producer(producer, 0, Sequence(sequence)).transactional();
        builder.push(None, Some(&[0; 20_000]), &[]);
        rig.log(0).term().append(START, builder.finish().unwrap()).is_ok()
            && rig.commit_all().is_ok()
    };
    let fill = |from| (from..).find(|&sequence| !send(sequence)).unwrap();
    let sent = fill(0);
    rig.make_room();
    let sent = fill(sent);
    assert!(!send(sent) && rig.objects("segments/").is_empty());

    let abort = Marker { producer, epoch: 0, outcome: Outcome::Abort, coordinator_epoch: 0 };
    rig.log(0).term().append_marker(START, abort, false).unwrap();
    rig.commit_all().unwrap();
    rig.make_room();
    assert!(send(sent));
}

#[test]
fn a_disk_that_something_else_has_filled_counts_as_a_spent_budget() {
    let rig = rig_of(&[CONFIG]);
    rig.offer(0, BATCH_BYTES).unwrap();
    for (free, fits) in [(0, false), (1 << 30, true)] {
        rig.disk.machine().free = Some(free);
        rig.make_room();
        assert_eq!(rig.offer(0, 1).is_ok(), fits);
    }
}

#[test]
fn a_batch_cannot_overtake_a_producers_first_one_that_was_refused() {
    let rig = rig_of(&[HOARDER, HOARDER]);
    rig.fill(0);
    let send = |sequence, size| rig.log(1).term().append(START, batch_of(sequence, 1, size, START));
    assert!(matches!(send(0, 2 * BATCH_BYTES), Err(AppendError::Fault(Fault::Full))));
    rig.make_room();
    assert!(matches!(send(1, 1), Err(AppendError::Sequence(SequenceError::OutOfOrder { .. }))));
    assert!(send(0, 1).is_ok());
}

#[test]
fn a_deleted_topic_gives_its_space_back() {
    let rig = rig_of(&[CONFIG, CONFIG]);
    let count = rig.fill(0);
    rig.runtime.block_on(rig.storage().remove_from_disk(rig.specs[0].id.topic, 1)).unwrap();
    assert_eq!(rig.fill(1), count);
}
