//! A table of figures over several rounds.

use std::fmt;

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

use crate::spread::Spread;

/// A row for each measure, in the order first seen, with its values from every round.
#[derive(Debug, Default)]
pub struct Report(Vec<(String, Vec<f64>)>);

impl Report {
    pub(crate) fn add(&mut self, measure: &str, value: f64) {
        eprintln!("  {measure}: {value:.2}");
        match self.0.iter_mut().find(|(known, _)| known == measure) {
            Some((_, values)) => values.push(value),
            None => self.0.push((measure.into(), vec![value])),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(["Measure", "Median (least to most)"]);
        for (measure, values) in &self.0 {
            let spread = Spread::of(values.clone()).map(|spread| spread.to_string());
            table.add_row([measure.clone(), spread.unwrap_or_default()]);
        }
        write!(f, "{table}")
    }
}
