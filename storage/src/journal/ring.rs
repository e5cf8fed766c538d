//! The journal's file: a ring of commits, each written and synced before the next begins.

use std::io;
use std::path::Path;
use std::sync::Arc;

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use super::commit::{Draft, Stamp};
use crate::disk::{BLOCK_BYTES, Disk, File, Open};

pub const MAX_COMMIT_BYTES: usize = 2 << 20;

/// While the file still grows, a small commit brings this many zeros along. Those that follow then
/// overwrite blocks, and their syncs need not wait for the file system's own journal.
const GROWTH_BYTES: usize = 1 << 20;

/// Where the next commit goes. A checkpoint stores one, and replay starts there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub run: u64,
    pub sequence: u64,
    /// All bytes of the run's earlier commits.
    pub written: u64,
    pub capacity: u64,
}

impl Cursor {
    pub fn start(run: u64, capacity: u64) -> Self {
        let capacity = capacity.next_multiple_of(BLOCK_BYTES as u64);
        Self { run, sequence: 0, written: 0, capacity }
    }

    pub fn position(self) -> u64 {
        self.written % self.capacity
    }

    #[must_use]
    pub fn after(self, commit_bytes: usize) -> Self {
        let written = self.written + commit_bytes.next_multiple_of(BLOCK_BYTES) as u64;
        Self { sequence: self.sequence + 1, written, ..self }
    }

    /// The most that the next commit may take, while replay would start at `oldest`.
    pub fn room(self, oldest: Self) -> usize {
        let free = self.capacity - (self.written - oldest.written);
        free.min(self.capacity - self.position()).min(MAX_COMMIT_BYTES as u64) as usize
    }
}

#[derive(Debug)]
pub struct Ring {
    file: Arc<dyn File>,
    length: u64,
    /// An anonymous map, for its alignment.
    buffer: MmapMut,
}

impl Ring {
    /// Call only once a checkpoint has voided whatever the file holds.
    pub fn open(disk: &dyn Disk, path: &Path, capacity: u64) -> io::Result<Self> {
        // Truncating also gives back what a larger ring had reserved beyond the file's end.
        let earlier = disk.open(path, Open::Create)?;
        let length = earlier.stat()?.length.min(capacity);
        earlier.truncate(length)?;
        let file = disk.open(path, Open::Direct { reserve: capacity })?;
        Ok(Self { file, length, buffer: MmapMut::map_anon(MAX_COMMIT_BYTES)? })
    }

    pub fn draft(&mut self, cursor: Cursor, room: usize, at: Moment) -> Draft<'_> {
        Draft::new(
            &mut self.buffer[..room],
            Stamp { run: cursor.run, sequence: cursor.sequence, at },
        )
    }

    /// Makes the sealed draft of `size` bytes durable.
    pub fn write(&mut self, cursor: Cursor, room: usize, size: usize) -> io::Result<()> {
        let mut padded = size.next_multiple_of(BLOCK_BYTES);
        if cursor.position() + padded as u64 > self.length {
            padded = padded.max(GROWTH_BYTES.min(room));
            self.length = cursor.position() + padded as u64;
        }
        self.buffer[size..padded].fill(0);
        self.file.write_at([&self.buffer[..padded], &[]], cursor.position())?;
        self.file.sync()
    }
}
