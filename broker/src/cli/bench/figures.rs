//! What a run of `tierlog bench` reports.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::{Map, Value};
use tierlog_load::{Moved, Samples};

use crate::cli::output::{self, Column, Format};

const PERCENTILES: [(&str, usize); 4] = [("p50", 500), ("p99", 990), ("p999", 999), ("max", 1000)];

/// The CPU time that a run took.
pub struct Cpu {
    pub client: Duration,
    pub broker: Option<Duration>,
}

pub struct Figures(Vec<(String, Value)>);

impl Figures {
    /// `operations` names what the run counts.
    pub fn new(operations: &str, moved: &Moved, cpu: &Cpu) -> Self {
        let (mut figures, size) = (Self(vec![]), ByteSize::b(moved.bytes));
        figures.measure("seconds", moved.elapsed.as_secs_f64());
        figures.count(operations, moved, moved.operations);
        if moved.records > 0 {
            figures.count("records", moved, moved.records);
            figures.0.push(("bytes".into(), moved.bytes.into()));
            figures.measure("mib_per_second", size.as_mib() / moved.elapsed.as_secs_f64());
        }
        figures.measure("client_cpu_seconds", cpu.client.as_secs_f64());
        if let Some(seconds) = cpu.broker.map(|it| it.as_secs_f64()) {
            figures.measure("broker_cpu_seconds", seconds);
            if moved.bytes > 0 {
                figures.measure("broker_cpu_seconds_per_gib", seconds / size.as_gib());
            }
        }
        figures
    }

    pub fn with_latencies(mut self, name: &str, samples: &Samples) -> Self {
        for (percentile, per_mille) in PERCENTILES {
            if let Some(milliseconds) = samples.milliseconds(per_mille) {
                self.measure(&format!("{name}_{percentile}_ms"), milliseconds);
            }
        }
        self
    }

    pub fn print(&self, format: Format) -> Result<()> {
        let columns = |[figure, value]: [&'static str; 2]| -> [Column<(String, Value)>; 2] {
            [(figure, |it| it.0.clone()), (value, |it| it.1.to_string())]
        };
        match format {
            Format::Table => output::table(&columns(["FIGURE", "VALUE"]), &self.0),
            Format::Csv => output::csv(&columns(["figure", "value"]), &self.0),
            Format::Json => output::json(&self.0.iter().cloned().collect::<Map<_, _>>()),
        }
    }

    fn count(&mut self, name: &str, moved: &Moved, count: u64) {
        self.0.push((name.into(), count.into()));
        self.measure(&format!("{name}_per_second"), moved.per_second(count));
    }

    fn measure(&mut self, name: &str, value: f64) {
        self.0.push((name.into(), ((value * 1e3).round() / 1e3).into()));
    }
}
