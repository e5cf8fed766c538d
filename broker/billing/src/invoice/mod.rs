//! Invoices: a month's rows are added up in a [`Statement`], which is then priced.

mod adjustment;
pub mod focus;
mod html;
mod lines;
mod statement;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use crate::plan::{Currency, Meter};
use crate::text::{string, time};
use crate::{Account, Decimal, Month};
pub use adjustment::Adjustment;
pub use statement::Statement;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BillStatus")]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// What the month would cost if nothing more were used.
    Preview,
    /// What it will cost if the last day's usage goes on.
    Forecast,
    Closed,
}

/// All of one month's invoices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    pub month: Month,
    pub status: Status,
    /// Usage is counted up to here.
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub through: Moment,
    /// Every row of the ledger before this time was in the bucket.
    #[serde(with = "time::option")]
    #[schemars(with = "Option<String>")]
    pub complete_through: Option<Moment>,
    #[serde(with = "time::option")]
    #[schemars(with = "Option<String>")]
    pub closed_at: Option<Moment>,
    /// Of all the month's rows, once it is closed.
    pub seal: Option<Seal>,
    /// The accounts with usage that no plan prices, `unassigned` among them.
    pub unpriced: Vec<Account>,
    pub invoices: Vec<Invoice>,
}

/// Pins down a set of the ledger's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seal {
    pub rows: u64,
    /// Of their values in the ledger's order, each followed by a newline.
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Invoice {
    /// Given when the month is closed.
    pub id: Option<String>,
    pub account: Account,
    pub issuer: String,
    pub currency: Currency,
    pub lines: Vec<Line>,
    pub total: Decimal,
    /// The total that is expected at the month's end, until then.
    pub forecast: Option<Decimal>,
    /// Of the account's rows, once the month is closed.
    pub seal: Option<Seal>,
    pub topics: Vec<TopicUse>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LineKind {
    Usage,
    Floor,
    Credit,
    Correction,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub kind: LineKind,
    pub description: String,
    /// For a correction, the month that it corrects.
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub from: Moment,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub to: Moment,
    pub usage: Option<Metered>,
    /// Rounded half up to the currency's smallest coin.
    pub amount: Decimal,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Metered {
    pub meter: Meter,
    pub plan: String,
    /// In byte-milliseconds, bytes, milliseconds or requests. The amount comes from this.
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub exact: u128,
    /// In `unit`, to six places.
    pub quantity: Decimal,
    pub unit: String,
    pub price: Decimal,
}

/// What one topic added to an invoice's quantities.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TopicUse {
    pub topic: Arc<str>,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub retained_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub billable_byte_ms: u128,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub partition_ms: u64,
    pub queue_requests: u64,
}

impl Bill {
    /// Numbers the invoices, which from now on never change.
    pub fn close(&mut self, now: Moment) {
        (self.status, self.closed_at) = (Status::Closed, Some(now));
        for (number, invoice) in (1..).zip(&mut self.invoices) {
            invoice.id = Some(format!("{}-{number:04}", self.month));
        }
    }

    /// How this closed month differs from `again`, which is the same month worked out afresh.
    pub fn differences(&self, again: &Self) -> Vec<String> {
        let (month, mut found) = (self.month, Vec::new());
        if self.seal != again.seal {
            let rows = |bill: &Self| bill.seal.as_ref().map_or(0, |seal| seal.rows);
            let (then, now) = (rows(self), rows(again));
            found.push(format!(
                "{month} was closed on {then} rows, and its {now} rows now have another digest"
            ));
        }
        let accounts = self.invoices.iter().chain(&again.invoices).map(|invoice| &invoice.account);
        for account in accounts.collect::<std::collections::BTreeSet<_>>() {
            let [then, now] = [self, again].map(|bill| bill.invoice(account));
            if then.map(Invoice::figures) != now.map(Invoice::figures) {
                let [then, now] = [then, now].map(|it| it.map(|it| it.total).unwrap_or_default());
                let cause =
                    format!("its rows or lines have changed, and its total of {then} is now {now}");
                found.push(format!("the invoice of {account} for {month} does not hold: {cause}"));
            }
        }
        found
    }

    pub fn invoice(&self, account: &Account) -> Option<&Invoice> {
        let place = self.invoices.binary_search_by(|invoice| invoice.account.cmp(account));
        self.invoices.get(place.ok()?)
    }
}

impl Invoice {
    /// All but its wording, which a later release may improve.
    fn figures(&self) -> impl PartialEq + use<> {
        let line = |line: &Line| {
            let usage = line.usage.as_ref().map(|usage| (usage.meter, usage.exact, usage.price));
            (line.kind, line.from, line.to, usage, line.amount)
        };
        let lines: Vec<_> = self.lines.iter().map(line).collect();
        (lines, self.total, self.currency, self.seal.clone(), self.topics.clone())
    }
}
