//! The Kafka API, with one file per request or family of them. Headers and versions are checked
//! here, once.

mod acls;
mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod alter_configs;
mod alter_partition_reassignments;
mod alter_share_group_offsets;
mod api_versions;
mod brokers;
mod clearance;
mod client_quotas;
mod configs;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod create_partitions;
mod create_topics;
mod delete_groups;
mod delete_records;
mod delete_share_group_offsets;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_log_dirs;
mod describe_producers;
mod describe_share_group_offsets;
mod describe_topic_partitions;
mod describe_transactions;
mod elect_leaders;
mod end_txn;
mod features;
mod fetch;
mod find_coordinator;
mod guard;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod join_group;
mod leave_group;
mod list_config_resources;
mod list_groups;
mod list_offsets;
mod list_partition_reassignments;
mod list_transactions;
mod local;
mod login;
#[cfg(test)]
mod manual;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod partition_edits;
mod peer;
mod produce;
mod routes;
mod share_acknowledge;
mod share_fetch;
mod share_group_describe;
mod share_group_heartbeat;
mod share_session;
mod sync_group;
mod throttle;
mod transactional;
mod txn_offset_commit;
mod update_features;
mod user_scram_credentials;
mod wire;
mod write_txn_markers;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;
use tierlog_protocol::ErrorCode;
use tierlog_protocol::frame::{self, FrameError, Heading};
use tierlog_protocol::guard::DecodeError;
use tierlog_protocol::outbox::EncodeError;
use tokio::time::Instant;

use crate::audit::Actor;
use crate::broker::Broker;
use crate::memory::Loan;
use crate::partitions::Catalog;
use crate::refusal::Refusal;
pub use api_versions::refuse_handshake;
pub use local::{Local, Relayed};
pub use login::Session;
pub use peer::Peer;
pub use produce::Producing;
pub use routes::{Flow, ROUTES, Route};
use throttle::Tab;
pub use transactional::Enlist;

/// Why a connection ends. Kafka's protocol has no way to answer any of these.
#[derive(Debug, thiserror::Error)]
pub enum Hangup {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("version {version} of API {api_key} is not served")]
    Unsupported { api_key: i16, version: i16 },
    #[error("a request that may wait has {bytes} bytes, over the limit of {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// Closing makes the client refresh its metadata.
    #[error("a produce request with acks=0 failed: {0}")]
    Unacknowledged(Refusal),
    #[error("the request {0} came before a login, and this listener needs SASL")]
    NotLoggedIn(&'static str),
    #[error("the login failed: {0}")]
    Login(ErrorCode),
    #[error("the login has expired, and was not repeated")]
    Expired,
}

/// One request's circumstances.
pub struct Call<'a> {
    pub broker: &'a Broker,
    pub peer: &'a Peer,
    pub route: &'static Route,
    pub version: i16,
    pub correlation_id: i32,
    /// A slice of the frame, and not necessarily UTF-8.
    pub client_id: Bytes,
    pub received: Instant,
    /// As it was when the request was received.
    pub catalog: Arc<Catalog>,
    pub tab: Tab,
    /// Memory that the response holds until it is sent.
    pub loan: OnceLock<Loan>,
}

impl<'a> Call<'a> {
    fn new(
        broker: &'a Broker,
        peer: &'a Peer,
        route: &'static Route,
        version: i16,
        correlation_id: i32,
        client_id: Bytes,
    ) -> Self {
        let (received, catalog) = (Instant::now(), broker.partitions.catalog());
        let (tab, loan) = (Tab::open(&catalog, peer, &client_id), OnceLock::new());
        Self {
            broker,
            peer,
            route,
            version,
            correlation_id,
            client_id,
            received,
            catalog,
            tab,
            loan,
        }
    }

    pub fn actor(&self) -> Actor {
        self.peer.actor(&self.client_id)
    }
}

pub enum Admitted<'a> {
    Call(Call<'a>, Bytes),
    /// An ApiVersions of a version that we lack, which is the one such request that gets an answer.
    NewerHandshake {
        correlation_id: i32,
    },
}

/// Reads a frame's header and finds its route.
pub fn admit<'a>(
    broker: &'a Broker,
    peer: &'a Peer,
    mut frame: Bytes,
) -> Result<Admitted<'a>, Hangup> {
    let Heading { api_key, version, correlation_id } = Heading::take(&mut frame)?;
    let Some(route) =
        ROUTES.iter().find(|route| route.key == api_key && route.versions.contains(&version))
    else {
        let is_handshake = api_key == ApiKey::ApiVersions as i16;
        return is_handshake
            .then_some(Admitted::NewerHandshake { correlation_id })
            .ok_or(Hangup::Unsupported { api_key, version });
    };
    let client_id = frame::take_client_id(&mut frame, (route.header_version)(version) >= 2)?;
    let call = Call::new(broker, peer, route, version, correlation_id, client_id);
    Ok(Admitted::Call(call, frame))
}
