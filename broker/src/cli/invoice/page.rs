//! Prints a month's invoices.

use anyhow::Result;
use tierlog_billing::csv::optional;
use tierlog_billing::invoice::{Bill, Invoice, Line, Metered, Status, focus};
use tierlog_billing::text::time;

use crate::cli::output::{self, Column};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Page {
    #[default]
    Table,
    Json,
    Csv,
    /// A page to print
    Html,
    /// FOCUS 1.2
    Focus,
}

struct Entry<'a> {
    bill: &'a Bill,
    invoice: &'a Invoice,
    line: &'a Line,
}

impl Page {
    pub fn print(self, bill: &Bill) -> Result<()> {
        match self {
            Self::Table => return tables(bill),
            Self::Json => return output::json(bill),
            Self::Csv => {
                let entries: Vec<_> =
                    bill.invoices.iter().flat_map(|it| entries(bill, it)).collect();
                output::csv(&csv_columns(), &entries)?;
            }
            Self::Html => output::bytes(bill.html().as_bytes())?,
            Self::Focus => output::bytes(&[focus::heading(), focus::rows(bill)].concat())?,
        }
        unpriced(bill).inspect(|note| eprintln!("{note}"));
        Ok(())
    }
}

fn entries<'a>(bill: &'a Bill, invoice: &'a Invoice) -> impl Iterator<Item = Entry<'a>> {
    invoice.lines.iter().map(move |line| Entry { bill, invoice, line })
}

impl Entry<'_> {
    fn usage<T: ToString>(&self, field: fn(&Metered) -> T) -> String {
        optional(self.line.usage.as_ref().map(field))
    }
}

/// As JSON spells it.
fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn csv_columns<'a>() -> [Column<Entry<'a>>; 16] {
    [
        ("invoice", |it| optional(it.invoice.id.as_ref())),
        ("month", |it| it.bill.month.to_string()),
        ("status", |it| word(it.bill.status)),
        ("account", |it| it.invoice.account.to_string()),
        ("kind", |it| word(it.line.kind)),
        ("description", |it| it.line.description.clone()),
        ("from", |it| time::format(it.line.from)),
        ("to", |it| time::format(it.line.to)),
        ("plan", |it| it.usage(|usage| usage.plan.clone())),
        ("meter", |it| it.usage(|usage| word(usage.meter))),
        ("exact", |it| it.usage(|usage| usage.exact)),
        ("quantity", |it| it.usage(|usage| usage.quantity)),
        ("unit", |it| it.usage(|usage| usage.unit.clone())),
        ("price", |it| it.usage(|usage| usage.price)),
        ("amount", |it| it.line.amount.to_string()),
        ("currency", |it| it.invoice.currency.to_string()),
    ]
}

fn table_columns<'a>() -> [Column<Entry<'a>>; 5] {
    [
        ("ITEM", |it| match it.bill.span_of(it.line) {
            Some(span) => format!("{} ({span})", it.line.description),
            None => it.line.description.clone(),
        }),
        ("QUANTITY", |it| it.usage(|usage| usage.quantity)),
        ("UNIT", |it| it.usage(|usage| usage.unit.clone())),
        ("PRICE", |it| it.usage(|usage| usage.price)),
        ("AMOUNT", |it| it.line.amount.to_string()),
    ]
}

fn tables(bill: &Bill) -> Result<()> {
    for invoice @ Invoice { id, account, currency, total, forecast, seal, .. } in &bill.invoices {
        let name = id.clone().unwrap_or_else(|| format!("of {}", bill.month));
        output::line(format_args!("{} {name} for {account}\n", bill.title()))?;
        output::table(&table_columns(), &entries(bill, invoice).collect::<Vec<_>>())?;
        let forecast = forecast.filter(|_| bill.status == Status::Preview);
        let forecast =
            optional(forecast.map(|it| format!(", and {it} by the month's end at this rate")));
        output::line(format_args!("\nTotal: {total} {currency}{forecast}"))?;
        if let Some(seal) = seal {
            output::line(format_args!(
                "From {} ledger rows with SHA-256 {}",
                seal.rows, seal.sha256
            ))?;
        }
        output::line("")?;
    }
    let state = match bill.closed_at {
        Some(at) => format!("was closed at {}", time::brief(at)),
        None => format!("is not closed, and is counted up to {}", time::brief(bill.through)),
    };
    output::line(format_args!(
        "{} has {} invoice(s). It {state}.",
        bill.month,
        bill.invoices.len()
    ))?;
    unpriced(bill).map_or(Ok(()), output::line)
}

fn unpriced(bill: &Bill) -> Option<String> {
    let names: Vec<_> = bill.unpriced.iter().map(|account| account.as_str()).collect();
    (!names.is_empty())
        .then(|| format!("No plan prices some or all of the usage of: {}.", names.join(", ")))
}
