//! Calls to the object store: each has a deadline, goes on someone's bill, and reaches only a bucket
//! that bears this cluster's marker.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    Attribute, Error, GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutOptions,
};
use tierlog_protocol::PartitionId;
use tokio::runtime::Handle;
use tokio::sync::SetOnce;

use super::counting::{DELETE, GET, LIST, PAYER, PUT};
use super::explain::{failed, fault, is_past_the_end};
use super::patience::Patience;
use super::{BucketUrl, Environment, Marker, MarkerError, Owned, SetupError, StorageClass};
use crate::fault::{Fault, blocking};
use crate::meter::{Meter, Requests};

/// A call may take this long, plus a second for each [`MIN_BYTES_PER_SECOND`] that it moves.
const BASE_DEADLINE: Duration = Duration::from_secs(20);
const MIN_BYTES_PER_SECOND: u64 = 256 << 10;
/// A body of up to this size fits a socket's buffers, so it is sent before any answer can come.
const ALWAYS_HEARD_BYTES: u64 = 16 << 10;
const PARALLEL_DELETES: usize = 16;

#[derive(Debug)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    url: BucketUrl,
    pub(super) marker: Marker,
    pub(super) marker_seen: AtomicBool,
    pub(super) deposed: SetOnce<()>,
    patience: Patience,
    /// Where transfers run, so that one which hangs takes no thread from other work.
    runtime: Handle,
}

impl Bucket {
    /// Sends nothing.
    pub fn open(
        url: BucketUrl,
        env: &Environment,
        marker: Marker,
        runtime: Handle,
    ) -> Result<Self, SetupError> {
        Ok(Self::over(url.connect(env)?, url, marker, runtime))
    }

    pub(crate) fn over(
        store: Arc<dyn ObjectStore>,
        url: BucketUrl,
        marker: Marker,
        runtime: Handle,
    ) -> Self {
        Self {
            store,
            url,
            marker,
            marker_seen: AtomicBool::new(false),
            deposed: SetOnce::new(),
            patience: Patience::default(),
            runtime,
        }
    }

    pub fn url(&self) -> &BucketUrl {
        &self.url
    }

    /// From now on, a call that fails for a cause that may pass is repeated for this long.
    pub fn set_patience(&self, patience: Duration) {
        self.patience.set(patience);
    }

    /// Returns when a later generation is seen to have the bucket.
    pub(crate) async fn deposed(&self) {
        self.deposed.wait().await;
    }

    /// Writes a new object. Repeating the call with the same bytes is safe.
    pub(crate) async fn create(
        &self,
        key: &str,
        parts: &[Bytes],
        payer: &Meter,
    ) -> Result<(), Fault> {
        self.create_in(None, key, parts, payer).await
    }

    /// As [`Self::create`], in `class` instead of the bucket's default.
    pub(crate) async fn create_in(
        &self,
        class: Option<StorageClass>,
        key: &str,
        parts: &[Bytes],
        payer: &Meter,
    ) -> Result<(), Fault> {
        self.require_marker(payer).await?;
        match self.put(class, key, parts, payer).await {
            // An earlier try may have landed unheard.
            Err(Error::AlreadyExists { .. }) => (self.holds(key, parts, payer).await?)
                .then_some(())
                .ok_or_else(|| fault("write", key, "another broker has written it")),
            // A store may say so before it has read the body, and hang up. Then that is never heard.
            Err(Error::Generic { .. })
                if ALWAYS_HEARD_BYTES < total_bytes(parts)
                    && !matches!(self.url, BucketUrl::Folder(_))
                    && matches!(self.holds(key, parts, payer).await, Ok(true)) =>
            {
                Ok(())
            }
            put => put.map_err(|error| failed("write", key, &error)),
        }
    }

    /// The last part holds the checksums of the rest.
    async fn holds(&self, key: &str, parts: &[Bytes], payer: &Meter) -> Result<bool, Fault> {
        let (last, size) = (parts.last().cloned().unwrap_or_default(), total_bytes(parts));
        Ok(self.get(key, Some(size - last.len() as u64..size), payer).await? == last)
    }

    /// For a person who looks at one object, under any prefix and at nobody's expense.
    pub async fn peek(&self, key: &str) -> Result<Bytes, Fault> {
        let payer = Meter::detached(Arc::new(crate::SystemClock::default()));
        self.fetch(key, None, &payer).await.map_err(|error| failed("read", key, &error))
    }

    pub(crate) async fn get(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        payer: &Meter,
    ) -> Result<Bytes, Fault> {
        self.require_marker(payer).await?;
        self.fetch(key, range, payer).await.map_err(|error| match error {
            Error::NotFound { .. } => Fault::damaged(key, "it is missing"),
            error if is_past_the_end(&error) => Fault::damaged(key, "it is cut short"),
            error => failed("read", key, &error),
        })
    }

    /// The keys beneath `prefix` with their sizes, in no order.
    pub(crate) async fn list(
        &self,
        prefix: &str,
        payer: &Meter,
    ) -> Result<Vec<(String, u64)>, Fault> {
        self.gather(prefix, payer, |keys: &mut Vec<_>, key, size| keys.push((key, size))).await
    }

    /// The bytes of every object that belongs to none of `partitions`.
    pub async fn bytes_beside(
        &self,
        partitions: impl Iterator<Item = PartitionId>,
        payer: &Meter,
    ) -> Result<u64, Fault> {
        let prefixes: HashSet<_> = partitions.map(super::partition_prefix).collect();
        let add = |bytes: &mut u64, key: String, size| {
            let is_theirs = key.rsplitn(3, '/').nth(2).is_some_and(|it| prefixes.contains(it));
            *bytes += if is_theirs { 0 } else { size };
        };
        self.gather("", payer, add).await
    }

    /// Folds a listing's keys and sizes into one value.
    async fn gather<T: Default>(
        &self,
        prefix: &str,
        payer: &Meter,
        add: impl Fn(&mut T, String, u64),
    ) -> Result<T, Fault> {
        self.require_marker(payer).await?;
        let attempt = || async {
            let mut objects = self.store.list(Some(&Path::from(prefix)));
            let (mut gathered, mut kind) = (T::default(), LIST);
            // Each key has its own deadline, so that a long listing may take long.
            while let Some(object) = self.send(kind, 0, payer, objects.try_next()).await? {
                add(&mut gathered, object.location.into(), object.size);
                kind = Requests::default();
            }
            Ok(gathered)
        };
        self.patience.insist(attempt).await.map_err(|error| failed("list", prefix, &error))
    }

    /// Succeeds for keys that are already gone.
    pub(crate) async fn delete(
        &self,
        _: Owned,
        keys: Vec<String>,
        payer: &Meter,
    ) -> Result<(), Fault> {
        self.require_marker(payer).await?;
        let delete = async |key: String| {
            let path = Path::from(&*key);
            let delete = || self.send(DELETE, 0, payer, self.store.delete(&path));
            match self.patience.insist(delete).await {
                Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
                Err(error) => Err(failed("delete", &key, &error)),
            }
        };
        let deletes: Vec<_> = keys.into_iter().map(delete).collect();
        futures::stream::iter(deletes).buffer_unordered(PARALLEL_DELETES).try_collect().await
    }

    pub(crate) async fn delete_under(&self, prefix: &str, payer: &Meter) -> Result<(), Fault> {
        let keys = self.list(prefix, payer).await?.into_iter().map(|(key, _)| key).collect();
        let owned = self.confirm(payer).await?;
        self.delete(owned, keys, payer).await?;
        self.delete_drafts(owned, prefix).await
    }

    /// A PUT to a folder that is cut short leaves a file `<name>#<number>`, which no listing shows.
    /// Call only while nothing is being put beneath `prefix`.
    pub(crate) async fn delete_drafts(&self, _: Owned, prefix: &str) -> Result<(), Fault> {
        let BucketUrl::Folder(root) = &self.url else { return Ok(()) };
        let dir = root.join(prefix);
        blocking(move || Ok(remove_drafts(&dir)?)).await
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.runtime
    }

    /// A folder is checked at every call: were it unmounted, writes would fill its mount point.
    pub(super) async fn require_marker(&self, payer: &Meter) -> Result<(), Fault> {
        let checked = match &self.url {
            _ if self.deposed.initialized() => return Err(Fault::Deposed),
            _ if !self.marker_seen.load(Ordering::Relaxed) => self.check_marker(payer).await,
            BucketUrl::Folder(_) => {
                let (key, uncounted) = (Path::from(self.marker.key()), Requests::default());
                let found = self.send(uncounted, 0, payer, self.store.head(&key)).await;
                found.map(drop).map_err(|error| failed("find", key.as_ref(), &error).into())
            }
            _ => Ok(()),
        };
        checked.map_err(|error| match error {
            MarkerError::Fault(fault) => fault,
            other => fault("find", &self.marker.key(), other),
        })
    }

    pub(super) async fn put(
        &self,
        class: Option<StorageClass>,
        key: &str,
        parts: &[Bytes],
        payer: &Meter,
    ) -> Result<(), Error> {
        let (path, payload) = (Path::from(key), || parts.iter().cloned().collect());
        let attributes = class.iter().map(|class| (Attribute::StorageClass, class.0)).collect();
        let options = PutOptions { attributes, ..PutMode::Create.into() };
        let put = || self.store.put_opts(&path, payload(), options.clone());
        self.patience.insist(|| self.send(PUT, total_bytes(parts), payer, put())).await.map(drop)
    }

    pub(super) async fn fetch(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        payer: &Meter,
    ) -> Result<Bytes, Error> {
        let size = range.as_ref().map_or(0, |range| range.end - range.start);
        let (path, options) = (Path::from(key), GetOptions::new().with_range(range));
        let get = || async { self.store.get_opts(&path, options.clone()).await?.bytes().await };
        self.patience.insist(|| self.send(GET, size, payer, get())).await
    }

    async fn send<T>(
        &self,
        kind: Requests,
        size: u64,
        payer: &Meter,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        // A folder has no HTTP requests to count, so each call stands for one.
        if matches!(self.url, BucketUrl::Folder(_)) {
            payer.requested(kind);
        }
        let deadline = BASE_DEADLINE + Duration::from_secs(size / MIN_BYTES_PER_SECOND);
        let answer = tokio::time::timeout(deadline, PAYER.scope(payer.clone(), call)).await;
        answer.map_err(|_| Error::Generic {
            store: "bucket",
            source: format!("no answer in {deadline:?}").into(),
        })?
    }
}

fn total_bytes(parts: &[Bytes]) -> u64 {
    parts.iter().map(|part| part.len() as u64).sum()
}

/// Also removes the folders that this leaves empty.
fn remove_drafts(dir: &std::path::Path) -> std::io::Result<()> {
    for entry in std::fs::read_dir(dir).into_iter().flatten() {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_drafts(&entry.path())?;
        } else if entry.file_name().to_string_lossy().contains('#') {
            crate::disk::removal::remove(&entry.path())?;
        }
    }
    std::fs::remove_dir(dir).ok();
    Ok(())
}
