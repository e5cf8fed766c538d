//! Removes large files a little at a time.
//!
//! A file system that discards blocks as it frees them can hold up every sync until a whole segment's
//! are gone. Shrinking the file first lets commits in between. That would break a live map, so this
//! keeps track of the files that the process has open.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};
use std::{fs, io};

use parking_lot::Mutex;

const STEP_BYTES: u64 = super::STEP_BYTES as u64;

static IN_USE: LazyLock<Mutex<HashMap<PathBuf, Weak<Path>>>> = LazyLock::new(Mutex::default);

/// Call before opening a file. It counts as in use for as long as the result lives.
pub fn hold(path: &Path) -> Arc<Path> {
    let mut in_use = IN_USE.lock();
    if let Some(held) = in_use.get(path).and_then(Weak::upgrade) {
        return held;
    }
    if in_use.len() == in_use.capacity() {
        in_use.retain(|_, held| held.strong_count() > 0);
    }
    let held = Arc::from(path);
    in_use.insert(path.into(), Arc::downgrade(&held));
    held
}

/// Call after a rename, which nobody races to open the new name of.
pub fn renamed(from: &Path, to: &Path) {
    let mut in_use = IN_USE.lock();
    if let Some(held) = in_use.remove(from).filter(|held| held.strong_count() > 0) {
        in_use.insert(to.into(), held);
    }
}

pub fn remove(path: &Path) -> io::Result<()> {
    let doomed = Doomed::open(path);
    fs::remove_file(path)?;
    // Whoever holds the name from here on cannot open this file.
    let is_unused = IN_USE.lock().get(path).is_none_or(|held| held.strong_count() == 0);
    if let Some(doomed) = doomed.filter(|_| is_unused) {
        doomed.shrink();
    }
    Ok(())
}

/// A large file that is about to lose its name, and keeps its blocks until this goes.
pub struct Doomed(fs::File);

impl Doomed {
    pub fn open(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().filter(|found| found.len() > STEP_BYTES)?;
        fs::File::options().write(true).open(path).ok().map(Self)
    }

    /// Does nothing while the file has a name, perhaps in somebody's backup.
    pub fn shrink(self) {
        let Some(found) = self.0.metadata().ok().filter(|it| it.nlink() == 0) else { return };
        let mut steps = (0..found.len() / STEP_BYTES).rev();
        steps.try_for_each(|steps| self.0.set_len(steps * STEP_BYTES)).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::{Disk, OsDisk};

    #[test]
    fn a_file_is_shrunk_only_if_nothing_maps_it_and_it_has_no_other_name() {
        let (folder, disk) = (tempfile::tempdir().unwrap(), &OsDisk as &dyn Disk);
        let [plain, mapped, moved, linked, link] =
            ["a", "b", "c", "d", "e"].map(|it| folder.path().join(it));
        let bytes = vec![7; 1 << 20];
        let outside = [&plain, &mapped, &linked].map(|path| {
            fs::write(path, &bytes).unwrap();
            fs::File::open(path).unwrap()
        });
        let map = disk.map_whole(&mapped).unwrap();
        disk.rename(&mapped, &moved).unwrap();
        fs::hard_link(&linked, link).unwrap();

        [plain, moved, linked].iter().for_each(|path| disk.remove(path).unwrap());
        assert_eq!(outside.map(|file| file.metadata().unwrap().len()), [0, 1 << 20, 1 << 20]);
        assert_eq!(map, bytes);
    }
}
