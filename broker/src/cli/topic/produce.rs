//! `tierlog topic produce`.

use std::io::{BufRead, BufReader, IsTerminal, Read, stdin};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::Value;
use tierlog_billing::invalid;

use crate::cli::client::Client;
use crate::cli::output::{self, Column};
use crate::cli::settings;
use crate::http::{MAX_RECORDS, MAX_RECORDS_BYTES, Produce, Produced};
use crate::records::{Data, Header, NewRecord};

const FULL_BYTES: usize = 1 << 20;
/// What a request takes beside its records.
const ENVELOPE_BYTES: usize = 64;

#[derive(clap::Args)]
#[command(after_help = "Empty lines are passed over. Records are synced when it ends.

Examples:
  echo hello | tierlog topic produce orders
  tierlog topic produce users --separator : --header source=import < users.txt
  tierlog topic consume old --format json | tierlog topic produce new --json")]
pub struct Arguments {
    #[arg(value_parser = super::name)]
    topic: String,
    /// The key of every record
    #[arg(long, short, conflicts_with_all = ["separator", "json"])]
    key: Option<String>,
    /// What stands between each line's key and its value
    #[arg(long, short, conflicts_with = "json", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    separator: Option<String>,
    /// Each line is an object with `value` and perhaps `key` and `headers`; a null value is a tombstone
    #[arg(long)]
    json: bool,
    /// A header for every record; may be repeated
    #[arg(long, short = 'H', value_name = "KEY=VALUE", value_parser = settings::pair)]
    header: Vec<(String, String)>,
    /// [default: by the key, as Kafka's Java client chooses]
    #[arg(long, short)]
    partition: Option<u32>,
}

#[derive(Serialize)]
struct Written {
    topic: String,
    records: usize,
}

const COLUMNS: &[Column<Written>] =
    &[("topic", |it| it.topic.clone()), ("records", |it| it.records.to_string())];

pub fn run(client: &Client, arguments: Arguments) -> Result<()> {
    let path = super::path(&arguments.topic);
    client.call::<Value>(reqwest::Method::GET, &path, &())?;
    if stdin().is_terminal() {
        output::note("Type a record on each line, and then Ctrl-D.");
    }
    let mut outbox =
        Outbox { client, path: format!("{path}/records"), lines: Vec::new(), bytes: 0, written: 0 };
    // What precedes a bad line is still written.
    let read = arguments.read_into(&mut outbox);
    match (outbox.send().and(read), outbox.written) {
        (Ok(()), records) => {
            output::one(client.format, COLUMNS, Written { topic: arguments.topic, records })
        }
        (failed, 0) => failed,
        (failed, count) => failed.context(format!("stopped after writing {count} record(s)")),
    }
}

/// Records that wait to be sent, each with the number of its line.
struct Outbox<'a> {
    client: &'a Client,
    path: String,
    lines: Vec<(u64, NewRecord)>,
    bytes: usize,
    written: usize,
}

impl Outbox<'_> {
    fn push(&mut self, line: u64, record: NewRecord) -> Result<()> {
        let bytes = serde_json::to_vec(&record)?.len() + 1;
        if bytes + ENVELOPE_BYTES > MAX_RECORDS_BYTES {
            invalid!("line {line} is over {MAX_RECORDS_BYTES} bytes as JSON: use a Kafka client");
        } else if self.bytes + bytes > FULL_BYTES || self.lines.len() == MAX_RECORDS {
            self.send()?;
        }
        self.lines.push((line, record));
        self.bytes += bytes;
        Ok(())
    }

    fn send(&mut self) -> Result<()> {
        let (lines, records): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.lines).into_iter().unzip();
        self.bytes = 0;
        let Err(error) = self.post(&records) else { return Ok(()) };
        // The broker refuses all for one that it names by its place.
        let message = error.to_string();
        let named = message.strip_prefix("record ").and_then(|it| it.split_once(' '));
        let place = named.and_then(|(place, _)| place.parse::<usize>().ok()?.checked_sub(1));
        let Some((place, (_, flaw))) = place.filter(|it| *it < lines.len()).zip(named) else {
            return Err(error);
        };
        self.post(&records[..place])?;
        invalid!("line {} {flaw}", lines[place])
    }

    fn post(&mut self, records: &[NewRecord]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let Produced { records } =
            self.client.submit(&self.path, &Produce { records: records.into() })?;
        self.written += records.iter().filter(|it| it.offset.is_some()).count();
        records.into_iter().find_map(|it| it.error).map_or(Ok(()), |error| bail!(error))
    }
}

impl Arguments {
    /// Whatever has been read is sent before more is waited for.
    fn read_into(&self, outbox: &mut Outbox<'_>) -> Result<()> {
        let mut input = BufReader::with_capacity(FULL_BYTES, stdin());
        let start = input.fill_buf()?;
        // A last CR may be half of a CRLF.
        let has_bare_cr = start.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'));
        let end = if has_bare_cr && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        for number in 1.. {
            let mut line = Vec::new();
            if input.by_ref().take(MAX_RECORDS_BYTES as u64).read_until(end, &mut line)? == 0 {
                break;
            }
            self.record(number, &line)?.map_or(Ok(()), |record| outbox.push(number, record))?;
            if !input.buffer().contains(&end) {
                outbox.send()?;
            }
        }
        Ok(())
    }

    fn record(&self, number: u64, line: &[u8]) -> Result<Option<NewRecord>> {
        if line.len() == MAX_RECORDS_BYTES {
            invalid!("line {number} has over {MAX_RECORDS_BYTES} bytes");
        } else if number == 1 && matches!(line, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            invalid!("the input is UTF-16: save it as UTF-8");
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).filter(|_| number == 1).unwrap_or(line);
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let plain =
            |key, value| NewRecord { key, value: Some(Data::of(value)), ..NewRecord::default() };
        let mut record = match self.separator.as_ref().map(String::as_bytes) {
            _ if line.is_empty() || (self.json && line.trim_ascii().is_empty()) => return Ok(None),
            _ if self.json => match from_json(line) {
                Ok(record) => record,
                Err(cause) => invalid!("line {number} is no record: {cause}"),
            },
            Some(mark) => match line.windows(mark.len()).position(|it| it == mark) {
                Some(at) => plain(Some(Data::of(&line[..at])), &line[at + mark.len()..]),
                None => invalid!("line {number} lacks the separator"),
            },
            None => plain(self.key.clone().map(Data::Text), line),
        };
        let header = |(key, value)| Header { key, value: Some(Data::Text(value)) };
        record.headers.extend(self.header.iter().cloned().map(header));
        Ok(Some(NewRecord { partition: self.partition, ..record }))
    }
}

/// Takes what `consume` prints, of which the place and the time belong to the other topic.
fn from_json(line: &[u8]) -> Result<NewRecord> {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_slice(line)?;
    if fields.remove("omitted") == Some(Value::Bool(true)) {
        bail!("its contents were left out for their size");
    }
    fields.retain(|key, _| !["partition", "offset", "timestamp", "bytes"].contains(&key.as_str()));
    Ok(serde_json::from_value(fields.into())?)
}
