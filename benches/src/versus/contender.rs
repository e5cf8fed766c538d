//! The brokers that are compared, and the command that starts each.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::{fmt, iter};

use anyhow::{Context, Result, bail};

use super::programs;

/// Below those that the kernel hands out, so nobody is given ours while a broker starts.
const PORTS: Range<u16> = 20_000..32_768;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Contender {
    /// Apache Kafka with its defaults, which sync nothing
    Kafka,
    /// Apache Kafka with log.flush.interval.messages=1, in the headline's produce workloads
    KafkaFlush,
    /// Tierlog with write.caching=true, which makes Kafka's promise
    Caching,
    /// Tierlog with its default of syncing before it answers
    Durable,
    /// The same with tiering to MinIO
    Minio,
    /// The same with tiering to a folder
    Folder,
    /// No broker, but a bare copy from sockets to files or from maps to sockets
    Bare,
}

/// Where a broker listens.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub kafka: SocketAddr,
    /// Tierlog's HTTP, or Kafka's controller.
    pub other: SocketAddr,
}

impl Contender {
    pub fn is_kafka(self) -> bool {
        matches!(self, Self::Kafka | Self::KafkaFlush)
    }

    /// A command that keeps its data in `folder`.
    pub fn command(self, folder: &Path, at: Addresses, settings: &[&str]) -> Result<Command> {
        let own: &[_] = match self {
            Self::Kafka | Self::Minio | Self::Folder => &[],
            Self::KafkaFlush => &["log.flush.interval.messages=1"],
            Self::Caching => &["log.remote.storage.enable=false", "log.write.caching=true"],
            Self::Durable => &["log.remote.storage.enable=false"],
            Self::Bare => bail!("a bare copy is no broker"),
        };
        // Otherwise Kafka's consumer would begin with a pause of 3 s.
        let settings = own.iter().chain(settings).chain(&["group.initial.rebalance.delay.ms=0"]);
        if self.is_kafka() {
            let mut command = Command::new(programs::kafka_server()?);
            command.arg(folder).args([at.kafka, at.other].map(|it| it.port().to_string()));
            // By default a deleted topic's files stay for a minute, well into the next trial.
            command.args(["log.segment.delete.delay.ms=100", "log.initial.task.delay.ms=100"]);
            command.args(settings);
            return Ok(command);
        }
        let mut command = Command::new(programs::tierlog()?);
        // Settings can also come from the environment.
        command.env_clear().arg("serve").arg("--data-dir").arg(folder);
        command.args(["--listen", &at.kafka.to_string(), "--http", &at.other.to_string()]);
        command.args(settings.map(|setting| format!("--set={setting}")));
        Ok(command)
    }

    /// What it prints once it serves. An open port would not prove that the port is its own.
    pub fn ready_message(self) -> &'static str {
        if self.is_kafka() { "Kafka Server started" } else { "Tierlog is ready" }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kafka => "Kafka",
            Self::KafkaFlush => "Kafka, `log.flush.interval.messages=1`",
            Self::Caching => "Tierlog, `write.caching=true`",
            Self::Durable => "Tierlog, durable",
            Self::Minio => "Durable, tiering to MinIO",
            Self::Folder => "Durable, tiering to a folder",
            Self::Bare => "A bare copy",
        })
    }
}

impl Addresses {
    /// No port is in two of them.
    pub fn free<const N: usize>() -> Result<[Self; N]> {
        let first = fastrand::u16(PORTS);
        let ports = (first..PORTS.end).chain(PORTS.start..first);
        let addresses = ports.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let mut free = addresses.filter(|address| TcpListener::bind(address).is_ok());
        let pairs = iter::from_fn(|| Some(Self { kafka: free.next()?, other: free.next()? }));
        Vec::from_iter(pairs.take(N)).try_into().ok().context("no free port on loopback")
    }
}
