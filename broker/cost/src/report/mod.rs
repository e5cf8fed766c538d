//! Each result as one page that stands alone, with no script. The macro escapes all text.

mod chart;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rust_decimal::prelude::ToPrimitive;
use tierlog_billing::Decimal;
use tierlog_billing::plan::Currency;

use crate::compare::Comparison;
use crate::sweep::Swept;
use crate::what_if::Answer;
use crate::{Line, MONTH, Outcome, Point, Table, spell};
use chart::Series;

const STYLE: &str = include_str!("report.css");
const MAX_BARS: usize = 60;
/// The lines of a bill, in as many groups as colours can tell apart.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Storage", &["storage"]),
    (
        "Requests",
        &["segment_puts", "manifest_puts", "read_gets", "ownership_gets", "lists", "deletes"],
    ),
    ("Class fees", &["min_size", "min_duration", "retrieval", "upload"]),
    ("Disks", &["disk"]),
    ("Cross-zone", &["zone_replication", "zone_producers", "zone_consumers"]),
    ("Brokers", &["brokers"]),
];

type Level = (&'static str, fn(&Point) -> u64);

pub fn outcome(outcome: &Outcome) -> String {
    let months = outcome.months.iter().zip(1..).map(|(bill, number): (_, u32)| {
        let is_whole = u128::from(bill.duration_ms) == MONTH.as_millis();
        let part = if is_whole {
            String::new()
        } else {
            format!(" ({})", spell::millis(bill.duration_ms))
        };
        (format!("Month {number}{part}"), spell::number(bill.cost), &bill.lines[..])
    });
    let cost = Series {
        name: "Cost so far",
        values: outcome.curve.iter().map(|it| float(it.cost)).collect(),
    };
    let findings = [outcome.findings(), outcome.notes.clone()].concat();
    let body = html! {
        h2 { "The bill" }
        (table(&outcome.bill()))
        h2 { "Month by month" }
        (figure("The cost of each month", stacks(months, outcome.currency)))
        (table(&outcome.by_month()))
        h2 { "Over time" }
        (figure("The cost so far", curves(outcome, &[cost], &outcome.currency.to_string())))
        (levels(outcome, "", &[("In the bucket", |it| it.bucket_bytes), ("Retained", |it| it.retained_bytes)]))
        (levels(outcome, "", &[("On disks", |it| it.disk_bytes), ("Not yet in the bucket", |it| it.at_risk_bytes)]))
        (levels(outcome, "/s", &[("Written", |it| it.bytes_in_per_second)]))
    };
    page(&outcome.name, &outcome.headline(), &findings, &body)
}

pub fn sweep(swept: &Swept) -> String {
    // Of too many, the chart keeps the cheapest.
    let mut shown: Vec<_> = swept.choices.iter().enumerate().collect();
    shown.sort_by_key(|(_, choice)| (!choice.within_limits, choice.cost));
    shown.truncate(MAX_BARS);
    shown.sort_by_key(|&(place, _)| place);
    let rows = shown.into_iter().map(|(_, choice)| {
        (
            choice.values.join(", "),
            format!("{} {}", spell::number(choice.cost), choice.verdict()),
            &choice.lines[..],
        )
    });
    let body = html! {
        h2 { "The cost of " (spell::millis(swept.duration_ms)) ", by " (swept.keys.join(" and ")) }
        (figure("The cost of each choice", stacks(rows, swept.currency)))
        (table(&swept.table()))
        (commands(&swept.commands))
    };
    page(&swept.name, &swept.headline(), &swept.notes, &body)
}

pub fn comparison(comparison: &Comparison) -> String {
    let currency = comparison.offers[0].currency;
    let offers = || comparison.offers.iter().filter(|offer| offer.currency == currency);
    // One service that is far dearer than the rest would flatten them all.
    let mut costs: Vec<_> = offers().map(|offer| float(offer.monthly_cost)).collect();
    costs.sort_by(|a, b| b.total_cmp(a));
    let scale = match costs[..] {
        [highest, second, _, ..] if highest > 4.0 * second && second > 0.0 => 1.25 * second,
        _ => f64::MAX,
    };
    let rows = offers().map(|offer| {
        let cut = if float(offer.monthly_cost) > scale { ", off the scale" } else { "" };
        let caveat = if offer.holds_retention { "" } else { ", cannot hold it" };
        (offer.service.clone(), offer.at_least(offer.monthly_cost) + cut + caveat)
    });
    let floors = offers().map(|it| float(it.floor.min(it.monthly_cost)).min(scale));
    let rests = offers().map(|it| (float(it.monthly_cost).min(scale) - float(it.floor)).max(0.0));
    let series = [
        Series { name: "Floor", values: floors.collect() },
        Series { name: "Usage", values: rests.collect() },
    ];
    let body = html! {
        h2 { "A month on each" }
        (figure("A month on each service", chart::bars(&rows.collect::<Vec<_>>(), &series, &currency.to_string())))
        (table(&comparison.table()))
        (list(&comparison.findings()))
        @for offer in &comparison.offers {
            h2 { (offer.service) }
            table { @for item in &offer.items {
                tr { td { (item.title) } td.figure { (item.amount.map_or("not known".into(), spell::number)) } }
            } }
            p { small { "Prices: " (offer.prices) "." } }
        }
    };
    page(&comparison.name, &comparison.headline(), &[], &body)
}

pub fn answer(answer: &Answer) -> String {
    let bills = [("Now", &answer.before.total), ("Then", &answer.after.total)];
    let rows = bills.map(|(label, bill)| (label.into(), spell::number(bill.cost), &bill.lines[..]));
    let body = html! {
        h2 { "A month, once it has settled" }
        (figure("A month, now and then", stacks(rows.into_iter(), answer.before.currency)))
        (table(&answer.table()))
        h2 { "What consumers read" }
        (table(&answer.reads()))
        (commands(&answer.commands))
    };
    page(&answer.observed.topic, &answer.headline(), &answer.findings(), &body)
}

fn page(title: &str, headline: &str, findings: &[String], body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                p.headline { (headline) }
                (list(findings))
                (body)
                footer { "Simulated by Tierlog " (env!("CARGO_PKG_VERSION")) ". A counted line is what the broker's own policies did. A formula is arithmetic on top of that. A month is 730 hours." }
            }
        }
    };
    page.into_string() + "\n"
}

fn list(sentences: &[String]) -> Markup {
    html! { @if !sentences.is_empty() { ul { @for sentence in sentences { li { (sentence) } } } } }
}

fn commands(commands: &[String]) -> Markup {
    html! { @if !commands.is_empty() { h2 { "To apply it" } pre { (commands.join("\n")) } } }
}

fn table(table: &Table) -> Markup {
    let is_numeric: Vec<_> = (0..table.headings.len()).map(|it| table.is_numeric(it)).collect();
    html! {
        div.table { table {
            thead { tr { @for (heading, &is) in table.headings.iter().zip(&is_numeric) { th.figure[is] { (heading) } } } }
            tbody { @for (place, row) in table.rows.iter().enumerate() {
                tr.marked[table.marked.contains(&place)] {
                    @for (cell, &is) in row.iter().zip(&is_numeric) { td.figure[is] { (cell) } }
                }
            } }
        } }
    }
}

fn figure(label: &str, svg: String) -> Markup {
    html! { figure role="img" aria-label=(label) { (PreEscaped(svg)) } }
}

/// A bar for each label, text and bill.
fn stacks<'a>(
    rows: impl Iterator<Item = (String, String, &'a [Line])>,
    currency: Currency,
) -> String {
    let (rows, bills): (Vec<_>, Vec<_>) =
        rows.map(|(label, text, lines)| ((label, text), lines)).unzip();
    let series = GROUPS.map(|(name, items)| {
        let part = |lines: &&[Line]| {
            lines.iter().filter(|it| items.contains(&it.item)).map(|it| float(it.amount)).sum()
        };
        Series { name, values: bills.iter().map(part).collect() }
    });
    chart::bars(&rows, &series, &currency.to_string())
}

fn levels(outcome: &Outcome, suffix: &str, levels: &[Level]) -> Markup {
    let highest = levels.iter().flat_map(|(_, of)| outcome.curve.iter().map(of)).max();
    let power = highest.unwrap_or(0).max(1).ilog(1024).min(5);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power as usize];
    let series = levels.iter().map(|&(name, of)| {
        let values = outcome.curve.iter().map(|point| of(point) as f64 / 1024u64.pow(power) as f64);
        Series { name, values: values.collect() }
    });
    figure(levels[0].0, curves(outcome, &series.collect::<Vec<_>>(), &format!("{unit}{suffix}")))
}

fn curves(outcome: &Outcome, series: &[Series<'_>], unit: &str) -> String {
    let units = [(86_400_000, "days"), (3_600_000, "hours"), (60_000, "minutes")];
    let fitting = units.into_iter().find(|(size, _)| 3 * size <= outcome.total.duration_ms);
    let (size, time_unit) = fitting.unwrap_or((1000, "seconds"));
    let times: Vec<_> =
        outcome.curve.iter().map(|point| point.at_ms as f64 / size as f64).collect();
    chart::lines(&times, series, [time_unit, unit])
}

fn float(amount: Decimal) -> f64 {
    amount.to_f64().unwrap_or_default()
}
