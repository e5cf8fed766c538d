//! `tierlog cluster`.

use anyhow::{Result, ensure};
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_cost::spell;

use super::client::Flags;
use super::output::{self, Column, Format};
use crate::http::{BrokerView, ClusterView, Warning};

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog cluster health || echo 'look into it'")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Default, clap::Subcommand)]
enum Action {
    /// Show the brokers, the bytes in each tier, and any warnings; this is the default
    #[default]
    #[command(visible_alias = "info")]
    Describe,
    /// Show what needs attention, and exit with 1 if anything does
    Health,
}

const CLUSTER: &[Column<ClusterView>] = &[
    ("cluster", |it| it.id.clone()),
    ("topics", |it| spell::number(it.topics)),
    ("partitions", |it| spell::number(it.partitions)),
    ("groups", |it| spell::number(it.groups)),
    ("retained", |it| spell::bytes(it.retained_bytes)),
    ("on disk", |it| spell::bytes(it.local_bytes)),
    ("in bucket", |it| spell::bytes(it.remote_bytes)),
    ("bucket", |it| it.bucket.clone()),
];

const BROKERS: &[Column<BrokerView>] = &[
    ("broker", |it| it.node.to_string()),
    ("listeners", |it| it.listeners.join(" ")),
    ("rack", |it| optional(it.rack.as_ref())),
    ("version", |it| it.version.clone()),
    ("connections", |it| it.connections.to_string()),
    ("up for", |it| spell::millis(it.uptime_ms / 1000 * 1000)),
    ("disk used", |it| spell::bytes(it.disk_used_bytes)),
    ("disk budget", |it| spell::bytes(it.disk_budget_bytes)),
];

const BROKERS_CSV: &[Column<BrokerView>] = &[
    ("node", BROKERS[0].1),
    BROKERS[1],
    BROKERS[2],
    BROKERS[3],
    BROKERS[4],
    ("uptime_ms", |it| it.uptime_ms.to_string()),
    ("disk_used_bytes", |it| it.disk_used_bytes.to_string()),
    ("disk_budget_bytes", |it| it.disk_budget_bytes.to_string()),
];

const WARNINGS: &[Column<Warning>] =
    &[("warning", |it| it.message.clone()), ("see", |it| it.command.clone())];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    let cluster: ClusterView = client.call(Method::GET, "/v1/cluster", &())?;
    match (action.unwrap_or_default(), client.format) {
        (Action::Describe, Format::Json) => output::json(&cluster),
        (Action::Describe, Format::Csv) => output::csv(BROKERS_CSV, &cluster.brokers),
        (Action::Describe, Format::Table) => {
            output::table(CLUSTER, std::slice::from_ref(&cluster))?;
            output::section(BROKERS, &cluster.brokers)?;
            output::section(WARNINGS, &cluster.warnings)
        }
        (Action::Health, Format::Table) if cluster.warnings.is_empty() => {
            output::line("All is well.")
        }
        (Action::Health, format) => {
            output::list(format, WARNINGS, &cluster.warnings)?;
            ensure!(cluster.warnings.is_empty(), "the cluster needs attention");
            Ok(())
        }
    }
}
