//! `tierlog dump`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use bytes::Bytes;
use serde::Serialize;
use tierlog_billing::csv::optional;
use tierlog_billing::invalid;
use tierlog_billing::text::time;
use tierlog_protocol::ClusterId;
use tierlog_protocol::batch::{self, Batch};
use tierlog_storage::inspect::{self, Contents, Listed, Run};
use tierlog_storage::{Bucket, BucketUrl, Environment, Marker};
use tokio::runtime::Runtime;

use super::output::{self, Column, Format};
use super::records::Printer;
use super::{Misuse, client};
use crate::records::Record;

/// More than any segment, with its footer.
const MAX_FILE_BYTES: u64 = 5 << 30;
const RECORDS_AT_ONCE: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "It needs no broker, and checks each batch that it shows.

Examples:
  tierlog dump tierlog-data/logs/*-0/00000000000000000000.log --records
  tierlog dump s3://logs/prod/topics/<topic id>/0/segments/0000000000-000000000000")]
pub struct Arguments {
    /// A .log or .index file, or the path or URL of a segment, manifest or page in the bucket
    source: String,
    /// Show each record, and not each batch
    #[arg(long)]
    records: bool,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct BatchRow {
    position: usize,
    first_offset: i64,
    last_offset: i64,
    records: u32,
    bytes: usize,
    max_timestamp: String,
    compression: String,
    leader_epoch: Option<i32>,
    producer_id: Option<i64>,
    sequence: Option<i32>,
    kind: String,
}

#[derive(Serialize)]
struct SegmentRow {
    start_offset: i64,
    end_offset: i64,
    bytes: usize,
    first_append: String,
    last_append: String,
    compacted: bool,
    object: Option<String>,
    position: Option<u64>,
}

const BATCHES: &[Column<BatchRow>] = &[
    ("position", |it| it.position.to_string()),
    ("first_offset", |it| it.first_offset.to_string()),
    ("last_offset", |it| it.last_offset.to_string()),
    ("records", |it| it.records.to_string()),
    ("bytes", |it| it.bytes.to_string()),
    ("max_timestamp", |it| it.max_timestamp.clone()),
    ("compression", |it| it.compression.clone()),
    ("leader_epoch", |it| optional(it.leader_epoch)),
    ("producer_id", |it| optional(it.producer_id)),
    ("sequence", |it| optional(it.sequence)),
    ("kind", |it| it.kind.clone()),
];

const SEGMENTS: &[Column<SegmentRow>] = &[
    ("start_offset", |it| it.start_offset.to_string()),
    ("end_offset", |it| it.end_offset.to_string()),
    ("bytes", |it| it.bytes.to_string()),
    ("first_append", |it| it.first_append.clone()),
    ("last_append", |it| it.last_append.clone()),
    ("compacted", |it| it.compacted.to_string()),
    ("object", |it| optional(it.object.as_ref())),
    ("position", |it| optional(it.position)),
];

pub fn run(Arguments { source, records, format }: Arguments) -> Result<()> {
    let bytes = if source.contains("://") { download(&source)? } else { read(Path::new(&source))? };
    match inspect::inspect(bytes, &source)? {
        Contents::Listing { .. } if records => {
            invalid!("{source} lists segments, and has no records")
        }
        Contents::Listing { pages, segments } => {
            pages
                .iter()
                .for_each(|it| output::note(format_args!("Earlier ones are in pages/{it}.")));
            output::list(format, SEGMENTS, &Vec::from_iter(segments.into_iter().map(segment_row)))
        }
        Contents::Batches(runs) if records => print_records(&runs, partition_in(&source), format),
        Contents::Batches(runs) => {
            let mut rows = Vec::new();
            let walked = walk(&runs, |position, batch| {
                rows.push(batch_row(position, batch));
                Ok(())
            });
            if walked.is_ok() || !rows.is_empty() {
                output::list(format, BATCHES, &rows)?;
            }
            walked
        }
    }
}

/// Visits each batch up to the first that is damaged.
fn walk(runs: &[Run], mut visit: impl FnMut(usize, Batch<'_>) -> Result<()>) -> Result<()> {
    for Run { position, bytes } in runs {
        let mut position = *position;
        for batch in batch::split(bytes) {
            let batch = match batch.and_then(|it| it.verify().map(|()| it)) {
                Ok(batch) => batch,
                Err(cause) if position == 0 => {
                    bail!("it is no segment, or begins with damage: {cause}")
                }
                Err(cause) => bail!("it is damaged at byte {position}: {cause}"),
            };
            visit(position, batch)?;
            position += batch.header.size();
        }
    }
    Ok(())
}

fn print_records(runs: &[Run], partition: u32, format: Format) -> Result<()> {
    let (mut printer, mut records) = (Printer::new(format, false), Vec::new());
    walk(runs, |_, batch| {
        let failure = batch.find_map(|record| {
            records.extend((!batch.header.is_control()).then(|| Record::of(partition, record)));
            let is_full = records.len() == RECORDS_AT_ONCE;
            is_full.then(|| printer.print(&std::mem::take(&mut records)))?.err()
        });
        failure?.map_or_else(|| printer.print(&std::mem::take(&mut records)), Err)
    })
}

fn batch_row(position: usize, batch: Batch<'_>) -> BatchRow {
    let (header, marker) = (batch.header, batch.marker());
    let data = if header.is_transactional() { "transactional" } else { "data" };
    BatchRow {
        position,
        first_offset: header.base_offset().get(),
        last_offset: header.end_offset().get() - 1,
        records: header.record_count(),
        bytes: header.size(),
        max_timestamp: time::format(header.max_timestamp()),
        compression: header.codec().map_or("unknown".into(), |it| format!("{it:?}").to_lowercase()),
        leader_epoch: header.leader_epoch().map(|it| it.get()),
        producer_id: marker
            .map(|it| it.producer)
            .or(header.producer().map(|it| it.id))
            .map(|it| it.0),
        sequence: header.producer().map(|it| it.first.0).filter(|it| *it >= 0),
        kind: marker.map_or(data.into(), |it| format!("{:?}", it.outcome).to_lowercase()),
    }
}

fn segment_row(Listed { summary, object }: Listed) -> SegmentRow {
    let (object, position) = object.unzip();
    SegmentRow {
        start_offset: summary.base().get(),
        end_offset: summary.end.offset.get(),
        bytes: summary.size(),
        first_append: time::format(summary.first_append),
        last_append: time::format(summary.last_append),
        compacted: summary.cleaned.is_some(),
        object,
        position,
    }
}

/// A segment does not say, but its folder does: `<topic id>-3` on disk, and `3/segments` in the bucket.
fn partition_in(source: &str) -> u32 {
    let source = std::path::absolute(source).unwrap_or_default();
    let mut folders = source.iter().rev().skip(1).filter(|it| *it != "segments");
    folders.next().and_then(|it| it.to_str()?.rsplit('-').next()?.parse().ok()).unwrap_or(0)
}

fn read(path: &Path) -> Result<Bytes> {
    let mut bytes = Vec::new();
    match path.metadata() {
        Ok(it) if !it.is_file() => invalid!("{} is not a file", path.display()),
        Ok(it) if it.len() > MAX_FILE_BYTES => invalid!("{} is over 5 GiB", path.display()),
        _ => {}
    }
    match File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes.into()),
        Err(error) => invalid!("cannot read {}: {error}", path.display()),
    }
}

fn download(url: &str) -> Result<Bytes> {
    let (folder, name) = url.rsplit_once('/').unwrap_or_default();
    let folder: BucketUrl = folder.parse().map_err(|error| Misuse(format!("{error}")))?;
    let env = Environment::of_process(client::settings_in_environment()?.instance_role);
    let (runtime, anyones) = (Runtime::new()?, Marker::first(ClusterId::random()));
    let bucket = Bucket::open(folder, &env, anyones, runtime.handle().clone())?;
    Ok(runtime.block_on(bucket.peek(name))?)
}
