//! A blocking Kafka client that speaks any version, pipelines, and never retries.

mod admin;
pub mod connection;
mod log;
mod transaction;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};
use kafka_protocol::protocol::Request;
use rustls::ClientConfig;

use self::connection::{Closed, Connection};
pub use self::log::{batches_of, produced};
use crate::security::Login;

/// What a broker said: a value, or an error code.
pub type Answer<T = ()> = Result<T, ResponseError>;

pub fn outcome(error_code: i16) -> Answer {
    ResponseError::try_from_code(error_code).map_or(Ok(()), Err)
}

#[derive(Debug)]
pub struct Client {
    address: String,
    connection: Connection,
    advertised: BTreeMap<i16, RangeInclusive<i16>>,
    pinned: BTreeMap<i16, i16>,
    sent: i32,
    tls: Option<Arc<ClientConfig>>,
    pub(crate) login: Option<Login>,
}

/// A request whose answer has not been read.
#[derive(Debug)]
#[must_use = "answers must be received, in order"]
pub struct Pending<R> {
    version: i16,
    correlation_id: i32,
    request: PhantomData<R>,
}

impl Client {
    pub fn connect(address: &str) -> Self {
        Self::open(address, None)
    }

    pub fn connect_tls(address: &str, config: Arc<ClientConfig>) -> Self {
        Self::open(address, Some(config))
    }

    fn open(address: &str, tls: Option<Arc<ClientConfig>>) -> Self {
        let with_tls = |config| Connection::open_tls(address, config);
        let mut client = Self {
            address: address.into(),
            connection: tls.clone().map_or_else(|| Connection::open(address), with_tls),
            tls,
            login: None,
            advertised: BTreeMap::new(),
            pinned: BTreeMap::new(),
            sent: 0,
        };
        let apis = client.call_at(0, &ApiVersionsRequest::default()).api_keys;
        client.advertised =
            apis.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect();
        client
    }

    /// A second connection to the same broker, with the same login and the same versions pinned.
    pub fn another(&self) -> Self {
        let mut client = Self::open(&self.address, self.tls.clone());
        self.login.iter().for_each(|login| _ = client.log_in(login).unwrap());
        Self { pinned: self.pinned.clone(), ..client }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// The broker's range of versions for each API key.
    pub fn advertised(&self) -> &BTreeMap<i16, RangeInclusive<i16>> {
        &self.advertised
    }

    /// The versions of `R` that both sides speak. Never empty.
    pub fn versions<R: Request>(&self) -> RangeInclusive<i16> {
        let theirs = self.advertised.get(&R::KEY);
        let theirs = theirs.unwrap_or_else(|| panic!("{:?} is not advertised", api::<R>()));
        let shared = R::VERSIONS.min.max(*theirs.start())..=R::VERSIONS.max.min(*theirs.end());
        assert!(!shared.is_empty(), "no shared version of {:?}", api::<R>());
        shared
    }

    /// The version at which `R` is sent: the pinned one, or else the newest.
    pub fn version<R: Request>(&self) -> i16 {
        self.pinned.get(&R::KEY).copied().unwrap_or_else(|| *self.versions::<R>().end())
    }

    pub fn pin<R: Request>(&mut self, version: i16) {
        self.pin_key(R::KEY, version);
    }

    pub fn pin_key(&mut self, key: i16, version: i16) {
        self.pinned.insert(key, version);
    }

    /// Runs `check` with `R` pinned to each version in turn.
    pub fn at_each_version<R: Request>(&mut self, mut check: impl FnMut(&mut Self, i16)) {
        for version in self.versions::<R>() {
            println!("{:?} v{version}", api::<R>());
            self.pin::<R>(version);
            check(self, version);
        }
    }

    pub fn call<R: Request>(&mut self, request: &R) -> R::Response {
        self.call_at(self.version::<R>(), request)
    }

    pub fn call_at<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        let pending = self.send_at(version, request);
        self.receive(pending)
    }

    pub fn send<R: Request>(&mut self, request: &R) -> Pending<R> {
        self.send_at(self.version::<R>(), request)
    }

    pub fn send_at<R: Request>(&mut self, version: i16, request: &R) -> Pending<R> {
        self.sent += 1;
        let frame = connection::encode(request, version, self.sent);
        self.connection.write_frame(&frame).expect("an open connection");
        Pending { version, correlation_id: self.sent, request: PhantomData }
    }

    pub fn receive<R: Request>(&mut self, pending: Pending<R>) -> R::Response {
        let response = self.try_receive(pending);
        response.unwrap_or_else(|Closed| panic!("{:?} closed the connection", api::<R>()))
    }

    pub fn try_receive<R: Request>(&mut self, pending: Pending<R>) -> Result<R::Response, Closed> {
        let frame = self.connection.read_frame()?;
        Ok(connection::decode::<R>(frame, pending.version, pending.correlation_id))
    }
}

fn api<R: Request>() -> ApiKey {
    ApiKey::try_from(R::KEY).unwrap()
}

/// The entry of a response to a request that had just one.
#[track_caller]
pub fn only<T>(mut entries: Vec<T>) -> T {
    assert_eq!(entries.len(), 1, "one entry for the one item asked");
    entries.remove(0)
}
