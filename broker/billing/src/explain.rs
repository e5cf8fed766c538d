//! The arithmetic behind one partition's period.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use crate::exact::Exact;
use crate::plan::{Currency, Meter};
use crate::row::Kind;
use crate::text::{gib_hours, string, time};
use crate::{Account, Decimal, Entry, Month, Plan, Terms};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Explained {
    pub topic: Arc<str>,
    pub topic_id: String,
    pub partition: u32,
    pub account: Option<Account>,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub period_start: Moment,
    pub period_ms: u64,
    /// Where its row is in `__usage`, unless that is not written yet.
    pub ledger_offset: Option<i64>,
    pub provisional: bool,
    pub compacted: bool,
    /// At the period's end.
    pub retained_bytes: u64,
    /// R(p)
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub retained_byte_ms: u128,
    /// N(p)
    pub bytes_in: u64,
    /// M(p)
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub fresh_byte_ms: u128,
    pub window_ms: u64,
    /// N(p-1) + ... + N(p-k+1)
    pub between_bytes: u64,
    /// N(p-k)
    pub oldest_bytes: u64,
    /// M(p-k)
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub oldest_fresh_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub included_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub billable_byte_ms: u128,
    pub list_price: Option<ListPrice>,
}

/// At the plan's first price. The allowance and later tiers go by the account's whole month.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListPrice {
    pub plan: String,
    pub price: Decimal,
    pub unit: String,
    pub currency: Currency,
    pub amount: Decimal,
}

impl Explained {
    /// `None` for a row of another kind.
    pub fn of(entry: &Entry, terms: &Terms, now: Moment) -> Option<Self> {
        let (row, included, billable_byte_ms) =
            (&entry.row, entry.included, entry.billable_byte_ms());
        let plan = row.account.as_ref().and_then(|it| terms.plan_of(it, row.period_start));
        Some(Self {
            topic: row.topic.clone().filter(|_| row.kind == Kind::Partition)?,
            topic_id: row.topic_id?.to_string(),
            partition: row.partition,
            account: row.account.clone(),
            period_start: row.period_start,
            period_ms: row.period_ms,
            ledger_offset: entry.stored.as_ref().map(|(offset, _)| offset.get()),
            provisional: entry.stored.is_none() && now < row.period_end(),
            compacted: row.compacted,
            retained_bytes: row.retained_bytes,
            retained_byte_ms: row.retained_byte_ms,
            bytes_in: row.bytes_in,
            fresh_byte_ms: row.fresh_byte_ms,
            window_ms: included.window_ms,
            between_bytes: included.between_bytes,
            oldest_bytes: included.oldest_bytes,
            oldest_fresh_byte_ms: included.oldest_fresh_byte_ms,
            included_byte_ms: included.byte_ms,
            billable_byte_ms,
            list_price: plan.and_then(|it| list_price(it, row.period_start, billable_byte_ms)),
        })
    }

    /// The formula with this period's numbers in it, a step to a line.
    pub fn steps(&self) -> Vec<(&'static str, String)> {
        let Self { period_ms: l, retained_byte_ms: r, included_byte_ms: included, .. } = self;
        let (billable, k) = (self.billable_byte_ms, self.window_ms / l.max(&1));
        let held =
            format!("{} bytes came in, and {} were left", self.bytes_in, self.retained_bytes);
        let mut steps = vec![("retained", format!("R = {r} byte-ms ({held})"))];
        if k == 0 {
            let kind = if self.compacted { "this compacted topic" } else { "this topic" };
            steps.push(("included", format!("0, since {kind} has no window")));
        } else {
            let Self {
                fresh_byte_ms: m, between_bytes, oldest_bytes, oldest_fresh_byte_ms, ..
            } = self;
            let note = if self.provisional { ", pro-rated up to now," } else { "" };
            steps.extend([
                ("window", format!("k = {k} periods of L = {l} ms")),
                ("included", "M(p) + L × (N(p-1) + … + N(p-k+1)) + (L × N(p-k) − M(p-k))".into()),
                ("", format!("{m} + {l} × {between_bytes} + ({l} × {oldest_bytes} − {oldest_fresh_byte_ms}){note} = {included} byte-ms")),
            ]);
        }
        let hours = gib_hours(billable);
        steps.push((
            "billable",
            format!("max(0, {r} − {included}) = {billable} byte-ms = {hours} GiB-hours"),
        ));
        steps.extend(self.list_price.as_ref().map(
            |ListPrice { plan, price, unit, currency, amount }| {
                (
                    "list price",
                    format!("{amount} {currency}, at {price} per {unit} in the plan {plan}"),
                )
            },
        ));
        steps
    }
}

fn list_price(plan: &Plan, at: Moment, byte_ms: u128) -> Option<ListPrice> {
    let tariff = plan.meters.get(&Meter::Retention)?;
    let (size, unit) = plan.priced_unit(Meter::Retention, tariff.per, Month::of(at));
    let price = tariff.tiers.first()?.price;
    let amount = (Exact::ratio(byte_ms, size) * price).round(12).normalize();
    Some(ListPrice { plan: plan.name.clone(), price, unit, currency: plan.units.currency, amount })
}
