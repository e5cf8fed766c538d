//! Tierlog's settings: one table, and the ways to set them.
//!
//! `table` defines every setting once. [`Settings::load`] reads flags, the environment and a
//! properties file against it, [`check_topic_setting`] guards what clients ask for, and
//! DescribeConfigs and `docs/settings.md` are printed from it.
//!
//! The crate does no I/O. It is internal to Tierlog and promises no stable API.

mod access;
mod address;
mod broker;
mod cluster;
mod describe;
mod dynamic;
mod error;
mod given;
mod groups;
mod kafka;
mod listeners;
mod log;
#[cfg(test)]
mod manual;
mod number;
mod properties;
mod queues;
mod sasl;
mod shape;
mod sources;
mod strays;
mod table;
mod tls;
mod topic;

pub use access::Access;
pub use address::Address;
pub use broker::{Settings, check_broker_setting};
pub use cluster::Cluster;
pub use describe::{Described, Source, Synonym};
pub use dynamic::{Dynamic, check_dynamic_setting};
pub use error::SettingsError;
pub use groups::{ConsumerGroups, GroupSettings, LagLimits, check_group_setting};
pub use listeners::Listener;
pub use number::{parse_duration, spell};
pub use properties::read_text;
pub use queues::{
    Beginning, DEAD_LETTER_TOPIC_KEY, QueueSettings, ShareGroups, TAKES_DEAD_LETTERS_KEY,
};
pub use sasl::{Issuer, Mechanism, Sasl};
pub use shape::Kind;
pub use sources::Sources;
pub use tls::{ClientCertificates, Pem, Tls};
pub use topic::{
    Overrides, TopicSettings, check_storage_class, check_topic_overrides, check_topic_setting,
    topic_setting_kind,
};
