//! The brokers that are compared, and the command that starts each.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::programs;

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
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (first, second) = (bind()?, bind()?);
    Ok([first.local_addr()?, second.local_addr()?])
}
