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

/// With a line of the same size after it, and both escaped for JSON, it still fits in a request.
const FULL_BYTES: usize = 1 << 20;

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
    if stdin().is_terminal() {
        client.call::<Value>(reqwest::Method::GET, &path, &())?;
        output::note("Type a record on each line, and then Ctrl-D.");
    }
    let mut written = Written { topic: arguments.topic.clone(), records: 0 };
    let sent = arguments.send_all(client, &format!("{path}/records"), &mut written.records);
    match (sent, written.records) {
        (Ok(()), _) => output::one(client.format, COLUMNS, written),
        (failed, 0) => failed,
        (failed, count) => failed.context(format!("stopped after writing {count} record(s)")),
    }
}

impl Arguments {
    /// Whatever has been read is sent before more is waited for.
    fn send_all(&self, client: &Client, path: &str, written: &mut usize) -> Result<()> {
        let mut input = BufReader::with_capacity(FULL_BYTES, stdin());
        let (mut records, mut bytes) = (Vec::new(), 0);
        for number in 1.. {
            let mut line = Vec::new();
            input.by_ref().take(MAX_RECORDS_BYTES as u64).read_until(b'\n', &mut line)?;
            let record = self.record(number, &line);
            records.extend(record.iter().flatten().cloned());
            bytes += line.len();
            let is_due = bytes >= FULL_BYTES || records.len() == MAX_RECORDS;
            if !records.is_empty()
                && (is_due || record.is_err() || !input.buffer().contains(&b'\n'))
            {
                let request = Produce { records: std::mem::take(&mut records) };
                let Produced { records: receipts } = client.submit(path, &request)?;
                *written += receipts.iter().filter(|it| it.offset.is_some()).count();
                if let Some(error) = receipts.into_iter().find_map(|it| it.error) {
                    bail!(error);
                }
                bytes = 0;
            }
            if record.map(|_| line.is_empty())? {
                break;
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
