//! The arithmetic, from rows to invoices.

mod checks;
mod files;
mod known_answer;
mod pricing;
mod terms;

use std::sync::Arc;

use tierlog_protocol::{Moment, NodeId, Offset, PartitionId, TopicId};

use crate::invoice::{Adjustment, Bill, Statement, Status};
use crate::terms::{AccountChange, Calendar, Changed};
use crate::text::{GIB, HOUR, time};
use crate::*;

fn at(time: &str) -> Moment {
    time::parse(&format!("2026-{time}:00Z")).unwrap()
}

fn november() -> Month {
    "2026-11".parse().unwrap()
}

fn calendar(now: &str) -> Calendar {
    Calendar { now: at(now), period: HOUR, closed_through: Moment::MIN }
}

fn account(name: &str) -> Account {
    name.parse().unwrap()
}

/// The plan `default`, in dollars unless `rest` says otherwise.
fn plan(rest: &str) -> Plan {
    let name = if rest.contains("name =") { "" } else { "name = 'default'" };
    let currency = if rest.contains("currency =") { "" } else { "currency = 'USD'" };
    Plan::parse(format!("{name}\n{currency}\n{rest}").as_bytes()).unwrap().0
}

impl Terms {
    fn make(&mut self, changed: Changed) -> Result<(), Invalid> {
        self.require_currencies(&changed, &[])?;
        *self = self.edited(&changed.edits);
        Ok(())
    }

    fn put_plan(&mut self, now: &str, rest: &str, from: Option<&str>) -> Result<Moment, Invalid> {
        let (changed, from) = self.apply_plan(plan(rest), from.map(at), calendar(now))?;
        self.make(changed).map(|()| from)
    }

    fn put_account(&mut self, now: &str, name: &str, change: AccountChange) -> Result<(), Invalid> {
        self.make(self.change_account(&account(name), &change, calendar(now))?)
    }
}

/// One partition's rows for each of `hours` from the start of November.
fn hourly(
    owner: &str,
    topic: &str,
    hours: std::ops::Range<u32>,
    fill: impl Fn(&mut Row),
) -> Vec<Row> {
    let id = PartitionId { topic: TopicId::random(), index: 0 };
    let row = |hour| {
        let blank = Row::blank(NodeId(1), november().start() + HOUR * hour, HOUR);
        let mut row = blank.about(id, topic.into(), Some(account(owner)));
        fill(&mut row);
        row
    };
    hours.map(row).collect()
}

fn holding(gib: u128) -> impl Fn(&mut Row) {
    move |row| row.retained_byte_ms = gib * GIB * HOUR.as_millis()
}

/// The rows go through JSON, as they do in the ledger.
fn fill(mut statement: Statement, rows: &[Row]) -> Statement {
    let windows = Windows::ByPlan(statement.terms().clone());
    let mut counter = Counter::new(statement.needs(), Moment::MAX, windows);
    for row in rows {
        let json = serde_json::to_vec(row).unwrap();
        let mut entry =
            Entry::new(serde_json::from_slice(&json).unwrap(), Some((Offset::ZERO, json.into())));
        if counter.count(&mut entry) {
            statement.add(&entry);
        }
    }
    statement
}

fn bill(terms: &Terms, rows: &[Row], adjustments: &[Adjustment]) -> Bill {
    fill(Statement::sealed(november(), Arc::new(terms.clone())), rows)
        .bill(Status::Closed, adjustments)
}

/// The first invoice, a line at a time.
fn lines(bill: &Bill) -> Vec<String> {
    let invoice = &bill.invoices[0];
    let lines = invoice.lines.iter().map(|line| {
        let usage =
            line.usage.as_ref().map(|it| format!("{} {} x {}", it.quantity, it.unit, it.price));
        format!("{}: {} = {}", line.description, usage.unwrap_or_default(), line.amount)
    });
    lines.chain([format!("{} {}", invoice.total, invoice.currency)]).collect()
}
