//! The real disk.

#![expect(unsafe_code, reason = "memory maps, and a call that only libc has")]

use std::fs;
use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::{MmapOptions, MmapRaw};

use super::{Disk, File, Map, Open, Stat, forgive, removal};
use crate::clock::moment_of;

#[derive(Debug)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Path, how: Open) -> io::Result<Arc<dyn File>> {
        let held = removal::hold(path);
        let create = matches!(how, Open::Create | Open::Direct { .. });
        let file =
            fs::File::options().read(true).write(how != Open::Folder).create(create).open(path);
        let file = file.map_err(context("open", path))?;
        if let Open::Direct { reserve } = how {
            let action = format!("reserve {} MiB (journal.bytes) for", reserve >> 20);
            make_direct(&file, reserve).map_err(context(&action, path))?;
        }
        Ok(Arc::new(OsFile { file, path: held }))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        removal::remove(path).map_err(context("remove", path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to).map(|()| removal::renamed(from, to)).map_err(context("rename", from))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let name =
            |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        let names = fs::read_dir(dir).and_then(|entries| entries.map(name).collect());
        names.or_else(forgive(ErrorKind::NotFound)).map_err(context("list", dir))
    }

    fn sizes(&self, dir: &Path) -> io::Result<Vec<(String, u64)>> {
        // One that has gone meanwhile takes no space.
        let sized = |name: String| {
            let found = fs::symlink_metadata(dir.join(&name)).ok()?;
            Some((name, found.len().max(found.blocks() * 512)))
        };
        Ok(self.list(dir)?.into_iter().filter_map(sized).collect())
    }

    fn free(&self, dir: &Path) -> io::Result<u64> {
        let found =
            rustix::fs::statvfs(dir).map_err(|errno| context("inspect", dir)(errno.into()))?;
        Ok(found.f_bavail.saturating_mul(found.f_frsize))
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir(dir)
            .or_else(forgive(ErrorKind::AlreadyExists))
            .map_err(context("create", dir))
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        // What this cannot remove, the next step does or reports.
        self.list(dir)?.iter().for_each(|name| _ = removal::remove(&dir.join(name)));
        fs::remove_dir_all(dir)
            .or_else(forgive(ErrorKind::NotFound))
            .map_err(context("remove", dir))
    }
}

#[cfg(target_os = "linux")]
fn make_direct(file: &fs::File, reserve: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, OFlags, fallocate, fcntl_setfl};
    use rustix::io::Errno;

    // Both calls only help, so a file system that lacks one is no reason to stop.
    let optional =
        |errno| if matches!(errno, Errno::INVAL | Errno::OPNOTSUPP) { Ok(()) } else { Err(errno) };
    fallocate(file, FallocateFlags::KEEP_SIZE, 0, reserve).or_else(optional)?;
    Ok(fcntl_setfl(file, OFlags::DIRECT).or_else(optional)?)
}

#[cfg(not(target_os = "linux"))]
fn make_direct(_: &fs::File, _: u64) -> io::Result<()> {
    Ok(())
}

#[derive(Debug)]
struct OsFile {
    file: fs::File,
    path: Arc<Path>,
}

impl File for OsFile {
    fn stat(&self) -> io::Result<Stat> {
        let metadata = self.file.metadata().map_err(context("inspect", &self.path))?;
        Ok(Stat { length: metadata.len(), modified: moment_of(metadata.modified()?) })
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, position).map_err(context("read", &self.path))
    }

    fn write_at(&self, parts: [&[u8]; 2], mut position: u64) -> io::Result<()> {
        let mut slices = parts.map(IoSlice::new);
        let mut rest = &mut slices[..];
        IoSlice::advance_slices(&mut rest, 0);
        while !rest.is_empty() {
            let written =
                rustix::io::retry_on_intr(|| rustix::io::pwritev(&self.file, rest, position));
            let written = match written {
                Ok(0) => Err(ErrorKind::WriteZero.into()),
                written => written.map_err(io::Error::from),
            };
            let written = written.map_err(context("write", &self.path))?;
            IoSlice::advance_slices(&mut rest, written);
            position += written as u64;
        }
        Ok(())
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.file.set_len(length).map_err(context("truncate", &self.path))
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data().map_err(context("sync", &self.path))
    }

    fn write_back(&self) {
        #[cfg(target_os = "linux")]
        // SAFETY: the call takes no pointer, and the descriptor is open.
        unsafe {
            libc::sync_file_range(self.file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
        }
    }

    fn write_file_system(&self) {
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&self.file).ok();
    }

    fn uncache(&self) {
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&self.file, 0, None, rustix::fs::Advice::DontNeed).ok();
    }

    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Map>> {
        let raw = MmapOptions::new().len(capacity).map_raw_read_only(&self.file);
        Ok(Arc::new(OsMap {
            raw: raw.map_err(context("map", &self.path))?,
            path: self.path.clone(),
        }))
    }
}

#[derive(Debug)]
struct OsMap {
    raw: MmapRaw,
    /// It also keeps the file from being shrunk when it is removed.
    path: Arc<Path>,
}

impl Map for OsMap {
    fn capacity(&self) -> usize {
        self.raw.len()
    }

    fn bytes(self: Arc<Self>, range: Range<usize>) -> Bytes {
        assert!(range.start <= range.end && range.end <= self.raw.len());
        Bytes::from_owner(Window { map: self, range })
    }

    fn is_resident(&self, range: Range<usize>) -> bool {
        let page = rustix::param::page_size();
        let mut flags = [0_u8; 512];
        let (first, end) = (range.start / page * page, range.end.min(self.raw.len()));
        (first..end).step_by(flags.len() * page).all(|start| {
            let length = (end - start).min(flags.len() * page);
            let address = self.raw.as_mut_ptr().wrapping_add(start);
            // SAFETY: the pages lie within the map, and `flags` has a byte for each of them.
            let known =
                unsafe { libc::mincore(address.cast(), length, flags.as_mut_ptr().cast()) } == 0;
            known && flags[..length.div_ceil(page)].iter().all(|flag| flag & 1 == 1)
        })
    }

    fn load(&self, range: Range<usize>) -> io::Result<()> {
        let advise = |advice| self.raw.advise_range(advice, range.start, range.len());
        advise(memmap2::Advice::WillNeed).map_err(context("read", &self.path))?;
        // Kernels before 5.14 do not know this advice, and have to make do with the first.
        #[cfg(target_os = "linux")]
        advise(memmap2::Advice::PopulateRead)
            .or_else(forgive(ErrorKind::InvalidInput))
            .map_err(context("read", &self.path))?;
        Ok(())
    }
}

/// A range of a map, which keeps the map alive.
struct Window {
    map: Arc<OsMap>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Window {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the range lies within the map, and by `Map`'s contract its bytes no longer change.
        // The lock on the data directory keeps other brokers away from the file.
        unsafe {
            std::slice::from_raw_parts(
                self.map.raw.as_ptr().add(self.range.start),
                self.range.len(),
            )
        }
    }
}

fn context(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| {
        io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
    }
}
