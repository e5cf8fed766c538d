//! Adds up one month's rows, by account, stretch and topic.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use tierlog_protocol::Moment;

use super::{Adjustment, Bill, Invoice, Line, Seal, Status, TopicUse, lines};
use crate::exact::Exact;
use crate::plan::Meter;
use crate::report::NO_TOPIC;
use crate::terms::Stretch;
use crate::text::DAY;
use crate::{Account, Entry, Month, Terms, Totals};

pub(crate) type ByTopic = HashMap<Arc<str>, Totals>;

#[derive(Debug)]
pub struct Statement {
    month: Month,
    /// Usage is counted up to here.
    through: Moment,
    terms: Arc<Terms>,
    pub(crate) accounts: BTreeMap<Account, Activity>,
    /// The broker's own rows, and those of its topics.
    pub(crate) overhead: Totals,
    /// The brokers' time from each of the terms' cuts to the next.
    node_ms: BTreeMap<Moment, u64>,
    /// For each account, and for the broker.
    recent: HashMap<Option<Account>, Recent>,
    sealer: Option<Sealer>,
}

#[derive(Debug)]
pub(crate) struct Activity {
    pub stretches: Vec<Stretch>,
    /// For each stretch.
    pub topics: Vec<ByTopic>,
    sealer: Sealer,
}

/// The last day's usage, on which the forecast rests.
#[derive(Debug, Default)]
struct Recent {
    since: Option<Moment>,
    totals: Totals,
}

#[derive(Clone, Debug, Default)]
struct Sealer {
    rows: u64,
    digest: Sha256,
}

impl Statement {
    /// It wants the entries of the periods that it [needs](Self::needs), up to `through`.
    pub fn new(month: Month, through: Moment, terms: Arc<Terms>) -> Self {
        let known = terms.accounts().filter(|(_, subscription)| subscription.exists_in(month));
        let known = known.map(|(it, _)| (it.clone(), Activity::new(&terms, it, month)));
        Self {
            month,
            through: through.clamp(month.start(), month.end()),
            accounts: known.collect(),
            overhead: Totals::default(),
            node_ms: terms.cuts(month).into_iter().map(|cut| (cut, 0)).collect(),
            recent: HashMap::default(),
            sealer: None,
            terms,
        }
    }

    /// A whole month, with the digests of its rows.
    pub fn sealed(month: Month, terms: Arc<Terms>) -> Self {
        Self { sealer: Some(Sealer::default()), ..Self::new(month, month.end(), terms) }
    }

    pub fn month(&self) -> Month {
        self.month
    }

    /// The month, and on its first day what the forecast takes from the month before.
    pub fn needs(&self) -> Range<Moment> {
        self.month.start().min(self.through - DAY)..self.month.end()
    }

    pub fn terms(&self) -> &Arc<Terms> {
        &self.terms
    }

    pub fn add(&mut self, entry: &Entry) {
        let (row, totals) = (&entry.row, Totals::from(entry));
        if self.through - DAY <= row.period_start {
            self.recent.entry(row.account.clone()).or_default().add(row.period_start, totals);
        }
        if row.period_start < self.month.start() {
            return;
        }
        self.sealer.iter_mut().for_each(|sealer| sealer.add(entry));
        let Some(account) = &row.account else {
            self.overhead += totals;
            if let Some((_, node_ms)) = self.node_ms.range_mut(..=row.period_start).next_back() {
                *node_ms += row.node_ms;
            }
            return;
        };

        let new = || Activity::new(&self.terms, account, self.month);
        let activity = self.accounts.entry(account.clone()).or_insert_with(new);
        let place = activity.stretches.partition_point(|it| it.range.end <= row.period_start);
        if let Some(topics) = activity.topics.get_mut(place) {
            *topics.entry(row.topic.clone().unwrap_or_else(|| NO_TOPIC.into())).or_default() +=
                totals;
        }
        if self.sealer.is_some() {
            activity.sealer.add(entry);
        }
    }

    /// `adjustments` are those that the month's invoices carry.
    pub fn bill(&self, status: Status, adjustments: &[Adjustment]) -> Bill {
        let adjusted = adjustments.iter().map(|adjustment| &adjustment.account);
        let accounts: BTreeSet<_> = self.accounts.keys().chain(adjusted).collect();
        let invoice = |account: &Account| {
            let own: Vec<_> = adjustments.iter().filter(|it| it.account == *account).collect();
            let mut invoice = self.invoice(account, status, &own)?;
            let forecast = || Some(self.invoice(account, Status::Forecast, &own)?.total);
            invoice.forecast = (self.through < self.month.end()).then(forecast).flatten();
            Some(invoice)
        };
        let unpriced = self.accounts.iter().filter(|(_, activity)| activity.has_unpriced());
        Bill {
            month: self.month,
            status,
            through: self.through,
            complete_through: None,
            closed_at: None,
            seal: self.sealer.as_ref().map(Sealer::seal),
            unpriced: unpriced.map(|(account, _)| account.clone()).collect(),
            invoices: accounts.into_iter().filter_map(invoice).collect(),
        }
    }

    /// `None` for an account that has neither a plan nor an adjustment in this month.
    fn invoice(&self, account: &Account, status: Status, own: &[&Adjustment]) -> Option<Invoice> {
        let activity = self.accounts.get(account);
        let plan = activity.and_then(|_| self.terms.last_plan(account, self.month));
        let heading = plan.as_ref().map(|plan| (&plan.issuer, plan.units.currency));
        let (issuer, currency) = heading.or(own.first().map(|it| (&it.issuer, it.currency)))?;

        let mut lines = activity.map(|it| self.lines(account, it, status)).unwrap_or_default();
        lines.extend(own.iter().map(|adjustment| adjustment.line()));
        Some(Invoice {
            id: None,
            account: account.clone(),
            issuer: issuer.clone(),
            currency,
            total: currency.round(lines.iter().map(|line| Exact::from(line.amount)).sum::<Exact>()),
            lines,
            forecast: None,
            seal: self
                .sealer
                .as_ref()
                .map(|_| activity.map(|it| it.sealer.clone()).unwrap_or_default().seal()),
            topics: activity.map(Activity::by_topic).unwrap_or_default(),
        })
    }

    fn lines(&self, account: &Account, activity: &Activity, status: Status) -> Vec<Line> {
        let used = |place: usize, meter| {
            let range = &activity.stretches[place].range;
            let (so_far, user) = match meter {
                Meter::Nodes => {
                    let node_ms = self.node_ms.range(range.clone()).map(|(_, &it)| u128::from(it));
                    (node_ms.sum(), None)
                }
                _ => (activity.topics[place].values().sum::<Totals>().of(meter), Some(account)),
            };
            let recent = self.recent.get(&user.cloned()).filter(|_| status == Status::Forecast);
            so_far + recent.map_or(0, |recent| recent.project(meter, self.through, range))
        };
        lines::price(self.month, &activity.stretches, used)
    }
}

impl Activity {
    fn new(terms: &Terms, account: &Account, month: Month) -> Self {
        let stretches = terms.stretches(account, month);
        let topics = vec![ByTopic::default(); stretches.len()];
        Self { stretches, topics, sealer: Sealer::default() }
    }

    fn has_unpriced(&self) -> bool {
        let mut stretches = self.stretches.iter().zip(&self.topics);
        stretches.any(|(stretch, topics)| stretch.plan.is_none() && !topics.is_empty())
    }

    /// What was used while the account had a plan.
    fn by_topic(&self) -> Vec<TopicUse> {
        let mut sums = BTreeMap::<_, Totals>::new();
        let priced = self.stretches.iter().zip(&self.topics).filter(|(it, _)| it.plan.is_some());
        for (topic, totals) in priced.flat_map(|(_, topics)| topics) {
            *sums.entry(topic.clone()).or_default() += *totals;
        }
        let row = |(topic, totals)| {
            let Totals {
                retained_byte_ms,
                billable_byte_ms,
                bytes_in,
                bytes_out,
                partition_ms,
                queue_requests,
                ..
            } = totals;
            TopicUse {
                topic,
                retained_byte_ms,
                billable_byte_ms,
                bytes_in,
                bytes_out,
                partition_ms,
                queue_requests,
            }
        };
        sums.into_iter().map(row).collect()
    }
}

impl Recent {
    fn add(&mut self, period_start: Moment, totals: Totals) {
        self.since = Some(self.since.map_or(period_start, |since| since.min(period_start)));
        self.totals += totals;
    }

    /// What the part of `range` after `now` will use at this rate.
    fn project(&self, meter: Meter, now: Moment, range: &Range<Moment>) -> u128 {
        let (seen, to_come) =
            (now.since(self.since.unwrap_or(now)), range.end.since(range.start.max(now)));
        let rate = Exact::ratio(self.totals.of(meter), seen.as_millis());
        (rate * Exact::ratio(to_come.as_millis(), 1)).floor()
    }
}

impl Sealer {
    fn add(&mut self, entry: &Entry) {
        if let Some((_, value)) = &entry.stored {
            self.rows += 1;
            self.digest.update(value);
            self.digest.update(b"\n");
        }
    }

    fn seal(&self) -> Seal {
        let sha256 =
            self.digest.clone().finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Seal { rows: self.rows, sha256 }
    }
}
