//! Invoices as a page that stands alone and prints one to a sheet. The macro escapes all text.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Bill, Invoice, Line, Status};
use crate::exact::Exact;
use crate::text::{GIB, gib_hours, time};

const STYLE: &str = include_str!("invoice.css");

impl Bill {
    pub fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title()) "s for " (self.month) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    @for invoice in &self.invoices { (self.sheet(invoice)) }
                    @if self.invoices.is_empty() { p { "No account has an invoice for " (self.month) "." } }
                }
            }
        };
        page.into_string() + "\n"
    }

    pub fn title(&self) -> &'static str {
        match self.status {
            Status::Preview => "Preview",
            Status::Forecast => "Forecast",
            Status::Closed => "Invoice",
        }
    }

    /// The line's span, unless that is the whole month or it is no usage.
    pub fn span_of(&self, line: &Line) -> Option<String> {
        let is_partial = line.usage.is_some() && (line.from..line.to) != self.month.range();
        is_partial.then(|| format!("{} to {}", time::brief(line.from), time::brief(line.to)))
    }

    fn sheet(&self, invoice: &Invoice) -> Markup {
        html! {
            article {
                header {
                    h1 { (self.title()) @if let Some(id) = &invoice.id { " " (id) } }
                    p.issuer { (invoice.issuer) }
                }
                dl {
                    dt { "Account" } dd { (invoice.account) }
                    dt { "Month" } dd { (self.month) " (UTC)" }
                    @if let Some(at) = self.closed_at {
                        dt { "Issued" } dd { (time::timestamp(at).strftime("%F")) }
                    } @else {
                        dt { "Usage up to" } dd { (time::brief(self.through)) ". This is not an invoice yet." }
                    }
                }
                (self.charges(invoice))
                @if !invoice.topics.is_empty() { (topics(invoice)) }
                @if let Some(seal) = &invoice.seal {
                    footer { "Worked out from " (seal.rows) " ledger rows, whose SHA-256 is " code { (seal.sha256) } }
                }
            }
        }
    }

    fn charges(&self, invoice: &Invoice) -> Markup {
        html! {
            table {
                thead { tr { th { "Item" } th { "Quantity" } th.unit { "Unit" } th { "Price" } th { "Amount" } } }
                tbody {
                    @for line in &invoice.lines {
                        tr {
                            td { (line.description) @if let Some(span) = self.span_of(line) { small { (span) } } }
                            @if let Some(usage) = &line.usage {
                                td { (usage.quantity) } td.unit { (usage.unit) } td { (usage.price) }
                            } @else {
                                td colspan="3" {}
                            }
                            td { (line.amount) }
                        }
                    }
                }
                tfoot { tr { th colspan="4" { "Total in " (invoice.currency) } td { (invoice.total) } } }
            }
        }
    }
}

fn topics(invoice: &Invoice) -> Markup {
    let gib = |bytes: u64| Exact::ratio(bytes.into(), GIB).round(6);
    let has_queues = invoice.topics.iter().any(|it| it.queue_requests > 0);
    html! {
        h2 { "Usage by topic" }
        table {
            thead { tr {
                th { "Topic" } th { "Retained GiB-hours" } th { "Billable GiB-hours" } th { "GiB in" } th { "GiB out" }
                @if has_queues { th { "Queue requests" } }
            } }
            tbody {
                @for it in &invoice.topics {
                    tr {
                        td { (it.topic) }
                        td { (gib_hours(it.retained_byte_ms)) } td { (gib_hours(it.billable_byte_ms)) }
                        td { (gib(it.bytes_in)) } td { (gib(it.bytes_out)) }
                        @if has_queues { td { (it.queue_requests) } }
                    }
                }
            }
        }
    }
}
