//! The command line. It exits with 0 on success, 1 on failure and 2 on misuse.

mod client;
mod clock;
mod output;
mod serve;
mod tier;
mod usage;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A Kafka-compatible log broker that tiers to object storage and meters retention.
#[derive(Parser)]
#[command(name = "tierlog", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a broker
    Serve(serve::Arguments),
    /// Show what each topic retained, received and served
    Usage(usage::Arguments),
    /// Look at, flush, verify or sweep what is in the bucket
    Tier(tier::Arguments),
    /// Show the time that metering follows, or confirm a clock that jumped
    Clock(clock::Arguments),
}

/// The command was given something that cannot work, as opposed to failing at its work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Misuse(String);

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Usage(arguments) => usage::run(arguments),
        Command::Tier(arguments) => tier::run(arguments),
        Command::Clock(arguments) => clock::run(arguments),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    writeln!(std::io::stderr(), "error: {error:#}").ok();
    ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
}
