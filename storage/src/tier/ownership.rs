//! Whose bucket it is: the cluster's by its marker, and one generation's by the owner objects.
//!
//! A restore creates `owner/<generation>` before it reads anything. A broker confirms that no later
//! one exists after each commit and before each delete. So whatever an old broker deletes, it had
//! already made garbage in a manifest that the new one went on to read.

use std::sync::atomic::Ordering;

use object_store::Error;
use tierlog_protocol::{ClusterId, Generation};

use super::Bucket;
use super::explain::{failed, fault};
use crate::fault::Fault;
use crate::format::Format;
use crate::meter::Meter;

const MARKER: Format = Format { magic: *b"TLBK", version: 1 };
const OWNER: Format = Format { magic: *b"TLOW", version: 1 };
const OWNERS: &str = "owner";

#[derive(Clone, Copy, Debug)]
pub struct Marker {
    pub cluster: ClusterId,
    /// Each move to another bucket adds a marker there, which the bucket left behind then lacks.
    pub moves: u32,
    pub generation: Generation,
}

impl Marker {
    /// Of a cluster's first bucket.
    pub fn first(cluster: ClusterId) -> Self {
        Self { cluster, moves: 0, generation: Generation::FIRST }
    }

    pub(super) fn key(self) -> String {
        marker_key(self.moves)
    }
}

fn marker_key(moves: u32) -> String {
    if moves == 0 { "marker".into() } else { format!("marker-{moves}") }
}

#[derive(Debug, thiserror::Error)]
pub enum MarkerError {
    #[error("it holds the data of another Tierlog cluster, {0}")]
    Foreign(ClusterId),
    #[error("it lacks this data directory's marker")]
    Missing,
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// Shows that no later generation had the bucket when it was asked.
#[derive(Clone, Copy, Debug)]
pub struct Owned(());

impl Bucket {
    /// Puts the marker in a bucket that is new, or that is a copy of the one before it.
    pub async fn claim(&self, payer: &Meter) -> Result<(), MarkerError> {
        if let Some(moves) = self.marker.moves.checked_sub(1) {
            self.find(moves, payer).await?;
        }
        let (key, contents) = (self.marker.key(), MARKER.encode(&self.marker.cluster));
        match self.put(None, &key, &[contents.into()], payer).await {
            Ok(()) | Err(Error::AlreadyExists { .. }) => self.check_marker(payer).await,
            Err(error) => Err(failed("write", &key, &error).into()),
        }
    }

    /// Checks that the bucket is this cluster's, and this generation's.
    pub async fn check_marker(&self, payer: &Meter) -> Result<(), MarkerError> {
        self.find(self.marker.moves, payer).await?;
        self.require_no_successor(payer).await?;
        self.marker_seen.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub async fn confirm(&self, payer: &Meter) -> Result<Owned, Fault> {
        self.require_marker(payer).await?;
        self.require_no_successor(payer).await.map(Owned)
    }

    /// Becomes the bucket of whichever cluster and generation last had it. Writes nothing.
    pub async fn discover(&mut self, payer: &Meter) -> Result<Marker, MarkerError> {
        let cluster = self.read_marker(0, payer).await?.ok_or(MarkerError::Missing)?;
        self.marker = Marker::first(cluster);
        while self.read_marker(self.marker.moves + 1, payer).await?.is_some() {
            self.marker.moves += 1;
        }
        self.marker_seen.store(true, Ordering::Relaxed);
        let owners = self.list(OWNERS, payer).await?;
        let generation = |key: &str| Generation::new(key.rsplit('/').next()?.parse().ok()?);
        let latest = owners.iter().filter_map(|(key, _)| generation(key)).max();
        self.marker.generation = latest.unwrap_or(Generation::FIRST);
        Ok(self.marker)
    }

    /// Begins the next generation. `run` tells this attempt from any other that is made at once.
    pub async fn take_over(&mut self, run: u64, payer: &Meter) -> Result<Marker, Fault> {
        let spent = || fault("write", OWNERS, "it has been restored as often as it can be");
        let generation = self.marker.generation.next().ok_or_else(spent)?;
        let key = format!("{OWNERS}/{}", generation.get());
        self.create(&key, &[OWNER.encode(&run).into()], payer).await?;
        self.marker.generation = generation;
        Ok(self.marker)
    }

    /// The bytes of the markers and the owner objects.
    pub(super) async fn ownership_bytes(&self, payer: &Meter) -> Result<u64, Fault> {
        let Marker { cluster, moves, generation } = self.marker;
        let owners = match generation {
            Generation::FIRST => Vec::new(),
            _ => self.list(OWNERS, payer).await?,
        };
        let markers = MARKER.encode(&cluster).len() as u64 * (u64::from(moves) + 1);
        Ok(markers + owners.iter().map(|(_, size)| size).sum::<u64>())
    }

    async fn require_no_successor(&self, payer: &Meter) -> Result<(), Fault> {
        let key = format!("{OWNERS}/{}", self.marker.generation.get() + 1);
        match self.fetch(&key, None, payer).await {
            Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(failed("read", &key, &error)),
            Ok(_) => {
                self.deposed.set(()).ok();
                Err(Fault::Deposed)
            }
        }
    }

    async fn find(&self, moves: u32, payer: &Meter) -> Result<(), MarkerError> {
        match self.read_marker(moves, payer).await?.ok_or(MarkerError::Missing)? {
            owner if owner == self.marker.cluster => Ok(()),
            owner => Err(MarkerError::Foreign(owner)),
        }
    }

    async fn read_marker(&self, moves: u32, payer: &Meter) -> Result<Option<ClusterId>, Fault> {
        let key = marker_key(moves);
        match self.fetch(&key, None, payer).await {
            Ok(contents) => MARKER.decode(&mut &contents[..], "the bucket's marker").map(Some),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(failed("read", &key, &error)),
        }
    }
}
