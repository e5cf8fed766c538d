//! `<base offset>.index`: all that is derived from a segment, so that a start need not read it.
//!
//! ```text
//! envelope of Head | index | history | aborted transactions
//! ```
//!
//! A sidecar describes only synced bytes, which may be fewer than its segment has by now. One that
//! is lost or damaged is rebuilt from the segment.

use std::fmt::Display;
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tierlog_protocol::crc;

use super::index::{Index, IndexBuilder};
use super::{Active, Summary};
use crate::disk::{Disk, Open};
use crate::fault::Fault;
use crate::format::{self, Format};
use crate::history::{Aborts, History};

pub const FORMAT: Format = Format { magic: *b"TLIX", version: 1 };
const MAX_HEAD_BYTES: u64 = 256;

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub summary: Summary,
    pub has_aborts: bool,
    /// Of the index, the history and the aborts.
    sizes: [usize; 3],
    pub checksum: u32,
}

impl Head {
    /// Its three parts, at the front of what follows it.
    pub fn body<'a>(&self, rest: &'a [u8]) -> Option<&'a [u8]> {
        rest.get(..self.sizes.into_iter().try_fold(0, usize::checked_add)?)
    }
}

#[derive(Clone, Debug)]
pub struct Sidecar {
    pub summary: Summary,
    pub index: Bytes,
    history: Bytes,
    /// Those whose markers are in the segment. In a footer, all that overlap it.
    pub aborts: Aborts,
}

impl Sidecar {
    pub fn of(segment: &Active, history: &History) -> Self {
        Self {
            summary: segment.summary,
            index: segment.index.0.clone().into(),
            history: format::serialize(history, Vec::new()).into(),
            aborts: Aborts(history.aborts.marked_from(segment.summary.base()).collect()),
        }
    }

    /// For a segment that replaces this one and maybe some before it, and so ends in the same history.
    pub fn replaced_by(self, segment: Active, aborts: Aborts) -> Self {
        Self {
            summary: segment.summary,
            index: segment.index.0.into(),
            history: self.history,
            aborts,
        }
    }

    #[must_use]
    pub fn with_aborts(self, aborts: Aborts) -> Self {
        Self { aborts, ..self }
    }

    pub fn encode(&self) -> Vec<u8> {
        let parts: [&[u8]; 3] =
            [&self.index, &self.history, &format::serialize(&self.aborts, Vec::new())];
        let body = parts.concat();
        let (has_aborts, checksum) = (!self.aborts.0.is_empty(), crc::of(&body));
        [
            FORMAT.encode(&Head {
                summary: self.summary,
                has_aborts,
                sizes: parts.map(<[u8]>::len),
                checksum,
            }),
            body,
        ]
        .concat()
    }

    /// The sidecar that `bytes` starts with. It shares their memory.
    pub fn decode(bytes: &Bytes, place: impl Display) -> Result<Self, Fault> {
        let mut rest = &bytes[..];
        let head @ Head { summary, sizes, checksum, .. } = FORMAT.decode(&mut rest, &place)?;
        let body = head.body(rest).filter(|body| crc::of(body) == checksum);
        let mut body = bytes
            .slice_ref(body.ok_or_else(|| Fault::damaged(&place, "its checksum does not match"))?);
        let [index, history, aborts] = sizes.map(|size| body.split_to(size));
        if !summary.is_possible() || !Index(&index).lies_within(summary.size()) {
            return Err(Fault::damaged(place, "it describes no possible segment"));
        }
        let aborts = postcard::from_bytes(&aborts).map_err(|cause| Fault::damaged(place, cause))?;
        Ok(Self { summary, index, history, aborts })
    }

    /// The segment and the log's history as they were, ready to be continued.
    pub fn resume(self, place: impl Display) -> Result<(Active, History), Fault> {
        let history =
            postcard::from_bytes(&self.history).map_err(|cause| Fault::damaged(place, cause))?;
        let segment = Active { summary: self.summary, index: IndexBuilder(self.index.to_vec()) };
        Ok((segment, History { aborts: self.aborts, ..history }))
    }

    /// Reads no more of a sidecar than its head.
    pub fn read_head(disk: &dyn Disk, path: &Path) -> Result<Head, Fault> {
        let file = disk.open(path, Open::Existing)?;
        let mut head = vec![0; file.stat()?.length.min(MAX_HEAD_BYTES) as usize];
        file.read_at(&mut head, 0)?;
        FORMAT.decode(&mut &head[..], path.display())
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
