//! The seam beneath all local storage. Every error names its path.

mod os;
pub(crate) mod removal;
#[cfg(test)]
pub mod simulated;

use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tierlog_protocol::Moment;

pub use os::OsDisk;

/// What [`Open::Direct`] aligns to.
pub const BLOCK_BYTES: usize = 4096;
/// A sync waits behind whatever the disk has been given, so background work gives it this much at a time.
pub(crate) const STEP_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    Existing,
    Create,
    /// A folder, which can only be synced.
    Folder,
    /// As `Create`, but with disk space reserved and past the page cache where that is possible.
    /// A write's address, length and position must all be multiples of [`BLOCK_BYTES`].
    Direct {
        reserve: u64,
    },
}

/// A change to a folder survives a power cut only after that folder is synced.
pub trait Disk: Debug + Send + Sync {
    fn open(&self, path: &Path, how: Open) -> io::Result<Arc<dyn File>>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// The names in a folder; none if the folder is missing.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    /// As [`Self::list`], with the space that each entry takes, though not what a folder holds.
    fn sizes(&self, dir: &Path) -> io::Result<Vec<(String, u64)>>;
    /// The space that is left on a folder's file system.
    fn free(&self, dir: &Path) -> io::Result<u64>;
    /// Succeeds if the folder exists.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;
    /// Removes a folder with its files. Succeeds if it is missing.
    fn remove_dir(&self, dir: &Path) -> io::Result<()>;
}

/// A change to a file survives a power cut only after [`File::sync`].
pub trait File: Debug + Send + Sync {
    fn stat(&self) -> io::Result<Stat>;
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    /// Writes both parts, one after the other. After an error, any prefix may have been written.
    fn write_at(&self, parts: [&[u8]; 2], position: u64) -> io::Result<()>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Starts writing what has changed, so that a sync has less to wait for. It promises nothing.
    fn write_back(&self);

    /// Writes all files on its file system, and waits. Each one's sync still gets its errors.
    fn write_file_system(&self);
    /// Gives back the memory that caches the file, apart from what is unwritten or mapped.
    fn uncache(&self);
    /// `capacity` may exceed the file's length, so that the map serves a file that still grows.
    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Map>>;
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub length: u64,
    pub modified: Moment,
}

/// Callers pass only ranges that are written, and that will be neither rewritten nor cut off.
pub trait Map: Debug + Send + Sync {
    fn capacity(&self) -> usize;
    fn bytes(self: Arc<Self>, range: Range<usize>) -> Bytes;
    /// Whether reading `range` would not wait for the disk.
    fn is_resident(&self, range: Range<usize>) -> bool;
    /// Brings `range` into memory, so that a disk fault is an error here and not a signal later.
    fn load(&self, range: Range<usize>) -> io::Result<()>;
}

impl dyn Disk {
    pub fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.open(dir, Open::Folder)?.sync()
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.open(path, Open::Existing)?;
        let mut bytes = vec![0; file.stat()?.length as usize];
        file.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }

    /// A whole file, mapped and in memory.
    pub(crate) fn map_whole(&self, path: &Path) -> io::Result<Bytes> {
        self.map_tail(path, 0)
    }

    /// A whole file, mapped, and in memory from byte `from` on. Empty if it ends by then.
    pub(crate) fn map_tail(&self, path: &Path, from: u64) -> io::Result<Bytes> {
        let file = self.open(path, Open::Existing)?;
        let length = file.stat()?.length as usize;
        if length as u64 <= from {
            return Ok(Bytes::new());
        }
        let map = file.map(length)?;
        map.load(from as usize..length)?;
        Ok(map.bytes(0..length))
    }

    /// Overwrites a file in place, so a crash may leave a mix of old and new.
    pub(crate) fn overwrite(&self, path: &Path, bytes: &[u8]) -> io::Result<Arc<dyn File>> {
        let file = self.open(path, Open::Create)?;
        file.write_at([bytes, &[]], 0)?;
        file.truncate(bytes.len() as u64)?;
        Ok(file)
    }

    /// Replaces a file so that a power cut leaves the old one or the new, and then the new.
    pub fn replace(&self, dir: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = dir.join(format!("{name}.new"));
        self.overwrite(&draft, bytes)?.sync()?;
        self.rename(&draft, &dir.join(name))?;
        self.sync_dir(dir)
    }

    pub fn remove_if_present(&self, path: &Path) -> io::Result<()> {
        self.remove(path).or_else(forgive(io::ErrorKind::NotFound))
    }
}

/// Turns one kind of error into success.
fn forgive<T: Default>(kind: io::ErrorKind) -> impl FnOnce(io::Error) -> io::Result<T> {
    move |error| if error.kind() == kind { Ok(T::default()) } else { Err(error) }
}
