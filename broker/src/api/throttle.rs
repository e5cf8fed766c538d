//! Holds a request to its client's quotas.
//!
//! As in Kafka, a request is answered at once with the time that its client must then wait, and its
//! connection is not read for that long.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kafka_protocol::messages::{self, ApiKey};
use tierlog_access::MAX_NAME_BYTES;
use tierlog_access::quota::{Allowances, Kind, Quota};
use tierlog_protocol::{ErrorCode, share};
use tokio::sync::MutexGuard;
use tokio::time::sleep;

use super::{Call, Peer};
use crate::broker::Intent;
use crate::partitions::Catalog;
use crate::refusal::Refusal;

/// A debt is paid only afterwards, so one change must not be able to fill the broker.
const MAX_ADDED_UNDER_QUOTA: usize = 10_000;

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
            self.peer.paced.fetch_and(!(1 << kind as u8), Ordering::Relaxed);
        }
    }

    /// A new connection waits for its holder's debts, or else reconnecting would shed them.
    pub async fn pay_up(&self, kinds: &[Kind]) {
        // ApiVersions comes before a login, and so before the holder is known.
        if self.tab.quotas.is_empty() || self.route.key == ApiKey::ApiVersions as i16 {
            return;
        }
        for &kind in kinds.iter().chain([&Kind::RequestTime]) {
            let bit = 1 << kind as u8;
            let mut is_paced = self.peer.paced.fetch_or(bit, Ordering::Relaxed) & bit != 0;
            while !is_paced {
                let wait = self.owed(kind);
                if !wait.is_zero() {
                    sleep(wait).await;
                }
                // The holder's other connections keep a little debt going, which is not this one's.
                is_paced = wait < Allowances::MAX_WAIT;
            }
        }
    }

    /// By the quotas of now, so that lifting one ends a long wait.
    fn owed(&self, kind: Kind) -> Duration {
        let tab = Tab::open(&self.broker.partitions.catalog(), self.peer, &self.client_id);
        let charge =
            |quota| self.broker.access.allowances.lock().charge(Instant::now(), quota, 0.0);
        tab.quota(kind).map(charge).unwrap_or_default()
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

    /// To be held until the change is charged, so that many connections cannot all find no debt.
    /// A client that does not know how to be refused (KIP-599) first waits for what it owes.
    pub async fn turn_to_mutate(&self, may_refuse: bool) -> Option<MutexGuard<'_, ()>> {
        self.tab.quota(Kind::Mutation)?;
        loop {
            let turn = self.broker.access.mutating.lock().await;
            let wait = self.owed(Kind::Mutation);
            if may_refuse || wait.is_zero() {
                return Some(turn);
            }
            drop(turn);
            sleep(wait).await;
        }
    }

    /// For a change that adds this many partitions, or none.
    pub fn require_room_to_mutate(&self, intent: Intent, added: usize) -> Result<(), Refusal> {
        if self.tab.quota(Kind::Mutation).is_none() {
            return Ok(());
        }
        if added > MAX_ADDED_UNDER_QUOTA {
            let message = format!(
                "A client with a controller_mutation_rate may add at most {MAX_ADDED_UNDER_QUOTA} \
                partitions at once."
            );
            return Err(Refusal::new(ErrorCode::PolicyViolation, message));
        }
        if intent != Intent::Apply || self.owed(Kind::Mutation).is_zero() {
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
    ($module:ident: $($response:ident)+) => {$(
        impl Throttled for $module::$response {
            fn tell_wait(&mut self, millis: i32) {
                self.throttle_time_ms = millis;
            }
        }
    )+};
}

throttled! { share: DescribeShareGroupOffsetsResponse ShareAcknowledgeResponse ShareFetchResponse }

throttled! {
    messages:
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
    AlterShareGroupOffsetsResponse DeleteShareGroupOffsetsResponse ShareGroupDescribeResponse
    ShareGroupHeartbeatResponse
}
