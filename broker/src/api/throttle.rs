//! Holds a request to its client's quotas.
//!
//! As in Kafka, a request is answered at once with the time that its client must then wait, and its
//! connection is not read for that long.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kafka_protocol::messages;
use tierlog_access::MAX_NAME_BYTES;
use tierlog_access::quota::{Allowances, Kind, Quota};
use tierlog_protocol::ErrorCode;

use super::{Call, Peer};
use crate::broker::Intent;
use crate::partitions::Catalog;
use crate::refusal::Refusal;

/// The quotas that apply to one request, and the wait that it has run up.
#[derive(Debug, Default)]
pub struct Tab {
    quotas: Vec<Quota>,
    wait_micros: AtomicU64,
}

impl Tab {
    pub fn open(catalog: &Catalog, peer: &Peer, client_id: &[u8]) -> Self {
        let quotas = &catalog.image.access.quotas;
        if quotas.count() == 0 {
            return Self::default();
        }
        // One byte more than any quota's name has, so that a longer id cannot pass for one.
        let client_id =
            String::from_utf8_lossy(&client_id[..client_id.len().min(MAX_NAME_BYTES + 1)]);
        Self { quotas: quotas.resolve(peer.principal().name(), &client_id), ..Self::default() }
    }

    pub fn wait(&self) -> Duration {
        Duration::from_micros(self.wait_micros.load(Ordering::Relaxed))
    }

    pub fn throttle_time_ms(&self) -> i32 {
        self.wait().as_millis() as i32
    }

    /// The most bytes that one response should carry: a second's worth.
    pub fn portion(&self, kind: Kind) -> usize {
        self.quota(kind).map_or(usize::MAX, |quota| quota.rate as usize)
    }

    fn quota(&self, kind: Kind) -> Option<&Quota> {
        self.quotas.iter().find(|quota| quota.kind == kind)
    }
}

impl Call<'_> {
    pub fn charge(&self, kind: Kind, amount: f64) {
        let Some(quota) = self.tab.quota(kind) else { return };
        let wait = self.broker.access.allowances.lock().charge(Instant::now(), quota, amount);
        self.tab.wait_micros.fetch_max(wait.as_micros() as u64, Ordering::Relaxed);
        if wait == Allowances::MAX_WAIT {
            self.peer.is_paced.store(false, Ordering::Relaxed);
        }
    }

    /// A new connection waits for its holder's debts, or else reconnecting would shed them.
    pub async fn pay_up(&self, kinds: &[Kind]) {
        if self.tab.quotas.is_empty() || self.peer.is_paced.swap(true, Ordering::Relaxed) {
            return;
        }
        let owed = || {
            let tab = Tab::open(&self.broker.partitions.catalog(), self.peer, &self.client_id);
            let quotas = kinds.iter().chain([&Kind::RequestTime]).filter_map(|&it| tab.quota(it));
            let mut allowances = self.broker.access.allowances.lock();
            quotas.map(|it| allowances.charge(Instant::now(), it, 0.0)).max().unwrap_or_default()
        };
        // The holder's other connections keep a little debt going, which is not this one's to await.
        while let Some(wait) = Some(owed()).filter(|wait| !wait.is_zero()) {
            tokio::time::sleep(wait).await;
            if wait < Allowances::MAX_WAIT {
                return;
            }
        }
    }

    /// Charges the time that `work` keeps a thread busy, and not the time that it waits.
    pub async fn timed<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut busy) = (pin!(work), Duration::ZERO);
        let is_timed = self.tab.quota(Kind::RequestTime).is_some();
        let timing = poll_fn(|context| {
            let began = is_timed.then(Instant::now);
            let polled = work.as_mut().poll(context);
            busy += began.map_or(Duration::ZERO, |began| began.elapsed());
            polled
        });
        let outcome = timing.await;
        self.charge_time(busy);
        outcome
    }

    pub fn charge_time(&self, busy: Duration) {
        self.charge(Kind::RequestTime, busy.as_secs_f64() * 100.0);
    }

    pub fn charge_mutations(&self, intent: Intent, partitions: usize) {
        if intent == Intent::Apply {
            self.charge(Kind::Mutation, partitions as f64);
        }
    }

    /// A client that knows this error (KIP-599) is refused while it is in debt. Others only wait.
    pub fn require_room_to_mutate(&self, knows_the_error: bool) -> Result<(), Refusal> {
        let Some(quota) = self.tab.quota(Kind::Mutation).filter(|_| knows_the_error) else {
            return Ok(());
        };
        if self.broker.access.allowances.lock().charge(Instant::now(), quota, 0.0).is_zero() {
            return Ok(());
        }
        self.charge(Kind::Mutation, 0.0);
        let message =
            "Partitions are being created or deleted faster than controller_mutation_rate.";
        Err(Refusal::new(ErrorCode::ThrottlingQuotaExceeded, message))
    }
}

pub trait Throttled {
    fn tell_wait(&mut self, _millis: i32) {}
}

/// It has no field for that.
impl Throttled for messages::WriteTxnMarkersResponse {}

macro_rules! throttled {
    ($($response:ident)+) => {$(
        impl Throttled for messages::$response {
            fn tell_wait(&mut self, millis: i32) {
                self.throttle_time_ms = millis;
            }
        }
    )+};
}

throttled! {
    AddOffsetsToTxnResponse AddPartitionsToTxnResponse AlterClientQuotasResponse
    AlterConfigsResponse AlterPartitionReassignmentsResponse AlterUserScramCredentialsResponse
    ApiVersionsResponse ConsumerGroupDescribeResponse ConsumerGroupHeartbeatResponse
    CreateAclsResponse CreatePartitionsResponse CreateTopicsResponse DeleteAclsResponse
    DeleteGroupsResponse DeleteRecordsResponse DeleteTopicsResponse DescribeAclsResponse
    DescribeClientQuotasResponse DescribeClusterResponse DescribeConfigsResponse
    DescribeGroupsResponse DescribeLogDirsResponse DescribeProducersResponse
    DescribeTopicPartitionsResponse DescribeTransactionsResponse
    DescribeUserScramCredentialsResponse ElectLeadersResponse EndTxnResponse FetchResponse
    FindCoordinatorResponse HeartbeatResponse IncrementalAlterConfigsResponse InitProducerIdResponse
    JoinGroupResponse LeaveGroupResponse ListConfigResourcesResponse ListGroupsResponse
    ListOffsetsResponse ListPartitionReassignmentsResponse ListTransactionsResponse MetadataResponse
    OffsetCommitResponse OffsetDeleteResponse OffsetFetchResponse OffsetForLeaderEpochResponse
    SyncGroupResponse TxnOffsetCommitResponse UpdateFeaturesResponse
}
