//! Prints records as they come, so that there is no limit to their number.

use anyhow::{Context, Result, ensure};
use tierlog_billing::csv;
use tierlog_billing::text::time;

use super::output::{self, Column, Format};
use crate::records::{Data, Header, Record};

const CSV: &[Column<Record>] = &[
    ("partition", |it| it.partition.to_string()),
    ("offset", |it| it.offset.to_string()),
    ("timestamp", |it| time::format(it.timestamp)),
    ("key", |it| it.key.as_ref().map(text).unwrap_or_default()),
    (
        "value",
        |it| if it.omitted { value(it) } else { it.value.as_ref().map(text).unwrap_or_default() },
    ),
    ("headers", |it| serde_json::json!(it.headers).to_string()),
];

pub struct Printer {
    /// `None` prints the bare values.
    format: Option<Format>,
    has_begun: bool,
}

impl Printer {
    pub fn new(format: Format, only_values: bool) -> Self {
        Self { format: (!only_values).then_some(format), has_begun: false }
    }

    /// JSON is one record on each line.
    pub fn print(&mut self, records: &[Record]) -> Result<()> {
        let (mut out, is_first) = (Vec::new(), !std::mem::replace(&mut self.has_begun, true));
        match self.format {
            Some(Format::Table) if is_first => {
                out.extend(row(["partition", "offset", "timestamp", "key", "value"]).bytes());
                out.push(b'\n');
            }
            Some(Format::Csv) if is_first => out = csv::heading(CSV),
            _ => {}
        }
        if self.format == Some(Format::Csv) {
            return output::bytes(&[out, csv::rows(CSV, records)].concat());
        }
        for record in records {
            out.extend(match self.format {
                None => bare(record)?,
                Some(Format::Json) => serde_json::to_vec(record)?,
                _ => line(record).into(),
            });
            out.push(b'\n');
        }
        output::bytes(&out)
    }
}

fn bare(record: &Record) -> Result<Vec<u8>> {
    ensure!(!record.omitted, "the record at {} is too large: use a Kafka client", record.offset);
    record.value.as_ref().map_or(Some(Vec::new()), Data::bytes).context("a value is not base64")
}

fn line(record: &Record) -> String {
    let [partition, offset, timestamp] = [0, 1, 2].map(|column| CSV[column].1(record));
    let key = record.key.as_ref().map_or("-".into(), text);
    let header =
        |it: &Header| format!("  [{}={}]", it.key, it.value.as_ref().map(text).unwrap_or_default());
    let value = value(record) + &String::from_iter(record.headers.iter().map(header));
    row([&partition, &offset, &timestamp, &output::printable(&key), &output::printable(&value)])
}

fn row([partition, offset, timestamp, key, value]: [&str; 5]) -> String {
    format!("{partition:>9}  {offset:>9}  {timestamp:24}  {key:12}  {value}")
}

fn value(record: &Record) -> String {
    match &record.value {
        _ if record.omitted => format!("({} bytes, too many to show)", record.bytes),
        Some(value) => text(value),
        None => "(null)".into(),
    }
}

fn text(data: &Data) -> String {
    match data {
        Data::Text(text) => text.clone(),
        Data::Binary { base64 } => format!("base64:{base64}"),
    }
}
