//! `tierlog quota`.

use anyhow::Result;
use bytesize::ByteSize;
use reqwest::Method;
use tierlog_access::quota::{Entity, Kind, Name};
use tierlog_billing::csv::optional;

use super::client::Flags;
use super::output::{self, Column};
use super::user;
use crate::http::{QuotaRequest, QuotaView};

const PATH: &str = "/v1/quotas";

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog quota set --user alice --produce 5MiB --fetch none")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every quota
    List,
    /// Change quotas; `none` takes one away, and what is left out stays as it is
    Set {
        #[command(flatten)]
        holder: Holder,
        #[command(flatten)]
        rates: Rates,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Holder {
    /// A user, or * for each user that has no quota of its own
    #[arg(long)]
    user: Option<String>,
    /// A client id, in the same way
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Rates {
    /// Bytes written each second, such as 5MiB
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    produce: Option<Rate>,
    /// Bytes read each second
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    fetch: Option<Rate>,
    /// Of those, the bytes that come from the bucket
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    cold_read: Option<Rate>,
    /// The broker's time for requests, where 100 is one core
    #[arg(long, value_name = "PERCENT", value_parser = number)]
    request_time: Option<Rate>,
    /// Partitions created or deleted each second
    #[arg(long, value_name = "COUNT", value_parser = number)]
    partitions: Option<Rate>,
}

#[derive(Clone, Copy)]
struct Rate(Option<f64>);

const COLUMNS: &[Column<QuotaView>] = &[
    ("user", |it| optional(it.entity.user.as_ref())),
    ("client_id", |it| optional(it.entity.client_id.as_ref())),
    ("producer_byte_rate", |it| optional(it.quotas.get(&Kind::Produce))),
    ("consumer_byte_rate", |it| optional(it.quotas.get(&Kind::Fetch))),
    ("cold_read_byte_rate", |it| optional(it.quotas.get(&Kind::ColdRead))),
    ("request_percentage", |it| optional(it.quotas.get(&Kind::RequestTime))),
    ("controller_mutation_rate", |it| optional(it.quotas.get(&Kind::Mutation))),
];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    let Action::Set { holder, rates } = action else {
        return output::list(
            client.format,
            COLUMNS,
            &client.call::<Vec<_>>(Method::GET, PATH, &())?,
        );
    };
    let part = |name: String| if name == "*" { Name::Default } else { Name::Is(name) };
    let entity = Entity {
        user: holder.user.map(|it| part(user::name(&it))),
        client_id: holder.client_id.map(part),
    };
    let given = [
        (Kind::Produce, rates.produce),
        (Kind::Fetch, rates.fetch),
        (Kind::ColdRead, rates.cold_read),
        (Kind::RequestTime, rates.request_time),
        (Kind::Mutation, rates.partitions),
    ];
    let quotas = given.into_iter().filter_map(|(kind, rate)| Some((kind, rate?.0))).collect();
    let request = serde_json::to_vec(&QuotaRequest { entity, quotas })?;
    output::one(client.format, COLUMNS, client.post(PATH, &(), request)?)
}

fn bytes(text: &str) -> Result<Rate, &'static str> {
    rate(text, |text| Some(text.parse::<ByteSize>().ok()?.as_u64() as f64))
        .ok_or("it is not a size such as 5MiB, or none")
}

fn number(text: &str) -> Result<Rate, &'static str> {
    let finite =
        |text: &str| text.trim_end_matches('%').parse().ok().filter(|it: &f64| it.is_finite());
    rate(text, finite).ok_or("it is not a number, or none")
}

fn rate(text: &str, parse: impl Fn(&str) -> Option<f64>) -> Option<Rate> {
    match text.trim().trim_end_matches("/s") {
        none if none.eq_ignore_ascii_case("none") => Some(Rate(None)),
        text => parse(text).map(|rate| Rate(Some(rate))),
    }
}
