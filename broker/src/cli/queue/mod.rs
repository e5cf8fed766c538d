//! `tierlog queue`.

mod alter;
mod redrive;
mod show;

use anyhow::Result;
use reqwest::Method;

use super::client::{Client, Flags};
use super::confirm::Consent;
use super::output::{self, Column};
use crate::http::{GroupParameters, GroupsParameters, QueueView};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tierlog queue alter mailers --start earliest --dead-letters dlq.mail --attempts 3
  tierlog queue list
  tierlog queue redrive mailers")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each share group's depth, records in flight, oldest age and dead letters
    #[command(visible_alias = "ls", after_help = "Example: tierlog queue list --topic mail")]
    List {
        /// Only the groups that read this topic
        #[arg(long)]
        topic: Option<String>,
    },
    /// Show a share group's partitions, workers and settings
    #[command(after_help = "Example: tierlog queue describe mailers")]
    Describe { group: String },
    /// Set a share group's dead letters, attempts and lock, also before its first worker joins
    #[command(after_help = "Examples:
  tierlog queue alter mailers --dead-letters dlq.mail --attempts 3
  tierlog queue alter mailers --lock 1m --set share.isolation.level=read_committed")]
    Alter(alter::Arguments),
    /// Give a group's dead letters back to its workers; run it again to go on after an interruption
    #[command(after_help = "Examples:
  tierlog queue redrive mailers
  tierlog queue redrive mailers --topic mail --discard")]
    Redrive(redrive::Arguments),
    /// Delete a share group that has no workers, with its place in each partition
    #[command(after_help = "Example: tierlog queue delete mailers")]
    Delete {
        group: String,
        #[command(flatten)]
        consent: Consent,
    },
}

const DELETED: &[Column<GroupParameters>] = &[("deleted", |it| it.group.clone())];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    match action {
        Action::List { topic } => {
            let queues: Vec<_> =
                client.call(Method::GET, "/v1/queues", &GroupsParameters { topic })?;
            show::list(client.format, &queues)
        }
        Action::Describe { group } => show::one(client.format, look_up(&client, &group)?),
        Action::Alter(arguments) => alter::run(&client, arguments),
        Action::Redrive(arguments) => redrive::run(&client, arguments),
        Action::Delete { group, consent } => {
            let figures = look_up(&client, &group)?.detail.summary.figures;
            consent.obtain(&format!(
                "This deletes {group:?}, which has a depth of {}, and {} dead letter(s) to redrive.",
                figures.depth, figures.dead_letters
            ))?;
            let gone = client.call(Method::DELETE, "/v1/groups", &GroupParameters { group })?;
            output::one(client.format, DELETED, gone)
        }
    }
}

fn look_up(client: &Client, group: &str) -> Result<QueueView> {
    client.call(Method::GET, "/v1/queues/describe", &GroupParameters { group: group.into() })
}
