//! A bucket on MinIO, which brokers reach through a [`Proxy`] and tests reach directly.

mod minio;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::runtime::{self, Runtime};

use self::minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY};
use crate::broker::Broker;
use crate::proxy::Proxy;
use crate::request::Settings;
use crate::topic::unique;

const REGION: &str = "us-east-1";
/// A restore or a verification lists each partition, and MinIO takes its time over a listing.
const FEW_PARTITIONS: Settings =
    &[("offsets.topic.num.partitions", "1"), ("transaction.state.log.num.partitions", "1")];

/// In truth a prefix, which the keys of the proxy's requests begin with.
pub struct Bucket {
    pub proxy: Proxy,
    prefix: String,
    direct: PrefixStore<AmazonS3>,
    runtime: Runtime,
    minio: Arc<Minio>,
}

impl Bucket {
    /// An empty bucket, with a proxy of its own.
    pub fn start() -> Self {
        Self::on(Minio::shared(), unique("cluster").to_string())
    }

    /// The same on a server of its own, which keeps its objects in memory.
    pub fn in_memory() -> Self {
        Self::on(Minio::within("/dev/shm".into()), unique("cluster").to_string())
    }

    /// The same bucket behind another proxy, for a broker whose requests fare differently.
    pub fn by_another_proxy(&self) -> Self {
        Self::on(self.minio.clone(), self.prefix.clone())
    }

    fn on(minio: Arc<Minio>, prefix: String) -> Self {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (proxy, direct) = (Proxy::start(minio.address), client(minio.address, &prefix));
        Self { proxy, prefix, direct, runtime, minio }
    }

    /// A broker on this bucket that is ready for clients.
    pub fn broker(&self, settings: Settings) -> Broker {
        let mut broker = self.unstarted_broker(settings);
        broker.boot();
        broker
    }

    /// A broker that has restored this bucket to an empty data directory.
    pub fn restored_broker(&self, settings: Settings) -> Broker {
        let mut broker = self.unstarted_broker(settings);
        broker.boot_with(|command| _ = command.arg("--restore"));
        broker
    }

    pub fn unstarted_broker(&self, settings: Settings) -> Broker {
        let mut broker = Broker::unstarted(&[FEW_PARTITIONS, settings].concat());
        broker.args.push(format!("--bucket={}", self.url()));
        broker.env = self.env();
        broker
    }

    pub fn url(&self) -> String {
        format!("s3://{BUCKET}/{}", self.prefix)
    }

    /// What takes `tierlog` there, through the proxy.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        Self::env_for(self.proxy.address())
    }

    /// The same, past the proxy.
    pub fn direct_env(&self) -> Vec<(&'static str, String)> {
        Self::env_for(self.minio.address)
    }

    pub fn server_pid(&self) -> u32 {
        self.minio.process.id()
    }

    fn env_for(endpoint: SocketAddr) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ("AWS_REGION", REGION.into()),
            ("AWS_ENDPOINT_URL", format!("http://{endpoint}")),
            ("AWS_ALLOW_HTTP", "true".into()),
        ]
    }

    /// An S3 client whose requests pass through the proxy.
    pub fn proxied_client(&self) -> PrefixStore<AmazonS3> {
        client(self.proxy.address(), &self.prefix)
    }

    /// The size of each object in the folder `prefix`, by key.
    pub fn list(&self, prefix: &str) -> BTreeMap<String, u64> {
        let objects = self.direct.list(Some(&prefix.into()));
        let sizes = objects.map_ok(|object| (object.location.into(), object.size));
        self.runtime.block_on(sizes.try_collect()).unwrap()
    }

    pub fn get(&self, key: &str) -> Bytes {
        self.runtime.block_on(async { self.direct.get(&key.into()).await?.bytes().await }).unwrap()
    }

    pub fn put(&self, key: &str, bytes: impl Into<Bytes>) {
        self.runtime.block_on(self.direct.put(&key.into(), bytes.into().into())).unwrap();
    }

    pub fn delete(&self, key: &str) {
        self.runtime.block_on(self.direct.delete(&key.into())).unwrap();
    }
}

/// With static keys and an endpoint, so that it never goes looking for a cloud.
fn client(endpoint: SocketAddr, prefix: &str) -> PrefixStore<AmazonS3> {
    let builder = AmazonS3Builder::new()
        .with_access_key_id(ACCESS_KEY)
        .with_secret_access_key(SECRET_KEY)
        .with_endpoint(format!("http://{endpoint}"))
        .with_allow_http(true)
        .with_region(REGION)
        .with_bucket_name(BUCKET);
    PrefixStore::new(builder.build().unwrap(), prefix)
}
