//! `tierlog cluster`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_cost::spell;

use super::client::{Client, Flags};
use super::output::{self, Column, Format};
use crate::cluster::{Action as Change, Relocation};
use crate::http::{BrokerChange, BrokerView, ClusterView, RebalanceParameters, Warning};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tierlog cluster health || echo 'look into it'\n  tierlog cluster drain 3"
)]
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
    /// Give a broker that has joined its share of the replicas, or end its drain
    Add(Moving),
    /// Move every replica off a broker, running or not
    Drain(Moving),
    /// Forget a broker that has been drained and stopped
    Remove {
        /// Its node.id
        node: i32,
    },
    /// Even out replicas and leaders across the brokers that are up
    Rebalance(Patience),
}

#[derive(clap::Args)]
struct Moving {
    /// The broker's node.id
    node: i32,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
struct Patience {
    /// Show what would move, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Return once the moves have begun; they go on by themselves
    #[arg(long)]
    no_wait: bool,
}

const POLL_INTERVAL: Duration = Duration::from_millis(250);

const MOVES: &[Column<Relocation>] = &[
    ("topic", |it| it.topic.to_string()),
    ("partition", |it| it.partition.to_string()),
    ("from", |it| output::nodes(&it.from)),
    ("to", |it| output::nodes(&it.to)),
];

const CLUSTER: &[Column<ClusterView>] = &[
    ("cluster", |it| it.id.clone()),
    ("controller", |it| optional(it.controller)),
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
    ("state", |it| if it.draining { format!("{}, draining", it.state) } else { it.state.clone() }),
    ("leaders", |it| it.leaders.to_string()),
    ("replicas", |it| it.replicas.to_string()),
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
    BROKERS[8],
    BROKERS[9],
    BROKERS[10],
];

const WARNINGS: &[Column<Warning>] =
    &[("warning", |it| it.message.clone()), ("see", |it| it.command.clone())];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    let change = |node, action, dry_run| -> Result<Vec<Relocation>> {
        client.submit("/v1/cluster/brokers", &BrokerChange { node, action, dry_run })
    };
    match action.unwrap_or_default() {
        Action::Describe => describe(&client),
        Action::Health => health(&client),
        Action::Add(Moving { node, patience }) => {
            follow(&client, &change(node, Change::Add, patience.dry_run)?, &patience, None)
        }
        Action::Drain(Moving { node, patience }) => {
            follow(&client, &change(node, Change::Drain, patience.dry_run)?, &patience, Some(node))
        }
        Action::Remove { node } => change(node, Change::Remove, false)
            .map(|_| output::note(format!("Removed broker {node}."))),
        Action::Rebalance(patience) => {
            let asked = RebalanceParameters { dry_run: Some(patience.dry_run) };
            let moves: Vec<_> = client.wait_for(Method::POST, "/v1/cluster/rebalance", &asked)?;
            follow(&client, &moves, &patience, None)
        }
    }
}

fn look(client: &Client) -> Result<ClusterView> {
    client.call(Method::GET, "/v1/cluster", &())
}

fn describe(client: &Client) -> Result<()> {
    let cluster = look(client)?;
    match client.format {
        Format::Json => output::json(&cluster),
        Format::Csv => output::csv(BROKERS_CSV, &cluster.brokers),
        Format::Table => {
            output::table(CLUSTER, std::slice::from_ref(&cluster))?;
            output::section(BROKERS, &cluster.brokers)?;
            output::section(WARNINGS, &cluster.warnings)
        }
    }
}

fn health(client: &Client) -> Result<()> {
    let warnings = look(client)?.warnings;
    if warnings.is_empty() && client.format == Format::Table {
        return output::line("All is well.");
    }
    output::list(client.format, WARNINGS, &warnings)?;
    ensure!(warnings.is_empty(), "the cluster needs attention");
    Ok(())
}

/// Shows `moves`, and waits until nothing moves and the broker that is `drained` holds nothing.
fn follow(
    client: &Client,
    moves: &[Relocation],
    patience: &Patience,
    drained: Option<i32>,
) -> Result<()> {
    match (moves, client.format) {
        ([], Format::Table) => output::line("No replica needs to move.")?,
        (_, format) => output::list(format, MOVES, moves)?,
    }
    if patience.dry_run || patience.no_wait {
        return Ok(());
    }
    let mut told = None;
    loop {
        let cluster = look(client)?;
        let held =
            cluster.brokers.iter().find(|it| Some(it.node) == drained).map_or(0, |it| it.replicas);
        let left = cluster.moving_partitions.max(held);
        if left == 0 {
            told.inspect(|_| output::note("Every move has finished."));
            break;
        } else if told.is_none_or(|at: Instant| at.elapsed() > 20 * POLL_INTERVAL) {
            let hindrance = match cluster.offline_partitions {
                0 => cluster.warnings.iter().find(|it| it.area == "brokers").map(|it| &*it.message),
                _ => Some("One without a leader needs its broker back, or an unclean election."),
            };
            output::note(
                format!("{left} partition(s) still to move. {}", hindrance.unwrap_or_default())
                    .trim_end(),
            );
            told = Some(Instant::now());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
