//! Lets background work have the disk a little at a time.
//!
//! A sync waits behind whatever the disk has already been given. So uploads to a folder and
//! compaction's drafts take turns, and each waits for its own small write before the next begins.

use std::{fs, io};

use parking_lot::FairMutex;

/// How much to write between two calls of [`write_out`].
pub const STEP_BYTES: usize = 256 << 10;

static TURN: FairMutex<()> = FairMutex::new(());

/// Waits for its turn, and then until the disk has what was written to `file`.
pub fn write_out(file: &fs::File) -> io::Result<()> {
    let _turn = TURN.lock();
    file.sync_data()
}
