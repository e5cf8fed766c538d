//! A harness that tests the `tierlog` binary from outside, as a client and an operator see it.
//!
//! It shares no code with the broker, so a mistake made there is not repeated here, but for three
//! messages of share groups, which the differential test also sends to Kafka. It is internal to
//! this workspace, and it panics on whatever it does not expect: a panic is a failed test.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TIERLOG_BIN` | test this binary instead of building one |
//! | `TIERLOG_TEST_BROKER` | send the `wire::` tests to the broker at this `HOST:PORT` |

pub mod batch;
pub mod broker;
pub mod client;
pub mod etcd;
pub mod files;
pub mod group;
pub mod http;
pub mod process;
pub mod proxy;
pub mod request;
pub mod s3;
pub mod samples;
pub mod security;
pub mod target;
pub mod tiering;
pub mod time;
pub mod topic;
pub mod transactor;

/// The names that nearly every test uses.
pub mod prelude {
    pub use std::time::{Duration, Instant};

    pub use bytes::Bytes;
    pub use fastrand::Rng;
    pub use kafka_protocol::ResponseError::{self, *};
    pub use kafka_protocol::messages::*;
    pub use kafka_protocol::protocol::{Request, StrBytes};
    pub use tierlog_protocol::share::{
        DescribeShareGroupOffsetsRequest, ShareAcknowledgeRequest, ShareFetchRequest,
    };

    pub use crate::batch::{Batch, Codec, Producer, Record};
    pub use crate::broker::Broker;
    pub use crate::client::{Answer, Client, batches_of, only, outcome, produced};
    pub use crate::group::{Committed, Consumer, Group, Member, Verdict, Worker};
    pub use crate::request::{self, Settings, text};
    pub use crate::target::Target;
    pub use crate::time::{eventually, now_ms, wait_for, wait_until};
    pub use crate::topic::{Partition, Topic, unique};
    pub use crate::transactor::{
        Dialect,
        Ending::{self, Abort, Commit},
        Transactor,
    };
}
