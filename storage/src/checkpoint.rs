//! `checkpoint`: how far each log's files are synced, and where the journal takes over.
//!
//! Nothing else can stand in for this file, so it holds its envelope twice.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, PartitionId};

use crate::disk::Disk;
use crate::fault::Fault;
use crate::format::Format;
use crate::journal::ring::Cursor;
use crate::mark::{Bounds, Mark};
use crate::segment::Summary;

/// Its version also stands for the journal's, which is read only through it.
const FORMAT: Format = Format { magic: *b"TLCP", version: 1 };
pub const FILE_NAME: &str = "checkpoint";

#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub at: Moment,
    pub cursor: Cursor,
    /// A log that never held a record is left out.
    pub logs: BTreeMap<PartitionId, Saved>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub bounds: Bounds,
    /// A bad batch before this is damage. One after it is a torn write.
    pub synced: Mark,
    /// For its times of append, which no batch records.
    pub active: Summary,
    pub high: Mark,
}

impl Default for Saved {
    fn default() -> Self {
        let origin = Mark::default();
        Self {
            bounds: Bounds::default(),
            synced: origin,
            active: Summary::empty(origin),
            high: origin,
        }
    }
}

impl Checkpoint {
    pub fn write(&self, disk: &(dyn Disk + 'static), dir: &Path) -> Result<(), Fault> {
        Ok(disk.replace(dir, FILE_NAME, &FORMAT.encode(self).repeat(2))?)
    }

    pub fn read(disk: &(dyn Disk + 'static), dir: &Path) -> Result<Option<Self>, Fault> {
        let path = dir.join(FILE_NAME);
        let bytes = match disk.read(&path).map_err(Fault::from) {
            Err(fault) if fault.is_missing_file() => return Ok(None),
            bytes => bytes?,
        };
        let decode = |mut copy: &[u8]| FORMAT.decode(&mut copy, path.display());
        decode(&bytes).or_else(|_| decode(&bytes[bytes.len() / 2..])).map(Some)
    }
}
