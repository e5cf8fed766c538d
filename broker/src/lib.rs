//! Tierlog: a Kafka-compatible log broker that tiers to object storage and meters retention.
//!
//! Programs use Tierlog through the Kafka protocol, the command line, the settings and the HTTP
//! API. Every Rust item here is internal, and may change in any release.

#![deny(clippy::unwrap_used, clippy::panic)]

mod api;
mod billing;
mod broker;
#[doc(hidden)]
pub mod cli;
mod coordinators;
mod data_dir;
mod http;
mod internal;
mod metadata;
mod metrics;
mod net;
mod partitions;
mod reaper;
mod refusal;
mod server;
