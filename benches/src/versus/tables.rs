//! A suite's figures as Markdown.

use std::fmt;

use super::catalogue::Suite;
use super::contender::Contender::{self, *};
use super::results::{Better, Results, Row};
use crate::spread::rounded;

#[derive(Clone, Copy)]
pub struct Table {
    pub heading: &'static str,
    /// The first is what the others are compared with, if `compares`.
    pub columns: &'static [Contender],
    pub compares: bool,
    pub note: &'static str,
}

/// Workloads whose figures are shown together.
pub trait Tabled {
    fn tables(&self) -> Vec<Table>;
}

impl Tabled for Table {
    fn tables(&self) -> Vec<Table> {
        vec![*self]
    }
}

impl Tabled for Suite {
    fn tables(&self) -> Vec<Table> {
        let table = |heading, columns, note| Table { heading, columns, compares: true, note };
        let (all, flushing) = (&[Kafka, Caching, Durable, Bare][..], &[KafkaFlush, Durable][..]);
        let same = "Both brokers sync a batch before they acknowledge it.";
        match self {
            Suite::Headline => vec![
                table("Beside Kafka", all, "Tiering is off and metering is on."),
                table("Beside a Kafka that syncs", flushing, same),
            ],
            Suite::More => {
                vec![table(
                    "More workloads",
                    all,
                    "CPU per GiB counts compressed batches as stored.",
                )]
            }
            Suite::Java => vec![table(
                "With Kafka's own tools",
                all,
                "The Java client takes much of the machine, which narrows the differences.",
            )],
            Suite::Tiering => vec![table(
                "With tiering on",
                &[Durable, Minio, Folder],
                "The first column has tiering off. MinIO has its data in memory and the lowest priority, and the folder shares the broker's disk.",
            )],
            Suite::Idle => {
                let note = "Every partition holds data.";
                vec![Table {
                    compares: false,
                    ..table("At rest, and after a crash", &[Folder], note)
                }]
            }
        }
    }
}

impl<S: Tabled> fmt::Display for Results<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for table in self.suite.tables() {
            self.write(f, &table)?;
        }
        for it in &self.failures {
            let error = it.error.replace(['\n', '`'], " ");
            writeln!(f, "Failed: {}, on {}: `{error}`\n", it.workload, it.contender)?;
        }
        Ok(())
    }
}

impl<S> Results<S> {
    fn write(&self, f: &mut fmt::Formatter<'_>, table: &Table) -> fmt::Result {
        let has = |row: &Row, contender| {
            row.values.contains_key(&contender) || self.has_failed(&row.workload, contender)
        };
        // Other tables have the rows that a flushing Kafka takes no part in.
        let keys = if table.columns[0] == KafkaFlush { &[KafkaFlush] } else { table.columns };
        let rows = self.rows.iter().filter(|row| row.better != Better::Aside);
        let rows: Vec<_> = rows.filter(|row| keys.iter().any(|&it| has(row, it))).collect();
        let columns = table.columns.iter().copied();
        let columns: Vec<_> = columns.filter(|&it| rows.iter().any(|row| has(row, it))).collect();
        if rows.is_empty() {
            return Ok(());
        }

        let names: Vec<_> = columns.iter().map(ToString::to_string).collect();
        writeln!(
            f,
            "## {}\n\n| Workload | Measure | Better | {} |",
            table.heading,
            names.join(" | ")
        )?;
        writeln!(f, "|{}", "---|".repeat(3 + columns.len()))?;
        let baseline = table.compares.then_some(table.columns[0]);
        for row in rows {
            let better = match row.better {
                Better::Higher => "higher",
                Better::Lower => "lower",
                Better::Neither | Better::Aside => "",
            };
            let cells: Vec<_> = columns.iter().map(|&it| self.cell(row, it, baseline)).collect();
            writeln!(
                f,
                "| {} | {} | {better} | {} |",
                row.workload,
                row.measure,
                cells.join(" | ")
            )?;
        }
        let ratio =
            if table.compares { ", and in bold its ratio to the first column's" } else { "" };
        writeln!(
            f,
            "\nA cell has the median and the range{ratio}. {}\n{}\n",
            self.conditions, table.note
        )
    }

    fn cell(&self, row: &Row, contender: Contender, baseline: Option<Contender>) -> String {
        match (row.spread(contender), baseline.and_then(|it| row.ratio(contender, it))) {
            (Some(spread), Some(ratio)) => format!("{spread} **{}x**", rounded(ratio)),
            (Some(spread), None) => spread.to_string(),
            (None, _) if self.has_failed(&row.workload, contender) => "failed".into(),
            (None, _) => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(rounds: &[(Contender, &[f64])]) -> Results {
        let mut results = Results::new(Suite::Headline, String::new());
        for &(contender, values) in rounds {
            for &value in values {
                results.add("Produce", contender, Better::Higher.figure("records/s", value));
            }
        }
        results
    }

    fn rows(results: &Results) -> Vec<String> {
        let text = results.to_string();
        let rows =
            text.lines().filter_map(|it| it.strip_prefix("| Produce | records/s | higher | "));
        rows.map(String::from).collect()
    }

    #[test]
    fn a_cell_has_the_median_its_spread_and_its_ratio_to_each_kafkas() {
        let results = results(&[
            (Kafka, &[900e3, 45e3, 500e3]),
            (KafkaFlush, &[50e3]),
            (Durable, &[1.5e6, 1e6]),
        ]);
        let expected = [
            "500k (45.0k to 900k) | 1.25M (1.00M to 1.50M) **2.50x** |",
            "50.0k (50.0k to 50.0k) | 1.25M (1.00M to 1.50M) **25.0x** |",
        ];
        assert_eq!(rows(&results), expected);
    }

    #[test]
    fn a_failure_voids_that_contenders_rounds_and_no_others() {
        let mut results = results(&[(Kafka, &[2.0]), (Caching, &[0.5])]);
        results.fail("Produce", Kafka, "it\nended".into());
        assert_eq!(rows(&results), ["failed | 0.50 (0.50 to 0.50) |"]);
        assert!(results.to_string().contains("Failed: Produce, on Kafka: `it ended`"));
    }
}
