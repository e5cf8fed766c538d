//! What a good client gets from a broker while others flood it, besiege it, or just keep it busy.

mod neighbour;
mod siege;
mod soak;

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tierlog_load::{self as load, Batch, Pace, Topic};
use tierlog_tests::broker::Broker;
use tierlog_tests::client::Client;
use tierlog_tests::request::{May, On, Settings};
use tierlog_tests::security::Login;
use tierlog_tests::security::permissions::SETTINGS;

use crate::report::Report;

/// Measures how well tenants are kept apart, and prints a Markdown table.
///
/// It builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench tenants --")]
pub struct Options {
    #[arg(long, value_delimiter = ',', default_value = "neighbour")]
    part: Vec<Part>,

    /// How often the neighbour is measured
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// How long the soak lasts
    #[arg(long, default_value = "30m", value_parser = humantime::parse_duration)]
    duration: Duration,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    /// A client beside a tenant that floods against its quota
    Neighbour,
    /// A client beside one that ties up all that it can, with 1 GiB for the broker
    Siege,
    /// Mixed traffic for a long time
    Soak,
}

pub fn measure(options: &Options) -> Result<Report> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let mut report = Report::default();
    for part in &options.part {
        match part {
            Part::Neighbour => neighbour::measure(options.rounds, &mut report)?,
            Part::Siege => siege::measure(&mut report)?,
            Part::Soak => soak::measure(options.duration, &mut report)?,
        }
    }
    Ok(report)
}

/// A broker with ACLs, which the load generator reaches as an anonymous client.
struct Estate {
    broker: Broker,
    admin: Client,
}

impl Estate {
    fn start(more: Settings) -> Self {
        // In place of the tests' light settings.
        let defaults = [("journal.bytes", "256MiB"), ("tier.interval.ms", "1000")];
        let broker = Broker::start(&[SETTINGS, &defaults, more].concat());
        let mut admin = Client::connect_as(broker.listener(1), &Login::admin());
        admin.add_user("tenant");
        admin.grant("ANONYMOUS", May::All, On::Topic, &Topic::fresh_name()[..5]);
        for (on, prefix) in
            [(On::Topic, "topic-"), (On::Group, "group-"), (On::Transaction, "transactor-")]
        {
            admin.grant("tenant", May::All, on, prefix);
        }
        Self { broker, admin }
    }

    fn tenant(&self) -> Client {
        Client::connect_as(self.admin.address(), &Login::user("tenant"))
    }

    /// The p99 to the answer, in milliseconds, of a client that writes and reads back 5,000 records a second.
    fn good_client(&self, duration: Duration) -> Result<f64> {
        let (topic, batch) =
            (Topic::create(self.broker.address().parse()?, 1)?, Batch::new(5, 1024)?);
        load::fill(&topic, &batch, 0)?;
        let pace = Pace { records_per_second: 5000, duration, connections: 1, consumers: 1 };
        let p99 = load::measure_latency(&topic, &batch, pace)?.answer.milliseconds(990);
        topic.delete().and(p99.context("no batch was answered"))
    }

    /// A size in the broker's `/proc/PID/status`.
    fn mib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.broker.pid()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(line.context("the broker has ended")?.trim_end_matches("kB").trim().parse::<f64>()?
            / 1024.0)
    }
}
