//! The raw figures of a suite, as they are kept in JSON.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::catalogue::Suite;
use super::contender::Contender;
use crate::spread::Spread;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Better {
    Higher,
    Lower,
    /// It explains other figures, and has no ratio.
    Neither,
    /// The same, and it is left out of the tables.
    Aside,
}

/// One measurement, from one trial.
#[derive(Debug)]
pub struct Figure {
    pub measure: String,
    pub better: Better,
    pub value: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Results<S = Suite> {
    pub suite: S,
    /// The rounds and the limits of a trial, in words.
    pub conditions: String,
    /// In the order first seen.
    pub rows: Vec<Row>,
    pub failures: Vec<Failure>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub workload: String,
    pub measure: String,
    pub better: Better,
    /// One for each round.
    pub values: BTreeMap<Contender, Vec<f64>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub workload: String,
    pub contender: Contender,
    pub error: String,
}

impl Better {
    pub fn figure(self, measure: impl Into<String>, value: f64) -> Figure {
        Figure { measure: measure.into(), better: self, value }
    }
}

impl<S> Results<S> {
    pub fn new(suite: S, conditions: String) -> Self {
        Self { suite, conditions, rows: vec![], failures: vec![] }
    }

    pub fn add(&mut self, workload: &str, contender: Contender, figure: Figure) {
        let Figure { measure, better, value } = figure;
        let known =
            self.rows.iter().position(|it| it.workload == workload && it.measure == measure);
        let place = known.unwrap_or_else(|| {
            let (workload, values) = (workload.into(), BTreeMap::new());
            self.rows.push(Row { workload, measure, better, values });
            self.rows.len() - 1
        });
        self.rows[place].values.entry(contender).or_default().push(value);
    }

    /// Drops the contender's earlier rounds too: a median of the survivors would flatter it.
    pub fn fail(&mut self, workload: &str, contender: Contender, error: String) {
        for row in self.rows.iter_mut().filter(|row| row.workload == workload) {
            row.values.remove(&contender);
        }
        self.failures.push(Failure { workload: workload.into(), contender, error });
    }

    pub fn has_failed(&self, workload: &str, contender: Contender) -> bool {
        self.failures.iter().any(|it| it.workload == workload && it.contender == contender)
    }
}

impl Results {
    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let loaded = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => serde_json::from_slice(&bytes?),
        };
        loaded.with_context(|| format!("cannot read {}", path.display()))
    }
}

impl Row {
    pub fn spread(&self, contender: Contender) -> Option<Spread> {
        Spread::of(self.values.get(&contender)?.clone())
    }

    /// Of the medians.
    pub fn ratio(&self, contender: Contender, baseline: Contender) -> Option<f64> {
        let ratio = self.spread(contender)?.median / self.spread(baseline)?.median;
        let is_compared = matches!(self.better, Better::Higher | Better::Lower);
        (is_compared && contender != baseline && ratio.is_finite()).then_some(ratio)
    }
}
