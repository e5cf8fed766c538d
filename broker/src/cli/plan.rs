//! `tierlog plan`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use tierlog_billing::plan::{EXAMPLE, Meter, Tariff, Tier};
use tierlog_billing::text::time;
use tierlog_billing::{Month, Plan};

use super::client::{Place, read_file};
use super::output::{self, Column, Format};
use crate::http::{Applied, ApplyParameters, PlanVersion};

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog plan example > plan.toml && tierlog plan apply plan.toml")]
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
    /// Print a plan to start from
    Example,
    /// Add a plan, or new prices for one, from the time in its file or else as soon as can be
    Apply {
        file: PathBuf,
        /// Show what would be applied, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show every version of every plan
    List,
}

const COLUMNS: &[Column<PlanVersion>] = &[
    ("plan", |it| it.plan.name.clone()),
    ("effective", |it| time::brief(it.effective)),
    ("in_force", |it| it.in_force.to_string()),
    ("currency", |it| it.plan.units.currency.to_string()),
    ("floor", |it| it.plan.floor.to_string()),
    ("window", |it| {
        humantime::format_duration(Duration::from_millis(it.plan.window_ms)).to_string()
    }),
    ("prices", |it| {
        it.plan
            .meters
            .iter()
            .map(|(meter, tariff)| prices(it, *meter, tariff))
            .collect::<Vec<_>>()
            .join("; ")
    }),
];

pub fn run(Arguments { action, format, place }: Arguments) -> Result<()> {
    match action {
        Action::Example => output::bytes(EXAMPLE.as_bytes()),
        Action::List => {
            let versions: Vec<_> = place.connect(format)?.call(Method::GET, "/v1/plans", &())?;
            output::list(format, COLUMNS, &versions)
        }
        Action::Apply { file, dry_run } => {
            let (file, parameters) =
                (read_file(&file, Plan::parse)?, ApplyParameters { dry_run: Some(dry_run) });
            let applied: Applied = place.connect(format)?.post("/v1/plans", &parameters, file)?;
            match format {
                Format::Json => output::json(&applied),
                Format::Csv => output::csv(COLUMNS, &[applied.version]),
                Format::Table => describe(&applied, dry_run),
            }
        }
    }
}

fn describe(Applied { changed, version }: &Applied, dry_run: bool) -> Result<()> {
    let verb = match (changed, dry_run) {
        (false, _) => "is unchanged, and applies",
        (true, true) => "would apply",
        (true, false) => "applies",
    };
    let Plan { name, units, floor, meters, .. } = &*version.plan;
    let (from, currency) = (time::brief(version.effective), units.currency);
    output::line(format_args!(
        "The plan {name} {verb} from {from}, in {currency}, with a floor of {floor}."
    ))?;
    meters
        .iter()
        .try_for_each(|(meter, it)| output::line(format_args!("  {}", prices(version, *meter, it))))
}

fn prices(
    PlanVersion { plan, effective, .. }: &PlanVersion,
    meter: Meter,
    tariff: &Tariff,
) -> String {
    let (_, unit) = plan.priced_unit(meter, tariff.per, Month::of(*effective));
    let free = (!tariff.free.is_zero()).then(|| format!("{} free", tariff.free));
    let tiers = tariff.tiers.iter().map(|Tier { up_to, price }| match up_to {
        Some(bound) => format!("{price} up to {bound}"),
        None => price.to_string(),
    });
    let steps: Vec<_> = free.into_iter().chain(tiers).collect();
    format!("{}, per {unit}: {}", plan.title(meter), steps.join(", then "))
}
