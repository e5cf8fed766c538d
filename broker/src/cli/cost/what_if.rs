//! `tierlog cost what-if`.

use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;
use tierlog_billing::{Invalid, invalid};
use tierlog_cost::report;
use tierlog_cost::scenario::settings::{self, CLASS, TOPIC_KEYS};
use tierlog_cost::what_if::{Answer, Question};
use tierlog_settings::Overrides;

use super::{Output, Shown, create, load, paragraph, row, table, with_progress};
use crate::cli::client::Address;
use crate::cli::output;
use crate::http::ObservedParameters;

#[derive(clap::Args)]
pub struct Arguments {
    topic: String,
    /// A setting to try, such as retention.ms=7d. It may be given again. Nothing is changed
    #[arg(long, required = true, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// How much of the ledger to go by, up to 90d [default: 7d]
    #[arg(long, value_name = "DURATION")]
    history: Option<String>,
    /// A price sheet's name or file [default: the usual class of the broker's cloud]
    #[arg(long)]
    sheet: Option<String>,
    /// How many different keys the records have, to try compaction on a topic that has had none
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000_000))]
    keys: Option<u64>,
    /// Also write the topic as a scenario, to edit or sweep
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    output: Output,
}

pub fn run(
    Arguments { topic, set, history, sheet, keys, save, address, output }: Arguments,
) -> Result<()> {
    let mut changes = Overrides::new();
    for (key, value) in set {
        if changes.insert(key.clone(), value).is_some() {
            invalid!("--set has {key} twice");
        }
    }
    // A class removes nothing, and the sheet may be of another cloud than the broker's bucket.
    let own = changes.iter().filter(|(key, _)| TOPIC_KEYS.contains(&key.as_str()) && *key != CLASS);
    let set = own.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(";");
    let parameters = ObservedParameters { topic, history, set: Some(set) };
    parameters.history()?;
    let observed =
        address.connect(output.format)?.call(Method::GET, "/v1/cost/observed", &parameters)?;

    let question = Question::new(observed, changes, sheet.as_deref(), keys, &load)?;
    save.iter().try_for_each(|path| create(path, &question.scenario))?;
    output.show(&with_progress(question.steps(), |progress| question.run(progress)))
}

fn setting(text: &str) -> Result<(String, String), Invalid> {
    let Some((key, value)) = text.split_once('=') else {
        invalid!("give a key and a value, such as retention.ms=7d");
    };
    let key = key.trim().to_lowercase();
    settings::check(&key, value.trim()).map(|value| (key, value))
}

impl Shown for Answer {
    fn print(&self) -> Result<()> {
        output::line(self.headline())?;
        table(&self.table())?;
        if self.observed.bytes_out > 0 {
            table(&self.reads())?;
        }
        paragraph(&self.findings())?;
        paragraph(&self.commands)
    }

    fn csv(&self) -> Vec<Vec<String>> {
        let (observed, currency) = (&self.observed, self.before.currency);
        let (held, going) = (observed.now, &observed.would_go);
        let mut rows = vec![row!["line", "now", "then", "unit"]];
        rows.extend(
            self.differences()
                .into_iter()
                .map(|(line, [now, then])| row![line, now, then, currency]),
        );
        rows.extend([
            row![
                "Retained",
                held.retained_bytes,
                held.retained_bytes.saturating_sub(going.bytes),
                "bytes"
            ],
            row![
                "On disk",
                held.local_bytes,
                held.local_bytes.saturating_sub(going.local_bytes),
                "bytes"
            ],
            row!["Oldest read", observed.oldest_read_ms, "", "ms"],
        ]);
        rows
    }

    fn html(&self) -> String {
        report::answer(self)
    }
}
