//! Reads the journal back after a stop, and writes what it holds into the segments' files again.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use tierlog_protocol::{Moment, Offset, PartitionId};

use super::commit::{Commit, Entry, FORMAT};
use super::ring::{Cursor, MAX_COMMIT_BYTES};
use crate::disk::{BLOCK_BYTES, Disk, File, Open};
use crate::fault::Fault;
use crate::mark::{Bounds, Mark};
use crate::segment::files::{Files, SegmentId, Stem};

/// What the journal knew beyond the bytes of segments.
#[derive(Debug, Default)]
pub struct Replayed {
    pub logs: HashMap<PartitionId, Journaled>,
    pub last_commit: Option<Moment>,
}

#[derive(Debug, Default)]
pub struct Journaled {
    pub bounds: Bounds,
    pub synced: Mark,
    /// The segment that was written last, and how far.
    pub written: (Offset, u64),
    /// The first and the last commit that wrote to each segment.
    pub appends: BTreeMap<Offset, (Moment, Moment)>,
}

/// Entries for partitions that are not `wanted` are void: their topic was deleted.
pub fn replay(
    disk: &dyn Disk,
    path: &Path,
    mut cursor: Cursor,
    files: &Files,
    wanted: impl Fn(PartitionId) -> bool,
) -> Result<Replayed, Fault> {
    let file = disk.open(path, Open::Create)?;
    let mut reader = Reader { length: file.stat()?.length, file: &*file, path, buffer: Vec::new() };
    let mut replayed = Replayed::default();

    while let Some((commit, size)) = reader.commit_at(cursor.position(), cursor.run)?
        && commit.stamp.sequence == cursor.sequence
    {
        let at = commit.stamp.at;
        for (entry, data) in commit.entries {
            match entry {
                Entry::Write { partition, segment, position, .. } if wanted(partition) => {
                    files
                        .create(SegmentId { partition, stem: Stem::plain(segment) })?
                        .write_at([data, &[]], position)?;
                    let log = replayed.logs.entry(partition).or_default();
                    log.written = (segment, position + data.len() as u64);
                    log.appends.entry(segment).or_insert((at, at)).1 = at;
                }
                Entry::Synced { partition, segment, end } if wanted(partition) => {
                    let log = replayed.logs.entry(partition).or_default();
                    log.synced = end;
                    log.appends.entry(segment).or_insert((at, at)).1 = at;
                }
                Entry::Trim { partition, bounds } if wanted(partition) => {
                    let log = replayed.logs.entry(partition).or_default();
                    log.bounds = log.bounds.max(bounds);
                }
                _ => {}
            }
        }
        replayed.last_commit = Some(at);
        cursor = cursor.after(size);
    }
    reader.require_end(cursor)?;
    Ok(replayed)
}

struct Reader<'a> {
    file: &'a dyn File,
    length: u64,
    path: &'a Path,
    buffer: Vec<u8>,
}

impl Reader<'_> {
    /// The intact commit of `run` that begins at `position`, with its size.
    fn commit_at(&mut self, position: u64, run: u64) -> Result<Option<(Commit<'_>, usize)>, Fault> {
        let available = self.length.saturating_sub(position).min(MAX_COMMIT_BYTES as u64) as usize;
        self.buffer.resize(available.min(BLOCK_BYTES), 0);
        self.file.read_at(&mut self.buffer, position)?;
        let Some(size) = FORMAT.stated_size(&self.buffer).filter(|&size| size <= available) else {
            return Ok(None);
        };
        if size > BLOCK_BYTES {
            self.buffer.resize(size, 0);
            self.file.read_at(&mut self.buffer[BLOCK_BYTES..], position + BLOCK_BYTES as u64)?;
        }
        // Whatever else lies here, even an envelope of a newer version, may be a client's bytes.
        let commit = Commit::decode(&self.buffer, self.path.display()).ok();
        Ok(commit.filter(|commit| commit.stamp.run == run).map(|commit| (commit, size)))
    }

    /// A commit begins only after the one before it is synced. So if a later one is intact, the
    /// commit at `end` was not torn by the stop: it was durable, and has been damaged since.
    fn require_end(&mut self, end: Cursor) -> Result<(), Fault> {
        let reach = end.capacity.min(2 * MAX_COMMIT_BYTES as u64);
        for distance in (0..reach).step_by(BLOCK_BYTES) {
            let later = self.commit_at((end.written + distance) % end.capacity, end.run)?;
            if later.is_some_and(|(commit, _)| commit.stamp.sequence > end.sequence) {
                let cause = format!(
                    "the commit at byte {} is unreadable, and later ones follow",
                    end.position()
                );
                return Err(Fault::damaged(self.path.display(), cause));
            }
        }
        Ok(())
    }
}
