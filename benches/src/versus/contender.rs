//! The brokers that are compared, and the command that starts each.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::programs;

/// Below those that the kernel hands out, so nobody is given ours while a broker starts.
const PORTS: Range<u16> = 20_000..32_768;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Contender {
    /// Apache Kafka with its defaults, which sync nothing
    Kafka,
    /// Tierlog with write.caching=true, which makes Kafka's promise
    Caching,
    /// Tierlog with its default of syncing before it answers
    Durable,
}

impl Contender {
    /// A command that keeps its data in `folder`, and the address on which it will listen.
    pub fn command(self, folder: &Path) -> Result<(Command, SocketAddr)> {
        match self {
            Self::Kafka => kafka(folder),
            Self::Caching => tierlog(folder, &["log.write.caching=true"]),
            Self::Durable => tierlog(folder, &[]),
        }
    }

    /// What it prints once it serves. An open port would not prove that the port is its own.
    pub fn ready_message(self) -> &'static str {
        match self {
            Self::Kafka => "Kafka Server started",
            Self::Caching | Self::Durable => "Tierlog is ready",
        }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kafka => "Kafka",
            Self::Caching => "Tierlog, `write.caching=true`",
            Self::Durable => "Tierlog, durable",
        })
    }
}

fn kafka(folder: &Path) -> Result<(Command, SocketAddr)> {
    let mut command = Command::new(programs::kafka_server()?);
    let [address, controller] = free_addresses()?;
    command.arg(folder).args([address, controller].map(|address| address.port().to_string()));
    // By default a deleted topic's files stay for a minute, well into the next trial.
    command.args(["log.segment.delete.delay.ms=250", "log.initial.task.delay.ms=250"]);
    Ok((command, address))
}

fn tierlog(folder: &Path, settings: &[&str]) -> Result<(Command, SocketAddr)> {
    let mut command = Command::new(programs::tierlog()?);
    let [address, http] = free_addresses()?;
    // Settings can also come from the environment.
    command.env_clear().arg("serve").arg("--data-dir").arg(folder);
    command.args(["--listen", &address.to_string(), "--http", &http.to_string()]);
    for setting in ["log.remote.storage.enable=false"].iter().chain(settings) {
        command.args(["--set", setting]);
    }
    Ok((command, address))
}

fn free_addresses() -> Result<[SocketAddr; 2]> {
    let ports = fastrand::u16(PORTS)..PORTS.end;
    let addresses = ports.chain(PORTS).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let mut free = addresses.filter(|address| TcpListener::bind(address).is_ok());
    free.next().zip(free.next()).map(Into::into).context("no free port on loopback")
}
