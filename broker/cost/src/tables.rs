//! Results as tables and sentences for people, the same in a terminal and on a page.

use tierlog_billing::Decimal;

use crate::compare::{Comparison, Offer};
use crate::sweep::{Choice, Swept};
use crate::what_if::Answer;
use crate::{Bill, Outcome, spell};

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The rows that stand out.
    pub marked: Vec<usize>,
}

impl Table {
    fn new<const N: usize>(
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(Vec::from).collect();
        Self { headings: headings.map(str::to_owned).into(), rows, marked: Vec::new() }
    }

    /// Whether a column holds figures, which align to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        let is_figure = |cell: &str| {
            cell.trim_start_matches(['-', '≥', ' '])
                .chars()
                .next()
                .is_none_or(|c| c.is_ascii_digit())
        };
        column > 0 && self.rows.iter().all(|row| is_figure(&row[column]))
    }

    fn without_empty_columns(mut self) -> Self {
        for column in (0..self.headings.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.headings.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }
}

fn money(amount: Option<Decimal>) -> String {
    amount.map(spell::number).unwrap_or_default()
}

/// Up to the next second, so that it never seems to meet a limit which it passes.
fn at_most(millis: u64) -> String {
    spell::millis(if millis < 1000 { millis } else { millis.next_multiple_of(1000) })
}

/// The rows beneath a bill's lines.
fn sums(bill: &Bill) -> impl Iterator<Item = (&'static str, Decimal)> {
    let sums = [("Cost", Some(bill.cost)), ("Revenue", bill.revenue), ("Margin", bill.margin)];
    sums.into_iter().filter_map(|(title, amount)| Some((title, amount?)))
}

impl Outcome {
    pub fn headline(&self) -> String {
        let (cost, monthly) = (spell::number(self.total.cost), spell::number(self.monthly_cost));
        let span = spell::millis(self.total.duration_ms);
        format!("{span} cost {cost} {}, which is {monthly} a month.", self.currency)
    }

    pub fn bill(&self) -> Table {
        let lines = self.total.lines.iter().map(|line| {
            let [total, monthly] = [line.amount, self.monthly(line.exact)].map(spell::number);
            let (quantity, basis) = (spell::number(line.quantity), line.basis.name().into());
            [line.title.clone(), quantity, line.unit.clone(), total, monthly, basis]
        });
        let revenue = self.monthly(self.total.revenue.unwrap_or_default());
        let monthly = [self.monthly_cost, revenue, revenue.saturating_sub(self.monthly_cost)];
        let sums = sums(&self.total).zip(monthly).map(|((title, total), monthly)| {
            let [total, monthly] = [total, monthly].map(spell::number);
            [title.into(), String::new(), String::new(), total, monthly, String::new()]
        });
        let table = Table::new(
            ["line", "quantity", "unit", "total", "a month", "basis"],
            lines.chain(sums),
        );
        Table { marked: (self.total.lines.len()..table.rows.len()).collect(), ..table }
    }

    pub fn by_month(&self) -> Table {
        let rows = self.months.iter().zip(1..).map(|(bill, number): (_, u32)| {
            let (lasts, cost) = (spell::millis(bill.duration_ms), spell::number(bill.cost));
            [number.to_string(), lasts, cost, money(bill.revenue), money(bill.margin)]
        });
        Table::new(["month", "lasts", "cost", "revenue", "margin"], rows).without_empty_columns()
    }

    pub fn over_time(&self) -> Table {
        let rows = self.curve.iter().map(|it| {
            let bytes = [it.retained_bytes, it.bucket_bytes, it.disk_bytes, it.at_risk_bytes];
            let [retained, bucket, disk, at_risk] = bytes.map(spell::bytes);
            let (rate, cost) =
                (spell::bytes(it.bytes_in_per_second) + "/s", spell::number(it.cost));
            [spell::millis(it.at_ms), rate, retained, bucket, disk, at_risk, cost]
        });
        Table::new(["until", "in", "retained", "bucket", "disks", "at risk", "cost so far"], rows)
    }

    pub fn findings(&self) -> Vec<String> {
        let (at_risk, age) = (spell::bytes(self.at_risk_bytes), at_most(self.at_risk_ms));
        vec![
            format!("Disks peak at {}, with every replica.", spell::bytes(self.disk_peak_bytes)),
            format!("At most {at_risk} was not yet in the bucket, and none of it for over {age}."),
            format!("Prices: {}.", self.sheets.join("; ")),
        ]
    }
}

impl Choice {
    pub fn verdict(&self) -> &'static str {
        match (self.cheapest, self.within_limits) {
            (true, _) => "cheapest",
            (_, true) => "",
            _ => "over a limit",
        }
    }
}

impl Swept {
    pub fn headline(&self) -> String {
        let Some(best) = self.choices.iter().find(|choice| choice.cheapest) else {
            return "No choice meets the limits.".into();
        };
        let pairs: Vec<_> = self
            .keys
            .iter()
            .zip(&best.values)
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        let (pairs, cost) = (pairs.join(" with "), spell::number(best.monthly_cost));
        let limited =
            if self.choices.iter().all(|it| it.within_limits) { "" } else { " within the limits" };
        format!("The cheapest{limited} is {pairs}, at {cost} {} a month.", self.currency)
    }

    pub fn table(&self) -> Table {
        let rows = self.choices.iter().map(|it| {
            let [cost, monthly] = [it.cost, it.monthly_cost].map(spell::number);
            let [disk, at_risk] = [it.disk_peak_bytes, it.at_risk_bytes].map(spell::bytes);
            [
                cost,
                monthly,
                money(Some(it.owed).filter(|owed| !owed.is_zero())),
                money(it.margin),
                disk,
                at_risk,
                at_most(it.at_risk_ms),
                it.verdict().into(),
            ]
        });
        let mut table = Table::new(
            ["total", "a month", "owed later", "margin", "disks", "at risk", "for", "verdict"],
            rows,
        );
        table.headings.splice(..0, self.keys.clone());
        for (row, choice) in table.rows.iter_mut().zip(&self.choices) {
            row.splice(..0, choice.values.clone());
        }
        table.marked.extend(self.choices.iter().position(|choice| choice.cheapest));
        table.without_empty_columns()
    }
}

impl Offer {
    pub(crate) fn at_least(&self, amount: Decimal) -> String {
        format!("{}{}", if self.is_complete { "" } else { "≥ " }, spell::number(amount))
    }
}

impl Comparison {
    pub fn headline(&self) -> String {
        format!("{} of the same workload on each service.", spell::millis(self.duration_ms))
    }

    pub fn table(&self) -> Table {
        let rows = self.offers.iter().map(|it| {
            let holds = if it.holds_retention { "yes" } else { "no" }.into();
            let (cost, monthly) = (it.at_least(it.cost), it.at_least(it.monthly_cost));
            [
                it.service.clone(),
                cost,
                monthly,
                spell::number(it.floor),
                it.currency.to_string(),
                holds,
            ]
        });
        let table = Table::new(
            ["service", "total", "a month", "floor", "currency", "holds the data"],
            rows,
        );
        Table { marked: vec![0], ..table }
    }

    pub fn findings(&self) -> Vec<String> {
        let noted = self.offers.iter().filter(|offer| !offer.notes.is_empty());
        let notes = noted.map(|offer| format!("{}: {}", offer.service, offer.notes.join(" ")));
        let legend = "A floor is a month without traffic. ≥ marks a sum that lacks a price.".into();
        [legend].into_iter().chain(notes).chain(self.notes.clone()).collect()
    }
}

impl Answer {
    pub fn headline(&self) -> String {
        let pairs = self
            .changes
            .iter()
            .map(|(key, value)| format!("{key}={}", tierlog_settings::spell(key, value)));
        let (pairs, topic) = (pairs.collect::<Vec<_>>().join(" and "), &self.observed.topic);
        let (amount, currency) = (spell::number(self.saving.abs()), self.before.currency);
        let verb = if self.saving < Decimal::ZERO { "cost" } else { "save" };
        let more = if self.saving < Decimal::ZERO { " more" } else { "" };
        let settled =
            format!("With {pairs}, {topic} would {verb} {amount} {currency}{more} a month");
        // A topic that was once busier holds more than its present rate would leave.
        match self.would_go_monthly_cost {
            held if self.saving.max(Decimal::ZERO) * Decimal::new(11, 1) < held => {
                format!(
                    "{settled} at its present rate, and save {} a month on what it already holds.",
                    spell::number(held)
                )
            }
            _ => settled + ".",
        }
    }

    /// The title of each line and sum, with its amount before and after.
    pub fn differences(&self) -> Vec<(String, [Decimal; 2])> {
        let (bills, mut rows) =
            ([&self.before.total, &self.after.total], Vec::<(String, _)>::new());
        let zero = self.before.currency.round(Decimal::ZERO);
        let lines = |side: usize| {
            bills[side].lines.iter().map(move |it| (side, it.title.as_str(), it.amount))
        };
        let sums =
            |side: usize| sums(bills[side]).map(move |(title, amount)| (side, title, amount));
        for (side, title, amount) in lines(0).chain(lines(1)).chain(sums(0)).chain(sums(1)) {
            let place = rows.iter().position(|row| row.0 == title).unwrap_or(rows.len());
            rows.extend((place == rows.len()).then(|| (title.to_owned(), [zero; 2])));
            rows[place].1[side] = amount;
        }
        rows.retain(|(title, amounts)| *amounts != [zero; 2] || title == "Cost");
        rows
    }

    pub fn table(&self) -> Table {
        let rows = self.differences().into_iter().map(|(title, [before, after])| {
            [
                title,
                spell::number(before),
                spell::number(after),
                spell::number(after.saturating_sub(before)),
            ]
        });
        let table = Table::new(["a month", "now", "then", "change"], rows);
        Table {
            marked: Vec::from_iter(table.rows.iter().position(|row| row[0] == "Cost")),
            ..table
        }
    }

    pub fn reads(&self) -> Table {
        let (bands, whole) = (&self.observed.reads, self.observed.bytes_out.max(1) as f64);
        let shown = bands.iter().rposition(|band| band.bytes > 0).unwrap_or(0) + 1;
        let rows = bands.iter().enumerate().take(shown).map(|(place, band)| {
            let from = spell::millis(band.older_than_ms);
            let age = match bands.get(place + 1) {
                Some(next) => format!("{from} to {}", spell::millis(next.older_than_ms)),
                None => format!("over {from}"),
            };
            [age, spell::bytes(band.bytes), format!("{:.1}%", 100.0 * band.bytes as f64 / whole)]
        });
        Table::new(["age when read", "bytes", "share"], rows)
    }

    pub fn findings(&self) -> Vec<String> {
        let (observed, going) = (&self.observed, &self.observed.would_go);
        let [bytes, held, local] =
            [going.bytes, observed.now.retained_bytes, going.local_bytes].map(spell::bytes);
        let (records, cost) =
            (spell::number(going.records), spell::number(self.would_go_monthly_cost));
        let (covered, oldest) =
            (spell::millis(observed.covered_ms), spell::millis(observed.oldest_read_ms));
        let findings = [
            match (going.records, going.local_bytes) {
                (0, 0) => format!("None of its {held} would go at once."),
                _ => format!(
                    "{bytes} of its {held} would go at once: {records} records. {local} would leave the disk. Keeping those costs {cost} a month."
                ),
            },
            match observed.bytes_out {
                0 => format!("Nobody has read it in the last {covered}."),
                _ => {
                    format!("The oldest data that was read in the last {covered} was {oldest} old.")
                }
            },
            format!("Prices: {}.", self.after.sheets.join("; ")),
        ];
        findings.into_iter().chain(self.notes.clone()).collect()
    }
}
