//! The same scenario under every combination of some settings and price sheets.

use std::str::FromStr;
use std::time::Duration;

use rayon::prelude::*;
use serde::Serialize;
use tierlog_billing::fields::nearest;
use tierlog_billing::plan::Currency;
use tierlog_billing::{Decimal, Invalid, invalid, text};
use tierlog_settings::{Overrides, parse_duration};

use crate::scenario::Load;
use crate::scenario::settings::{self, BROKER_KEYS, CLASS};
use crate::{Line, Outcome, Prices, Progress, Scenario, Simulation};

const MAX_CHOICES: usize = 1000;
const MAX_PARTITIONS: usize = 5_000_000;
const MAX_NOTES: usize = 10;
const SHEET: &str = "sheet";

/// `KEY=A,B,...`, where the key is a setting or `sheet`.
#[derive(Clone, Debug)]
pub struct Vary {
    key: String,
    values: Vec<String>,
}

/// A limit on what is only on brokers' disks.
#[derive(Clone, Copy, Debug)]
pub enum Risk {
    Bytes(u64),
    Age(Duration),
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub disk_bytes: Option<u64>,
    pub risks: Vec<Risk>,
}

#[derive(Debug)]
pub struct Sweep {
    keys: Vec<String>,
    /// Those whose settings vary.
    topics: Vec<String>,
    /// The name of the scenario's own, for its usual class.
    sheet: String,
    trials: Vec<Trial>,
    steps: u64,
}

#[derive(Clone, Debug)]
struct Trial {
    values: Vec<String>,
    /// What to set for it, in plain form.
    settings: Overrides,
    scenario: Scenario,
}

#[derive(Clone, Debug, Serialize)]
pub struct Swept {
    pub name: String,
    pub duration_ms: u64,
    pub currency: Currency,
    pub keys: Vec<String>,
    /// In the order given.
    pub choices: Vec<Choice>,
    /// What applies the cheapest choice, if any meets the limits.
    pub commands: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    /// One for each key.
    pub values: Vec<String>,
    pub cost: Decimal,
    pub monthly_cost: Decimal,
    /// As in an outcome. It counts towards which choice is the cheapest.
    pub owed: Decimal,
    pub margin: Option<Decimal>,
    pub disk_peak_bytes: u64,
    pub at_risk_bytes: u64,
    pub at_risk_ms: u64,
    pub within_limits: bool,
    /// Among those within the limits.
    pub cheapest: bool,
    pub lines: Vec<Line>,
}

impl FromStr for Vary {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let Some((key, values)) = text.split_once('=') else {
            invalid!("give a key and its values, such as tier.max.lag.ms=1m,10m,1h");
        };
        let key = key.trim().to_lowercase();
        if key != SHEET && nearest(&key, [SHEET]).is_some() {
            invalid!("{key:?} means nothing here: is it {SHEET}?");
        }
        let values: Vec<_> = values.split(',').map(|value| value.trim().to_owned()).collect();
        if values.iter().any(String::is_empty) {
            invalid!("a value of {key} is empty: remove its comma");
        }
        Ok(Self { key, values })
    }
}

impl FromStr for Risk {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        // `10m` would also read as a size.
        let size = || text::size(text).filter(|_| text.ends_with(['b', 'B'])).map(Self::Bytes);
        let risk = parse_duration(text).map(Self::Age).or_else(size);
        risk.ok_or_else(|| Invalid("give a size or an age, such as 10GiB or 15m".into()))
    }
}

impl Limits {
    fn allow(&self, outcome: &Outcome) -> bool {
        let allows = |risk: &Risk| match *risk {
            Risk::Bytes(bytes) => outcome.at_risk_bytes <= bytes,
            Risk::Age(age) => u128::from(outcome.at_risk_ms) <= age.as_millis(),
        };
        self.risks.iter().all(allows)
            && self.disk_bytes.is_none_or(|it| outcome.disk_peak_bytes <= it)
    }
}

impl Sweep {
    /// Settings vary for the `topics` that are named, or else for all.
    pub fn new(
        scenario: Scenario,
        varied: &[Vary],
        topics: &[String],
        load: Load<'_>,
    ) -> Result<Self, Invalid> {
        let names: Vec<_> = scenario.topics.iter().map(|topic| topic.name.clone()).collect();
        if let Some(unknown) = topics.iter().find(|name| !names.contains(name)) {
            invalid!("the scenario has no topic {unknown:?}: it has {:.400}", names.join(", "));
        }
        let topics = if topics.is_empty() { names } else { topics.to_vec() };
        let count = varied.iter().map(|vary| vary.values.len()).fold(1, usize::saturating_mul);
        if count > MAX_CHOICES {
            invalid!("the sweep is too large: it has {count} choices, and may have {MAX_CHOICES}");
        }

        let partitions: usize = scenario.topics.iter().map(|topic| topic.shares.len()).sum();
        if count * partitions > MAX_PARTITIONS {
            invalid!(
                "the sweep is too large: its choices times its partitions may be {MAX_PARTITIONS}"
            );
        }

        let (mut keys, sheet) = (Vec::new(), scenario.prices.base().name.clone());
        let mut trials = vec![Trial { values: Vec::new(), settings: Overrides::new(), scenario }];
        for Vary { key, values } in varied {
            if keys.contains(key) {
                invalid!("{key} is varied twice: give all its values at once");
            }
            keys.push(key.clone());
            let pairs = trials.iter().flat_map(|trial| values.iter().map(move |it| (trial, it)));
            let next = pairs.map(|(trial, value)| trial.clone().with(key, value, &topics, load));
            trials = next.collect::<Result<_, _>>()?;
        }

        // Scripts are large, so each is made again when its turn comes.
        let mut steps = 0;
        for trial in &trials {
            steps += trial.simulation()?.steps();
            Simulation::require_few_steps("sweep", steps)?;
        }
        let currency = |trial: &Trial| trial.scenario.prices.base().units.currency;
        if trials.iter().any(|trial| currency(trial) != currency(&trials[0])) {
            invalid!("the sheets are in different currencies: choose some that match");
        }
        Ok(Self { keys, topics, sheet, trials, steps })
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn run(&self, limits: &Limits, progress: Progress<'_>) -> Result<Swept, Invalid> {
        let outcomes = self.trials.par_iter().map(|trial| Ok(trial.simulation()?.run(progress)));
        let outcomes: Vec<_> = outcomes.collect::<Result<_, Invalid>>()?;
        let allowed = (0..outcomes.len()).filter(|&place| limits.allow(&outcomes[place]));
        let cheapest = allowed.min_by_key(|&place| outcomes[place].commitment());
        let choices =
            self.trials.iter().zip(&outcomes).enumerate().map(|(place, (trial, it))| Choice {
                values: trial.values.clone(),
                cost: it.total.cost,
                monthly_cost: it.monthly_cost,
                owed: it.owed,
                margin: it.total.margin,
                disk_peak_bytes: it.disk_peak_bytes,
                at_risk_bytes: it.at_risk_bytes,
                at_risk_ms: it.at_risk_ms,
                within_limits: limits.allow(it),
                cheapest: cheapest == Some(place),
                lines: it.total.lines.clone(),
            });
        let shown = &outcomes[cheapest.unwrap_or(0)];
        Ok(Swept {
            name: shown.name.clone(),
            duration_ms: shown.total.duration_ms,
            currency: shown.currency,
            keys: self.keys.clone(),
            choices: choices.collect(),
            commands: cheapest
                .map_or(Vec::new(), |it| commands(&self.topics, &self.trials[it].settings)),
            notes: self.notes(&outcomes, cheapest),
        })
    }

    /// A note that holds for only some choices names the first of them.
    fn notes(&self, outcomes: &[Outcome], cheapest: Option<usize>) -> Vec<String> {
        let moved = cheapest.map(|place| &self.trials[place].scenario.prices.base().name);
        let moved = moved.filter(|name| **name != self.sheet);
        let mut notes =
            Vec::from_iter(moved.map(|name| format!("No command moves the bucket to {name}.")));
        let mut seen = std::collections::HashSet::new();
        for (trial, outcome) in self.trials.iter().zip(outcomes) {
            for note in outcome.notes.iter().filter(|note| seen.insert(*note)) {
                let is_general = outcomes.iter().all(|outcome| outcome.notes.contains(note));
                notes.push(if is_general {
                    note.clone()
                } else {
                    format!("With {}: {note}", trial.values.join(" and "))
                });
            }
        }
        notes.truncate(MAX_NOTES);
        notes
    }
}

impl Trial {
    fn with(
        mut self,
        key: &str,
        value: &str,
        topics: &[String],
        load: Load<'_>,
    ) -> Result<Self, Invalid> {
        self.values.push(value.into());
        let scenario = &mut self.scenario;
        let class =
            |prices: &Prices| prices.chosen().class.map_or("default", |it| it.name()).to_owned();
        let (key, value) = if key == SHEET {
            // The topics that do not vary keep the class that they had from the sheet.
            scenario.settings.entry(CLASS.into()).or_insert(class(&scenario.prices));
            scenario.prices = scenario.prices.choosing(Prices::find(value, load)?)?;
            (CLASS, class(&scenario.prices))
        } else {
            // Commas part a sweep's values, so the items of a list are joined with a plus.
            (key, settings::check(key, &value.replace('+', ","))?)
        };
        if BROKER_KEYS.contains(&key) {
            scenario.settings.insert(key.into(), value.clone());
        } else {
            for topic in scenario.topics.iter_mut().filter(|topic| topics.contains(&topic.name)) {
                topic.settings.insert(key.into(), value.clone());
            }
        }
        self.settings.insert(key.into(), value);
        Ok(self)
    }

    fn simulation(&self) -> Result<Simulation, Invalid> {
        let simulation = Simulation::new(self.scenario.clone());
        simulation.map_err(|error| Invalid(format!("with {}: {error}", self.values.join(" and "))))
    }
}

/// The commands that give `topics` these settings. Their values are checked, so none needs quoting.
pub fn commands(topics: &[String], settings: &Overrides) -> Vec<String> {
    let (brokers, own): (Vec<_>, _) =
        settings.iter().partition(|(key, _)| BROKER_KEYS.contains(&key.as_str()));
    let pair = |(key, value): &(&String, &String)| match value.contains(',') {
        true => format!("'{key}=[{value}]'"),
        false => format!("{key}={value}"),
    };
    let own = own.iter().map(pair).collect::<Vec<_>>().join(",");
    let alter = topics.iter().filter(|_| !own.is_empty()).map(|topic| {
        format!("kafka-configs.sh --bootstrap-server localhost:9092 --alter --entity-type topics --entity-name {topic} --add-config {own}")
    });
    let flags = brokers.iter().map(|it| format!(" --set {}", pair(it))).collect::<String>();
    alter.chain((!flags.is_empty()).then(|| format!("tierlog serve{flags}"))).collect()
}
