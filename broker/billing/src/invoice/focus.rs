//! Invoices in the columns of FOCUS 1.2, the FinOps Foundation's format for billing data.

use tierlog_protocol::Moment;

use super::{Bill, Invoice, Line, LineKind};
use crate::Decimal;
use crate::csv::{self, Column, optional};
use crate::exact::Exact;
use crate::plan::Meter;
use crate::text::{GIB, GIB_HOUR, HOUR, time};

/// One line of one invoice.
struct Charge<'a> {
    bill: &'a Bill,
    invoice: &'a Invoice,
    line: &'a Line,
}

pub fn heading() -> Vec<u8> {
    csv::heading(&columns())
}

pub fn rows(bill: &Bill) -> Vec<u8> {
    let invoices = bill.invoices.iter();
    let charges =
        invoices.flat_map(|it| it.lines.iter().map(|line| Charge { bill, invoice: it, line }));
    csv::rows(&columns(), &charges.collect::<Vec<_>>())
}

fn columns<'a>() -> [Column<Charge<'a>>; 24] {
    [
        ("BilledCost", Charge::cost),
        ("BillingAccountId", |it| it.invoice.account.to_string()),
        ("BillingAccountName", |it| it.invoice.account.to_string()),
        ("BillingCurrency", |it| it.invoice.currency.to_string()),
        ("BillingPeriodEnd", |it| date_time(it.bill.month.end())),
        ("BillingPeriodStart", |it| date_time(it.bill.month.start())),
        ("ChargeCategory", |it| it.category().0.into()),
        ("ChargeClass", |it| {
            optional((it.line.kind == LineKind::Correction).then_some("Correction"))
        }),
        ("ChargeDescription", |it| it.line.description.clone()),
        ("ChargeFrequency", |it| it.category().1.into()),
        ("ChargePeriodEnd", |it| date_time(it.end())),
        ("ChargePeriodStart", |it| date_time(it.line.from)),
        ("ContractedCost", Charge::cost),
        ("EffectiveCost", Charge::cost),
        ("InvoiceId", Charge::invoice_id),
        ("InvoiceIssuerName", |it| it.invoice.issuer.clone()),
        ("ListCost", Charge::cost),
        ("PricingQuantity", |it| optional(it.quantity().map(|(quantity, _)| quantity))),
        ("PricingUnit", |it| optional(it.quantity().map(|(_, unit)| unit))),
        ("ProviderName", |it| it.invoice.issuer.clone()),
        ("PublisherName", |it| it.invoice.issuer.clone()),
        ("ServiceCategory", |_| "Integration".into()),
        ("ServiceName", |_| "Tierlog".into()),
        ("ServiceSubcategory", |_| "Messaging".into()),
    ]
}

impl Charge<'_> {
    /// Always with a point, or readers would take a currency without coins for integers.
    fn cost(&self) -> String {
        let amount = self.line.amount;
        Exact::from(amount).round(amount.scale().max(1)).to_string()
    }

    fn invoice_id(&self) -> String {
        let provisional = || format!("{}-provisional-{}", self.bill.month, self.invoice.account);
        self.invoice.id.clone().unwrap_or_else(provisional)
    }

    /// With the frequency that goes with it.
    fn category(&self) -> (&'static str, &'static str) {
        match self.line.kind {
            LineKind::Usage => ("Usage", "Usage-Based"),
            LineKind::Floor => ("Adjustment", "Recurring"),
            LineKind::Credit => ("Credit", "One-Time"),
            LineKind::Correction => ("Adjustment", "One-Time"),
        }
    }

    fn end(&self) -> Moment {
        self.line.usage.as_ref().map_or(self.line.to, |_| self.line.to.min(self.bill.through))
    }

    /// FOCUS takes GB for 10^9 bytes, so bytes are given in GiB whatever the plan prices.
    fn quantity(&self) -> Option<(Decimal, &'static str)> {
        let usage = self.line.usage.as_ref()?;
        let (size, unit) = match usage.meter {
            Meter::Retention => (GIB_HOUR, "GiB-Hours"),
            Meter::BytesIn | Meter::BytesOut => (GIB, "GiB"),
            Meter::Partitions => (HOUR.as_millis(), "Partition-Hours"),
            Meter::Capacity => (HOUR.as_millis(), "Unit-Hours"),
            Meter::Nodes => (HOUR.as_millis(), "Node-Hours"),
            Meter::QueueRequests => (1, "Requests"),
        };
        Some((Exact::ratio(usage.exact, size).round(12), unit))
    }
}

/// To the second, as FOCUS requires.
fn date_time(moment: Moment) -> String {
    format!("{:.0}", time::timestamp(moment))
}
