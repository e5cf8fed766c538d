//! Markers, the last stable offset, and what a `read_committed` consumer is told.

use tierlog_protocol::batch::{BatchBuilder, Marker, Outcome, ProducerId, Sequence, ValidBatch};

use super::rig::{CONFIG, Rig, START, TIERED, batch_of, offset};
use crate::{AppendError, Disk, Isolation, Read, SequenceError};

fn data(producer: i64, epoch: i16, sequence: i32, size: usize) -> ValidBatch {
    let mut builder = BatchBuilder::new(START)
        .with_producer(ProducerId(producer), epoch, Sequence(sequence))
        .transactional();
    builder.push(Some(b"key"), Some(&vec![0; size]), &[]);
    builder.finish().unwrap()
}

fn marker(producer: i64, epoch: i16, outcome: Outcome) -> Marker {
    Marker { producer: ProducerId(producer), epoch, outcome, coordinator_epoch: 5 }
}

impl Rig {
    fn send(&self, producer: i64, sequence: i32, size: usize) {
        self.log(0).term().append(START, data(producer, 0, sequence, size)).unwrap();
        self.commit_all().unwrap();
    }

    fn end(&self, producer: i64, outcome: Outcome) {
        self.log(0).term().append_marker(START, marker(producer, 0, outcome), false).unwrap();
        self.commit_all().unwrap();
    }

    fn stable(&self) -> i64 {
        self.log(0).status().unwrap().watermarks.stable.get()
    }

    /// The producer and first offset of each aborted transaction that a read is told of.
    fn aborted(&self, from: u32, max_bytes: usize, isolation: Isolation) -> Vec<(i64, i64)> {
        let fetched = self
            .runtime
            .block_on(self.log(0).read(Read { isolation, ..Read::at(offset(from), max_bytes) }));
        fetched
            .unwrap()
            .aborted
            .iter()
            .map(|aborted| (aborted.producer.0, aborted.first.get()))
            .collect()
    }
}

fn refusal<T: std::fmt::Debug>(outcome: Result<T, AppendError>) -> SequenceError {
    let Err(AppendError::Sequence(error)) = outcome else { panic!("{outcome:?}") };
    error
}

#[test]
fn committed_reads_stop_at_the_oldest_transaction_until_its_marker_is_durable() {
    let mut rig = Rig::new(&[CONFIG]);
    rig.send(1, 0, 10);
    rig.send(2, 0, 10);
    rig.start().unwrap();
    rig.log(0).term().append_marker(START, marker(1, 0, Outcome::Commit), false).unwrap();
    assert_eq!(rig.stable(), 0);
    rig.commit_all().unwrap();
    assert_eq!(rig.stable(), 1);

    let read = Read { isolation: Isolation::Committed, ..Read::at(offset(0), 10_000) };
    assert_eq!(
        rig.runtime.block_on(rig.log(0).read(read)).unwrap().records,
        rig.batches(0).unwrap()[0]
    );
}

#[test]
fn aborted_transactions_are_listed_by_first_offset_even_if_begun_before_the_read() {
    let rig = Rig::new(&[CONFIG]);
    (1..=3).for_each(|producer| rig.send(producer, 0, 10));
    rig.end(2, Outcome::Abort);
    rig.end(3, Outcome::Commit);
    rig.end(1, Outcome::Abort);

    assert_eq!(rig.aborted(0, 1, Isolation::Committed), [(1, 0)]);
    assert_eq!(rig.aborted(2, 10_000, Isolation::Committed), [(1, 0), (2, 1)]);
    assert_eq!(rig.aborted(4, 10_000, Isolation::Committed), [(1, 0)]);
    assert_eq!(rig.aborted(0, 10_000, Isolation::Uncommitted), []);
}

#[test]
fn an_abort_in_a_later_segment_is_known_in_both_tiers_and_after_any_restart() {
    for (config, objects) in [(CONFIG, 0), (TIERED, 3)] {
        let mut rig = Rig::new(&[config]);
        (0..3).for_each(|sequence| rig.send(1, sequence, 10_000));
        rig.tend(0).unwrap();
        assert_eq!(rig.objects("segments/").len(), 0, "nothing undecided is uploaded");
        rig.end(1, Outcome::Abort);
        rig.send(1, 3, 10_000);
        rig.tend(0).unwrap();
        assert_eq!(rig.objects("segments/").len(), objects);

        for lost in ["nothing", ".index"] {
            rig.files(lost).iter().for_each(|path| rig.disk.remove(path).unwrap());
            rig.start().unwrap();
            assert_eq!(
                [0, 1, 2].map(|from| rig.aborted(from, 1, Isolation::Committed)),
                [[(1, 0)]; 3]
            );
            assert_eq!(rig.stable(), 4);
        }
    }
}

#[test]
fn a_batch_that_was_verified_before_the_marker_cannot_open_a_transaction_after_it() {
    let (rig, late) = (Rig::new(&[CONFIG]), data(1, 0, 0, 10));
    let ticket = rig.log(0).term().ticket(late.header().producer().unwrap());
    assert!(ticket.needs_verification());
    rig.end(1, Outcome::Abort);
    assert_eq!(
        refusal(rig.log(0).term().append_transactional(START, late.clone(), ticket)),
        SequenceError::TransactionEnded
    );

    let ticket = || rig.log(0).term().ticket(late.header().producer().unwrap());
    rig.log(0).term().append_transactional(START, late.clone(), ticket()).unwrap();
    assert!(!ticket().needs_verification());
}

#[test]
fn a_late_marker_does_not_end_the_next_transaction() {
    let rig = Rig::new(&[CONFIG]);
    let (log, first) = (rig.log(0), marker(1, 1, Outcome::Commit));
    rig.send(1, 0, 10);
    for _repeat in 0..2 {
        log.term().append_marker(START, first, true).unwrap();
    }
    log.term().append(START, data(1, 1, 0, 10)).unwrap();
    assert_eq!(
        refusal(log.term().append_marker(START, first, true)),
        SequenceError::StaleEpoch { sent: 1, current: 1 }
    );
    let deposed = Marker { epoch: 2, coordinator_epoch: 4, ..first };
    assert_eq!(
        refusal(log.term().append_marker(START, deposed, true)),
        SequenceError::StaleCoordinator { sent: 4, current: 5 }
    );
    assert_eq!(log.producers().unwrap()[0].transaction_start, Some(offset(3)));
}

#[test]
fn with_write_caching_a_transaction_is_visible_at_once_and_durable_through_the_journal() {
    let rig = Rig::new(&[crate::LogConfig { write_caching: true, ..CONFIG }]);
    let appended = rig.log(0).term().append(START, data(1, 0, 0, 10)).unwrap();
    assert!(rig.log(0).term().has_committed(appended.end));
    assert!(rig.commit().unwrap());

    rig.end(1, Outcome::Commit);
    assert_eq!(rig.stable(), 2);
    assert_eq!(rig.log(0).saved().unwrap().synced.offset, offset(0), "no sync of its own file");
}

#[test]
fn with_write_caching_a_transaction_among_plain_batches_syncs_the_file_only_for_its_marker() {
    let rig = Rig::new(&[crate::LogConfig { write_caching: true, ..CONFIG }]);
    rig.log(0).term().append(START, batch_of(0, 1, 10, START)).unwrap();
    rig.log(0).term().append(START, data(2, 0, 0, 10)).unwrap();
    assert!(!rig.commit().unwrap(), "nothing to commit");

    rig.end(2, Outcome::Commit);
    assert_eq!(rig.log(0).saved().unwrap().synced.offset, offset(3));
}
