//! `tierlog account`.

use anyhow::Result;
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_billing::text::time;

use super::client::Place;
use super::output::{self, Column, Format};
use crate::http::{AccountRequest, AccountView};

#[derive(clap::Args)]
#[command(
    after_help = "Example: tierlog account set acme --plan standard --prefix acme. --budget 250"
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each account's plan, budget, prefixes, topics, users and cap
    List,
    /// Make an account, or change one; what is left out stays as it is
    Set(Box<Change>),
}

#[derive(clap::Args)]
struct Change {
    account: String,
    /// A plan's name, or `none` to end its invoices
    #[arg(long)]
    plan: Option<String>,
    /// Give it the topics whose names begin so; may be repeated
    #[arg(long)]
    prefix: Vec<String>,
    /// May be repeated
    #[arg(long, value_name = "PREFIX")]
    remove_prefix: Vec<String>,
    /// Warn when the month's forecast is above this amount, or `none`
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<String>,
    /// Let this user see its usage and invoices, and bill its produce quota here; may be repeated
    #[arg(long)]
    user: Vec<String>,
    /// May be repeated
    #[arg(long, value_name = "USER")]
    remove_user: Vec<String>,
    /// Refuse records while its topics retain this much, such as 100GiB, or `none`
    #[arg(long, value_name = "SIZE")]
    max_retained: Option<String>,
    /// When the plan and the prefixes take effect [default: as soon as can be]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
}

const COLUMNS: &[Column<AccountView>] = &[
    ("account", |it| it.account.to_string()),
    ("plan", |it| optional(it.plan.as_ref())),
    ("last_plan_change", |it| {
        let last = it.plans.versions().last();
        optional(last.map(|it| {
            format!("{} from {}", it.value.as_deref().unwrap_or("none"), time::brief(it.from))
        }))
    }),
    ("budget", |it| optional(it.budget)),
    ("prefixes", |it| it.prefixes.join(" ")),
    ("topics", |it| it.topics.len().to_string()),
    ("users", |it| it.users.join(" ")),
    ("max_retained_bytes", |it| optional(it.max_retained_bytes)),
];

pub fn run(Arguments { action, format, place }: Arguments) -> Result<()> {
    let client = place.connect(format)?;
    match action {
        Action::List => {
            output::list(format, COLUMNS, &client.call::<Vec<_>>(Method::GET, "/v1/accounts", &())?)
        }
        Action::Set(change) => {
            let Change {
                account,
                plan,
                prefix,
                remove_prefix,
                budget,
                user,
                remove_user,
                max_retained,
                from,
            } = *change;
            let request = AccountRequest {
                account,
                plan,
                budget,
                add_prefixes: prefix,
                remove_prefixes: remove_prefix,
                add_users: user.iter().map(|it| super::user::name(it)).collect(),
                remove_users: remove_user.iter().map(|it| super::user::name(it)).collect(),
                max_retained,
                from,
            };
            output::one(
                format,
                COLUMNS,
                client.post("/v1/accounts", &(), serde_json::to_vec(&request)?)?,
            )
        }
    }
}
