//! A disk in memory that, when its power is cut, drops or tears whatever was not synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use tierlog_protocol::Moment;

use super::{BLOCK_BYTES, Disk, File, Map, Open, Stat};

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct SimulatedDisk(Arc<Mutex<Machine>>);

#[derive(Debug, Default)]
pub struct Machine {
    names: Versions<BTreeMap<PathBuf, Node>>,
    files: Vec<Versions<Vec<u8>>>,
    /// The files that a read would have to wait for.
    uncached: BTreeSet<usize>,
    /// What a failed sync left in the cache alone, until it is written again.
    abandoned: BTreeMap<usize, Range<usize>>,
    /// The power fails during the change after this many more.
    pub fuse: Option<u32>,
    pub off: bool,
    /// What the file system says that it has left, if not plenty.
    pub free: Option<u64>,
    /// The next write stops half-way with this error.
    pub failing_write: Option<ErrorKind>,
    /// The next sync fails, as it does when the kernel has given up on the dirty pages.
    pub failing_sync: bool,
    /// Syncs of the files that end in this do nothing.
    pub ignored_syncs: Option<&'static str>,
}

#[derive(Debug, Default)]
struct Versions<T> {
    cached: T,
    durable: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Node {
    Dir,
    File(usize),
}

impl SimulatedDisk {
    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock()
    }

    /// Reads or damages a file's bytes, both in the cache and on the platter.
    pub fn edit<T>(&self, path: &Path, edit: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut machine = self.machine();
        let Node::File(number) = machine.names.cached[path] else { panic!("{path:?} is a folder") };
        let file = &mut machine.files[number];
        let result = edit(&mut file.cached);
        file.durable = file.cached.clone();
        result
    }

    /// Only the process died: the page cache is as it left it.
    pub fn restart(&self) {
        let mut machine = self.machine();
        (machine.off, machine.fuse) = (false, None);
    }

    /// Each unsynced name, length and sector survives or not, whatever happens to the others.
    pub fn cut_power(&self, random: &mut Rng) {
        self.restart();
        let Machine { names, files, abandoned, .. } = &mut *self.machine();
        for (number, range) in std::mem::take(abandoned) {
            blank(&mut files[number].cached, range);
        }
        let paths: BTreeSet<_> = names.cached.keys().chain(names.durable.keys()).cloned().collect();
        let mut survivors = BTreeMap::new();
        for path in paths {
            let node =
                if random.bool() { names.cached.get(&path) } else { names.durable.get(&path) };
            let parent = path.parent().filter(|parent| parent.parent().is_some());
            if let Some(&node) =
                node.filter(|_| parent.is_none_or(|parent| survivors.contains_key(parent)))
            {
                survivors.insert(path, node);
            }
        }
        *names = Versions { cached: survivors.clone(), durable: survivors };
        files
            .iter_mut()
            .filter(|file| file.cached != file.durable)
            .for_each(|file| tear(file, random));
    }
}

fn blank(file: &mut [u8], range: Range<usize>) {
    file.iter_mut().take(range.end).skip(range.start).for_each(|byte| *byte = 0);
}

fn tear(Versions { cached, durable }: &mut Versions<Vec<u8>>, random: &mut Rng) {
    let (shorter, longer) = (cached.len().min(durable.len()), cached.len().max(durable.len()));
    let lengths = [shorter, longer, random.usize(shorter..=longer)];
    durable.resize(lengths[random.usize(..3)], 0);
    let odds = [0.0, 0.5, 0.9, 1.0][random.usize(..4)];
    for (old, new) in durable.chunks_mut(SECTOR_BYTES).zip(cached.chunks(SECTOR_BYTES)) {
        let length = old.len().min(new.len());
        if random.f64() < odds {
            old[..length].copy_from_slice(&new[..length]);
        }
    }
    cached.clone_from(durable);
}

impl Machine {
    /// What all files hold.
    pub fn bytes(&self) -> u64 {
        let size = |node: &Node| match *node {
            Node::File(number) => self.files[number].cached.len() as u64,
            Node::Dir => 0,
        };
        self.names.cached.values().map(size).sum()
    }

    /// Call before each change.
    pub fn spend(&mut self) -> io::Result<()> {
        self.off |= self.fuse == Some(0);
        self.fuse = self.fuse.map(|fuse| fuse.saturating_sub(1));
        if self.off { Err(io::Error::other("the power is off")) } else { Ok(()) }
    }

    fn node(&self, path: &Path) -> io::Result<Node> {
        let root = path.parent().is_none().then_some(Node::Dir);
        root.or(self.names.cached.get(path).copied()).ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn sync_names(&mut self, dir: &Path) {
        let Versions { cached, durable } = &mut self.names;
        durable.retain(|path, _| path.parent() != Some(dir));
        durable.extend(
            cached
                .iter()
                .filter(|(path, _)| path.parent() == Some(dir))
                .map(|(path, &node)| (path.clone(), node)),
        );
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        self.spend()?;
        self.node(path.parent().unwrap())?;
        self.names.cached.insert(path.into(), node);
        Ok(())
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, how: Open) -> io::Result<Arc<dyn File>> {
        let mut machine = self.machine();
        if matches!(how, Open::Create | Open::Direct { .. }) && machine.node(path).is_err() {
            let number = machine.files.len();
            machine.add(path, Node::File(number))?;
            machine.files.push(Versions::default());
        }
        let number = if let Node::File(number) = machine.node(path)? { number } else { usize::MAX };
        Ok(Arc::new(Handle { disk: self.clone(), path: path.into(), number, how, capacity: 0 }))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        machine.spend()?;
        machine.names.cached.remove(path).map(drop).ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        let node = machine.node(from)?;
        machine.add(to, node)?;
        // A rename is atomic, so the old name never survives beside the new one.
        machine.names.cached.remove(from);
        machine.names.durable.remove(from);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let machine = self.machine();
        let children = machine.names.cached.keys().filter(|path| path.parent() == Some(dir));
        Ok(children.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect())
    }

    fn sizes(&self, dir: &Path) -> io::Result<Vec<(String, u64)>> {
        let names = self.list(dir)?;
        let machine = self.machine();
        let size = |name: &str| match machine.node(&dir.join(name)) {
            Ok(Node::File(number)) => machine.files[number].cached.len() as u64,
            _ => 0,
        };
        Ok(names.iter().map(|name| (name.clone(), size(name))).collect())
    }

    fn free(&self, _: &Path) -> io::Result<u64> {
        Ok(self.machine().free.unwrap_or(1 << 40))
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        machine.node(dir).map(drop).or_else(|_| machine.add(dir, Node::Dir))
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        machine.spend()?;
        machine.names.cached.retain(|path, _| !path.starts_with(dir));
        Ok(())
    }
}

/// An open file, and also a map of it.
#[derive(Clone, Debug)]
struct Handle {
    disk: SimulatedDisk,
    path: PathBuf,
    number: usize,
    how: Open,
    capacity: usize,
}

impl File for Handle {
    fn stat(&self) -> io::Result<Stat> {
        Ok(Stat {
            length: self.disk.machine().files[self.number].cached.len() as u64,
            modified: Moment::MAX,
        })
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let machine = self.disk.machine();
        let mut rest =
            machine.files[self.number].cached.get(position as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    fn write_at(&self, parts: [&[u8]; 2], position: u64) -> io::Result<()> {
        let (mut bytes, position) = (parts.concat(), position as usize);
        if let Open::Direct { reserve } = self.how {
            assert!(
                [parts[0].as_ptr().addr(), bytes.len(), position]
                    .iter()
                    .all(|number| number % BLOCK_BYTES == 0)
            );
            assert!(position + bytes.len() <= reserve as usize);
        }
        let mut machine = self.disk.machine();
        let was_off = machine.off;
        let outcome = machine
            .spend()
            .and_then(|()| machine.failing_write.take().map_or(Ok(()), |kind| Err(kind.into())));
        if outcome.is_err() {
            bytes.truncate(if was_off { 0 } else { bytes.len() / 2 });
        }
        if let Some(range) =
            machine.abandoned.get_mut(&self.number).filter(|it| position <= it.start)
        {
            range.start = range.start.max(position + bytes.len());
        }
        if !bytes.is_empty() {
            let file = &mut machine.files[self.number].cached;
            file.extend_from_slice(&vec![0; (position + bytes.len()).saturating_sub(file.len())]);
            file[position..][..bytes.len()].copy_from_slice(&bytes);
        }
        outcome
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let mut machine = self.disk.machine();
        machine.spend()?;
        machine.files[self.number].cached.resize(length as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.disk.machine();
        machine.spend()?;
        if std::mem::take(&mut machine.failing_sync) {
            let unsynced =
                machine.files.get(self.number).map(|it| it.durable.len()..it.cached.len());
            machine.abandoned.extend(unsynced.map(|range| (self.number, range)));
            return Err(io::Error::other("the sync failed"));
        }
        if self.how == Open::Folder {
            machine.sync_names(&self.path);
        } else if machine
            .ignored_syncs
            .is_none_or(|ending| !self.path.to_string_lossy().ends_with(ending))
        {
            let abandoned = machine.abandoned.get(&self.number).cloned().unwrap_or_default();
            let file = &mut machine.files[self.number];
            file.durable.clone_from(&file.cached);
            blank(&mut file.durable, abandoned);
        }
        Ok(())
    }

    /// A power cut already keeps any part of what is unsynced.
    fn write_back(&self) {}

    fn write_file_system(&self) {}

    fn uncache(&self) {
        self.disk.machine().uncached.insert(self.number);
    }

    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Map>> {
        Ok(Arc::new(Self { capacity, ..self.clone() }))
    }
}

impl Map for Handle {
    fn capacity(&self) -> usize {
        self.capacity
    }

    /// Panics where a real map would raise a signal.
    fn bytes(self: Arc<Self>, range: Range<usize>) -> Bytes {
        assert!(range.end <= self.capacity);
        Bytes::copy_from_slice(&self.disk.machine().files[self.number].cached[range])
    }

    fn is_resident(&self, _: Range<usize>) -> bool {
        !self.disk.machine().uncached.contains(&self.number)
    }

    fn load(&self, _: Range<usize>) -> io::Result<()> {
        self.disk.machine().uncached.remove(&self.number);
        Ok(())
    }
}
