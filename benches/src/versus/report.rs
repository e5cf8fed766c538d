//! Gathers the figures of every round into a Markdown table.

use std::fmt;

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

use super::Contender;
use crate::spread::{Spread, rounded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
}

/// What a row of the table measures.
#[derive(Debug, PartialEq, Eq)]
struct Metric {
    workload: String,
    measure: &'static str,
    better: Better,
}

/// One measurement, from one round.
#[derive(Debug)]
pub struct Figure {
    metric: Metric,
    value: f64,
}

impl Figure {
    pub fn new(workload: impl ToString, measure: &'static str, better: Better, value: f64) -> Self {
        Self { metric: Metric { workload: workload.to_string(), measure, better }, value }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.metric.workload, rounded(self.value), self.metric.measure)
    }
}

/// A row for each metric, in the order first seen, and a column for each contender.
#[derive(Debug)]
pub struct Report {
    contenders: Vec<Contender>,
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    metric: Metric,
    values: Vec<(Contender, f64)>,
}

impl Report {
    pub(super) fn new(contenders: Vec<Contender>) -> Self {
        Self { contenders, rows: Vec::new() }
    }

    pub(super) fn add(&mut self, contender: Contender, figures: Vec<Figure>) {
        for Figure { metric, value } in figures {
            match self.rows.iter_mut().find(|row| row.metric == metric) {
                Some(row) => row.values.push((contender, value)),
                None => self.rows.push(Row { metric, values: vec![(contender, value)] }),
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = ["Workload", "Measure", "Better"].map(String::from);
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN);
        table.set_header(labels.into_iter().chain(self.contenders.iter().map(ToString::to_string)));
        for row in &self.rows {
            let Metric { workload, measure, better } = &row.metric;
            let labels =
                [workload.clone(), measure.to_string(), format!("{better:?}").to_lowercase()];
            let cells = self.contenders.iter().map(|&contender| row.cell(contender));
            table.add_row(labels.into_iter().chain(cells));
        }
        writeln!(f, "{table}\n")?;
        write!(f, "Median of the rounds (least to most), and in bold its ratio to Kafka's. ")?;
        write!(f, "Records are 1 KiB, with `acks=all` and tiering off.")
    }
}

impl Row {
    fn cell(&self, contender: Contender) -> String {
        let Some(spread) = self.spread(contender) else { return String::new() };
        match self.spread(Contender::Kafka) {
            Some(kafka) if contender != Contender::Kafka => {
                format!("{spread} **{:.2}x**", spread.median / kafka.median)
            }
            _ => spread.to_string(),
        }
    }

    fn spread(&self, contender: Contender) -> Option<Spread> {
        let own = self.values.iter().filter(|(whose, _)| *whose == contender);
        Spread::of(own.map(|&(_, value)| value).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(rounds: &[(Contender, &[f64])]) -> Vec<String> {
        let mut report = Report::new(rounds.iter().map(|&(contender, _)| contender).collect());
        for &(contender, values) in rounds {
            let figure = |&value| Figure::new("Produce", "records/s", Better::Higher, value);
            report.add(contender, values.iter().map(figure).collect());
        }
        let table = report.to_string();
        let row = table.lines().nth(2).unwrap().trim_matches('|');
        row.split('|').skip(3).map(|cell| cell.trim().to_owned()).collect()
    }

    #[test]
    fn a_cell_has_the_median_its_spread_and_its_ratio_to_kafkas() {
        let kafka = (Contender::Kafka, &[900e3, 45e3, 500e3][..]);
        let durable = (Contender::Durable, &[1.5e6, 1e6][..]);
        let expected = ["500k (45.0k to 900k)", "1.25M (1.00M to 1.50M) **2.50x**"];
        assert_eq!(cells(&[kafka, durable]), expected);
    }

    #[test]
    fn without_kafka_there_is_no_ratio() {
        assert_eq!(cells(&[(Contender::Caching, &[0.5])]), ["0.50 (0.50 to 0.50)"]);
    }
}
