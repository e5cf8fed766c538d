//! The flags that the runs of `tierlog bench` share, and their limits.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::value_parser;
use tierlog_load::Batch;

use crate::cli::Misuse;
use crate::cli::output::Format;

pub const MAX_CONNECTIONS: u32 = 10_000;
const MAX_DURATION: Duration = Duration::from_hours(1);
const MAX_BATCH: ByteSize = ByteSize::mib(16);
/// A batch for each partition is encoded beforehand.
const MAX_PREBUILT: ByteSize = ByteSize::gib(1);
const MAX_BYTES: ByteSize = ByteSize::tib(1);
/// More than a record takes beside its value.
const RECORD_OVERHEAD: u64 = 16;

#[derive(clap::Args)]
pub struct Target {
    /// Any broker of the cluster, on a listener without TLS or SASL
    #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
    pub bootstrap: String,
    /// Of the topic that the run creates and deletes; at most 100,000
    #[arg(long, default_value_t = 1, value_parser = value_parser!(i32).range(1..=100_000))]
    pub partitions: i32,
    /// Of each partition
    #[arg(long, default_value_t = 1, value_parser = value_parser!(i16).range(1..))]
    pub replicas: i16,
    /// A setting of the topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub topic_setting: Vec<(String, String)>,
    /// Connections, among which the partitions are dealt out; at most 10,000
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=MAX_CONNECTIONS as i64))]
    pub connections: u32,
    /// Report the CPU time of this process, which runs on this machine
    #[arg(long)]
    pub pid: Option<u32>,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Records {
    /// The size of a record's value; a batch may take 16 MiB
    #[arg(long, value_name = "SIZE", default_value = "1KiB")]
    record_size: ByteSize,
    #[arg(long, value_name = "COUNT", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    records_per_batch: u32,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Codec::None)]
    codec: Codec,
    /// One byte in this many of a value is random; at most 100 [default: 4 with a codec, else 1]
    #[arg(long, value_parser = value_parser!(u32).range(1..=100))]
    ratio: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Codec {
    None,
    Lz4,
    Zstd,
}

#[derive(clap::Args)]
pub struct Time {
    /// How long to go on; at most 1h
    #[arg(long, default_value = "10s", value_parser = duration)]
    pub duration: Duration,
}

impl Records {
    pub fn batch(&self, copies: i32) -> Result<Batch> {
        let Self { record_size, records_per_batch: count, .. } = *self;
        let size =
            record_size.as_u64().saturating_add(RECORD_OVERHEAD).saturating_mul(count.into());
        ensure!(
            size <= MAX_BATCH.as_u64(),
            Misuse(format!(
                "--records-per-batch and --record-size make a batch of over {MAX_BATCH}"
            ))
        );
        let (codec, ratio) = match self.codec {
            Codec::None => (tierlog_load::Codec::None, 1),
            Codec::Lz4 => (tierlog_load::Codec::Lz4, 4),
            Codec::Zstd => (tierlog_load::Codec::Zstd, 4),
        };
        let ratio = self.ratio.unwrap_or(ratio);
        let batch = Batch::compressed(count, record_size.as_u64() as usize, codec, ratio)?;
        ensure!(
            batch.size() as u64 * copies as u64 <= MAX_PREBUILT.as_u64(),
            Misuse(format!(
                "{copies} batches, one for each partition or transactional producer, take over \
                {MAX_PREBUILT}"
            ))
        );
        Ok(batch)
    }
}

pub fn bytes(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<ByteSize>()?.as_u64();
    let fits = (1..=MAX_BYTES.as_u64()).contains(&bytes);
    fits.then_some(bytes).ok_or(format!("it must be from 1 B to {MAX_BYTES}"))
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let fits = (Duration::from_millis(1)..=MAX_DURATION).contains(&duration);
    fits.then_some(duration).ok_or("it must be from 1ms to 1h".into())
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("it is not KEY=VALUE")
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let is_one = |(host, port): (&str, &str)| {
        !host.is_empty() && !host.contains([',', '/']) && port.parse::<u16>().is_ok()
    };
    let address = text.rsplit_once(':').is_some_and(is_one).then(|| text.into());
    address.ok_or("it is not one HOST:PORT such as 127.0.0.1:9092")
}
