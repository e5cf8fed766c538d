//! What each topic earned, beside what its stored book cost by a price sheet.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exact::Exact;
use crate::invoice::{Bill, Invoice, Statement};
use crate::plan::{Currency, Meter};
use crate::report::NO_TOPIC;
use crate::{Account, Decimal, Invalid, Month, Sheet, Totals, invalid};

const PLACES: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Margin {
    /// `None` for the broker's own storage and requests.
    pub account: Option<Account>,
    pub topic: Arc<str>,
    pub currency: Currency,
    pub revenue: Decimal,
    pub bucket_cost: Decimal,
    pub disk_cost: Decimal,
    /// With the fees for each byte that is uploaded or retrieved.
    pub request_cost: Decimal,
    pub cost: Decimal,
    pub margin: Decimal,
}

/// A usage line is shared among the topics by their quantities. Other lines belong to no topic.
pub fn margins(statement: &Statement, bill: &Bill, sheet: &Sheet) -> Result<Vec<Margin>, Invalid> {
    let currency = sheet.units.currency;
    let mut rows = BTreeMap::<(Option<Account>, Arc<str>), (Totals, Exact)>::new();
    for (account, activity) in &statement.accounts {
        for (topic, totals) in activity.topics.iter().flatten() {
            rows.entry((Some(account.clone()), topic.clone())).or_default().0 += *totals;
        }
    }
    for invoice in &bill.invoices {
        if invoice.currency != currency {
            let (account, paid) = (invoice.account.as_str(), invoice.currency);
            invalid!(
                "the price sheet is in {currency}, and {account:?} pays in {paid}: choose accounts or a sheet that match"
            );
        }
        for (topic, share) in shares(statement, invoice) {
            let revenue = &mut rows.entry((Some(invoice.account.clone()), topic)).or_default().1;
            *revenue = revenue.clone() + share;
        }
    }
    rows.insert((None, NO_TOPIC.into()), (statement.overhead, Exact::default()));

    let stored = rows.values().map(|(totals, _)| totals.remote_byte_ms).sum();
    let rates = Rates::new(sheet, statement.month(), stored);
    let margin = |((account, topic), (totals, revenue)): (_, (Totals, Exact))| {
        let [bucket_cost, disk_cost, request_cost] =
            rates.costs(&totals).map(|it| it.round(PLACES));
        let (revenue, cost) = (revenue.round(PLACES), bucket_cost + disk_cost + request_cost);
        let margin = revenue - cost;
        Margin {
            account,
            topic,
            currency,
            revenue,
            bucket_cost,
            disk_cost,
            request_cost,
            cost,
            margin,
        }
    };
    Ok(rows.into_iter().map(margin).collect())
}

fn shares(statement: &Statement, invoice: &Invoice) -> Vec<(Arc<str>, Exact)> {
    let activity = statement.accounts.get(&invoice.account);
    let mut shares = Vec::new();
    for line in &invoice.lines {
        let meter = line.usage.as_ref().map(|usage| usage.meter).filter(|it| *it != Meter::Nodes);
        let stretch = activity.and_then(|activity| {
            let mut stretches = activity.stretches.iter().zip(&activity.topics);
            stretches.find(|(stretch, _)| stretch.range.start == line.from)
        });
        let Some((meter, (_, topics))) = meter.zip(stretch) else {
            shares.push((NO_TOPIC.into(), line.amount.into()));
            continue;
        };
        let whole = topics.values().sum::<Totals>().of(meter);
        let share = |totals: &Totals| Exact::ratio(totals.of(meter), whole) * line.amount;
        shares.extend(topics.iter().map(|(topic, totals)| (topic.clone(), share(totals))));
    }
    shares
}

struct Rates<'a> {
    sheet: &'a Sheet,
    /// The byte-milliseconds in a gigabyte-month.
    unit: u128,
    /// The average over the sheet's tiers, for a byte-millisecond.
    storage: Exact,
}

impl<'a> Rates<'a> {
    /// `stored` is the whole bucket's byte-time.
    fn new(sheet: &'a Sheet, month: Month, stored: u128) -> Self {
        let unit = sheet.units.unit.bytes() * sheet.units.month.length(month).as_millis();
        let whole = sheet.storage.amount(stored, unit);
        Self { sheet, unit, storage: whole * Exact::ratio(1, stored) }
    }

    fn costs(&self, totals: &Totals) -> [Exact; 3] {
        let (sheet, requests) = (self.sheet, totals.requests);
        let thousands = |count: u64| Exact::ratio(count.into(), 1000);
        let gigabytes = |bytes: u64| Exact::ratio(bytes.into(), sheet.units.unit.bytes());
        [
            Exact::ratio(totals.remote_byte_ms, 1) * self.storage.clone(),
            Exact::ratio(totals.local_byte_ms, self.unit) * sheet.disk,
            thousands(requests.put) * sheet.put
                + thousands(requests.get) * sheet.get
                + thousands(requests.list) * sheet.list
                + thousands(requests.delete) * sheet.delete
                + gigabytes(totals.cold_bytes_out) * sheet.retrieval
                + gigabytes(totals.bytes_in) * sheet.upload,
        ]
    }
}
