//! The command line. It exits with 0 on success, 1 on failure and 2 on misuse.

mod account;
mod acl;
mod audit;
mod bench;
mod client;
mod clock;
mod cluster;
mod confirm;
mod cost;
mod credentials;
mod demo;
mod dump;
mod group;
mod invoice;
mod output;
mod plan;
mod queue;
mod quota;
mod records;
mod serve;
mod settings;
mod tier;
mod topic;
mod usage;
mod user;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A Kafka-compatible log broker that tiers to object storage and meters retention.
#[derive(Parser)]
#[command(
    name = "tierlog",
    version,
    after_help = "New here? `tierlog demo` shows all of it, with sample data."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a broker
    Serve(serve::Arguments),
    /// Run a throwaway broker with live sample data
    Demo(demo::Arguments),
    /// Create, change, write to and read topics
    Topic(topic::Arguments),
    /// Show consumer groups' lag and losses, and move their offsets
    Group(group::Arguments),
    /// Show share groups' depth and dead letters, set them up, and redrive
    Queue(queue::Arguments),
    /// Show the brokers, and what needs attention
    Cluster(cluster::Arguments),
    /// Show, explain, export or verify what topics retained, received and served
    Usage(usage::Arguments),
    /// Give an account its topics, users, plan, budget and cap
    Account(account::Arguments),
    /// Apply or list the plans that price usage
    Plan(plan::Arguments),
    /// Preview, close and show months, add credits, and see each topic's margin
    Invoice(invoice::Arguments),
    /// Simulate what a workload would cost, compare choices, and ask what if
    Cost(cost::Arguments),
    /// List users, make or delete one, or set its password
    User(user::Arguments),
    /// Allow or deny users what they may do to topics, groups and the cluster
    Acl(acl::Arguments),
    /// Limit how fast a user or a client id may write, read and create topics
    Quota(quota::Arguments),
    /// Show who changed what, and which records were removed
    Audit(audit::Arguments),
    /// Look at, flush, verify or sweep what is in the bucket
    Tier(tier::Arguments),
    /// Show the time that metering follows, or confirm a clock that jumped
    Clock(clock::Arguments),
    /// Measure the throughput or latency of any Kafka broker
    Bench(bench::Arguments),
    /// Show the batches or records in a segment file or an object
    Dump(dump::Arguments),
    /// Print a script that makes a shell complete these commands
    #[command(
        after_help = "Example: tierlog completions bash > ~/.local/share/bash-completion/completions/tierlog"
    )]
    Completions { shell: clap_complete::Shell },
}

/// The command was given something that cannot work, as opposed to failing at its work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Misuse(String);

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Topic(arguments) => topic::run(arguments),
        Command::Group(arguments) => group::run(arguments),
        Command::Queue(arguments) => queue::run(arguments),
        Command::Cluster(arguments) => cluster::run(arguments),
        Command::Usage(arguments) => usage::run(arguments),
        Command::Account(arguments) => account::run(arguments),
        Command::Plan(arguments) => plan::run(arguments),
        Command::Invoice(arguments) => invoice::run(arguments),
        Command::Cost(arguments) => cost::run(arguments),
        Command::User(arguments) => user::run(arguments),
        Command::Acl(arguments) => acl::run(arguments),
        Command::Quota(arguments) => quota::run(arguments),
        Command::Audit(arguments) => audit::run(arguments),
        Command::Tier(arguments) => tier::run(arguments),
        Command::Clock(arguments) => clock::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Dump(arguments) => dump::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "tierlog", &mut script);
            output::bytes(&script)
        }
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    writeln!(std::io::stderr(), "error: {error:#}").ok();
    ExitCode::from(if error.is::<Misuse>() || error.is::<tierlog_billing::Invalid>() {
        2
    } else {
        1
    })
}
