//! Reads and searches, compared with a plain list of the records.

use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use tierlog_protocol::{Moment, batch};

use super::rig::{CONFIG, Rig, START, TIERED, batch_of, offset};
use crate::disk::Open;
use crate::{Disk, LogConfig, Read, ReadError};

/// Each batch's first offset, end, size and timestamp.
type Listed = (u32, u32, usize, Moment);

/// A log whose older half is only in the bucket, with its start inside a batch.
fn two_tiers(random: &mut Rng) -> (Rig, Vec<Listed>, u32) {
    let mut rig = Rig::new(&[LogConfig { segment_bytes: 48 << 10, ..TIERED }]);
    let (mut listed, mut end) = (Vec::new(), 0);
    for number in 0..300 {
        let (count, at) =
            (random.u32(2..5), START + Duration::from_millis(number + random.u64(..100)));
        let size = [20, 20, 20, 3000][random.usize(..4)];
        let batch = batch_of(end as i32, count as usize, random.usize(..size), at);
        listed.push((end, end + count, batch.header().size(), at));
        rig.log(0).term().append(START, batch).unwrap();
        end += count;
        if number == 150 {
            rig.commit_all().unwrap();
            rig.tend(0).unwrap();
            rig.specs[0].config = LogConfig { segment_bytes: 48 << 10, ..CONFIG }.into();
        }
    }
    rig.commit_all().unwrap();
    let start = listed[20].0 + 1;
    rig.drive(rig.log(0).delete_before(offset(start))).unwrap();
    assert!(offset(start) < rig.log(0).status().unwrap().local_start);
    (rig, listed, start)
}

#[test]
fn a_read_returns_whole_batches_from_the_one_that_holds_its_offset() {
    let mut random = Rng::with_seed(3);
    let (rig, listed, start) = two_tiers(&mut random);
    let end = listed.last().unwrap().1;

    for from in start..end {
        let read =
            Read { at_least_one: random.bool(), ..Read::at(offset(from), random.usize(..12_000)) };
        let fetched = rig.runtime.block_on(rig.log(0).read(read)).unwrap();
        let wanted: Vec<_> = listed.iter().filter(|batch| from < batch.1).collect();
        let found: Vec<_> = batch::split(&fetched.records)
            .map(|batch| batch.unwrap().header.base_offset())
            .collect();

        assert!(
            found.iter().copied().eq(wanted[..found.len()].iter().map(|batch| offset(batch.0))),
            "{read:?}"
        );
        assert_eq!(
            found.is_empty(),
            !read.at_least_one && wanted[0].2 > read.max_bytes,
            "{read:?}"
        );
        assert!(fetched.records.len() <= read.max_bytes || found.len() == 1, "{read:?}");
        assert_eq!(
            fetched.bytes_behind as usize,
            wanted[found.len()..].iter().map(|batch| batch.2).sum::<usize>()
        );
    }

    let read = |from| rig.runtime.block_on(rig.log(0).read(Read::at(offset(from), 1)));
    assert!(read(end).unwrap().records.is_empty());
    assert!(
        [start - 1, end + 1]
            .iter()
            .all(|&from| matches!(read(from), Err(ReadError::OutOfRange { .. })))
    );
}

#[test]
fn a_search_by_time_finds_the_lowest_readable_offset_whatever_the_order_of_timestamps() {
    let (rig, listed, start) = two_tiers(&mut Rng::with_seed(4));
    let readable = || listed.iter().filter(|batch| start < batch.1);
    let expected = |time| {
        readable().find(|batch| time <= batch.3).map(|batch| (offset(batch.0.max(start)), batch.3))
    };

    for time in (0..420).map(|millis| START + Duration::from_millis(millis)) {
        let found = rig.runtime.block_on(rig.log(0).first_at_or_after(time)).unwrap();
        assert_eq!(found.map(|found| (found.offset, found.timestamp)), expected(time), "{time:?}");
    }
    let newest = rig.runtime.block_on(rig.log(0).newest_record()).unwrap();
    assert_eq!(
        newest.map(|found| (found.offset, found.timestamp)),
        expected(readable().map(|batch| batch.3).max().unwrap())
    );
}

#[test]
fn retained_bytes_are_those_of_the_batches_that_a_consumer_can_still_read() {
    let (rig, listed, start) = two_tiers(&mut Rng::with_seed(5));
    let readable = listed.iter().filter(|batch| start < batch.1).map(|batch| batch.2 as u64);
    assert_eq!(rig.log(0).meter().levels().retained, readable.sum::<u64>());
}

#[test]
fn a_replay_from_disk_leaves_in_memory_only_its_last_segment_and_what_was_there() {
    let rig = Rig::new(&[CONFIG]);
    rig.produce_many(24, 4000);
    let open = |path: &PathBuf| rig.disk.open(path, Open::Existing).unwrap();
    let files: Vec<_> = rig.files(".log").iter().map(open).collect();
    files[..4].iter().for_each(|file| file.uncache());

    assert_eq!(rig.batches(0).unwrap().len(), 24);
    let resident = files.iter().map(|file| file.map(1).unwrap().is_resident(0..1));
    assert_eq!(resident.collect::<Vec<_>>(), [false, false, false, true, true, true]);
}
