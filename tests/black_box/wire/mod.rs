//! What any Kafka broker does. These tests pass on Apache Kafka too; the crate's README says how.
//!
//! They may share a broker, so each uses names of its own and none restarts or reconfigures it.

mod compaction;
mod compression;
mod configs;
mod consumer_group_admin;
mod consumer_groups;
mod epochs;
mod fetch;
mod fetch_sessions;
mod group_admin;
mod group_offsets;
mod handshake;
mod idempotence;
mod inventory;
mod list_offsets;
mod membership;
mod metadata;
mod produce;
mod rebalance;
mod retention;
mod static_members;
mod timestamps;
mod topics;
mod transaction_admin;
mod transaction_fencing;
mod transaction_offsets;
mod transactions;
mod validation;
