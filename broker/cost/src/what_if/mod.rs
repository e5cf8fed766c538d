//! A live topic's month under its own settings, beside the same under others.

mod scenario;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tierlog_billing::text::DAY;
use tierlog_billing::{Decimal, Exact, Invalid, Observed, Sheet, invalid};
use tierlog_settings::Overrides;

use crate::scenario::Load;
use crate::scenario::settings::BROKER_KEYS;
use crate::{Outcome, Progress, Scenario, Simulation, spell, sweep};

#[derive(Debug)]
pub struct Question {
    observed: Observed,
    changes: Overrides,
    /// The file of the scenario under the topic's own settings.
    pub scenario: String,
    before: Simulation,
    after: Simulation,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Answer {
    pub changes: Overrides,
    /// In a month, once each has settled.
    pub saving: Decimal,
    /// What a month of keeping `observed.would_go` costs.
    pub would_go_monthly_cost: Decimal,
    pub commands: Vec<String>,
    pub notes: Vec<String>,
    pub observed: Observed,
    pub before: Outcome,
    pub after: Outcome,
}

impl Question {
    /// `changes` have been checked. Without a `sheet`, the bucket's cloud decides.
    pub fn new(
        observed: Observed,
        changes: Overrides,
        sheet: Option<&str>,
        keys: Option<u64>,
        load: Load<'_>,
    ) -> Result<Self, Invalid> {
        let sheet = sheet.unwrap_or(match observed.scheme.as_str() {
            "gs" => "gcs-standard",
            "az" => "azure-hot",
            _ => Sheet::DEFAULT,
        });
        crate::Prices::find(sheet, load)?;
        let text = scenario::write(&observed, &changes, sheet, keys);
        let mut before = Scenario::parse(text.as_bytes(), load)?;
        let currency = before.prices.base().units.currency;
        before.plan = observed.plan.clone().filter(|plan| {
            plan.units.currency == currency && plan.require_whole_periods(DAY / 24).is_ok()
        });
        before.cluster.broker_price = Some(Decimal::ZERO);
        let mut after = before.clone();
        for (key, value) in changes.clone() {
            let is_brokers = BROKER_KEYS.contains(&key.as_str());
            if is_brokers { &mut after.settings } else { &mut after.topics[0].settings }
                .insert(key, value);
        }
        let simulate = |scenario| {
            Simulation::new(scenario).map_err(|error| {
                Invalid(format!(
                    "cannot simulate {} at the rate in its ledger: {error}",
                    observed.topic
                ))
            })
        };
        let (before, after) = (simulate(before)?, simulate(after)?);
        if let Some(class) = before.script.scenario.prices.chosen().class
            && ![&before, &after].iter().any(|it| it.classes.contains(&Some(class)))
        {
            let class = class.name();
            invalid!(
                "that sheet prices {class}, which the topic does not have: add --set tier.storage.class={class}"
            );
        }
        Ok(Self { observed, changes, scenario: text, before, after })
    }

    pub fn steps(&self) -> u64 {
        self.before.steps() + self.after.steps()
    }

    pub fn run(self, progress: Progress<'_>) -> Answer {
        let (before, after) =
            rayon::join(|| self.before.run(progress), || self.after.run(progress));
        Answer {
            saving: before.total.cost.saturating_sub(after.total.cost),
            would_go_monthly_cost: self.would_go_monthly_cost(),
            commands: sweep::commands(std::slice::from_ref(&self.observed.topic), &self.changes),
            notes: [self.notes(), after.notes.clone()].concat(),
            changes: self.changes,
            observed: self.observed,
            before,
            after,
        }
    }

    /// For a broker, whose other cores have work to do.
    pub fn run_on_one_thread(self) -> Answer {
        match rayon::ThreadPoolBuilder::new().num_threads(1).build() {
            Ok(thread) => thread.install(|| self.run(&|_| ())),
            Err(_) => self.run(&|_| ()),
        }
    }

    fn would_go_monthly_cost(&self) -> Decimal {
        let (script, going) = (&self.before.script, &self.observed.would_go);
        let (prices, config) = (&script.scenario.prices, &script.parts[0].stages[0].config);
        let (sheet, base) = (prices.of(config.class), prices.base());
        let uploaded = going.bytes.min(self.observed.now.remote_bytes);
        let disks = Exact::ratio(going.local_bytes.into(), base.units.unit.bytes()) * base.disk;
        base.units
            .currency
            .round(sheet.storage.amount(uploaded.into(), sheet.units.unit.bytes()) + disks)
    }

    fn notes(&self) -> Vec<String> {
        let observed = &self.observed;
        let (covered, oldest_read) =
            (spell::millis(observed.covered_ms), spell::millis(observed.oldest_read_ms));
        let retention = self.after.script.parts[0].stages[0].config.retention.age;
        let cuts_reads =
            retention.is_some_and(|age| age < Duration::from_millis(observed.oldest_read_ms));
        let lost_plan = observed.plan.is_some() && self.before.script.scenario.plan.is_none();
        let notes = [
            cuts_reads.then(|| format!("Consumers have read data that was {oldest_read} old, which would be gone.")),
            (u128::from(observed.covered_ms) < DAY.as_millis())
                .then(|| format!("Only {covered} of history was there to go by, and its rate is taken to last.")),
            lost_plan.then(|| "Revenue is left out: the plan has another currency, or a window that is not whole hours.".into()),
        ];
        let unread = observed.would_go.unread.iter().take(10).map(|it| {
            format!(
                "The group {:?} has yet to read {} of the records that would go.",
                it.group,
                spell::number(it.records)
            )
        });
        unread.chain(notes.into_iter().flatten()).collect()
    }
}
