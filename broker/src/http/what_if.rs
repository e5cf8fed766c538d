//! `/v1/cost/what-if`: the cost lab's answer for a live topic, worked out by the broker.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::{Invalid, invalid};
use tierlog_cost::scenario::settings::{self, CLASS, TOPIC_KEYS};
use tierlog_cost::spell;
use tierlog_cost::what_if::{self, Question};
use tokio::sync::Semaphore;

use super::observed::ObservedParameters;
use super::{Answer, Parameters, Ready};
use crate::billing::{BillingError, observe};

/// About ten seconds of one core.
const MAX_STEPS: u64 = 10_000_000;
const MAX_KEYS: u64 = 1_000_000_000_000;

static TURN: Semaphore = Semaphore::const_new(1);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhatIfParameters {
    topic: String,
    /// The settings to try, as `KEY=VALUE;KEY=VALUE`. Nothing is changed.
    set: String,
    /// How much of the ledger to go by, up to `90d`. The default is `7d`.
    history: Option<String>,
    /// The name of a price sheet that comes with Tierlog. By default, the bucket's cloud decides.
    sheet: Option<String>,
    /// How many different keys the records have, to try compaction on a topic that has had none.
    keys: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WhatIf {
    headline: String,
    findings: Vec<String>,
    #[serde(flatten)]
    answer: what_if::Answer,
}

pub(super) async fn ask(
    Ready(broker): Ready,
    Parameters(WhatIfParameters { topic, set, history, sheet, keys }): Parameters<WhatIfParameters>,
) -> Answer<WhatIf> {
    let asked = ObservedParameters { topic, history, set: Some(set) };
    let changes = asked.changes_by(settings::check)?;
    if changes.is_empty() {
        invalid!("set is empty: give a setting to try, such as retention.ms=7d");
    } else if keys.is_some_and(|keys| !(1..=MAX_KEYS).contains(&keys)) {
        invalid!("keys must be from 1 to {MAX_KEYS}");
    }
    let mut own = changes.clone();
    // A class removes nothing, and the sheet may be of another cloud than the broker's bucket.
    own.retain(|key, _| TOPIC_KEYS.contains(&key.as_str()) && key != CLASS);
    let observed = observe(&broker, asked.topic.trim(), asked.history()?, own).await?;

    let turn = TURN.acquire().await;
    let simulating = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let no_files = |_: &str| Err(Invalid("sheet must name one that comes with Tierlog".into()));
        let question = Question::new(observed, changes, sheet.as_deref(), keys, &no_files)?;
        if question.steps() > MAX_STEPS {
            let steps = spell::number(question.steps());
            invalid!("{steps} segments are too many for a broker: use `tierlog cost what-if`");
        }
        Ok::<_, Invalid>(question.run_on_one_thread())
    });
    let answer = simulating.await.map_err(|it| BillingError::Unavailable(it.to_string()))??;
    Ok(Json(WhatIf { headline: answer.headline(), findings: answer.findings(), answer }))
}
