//! `<base offset>.index`: all that is derived from a segment, so that a start need not read it.
//!
//! ```text
//! envelope of Head | index | history
//! ```
//!
//! A sidecar describes only synced bytes, which may be fewer than its segment has by now. One that
//! is lost or damaged is rebuilt from the segment.

use std::fmt::Display;
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::index::IndexBuilder;
use super::{Active, Summary};
use crate::disk::{Disk, Open};
use crate::fault::Fault;
use crate::format::{self, Format};
use crate::history::History;

const FORMAT: Format = Format { magic: *b"TLIX", version: 1 };
const MAX_HEAD_BYTES: u64 = 256;

#[derive(Serialize, Deserialize)]
struct Head {
    summary: Summary,
    index_bytes: usize,
    history_bytes: usize,
    /// Of the index and the history.
    checksum: u32,
}

#[derive(Clone, Debug)]
pub struct Sidecar {
    pub summary: Summary,
    pub index: Bytes,
    history: Bytes,
}

impl Sidecar {
    pub fn of(segment: &Active, history: &History) -> Self {
        let history = format::serialize(history, Vec::new()).into();
        Self { summary: segment.summary, index: segment.index.0.clone().into(), history }
    }

    pub fn encode(&self) -> Vec<u8> {
        let head = Head {
            summary: self.summary,
            index_bytes: self.index.len(),
            history_bytes: self.history.len(),
            checksum: crc32c::crc32c_append(crc32c::crc32c(&self.index), &self.history),
        };
        [&FORMAT.encode(&head), &self.index[..], &self.history[..]].concat()
    }

    /// The sidecar that `bytes` starts with. It shares their memory.
    pub fn decode(bytes: &Bytes, place: impl Display) -> Result<Self, Fault> {
        let mut rest = &bytes[..];
        let head: Head = FORMAT.decode(&mut rest, &place)?;
        let body = rest.get(..head.index_bytes.saturating_add(head.history_bytes));
        let body = body.filter(|body| crc32c::crc32c(body) == head.checksum);
        let mut history = bytes
            .slice_ref(body.ok_or_else(|| Fault::damaged(place, "its checksum does not match"))?);
        Ok(Self { summary: head.summary, index: history.split_to(head.index_bytes), history })
    }

    /// The segment and the log's history as they were, ready to be continued.
    pub fn resume(&self, place: impl Display) -> Result<(Active, History), Fault> {
        let history =
            postcard::from_bytes(&self.history).map_err(|cause| Fault::damaged(place, cause))?;
        Ok((Active { summary: self.summary, index: IndexBuilder(self.index.to_vec()) }, history))
    }

    /// Reads no more of a sidecar than its head.
    pub fn read_summary(disk: &dyn Disk, path: &Path) -> Result<Summary, Fault> {
        let file = disk.open(path, Open::Existing)?;
        let mut head = vec![0; file.stat()?.length.min(MAX_HEAD_BYTES) as usize];
        file.read_at(&mut head, 0)?;
        Ok(FORMAT.decode::<Head>(&mut &head[..], path.display())?.summary)
    }
}

/// `None` for a derived file that is missing or damaged, and so is to be rebuilt.
pub fn if_intact<T>(read: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match read {
        Err(fault) if fault.is_missing_file() => Ok(None),
        Err(fault @ Fault::Damaged { .. }) => {
            tracing::warn!("{fault}; rebuilding it");
            Ok(None)
        }
        read => read.map(Some),
    }
}
