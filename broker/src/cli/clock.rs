//! `tierlog clock`.

use anyhow::Result;
use reqwest::Method;

use super::client::Flags;
use super::output::{self, Column};
use crate::http::ClockStatus;

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog clock confirm")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Accept a clock that jumped forward: the gap is billed, and what expired in it is deleted
    Confirm,
}

const COLUMNS: &[Column<ClockStatus>] = &[
    ("clock", |status| status.clock.clone()),
    ("metered", |status| status.metered.clone()),
    ("paused", |status| status.paused.to_string()),
];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    let status: ClockStatus = match action {
        None => client.call(Method::GET, "/v1/clock", &())?,
        Some(Action::Confirm) => client.call(Method::POST, "/v1/clock/confirm", &())?,
    };
    output::one(client.format, COLUMNS, status)
}
