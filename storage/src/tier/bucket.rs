//! Calls to the object store: each has a deadline, goes on someone's bill, and reaches only a bucket
//! that bears this cluster's marker.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectStore, ObjectStoreExt, PutMode};

use tokio::runtime::Handle;

use super::counting::{DELETE, GET, LIST, PAYER, PUT};
use super::explain::{failed, fault};
use super::marker::{MARKER, Marker, MarkerError};
use super::{BucketUrl, SetupError};
use crate::fault::Fault;

use crate::meter::{Meter, Requests};

/// A call may take this long, plus a second for each [`MIN_BYTES_PER_SECOND`] that it moves.
const BASE_DEADLINE: Duration = Duration::from_secs(20);
const MIN_BYTES_PER_SECOND: u64 = 256 << 10;
const PARALLEL_DELETES: usize = 16;

#[derive(Debug)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    url: BucketUrl,
    marker: Marker,
    marker_seen: AtomicBool,
    /// Where transfers run, so that one which hangs takes no thread from other work.
    runtime: Handle,
}

impl Bucket {
    /// Sends nothing. `env` gives the `AWS_*` variables.
    pub fn open(
        url: BucketUrl,
        env: impl Fn(&str) -> Option<String>,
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
        Self { store, url, marker, marker_seen: AtomicBool::new(false), runtime }
    }

    pub fn url(&self) -> &BucketUrl {
        &self.url
    }

    /// Puts the marker in a bucket that is new, or that is a copy of the one before it.
    pub async fn claim(&self, payer: &Meter) -> Result<(), MarkerError> {
        if let Some(moves) = self.marker.moves.checked_sub(1) {
            self.find(Marker { moves, ..self.marker }, payer).await?;
        }
        let (key, contents) = (self.marker.key(), MARKER.encode(&self.marker.cluster));
        let path = Path::from(&*key);
        match self
            .send(
                PUT,
                0,
                payer,
                self.store.put_opts(&path, contents.into(), PutMode::Create.into()),
            )
            .await
        {
            Ok(_) | Err(Error::AlreadyExists { .. }) => self.check_marker(payer).await,
            Err(error) => Err(failed("write", &key, &error).into()),
        }
    }

    pub async fn check_marker(&self, payer: &Meter) -> Result<(), MarkerError> {
        self.find(self.marker, payer)
            .await
            .inspect(|()| self.marker_seen.store(true, Ordering::Relaxed))
    }

    async fn find(&self, marker: Marker, payer: &Meter) -> Result<(), MarkerError> {
        let key = marker.key();
        let contents = match self.fetch(&key, None, payer).await {
            Err(Error::NotFound { .. }) => return Err(MarkerError::Missing),
            contents => contents.map_err(|error| failed("read", &key, &error))?,
        };
        match MARKER.decode(&mut &contents[..], "the bucket's marker")? {
            owner if owner == marker.cluster => Ok(()),
            owner => Err(MarkerError::Foreign(owner)),
        }
    }

    /// Writes a new object. Repeating the call with the same bytes is safe.
    pub(crate) async fn create(
        &self,
        key: &str,
        parts: &[Bytes],
        payer: &Meter,
    ) -> Result<(), Fault> {
        self.require_marker(payer).await?;
        let (path, size) = (Path::from(key), parts.iter().map(|part| part.len() as u64).sum());
        let put =
            self.store.put_opts(&path, parts.iter().cloned().collect(), PutMode::Create.into());
        match self.send(PUT, size, payer, put).await {
            // An earlier try may have landed unheard. The last part holds the checksums of the rest.
            Err(Error::AlreadyExists { .. }) => {
                let last = parts.last().cloned().unwrap_or_default();
                let found = self.get(key, Some(size - last.len() as u64..size), payer).await?;
                (found == last)
                    .then_some(())
                    .ok_or_else(|| fault("write", key, "another broker has written it"))
            }
            put => put.map(drop).map_err(|error| failed("write", key, &error)),
        }
    }

    pub(crate) async fn get(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        payer: &Meter,
    ) -> Result<Bytes, Fault> {
        self.require_marker(payer).await?;
        self.fetch(key, range, payer).await.map_err(|error| failed("read", key, &error))
    }

    /// The keys beneath `prefix`, in no order.
    pub(crate) async fn list(&self, prefix: &str, payer: &Meter) -> Result<Vec<String>, Fault> {
        self.require_marker(payer).await?;
        let mut objects = self
            .store
            .list(Some(&Path::from(prefix)))
            .map_ok(|object| String::from(object.location));
        let (mut keys, mut kind) = (Vec::new(), LIST);
        // Each key has its own deadline, so that a long listing may take long.
        while let Some(key) = self
            .send(kind, 0, payer, objects.try_next())
            .await
            .map_err(|error| failed("list", prefix, &error))?
        {
            keys.push(key);
            kind = Requests::default();
        }
        Ok(keys)
    }

    /// Succeeds for keys that are already gone.
    pub(crate) async fn delete(&self, keys: Vec<String>, payer: &Meter) -> Result<(), Fault> {
        self.require_marker(payer).await?;
        let delete = async |key: String| match self
            .send(DELETE, 0, payer, self.store.delete(&Path::from(&*key)))
            .await
        {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(failed("delete", &key, &error)),
        };
        let deletes: Vec<_> = keys.into_iter().map(delete).collect();
        futures::stream::iter(deletes).buffer_unordered(PARALLEL_DELETES).try_collect().await
    }

    pub(crate) async fn delete_under(&self, prefix: &str, payer: &Meter) -> Result<(), Fault> {
        self.delete(self.list(prefix, payer).await?, payer).await
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.runtime
    }

    /// A folder is checked at every call: were it unmounted, writes would fill its mount point.
    async fn require_marker(&self, payer: &Meter) -> Result<(), Fault> {
        let checked = match &self.url {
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

    async fn fetch(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        payer: &Meter,
    ) -> Result<Bytes, Error> {
        let size = range.as_ref().map_or(0, |range| range.end - range.start);
        let options = GetOptions::new().with_range(range);
        self.send(GET, size, payer, async {
            self.store.get_opts(&Path::from(key), options).await?.bytes().await
        })
        .await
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
