//! The data directory: that it is Tierlog's, that one broker has it, and whose it is.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tierlog_protocol::{ClusterId, NodeId};
use tierlog_storage::format::Format;
use tierlog_storage::{Disk, OsDisk, Storage};
use uuid::Uuid;

const FORMAT: Format = Format { magic: *b"TLID", version: 1 };
const IDENTITY_FILE: &str = "identity";
pub const METADATA_FILE: &str = "metadata.redb";
pub const DEFAULT_BUCKET: &str = "bucket";

/// What a fresh volume, or a first start that was cut short, may hold.
const HARMLESS: [&str; 3] = ["lost+found", ".DS_Store", "identity.new"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub cluster: ClusterId,
    pub node: NodeId,
    pub directory: Uuid,
    /// Whether its metadata is in etcd.
    pub is_member: bool,
    /// `None` until a first start has finished.
    pub bucket: Option<Home>,
    pub origin: Origin,
}

/// How a data directory gets its first contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    New,
    /// From the bucket.
    Restore,
    /// From a lone broker, whose directory becomes a cluster's first.
    Adopt,
}

impl Identity {
    pub fn is_restoring(&self) -> bool {
        self.origin == Origin::Restore && self.bucket.is_none()
    }
}

/// The bucket that was last used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Home {
    pub url: String,
    /// How many came before it.
    pub moves: u32,
}

/// Locked for as long as this lives.
#[derive(Debug)]
pub struct DataDir {
    pub path: PathBuf,
    pub identity: Identity,
    _lock: File,
}

impl DataDir {
    /// Makes the directory if need be. One that is not Tierlog's is refused untouched.
    pub fn open(path: &Path, node: NodeId, origin: Origin) -> Result<Self> {
        let unusable = || format!("cannot use the data directory {}", path.display());
        // It holds tenants' records, and their passwords' salted keys.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(unusable)?;
        let path = path.canonicalize().with_context(unusable)?;
        let lock = File::open(&path).with_context(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("the data directory {} is in use by another broker", path.display())
            }
            locked => locked.with_context(unusable)?,
        }

        let file = path.join(IDENTITY_FILE);
        let identity: Identity = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => adopt(&path, node, origin)?,
            bytes => FORMAT.decode(&mut &bytes.with_context(unusable)?[..], file.display())?,
        };
        let identity = reconcile(&path, identity, origin)?;
        if identity.node != node {
            bail!(
                "node.id is {}, but the data directory {} belongs to node {}",
                node.0,
                path.display(),
                identity.node.0
            );
        }
        Ok(Self { path, identity, _lock: lock })
    }

    pub fn remember(&mut self, bucket: Home) -> Result<()> {
        self.identity.bucket = Some(bucket);
        self.save()
    }

    pub fn save(&self) -> Result<()> {
        write(&self.path, &self.identity)
    }
}

/// Squares what the directory is with how it was asked to start.
fn reconcile(path: &Path, identity: Identity, asked: Origin) -> Result<Identity> {
    match (asked, identity.origin, &identity.bucket) {
        (Origin::New, Origin::Restore, None) => bail!(
            "the restore into {} did not finish: start with --restore again, or empty it",
            path.display()
        ),
        (Origin::Restore, Origin::New | Origin::Adopt, Some(_)) => bail!(
            "--restore needs an empty data directory, and {} holds a broker's data",
            path.display()
        ),
        // It has never served, so nothing in it is worth keeping. It is marked before it is cleared.
        (Origin::Restore, _, None) => {
            let identity = Identity { origin: asked, ..identity };
            write(path, &identity)?;
            Storage::erase(&OsDisk, path)?;
            <dyn Disk>::remove_if_present(&OsDisk, &path.join(METADATA_FILE))?;
            Ok(identity)
        }
        // Its records have gone, so it must not pass for the replica that it was.
        _ if identity.is_member && !Storage::exists(&OsDisk, path)? => {
            let identity = Identity { directory: Uuid::new_v4(), ..identity };
            write(path, &identity).map(|()| identity)
        }
        _ => Ok(identity),
    }
}

fn adopt(path: &Path, node: NodeId, origin: Origin) -> Result<Identity> {
    if origin == Origin::Adopt {
        bail!("--adopt needs a lone broker's data directory, and {} is not one", path.display());
    }
    let is_harmless = |name: &str| {
        HARMLESS.contains(&name) || (origin, name) == (Origin::Restore, DEFAULT_BUCKET)
    };
    if let Some(name) = OsDisk.list(path)?.into_iter().filter(|name| !is_harmless(name)).min() {
        bail!(
            "the data directory {} is not Tierlog's and is not empty (it holds {name:?}): choose another with --data-dir",
            path.display()
        );
    }
    let identity = Identity {
        cluster: ClusterId::random(),
        node,
        directory: Uuid::new_v4(),
        is_member: false,
        bucket: None,
        origin,
    };
    write(path, &identity)?;
    // A parent that cannot be read cannot be synced, and then did not gain this folder just now.
    path.parent().map(|parent| <dyn Disk>::sync_dir(&OsDisk, parent).ok());
    Ok(identity)
}

fn write(path: &Path, identity: &Identity) -> Result<()> {
    Ok(<dyn Disk>::replace(&OsDisk, path, IDENTITY_FILE, &FORMAT.encode(identity))?)
}
