//! `tierlog serve`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tierlog_settings::{Address, Settings, Sources};
use tierlog_storage::{BucketUrl, SystemClock};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Misuse;
use crate::data_dir::Origin;
use crate::server::Server;

const MAX_FILE_BYTES: u64 = 4 << 20;
const DEFAULT_LOG_FILTER: &str = "warn,tierlog=info";

#[derive(clap::Args)]
#[command(after_help = "Flags beat TIERLOG_* and KAFKA_* variables, which beat the file. \
    TIERLOG_LOG sets what is logged, for example `debug`.

Example: tierlog serve server.properties --data-dir /var/lib/tierlog --bucket s3://logs/prod")]
pub struct Arguments {
    /// A settings file, such as Kafka's server.properties
    file: Option<PathBuf>,
    /// Where the broker keeps its data [default: ./tierlog-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<String>,
    /// The address for Kafka clients [default: 127.0.0.1:9092]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The address that clients are told to use [default: the address that they reached]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// The address for the HTTP API, health checks and metrics [default: 127.0.0.1:9644]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
    /// s3://name/prefix, gs://…, az://… or file:///path [default: a folder in the data directory]
    #[arg(long, value_name = "URL")]
    bucket: Option<String>,
    /// Fill an empty data directory from the bucket, and take that over from the broker that had it
    #[arg(long)]
    restore: bool,
    /// Make a lone broker's data directory the first member of a cluster; needs etcd.endpoints
    #[arg(long, conflicts_with = "restore")]
    adopt: bool,
    /// Any setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let origin = match arguments {
        Arguments { restore: true, .. } => Origin::Restore,
        Arguments { adopt: true, .. } => Origin::Adopt,
        _ => Origin::New,
    };
    let (settings, warnings) = Settings::load(&arguments.sources()?).map_err(misuse)?;
    settings.bucket_url.as_deref().map(str::parse::<BucketUrl>).transpose().map_err(misuse)?;
    start_logging(DEFAULT_LOG_FILTER)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    if settings.default_replication_factor > 1 && settings.cluster.is_none() {
        tracing::warn!(
            "default.replication.factor is above 1 on a single broker, so topics that use it cannot be created"
        );
    }
    raise_descriptor_limit();

    let server = Server::start(settings, origin, Arc::new(SystemClock::default()))?;
    let stop = stop_signal(&server)?;
    let kafka = server.kafka.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    writeln!(std::io::stdout(), "Tierlog is ready: kafka={kafka} http={}", server.http.address)
        .ok();
    server.run_until(stop)
}

pub fn stop_signal(server: &Server) -> Result<impl Future<Output = ()> + use<>> {
    let _runtime = server.enter();
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The value of `listeners` for a flag's address.
pub fn listener(flag: &str, address: &str) -> Result<String, Misuse> {
    let unfit =
        || format!("--{flag} is {address:?}, which is not a HOST:PORT such as 127.0.0.1:9092");
    Address::parse(address.trim())
        .map(|_| format!("PLAINTEXT://{}", address.trim()))
        .ok_or_else(|| misuse(unfit()))
}

impl Arguments {
    fn sources(self) -> Result<Sources, Misuse> {
        let listener =
            |flag, address: Option<String>| address.map(|it| listener(flag, &it)).transpose();
        let named = [
            ("log.dirs", self.data_dir),
            ("listeners", listener("listen", self.listen)?),
            ("advertised.listeners", listener("advertise", self.advertise)?),
            ("http.listen", self.http),
            ("bucket.url", self.bucket),
        ];
        let mut flags: Vec<_> =
            named.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        for setting in &self.set {
            let (key, value) = setting
                .split_once('=')
                .ok_or_else(|| misuse(format!("--set {setting} is not KEY=VALUE")))?;
            flags.push((key.to_owned(), value.to_owned()));
        }
        let file = self.file.map(|path| read(&path).map(|bytes| (path, bytes))).transpose()?;
        Ok(Sources { file, env: environment(), flags })
    }
}

pub fn environment() -> Vec<(String, String)> {
    let text = |(key, value): (OsString, OsString)| {
        Some((key.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

fn read(path: &Path) -> Result<Vec<u8>, Misuse> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(misuse(format!(
            "the settings file {} is larger than {MAX_FILE_BYTES} bytes",
            path.display()
        ))),
        Err(error) => {
            Err(misuse(format!("cannot read the settings file {}: {error}", path.display())))
        }
    }
}

pub fn start_logging(default: &str) -> Result<()> {
    let filter = std::env::var("TIERLOG_LOG").unwrap_or_else(|_| default.into());
    let filter: Targets =
        filter.parse().map_err(|error| misuse(format!("TIERLOG_LOG is {filter:?}: {error}")))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry()
        .with(lines.with_target(false))
        .with(filter)
        .try_init()
        .context("cannot start logging")
}

/// Many systems start a process at 1,024 descriptors, and let it ask for far more.
pub fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}

fn misuse(message: impl ToString) -> Misuse {
    Misuse(message.to_string())
}
