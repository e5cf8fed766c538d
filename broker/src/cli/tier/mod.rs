//! `tierlog tier`.

mod flush;
mod status;
mod verify;

use anyhow::Result;
use reqwest::Method;

use super::client::{Client, Flags};
use super::output::{self, Column};
use crate::tiering::{PartitionStatus, Selection, Swept};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tierlog tier status
  tierlog tier flush --timeout 5m")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each partition's bytes in each tier, and why the rest are not uploaded yet
    Status {
        #[command(flatten)]
        scope: Scope,
        /// Include the broker's own topics
        #[arg(long)]
        internal: bool,
    },
    /// Return once everything written so far is in the bucket, metadata and offsets too
    Flush {
        /// Give up after this long, such as 5m
        #[arg(long, value_name = "DURATION")]
        timeout: Option<String>,
    },
    /// Check that every object in the manifests is in the bucket, and read it back
    Verify {
        #[command(flatten)]
        scope: Scope,
        /// Check only names and sizes, and download nothing
        #[arg(long)]
        quick: bool,
    },
    /// Delete now the objects that no manifest names
    Sweep {
        #[command(flatten)]
        scope: Scope,
    },
}

#[derive(clap::Args)]
struct Scope {
    /// Only this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only this partition of it
    #[arg(long, requires = "topic")]
    partition: Option<u32>,
}

impl From<Scope> for Selection {
    fn from(Scope { topic, partition }: Scope) -> Self {
        Self { topic: topic.map(|topic| topic.trim().to_owned()), partition }
    }
}

const SWEPT: &[Column<Swept>] = &[("orphans_deleted", |swept| swept.orphans.to_string())];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    match action {
        Action::Status { scope, internal } => status::run(&client, &scope.into(), internal),
        Action::Flush { timeout } => flush::run(&client, timeout),
        Action::Verify { scope, quick } => verify::run(&client, &scope.into(), quick),
        Action::Sweep { scope } => {
            let swept = client.wait_for(Method::POST, "/v1/tier/sweep", &Selection::from(scope))?;
            output::one(client.format, SWEPT, swept)
        }
    }
}

fn statuses(client: &Client, selection: &Selection) -> Result<Vec<PartitionStatus>> {
    client.call(Method::GET, "/v1/tier/status", selection)
}

fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}
