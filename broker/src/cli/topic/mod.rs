//! `tierlog topic`.

mod consume;
mod produce;
mod show;

use anyhow::Result;
use reqwest::Method;
use tierlog_cost::spell;

use super::client::{Client, Flags};
use super::confirm::Consent;
use super::settings::{self, Edits};
use super::{Misuse, output};
use crate::http::{Altered, TopicChange, TopicDetail, TopicRequest, TopicsParameters};
use crate::metadata::controller;

const PATH: &str = "/v1/topics";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tierlog topic create orders --partitions 6 --set retention.ms=30d
  echo hello | tierlog topic produce orders
  tierlog topic consume orders --from 10m
  tierlog topic describe orders")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each topic, with its bytes on disk and in the bucket
    #[command(visible_alias = "ls", after_help = "Example: tierlog topic list --format json")]
    List {
        /// Also the broker's own topics
        #[arg(long)]
        internal: bool,
    },
    /// Make a topic
    #[command(after_help = "Example: tierlog topic create users --set cleanup.policy=compact")]
    Create {
        #[arg(value_parser = name)]
        topic: String,
        /// [default: the broker's num.partitions]
        #[arg(long, short)]
        partitions: Option<u32>,
        /// [default: the broker's default.replication.factor]
        #[arg(long, short)]
        replicas: Option<u16>,
        /// Such as retention.ms=7d; may be repeated
        #[arg(long, value_name = "KEY=VALUE", value_parser = settings::pair)]
        set: Vec<(String, String)>,
    },
    /// Show a topic's partitions and settings
    #[command(after_help = "Example: tierlog topic describe orders --defaults")]
    Describe {
        #[arg(value_parser = name)]
        topic: String,
        /// Also the settings that are not set on the topic
        #[arg(long)]
        defaults: bool,
    },
    /// Change settings or add partitions; it asks first if that removes records
    #[command(after_help = "Example: tierlog topic alter orders --set retention.ms=1d -p 12")]
    Alter {
        #[arg(value_parser = name)]
        topic: String,
        /// The new number, which can only grow; keys then go to other partitions than before
        #[arg(long, short)]
        partitions: Option<u32>,
        #[command(flatten)]
        edits: Edits,
        #[command(flatten)]
        consent: Consent,
    },
    /// Delete a topic with all its records, in the bucket too
    #[command(after_help = "Example: tierlog topic delete orders")]
    Delete {
        #[arg(value_parser = name)]
        topic: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Write a record for each line of the standard input
    Produce(produce::Arguments),
    /// Print records, by default from the start, and stop at the end
    #[command(after_help = "Examples:
  tierlog topic consume orders --from -10
  tierlog topic consume orders --from 2026-11-01T08:00:00Z --limit 5
  tierlog topic consume orders --partitions 2 --from 1500 --format json")]
    Consume(consume::Arguments),
    /// Print records as they arrive, until interrupted
    #[command(visible_alias = "tail", after_help = "Example: tierlog topic follow orders --values")]
    Follow(consume::Arguments),
}

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    match action {
        Action::List { internal } => {
            let parameters = TopicsParameters { internal: Some(internal) };
            let topics: Vec<_> = client.call(Method::GET, PATH, &parameters)?;
            show::list(client.format, &topics)
        }
        Action::Create { topic, partitions, replicas, set } => {
            let set = settings::changes(set, Vec::new())?.into_iter();
            let settings = set.filter_map(|(key, value)| Some((key, value?))).collect();
            let request = TopicRequest { topic, partitions, replicas, settings };
            show::one(client.format, client.submit(PATH, &request)?)
        }
        Action::Describe { topic, defaults } => {
            show::detail(client.format, client.call(Method::GET, &path(&topic), &())?, defaults)
        }
        Action::Alter { topic, partitions, edits, consent } => {
            let change = TopicChange { partitions, settings: edits.changes()?, dry_run: true };
            alter(&client, &topic, change, consent)
        }
        Action::Delete { topic, consent } => delete(&client, &topic, consent),
        Action::Produce(arguments) => produce::run(&client, arguments),
        Action::Consume(arguments) => consume::run(&client, arguments),
        Action::Follow(arguments) => consume::run(&client, arguments.following()),
    }
}

fn alter(client: &Client, topic: &str, change: TopicChange, consent: Consent) -> Result<()> {
    if change.partitions.is_none() && change.settings.is_empty() {
        return Err(Misuse("give --set, --unset or --partitions".into()).into());
    }
    let Altered { removes, begins_compaction, .. } =
        client.submit_by(Method::PATCH, &path(topic), &change)?;
    let (records, bytes) = (spell::number(removes.records), spell::bytes(removes.bytes));
    let unread = removes.unread.iter().take(3).map(|it| {
        format!("The group {:?} has yet to read {} of them.", it.group, spell::number(it.records))
    });
    let going =
        (removes.records > 0).then(|| format!("This removes {records} records ({bytes}) now."));
    let compacting = begins_compaction.then(|| "Only each key's last record will be kept.".into());
    let consequences = Vec::from_iter(going.into_iter().chain(unread).chain(compacting));
    if !consequences.is_empty() {
        consent.obtain(&consequences.join(" "))?;
    }
    let altered: Altered =
        client.submit_by(Method::PATCH, &path(topic), &TopicChange { dry_run: false, ..change })?;
    show::one(client.format, altered.topic)
}

fn delete(client: &Client, topic: &str, consent: Consent) -> Result<()> {
    let TopicDetail { summary, .. } = client.call(Method::GET, &path(topic), &())?;
    let (records, bytes) = (spell::number(summary.records), spell::bytes(summary.retained_bytes));
    consent
        .obtain(&format!("This deletes {topic} and its {records} records ({bytes}) for good."))?;
    let gone = client.call(Method::DELETE, &path(topic), &())?;
    match client.format {
        output::Format::Table => output::line(format_args!("Deleted {topic}.")),
        format => show::one(format, gone),
    }
}

fn path(topic: &str) -> String {
    format!("{PATH}/{topic}")
}

/// Only a valid name is safe in a path.
fn name(text: &str) -> Result<String, String> {
    controller::check_name(text.trim()).map(|()| text.trim().into()).map_err(|it| it.to_string())
}
