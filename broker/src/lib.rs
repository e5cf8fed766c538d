//! Tierlog: a Kafka-compatible log broker that tiers to object storage and meters retention.
//!
//! Programs use Tierlog through the Kafka protocol, the command line, the settings and the HTTP
//! API. The one public Rust API is [`TestBroker`], which starts a broker inside a test. Every other
//! Rust item is internal, and may change in any release.

#![deny(clippy::unwrap_used, clippy::panic)]

mod access;
mod api;
mod audit;
mod billing;
mod broker;
mod calibration;
#[doc(hidden)]
pub mod cli;
mod cluster;
mod coordinators;
mod data_dir;
mod demo;
mod fetch_sessions;
mod http;
mod internal;
mod lag;
mod lane;
mod memory;
mod metadata;
mod metrics;
mod net;
mod own_records;
mod partitions;
mod peers;
mod progress;
mod queues;
mod reaper;
mod records;
mod refusal;
#[doc(hidden)]
pub mod rehearsal;
mod replication;
mod server;
mod test_broker;
mod tiering;

pub use test_broker::{StartError, TestBroker};
