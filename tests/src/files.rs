//! Looks at, and damages, a broker's files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Every file below `dir`, sorted. A running broker may remove one, or `dir` itself, at any time.
pub fn below(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { below(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn with_extension(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = below(dir);
    files.retain(|path| path.extension().is_some_and(|found| found == extension));
    files
}

pub fn total_bytes(dir: &Path) -> u64 {
    below(dir).iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
}

/// The length and checksum of every file below `dir`.
pub fn fingerprint(dir: &Path) -> BTreeMap<PathBuf, (usize, u32)> {
    let measure = |path: PathBuf| {
        let bytes = fs::read(&path).unwrap();
        (path, (bytes.len(), crc32c::crc32c(&bytes)))
    };
    below(dir).into_iter().map(measure).collect()
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}
