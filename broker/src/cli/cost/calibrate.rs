//! `tierlog cost calibrate`.

use std::io::{Write, stderr};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tierlog_billing::csv::optional;
use tierlog_billing::text::HOUR;
use tierlog_cost::{Counts, spell};

use super::read_scenario;
use crate::calibration::{self, Calibration};
use crate::cli::output::{self, Column, Format};
use crate::cli::serve;

#[derive(clap::Args)]
#[command(after_help = "It takes as long as the scenario's warm_up and duration. The examples \
    calibrate-steady, calibrate-skewed and calibrate-replay take 40 seconds each.")]
pub struct Arguments {
    /// A scenario of at most 30 minutes, without outages
    file: PathBuf,
    /// s3://name/prefix, gs://…, az://… or file:///path, in which a new prefix is used and then
    /// deleted [default: a temporary folder]
    #[arg(long, value_name = "URL")]
    bucket: Option<String>,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Figure {
    figure: &'static str,
    #[serde(skip)]
    label: &'static str,
    predicted: u64,
    measured: u64,
    /// By how much the prediction is above the measurement. `None` if only the latter is 0.
    difference_percent: Option<f64>,
}

type Pick = fn(&Counts) -> u64;

const FIGURES: [(&str, &str, Pick); 10] = [
    ("retained_byte_hours", "Retained byte-hours", |it| byte_hours(it.retained_byte_ms)),
    ("local_byte_hours", "Local byte-hours", |it| byte_hours(it.local_byte_ms)),
    ("bucket_byte_hours", "Bucket byte-hours", |it| byte_hours(it.remote_byte_ms)),
    ("bytes_in", "Bytes in", |it| it.bytes_in),
    ("bytes_out", "Bytes out", |it| it.bytes_out),
    ("cold_bytes_out", "Cold bytes out", |it| it.cold_bytes_out),
    ("put", "PUT", |it| it.requests.put),
    ("get", "GET", |it| it.requests.get),
    ("list", "LIST", |it| it.requests.list),
    ("delete", "DELETE", |it| it.requests.delete),
];

const TABLE: [Column<Figure>; 4] = [
    ("FIGURE", |it| it.label.into()),
    ("PREDICTED", |it| spell::number(it.predicted)),
    ("MEASURED", |it| spell::number(it.measured)),
    ("DIFFERENCE", |it| optional(it.difference_percent.map(|it| format!("{it:.2}%")))),
];

const CSV: [Column<Figure>; 4] = [
    ("figure", |it| it.figure.into()),
    ("predicted", |it| it.predicted.to_string()),
    ("measured", |it| it.measured.to_string()),
    ("difference_percent", |it| optional(it.difference_percent)),
];

pub fn run(Arguments { file, bucket, format }: Arguments) -> Result<()> {
    let scenario = read_scenario(&file)?;
    let name = scenario.name.clone();
    serve::raise_descriptor_limit();
    let Calibration { predicted, measured, behind, warnings } =
        calibration::run(scenario, bucket.as_deref(), serve::environment())?;
    let figures = FIGURES.map(|(figure, label, pick)| {
        let (predicted, measured) = (pick(&predicted), pick(&measured));
        let difference_percent = difference(predicted, measured);
        Figure { figure, label, predicted, measured, difference_percent }
    });
    for warning in &warnings {
        writeln!(stderr(), "warning: {warning}").ok();
    }
    match format {
        Format::Table => output::table(&TABLE, &figures),
        Format::Csv => output::csv(&CSV, &figures),
        Format::Json => output::json(&json!({
            "name": name, "figures": figures, "behind_ms": behind.as_millis() as u64,
            "warnings": warnings,
        })),
    }
}

fn byte_hours(byte_ms: u128) -> u64 {
    ((byte_ms + HOUR.as_millis() / 2) / HOUR.as_millis()) as u64
}

/// In percent, to two places.
fn difference(predicted: u64, measured: u64) -> Option<f64> {
    let hundredths = ((predicted as f64 / measured as f64 - 1.0) * 10_000.0).round();
    match (predicted, measured) {
        (0, 0) => Some(0.0),
        (_, 0) => None,
        // Through an integer, so that there is no -0.
        _ => Some(hundredths as i64 as f64 / 100.0),
    }
}
