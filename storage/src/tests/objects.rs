//! A bucket in memory that shares the simulated disk's power supply, and can be made to fail.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use fastrand::Rng;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;

use crate::disk::simulated::SimulatedDisk;

#[derive(Clone, Debug)]
pub struct Unreliable {
    pub objects: Arc<InMemory>,
    pub disk: SimulatedDisk,
    /// While this is set, some requests never arrive and some replies are lost.
    pub weather: Arc<Mutex<Option<Rng>>>,
}

impl Unreliable {
    /// A change can fail before it is made, or after.
    async fn change<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        self.pass()?;
        let reply = change.await;
        self.pass().and(reply)
    }

    fn pass(&self) -> Result<()> {
        let is_lost = self.weather.lock().as_mut().is_some_and(|random| random.u8(..12) == 0);
        let passed = self.disk.machine().spend().is_ok() && !is_lost;
        passed.then_some(()).ok_or(Error::Generic { store: "test", source: "lost".into() })
    }
}

impl fmt::Display for Unreliable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an unreliable bucket")
    }
}

#[async_trait]
impl ObjectStore for Unreliable {
    async fn put_opts(&self, key: &Path, body: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.change(self.objects.put_opts(key, body, how)).await
    }

    async fn get_opts(&self, key: &Path, how: GetOptions) -> Result<GetResult> {
        self.objects.get_opts(key, how).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |key: Path| {
            let store = store.clone();
            async move { store.change(store.objects.delete(&key)).await.map(|()| key) }
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.objects.list(prefix)
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("Tierlog lists whole prefixes")
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("Tierlog puts each object in one request")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("Tierlog copies no object")
    }
}
