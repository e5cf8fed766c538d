//! Reads a manifest from the bucket, and keeps a copy of it in the partition's folder.
//!
//! The copy lets a broker start, meter and expire without the bucket. It is derived and never
//! synced: one that is damaged or too old is simply read from the bucket again. It is removed
//! before a commit that replaces segments, since nothing else would show it to be too old.

use std::collections::HashSet;
use std::path::Path;

use futures::{StreamExt, TryStreamExt};
use tierlog_protocol::PartitionId;

use super::manifest::{Head, Page};
use super::{Bucket, Kind, Manifest, Name};
use crate::disk::Disk;
use crate::fault::Fault;
use crate::format::Format;
use crate::meter::Meter;

const COPY: Format = Format { magic: *b"TLMC", version: 1 };
const COPY_FILE: &str = "manifest";
const PAGE_SUFFIX: &str = ".page";
const PARALLEL_GETS: usize = 64;

pub async fn download(
    bucket: &Bucket,
    partition: PartitionId,
    payer: &Meter,
) -> Result<Manifest, Fault> {
    let keys = bucket.list(&Kind::Manifest.prefix(partition), payer).await?;
    let Some(name) = keys.iter().filter_map(|(key, _)| Name::of_key(key)).max() else {
        return Ok(Manifest::default());
    };
    let key = Kind::Manifest.key(partition, name);
    let bytes = bucket.get(&key, None, payer).await?;
    let head = Head::decode(&bytes, &key)?;

    let get_page = async |name| {
        let key = Kind::Page.key(partition, name);
        Page::decode(name, &bucket.get(&key, None, payer).await?, &key)
    };
    let gets: Vec<_> = head.pages.iter().map(|&name| get_page(name)).collect();
    let pages = futures::stream::iter(gets).buffered(PARALLEL_GETS).try_collect().await?;
    Ok(Manifest::assemble(head, bytes.len() as u64, pages))
}

pub fn read_copy(disk: &(dyn Disk + 'static), dir: &Path) -> Result<Manifest, Fault> {
    let path = dir.join(COPY_FILE);
    let (head, head_bytes): (Head, u64) =
        COPY.decode(&mut &disk.read(&path)?[..], path.display())?;
    let read_page = |&name: &Name| {
        let path = dir.join(page_file(name));
        Page::decode(name, &disk.read(&path)?, &path.to_string_lossy())
    };
    let pages = head.pages.iter().map(read_page).collect::<Result<_, _>>()?;
    Ok(Manifest::assemble(head, head_bytes, pages))
}

/// Brings the copy from `previous`, or from nothing usable, up to `manifest`.
pub fn write_copy(
    disk: &(dyn Disk + 'static),
    dir: &Path,
    previous: Option<&Manifest>,
    manifest: &Manifest,
) -> Result<(), Fault> {
    disk.create_dir(dir)?;
    let names = |manifest: &Manifest| manifest.pages().iter().map(|page| page.name).collect();
    let (old, new): (Option<HashSet<_>>, HashSet<_>) = (previous.map(names), names(manifest));
    let is_copied = |name| old.as_ref().is_some_and(|old| old.contains(&name));
    for page in manifest.pages().iter().filter(|page| !is_copied(page.name)) {
        disk.overwrite(&dir.join(page_file(page.name)), &page.encode())?;
    }
    disk.overwrite(&dir.join(COPY_FILE), &COPY.encode(&manifest.head()))?;
    if old.is_some_and(|old| old.is_subset(&new)) {
        return Ok(());
    }
    for file in disk.list(dir)? {
        let name = file.strip_suffix(PAGE_SUFFIX).and_then(Name::of_key);
        if name.is_some_and(|name| !new.contains(&name)) {
            disk.remove(&dir.join(file))?;
        }
    }
    Ok(())
}

pub fn remove_copy(disk: &(dyn Disk + 'static), dir: &Path) -> Result<(), Fault> {
    disk.remove_if_present(&dir.join(COPY_FILE))?;
    Ok(disk.sync_dir(dir)?)
}

fn page_file(name: Name) -> String {
    format!("{name}{PAGE_SUFFIX}")
}
