//! The books at one moment, of a running broker or of a bucket alone, and the reports from them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tierlog_billing::invoice::{Bill, Statement, Status};
use tierlog_billing::terms::Calendar;
use tierlog_billing::text::{HOUR, time};
use tierlog_billing::{
    Account, Counter, Explained, Filter, Grouping, Margin, Month, Plan, Report, Sheet, Terms,
    UsageRow, Windows, invalid, margins,
};
use tierlog_protocol::{Moment, Offset};
use tierlog_storage::{Fault, Log, Storage, Term};

use super::filing::Filing;
use super::reader::{self, Reader, Unpublished};
use super::{BillingError, Ledger, Meters};
use crate::broker::Broker;
use crate::internal::{AUDIT, INVOICES, USAGE};
use crate::metadata::{Cluster, Image};

const MAX_EXPLAINED: usize = 20_000;

#[derive(Clone, Debug)]
pub struct Books {
    pub cluster: Cluster,
    pub image: Arc<Image>,
    /// For a bucket, the time through which its ledger is complete.
    pub now: Moment,
    pub audit: Arc<Log>,
    pub(super) usage: Arc<Log>,
    pub(super) invoices: Term,
    pub(super) storage: Arc<Storage>,
    /// Only a running broker has them.
    pub(super) meters: Option<Arc<Meters>>,
}

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The start of this month, unless given.
    pub from: Option<Moment>,
    /// Now, unless given.
    pub to: Option<Moment>,
    /// In place of each account's own.
    pub window: Option<Duration>,
    pub filter: Filter,
}

/// Which rows are read.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    /// Also those that are still in the meters, the open period's among them.
    Everything,
    Before(Offset),
}

impl Books {
    /// Fails on a broker that does not keep them.
    pub fn of(broker: &Broker) -> Result<Self, Fault> {
        Ok(Self {
            cluster: broker.cluster,
            image: broker.metadata.image(),
            now: broker.storage.time().now(),
            audit: broker.own_log(AUDIT)?.log().clone(),
            usage: broker.own_log(USAGE)?.log().clone(),
            invoices: broker.own_log(INVOICES)?,
            storage: broker.storage.clone(),
            meters: Some(Ledger::meters(broker)?),
        })
    }

    /// Every row before this time is in the bucket, where a restore will find it.
    pub async fn complete_through(&self) -> Result<Option<Moment>, Fault> {
        reader::complete_before(&self.usage, self.uploaded_end().await?).await
    }

    pub async fn report(&self, query: Query, by: Grouping) -> Result<Vec<UsageRow>, BillingError> {
        let period = self.cluster.meter_period.as_millis();
        if by.step.is_some_and(|step| step.as_millis() % period != 0) {
            tierlog_billing::invalid!(
                "by has minute, but the ledger's period of {period} ms does not divide one"
            );
        }
        let (range, complete_through) = (self.range(&query)?, self.complete_through().await?);
        let reader = self.read(range.clone(), self.windows(&query)?, Extent::Everything).await?;
        let mut report = Report::new(by, query.filter);
        reader.for_each(|entry| report.add(entry).map_err(BillingError::from)).await?;
        Ok(report.finish(range, self.now, complete_through))
    }

    /// Each period of one topic from `query.from`, by default for an hour.
    pub async fn explain(
        &self,
        query: Query,
        partition: Option<u32>,
    ) -> Result<Vec<Explained>, BillingError> {
        let from = query.from.unwrap_or(self.now - Duration::from_millis(1)).floor(HOUR);
        let reader =
            self.read(from..from + HOUR, self.windows(&query)?, Extent::Everything).await?;
        let mut periods = Vec::new();
        let explain = |entry: &tierlog_billing::Entry| {
            if query.filter.admits(&entry.row)
                && partition.is_none_or(|it| it == entry.row.partition)
            {
                periods.extend(Explained::of(entry, &self.image.terms, self.now));
            }
            if periods.len() > MAX_EXPLAINED {
                invalid!("that hour has over {MAX_EXPLAINED} rows: choose a partition");
            }
            Ok::<_, BillingError>(())
        };
        reader.for_each(explain).await?;
        if periods.is_empty() {
            let (topic, hour) = (query.filter.topic.unwrap_or_default(), time::brief(from));
            let part = partition.map(|it| format!("partition {it} of ")).unwrap_or_default();
            return Err(BillingError::Missing(format!(
                "{part}the topic {topic:?} has no usage in the hour from {hour}"
            )));
        }
        periods.sort_by_key(|it| (it.period_start, it.partition));
        Ok(periods)
    }

    /// A closed month as it was closed, and any other as it stands or is forecast.
    pub async fn bill(&self, month: Month, status: Status) -> Result<Bill, BillingError> {
        let Filing { closed, adjustments } = Filing::read(&self.invoices, month).await?;
        if let Some(bill) = closed {
            return Ok(bill);
        }
        let statement = self.statement(month, self.image.terms.clone()).await?;
        let complete_through = self.complete_through().await?;
        Ok(Bill { complete_through, ..statement.bill(status, &adjustments) })
    }

    /// What the month would cost if every account, `unassigned` too, had been on `plan`.
    pub async fn try_plan(
        &self,
        month: Month,
        plan: Plan,
        status: Status,
    ) -> Result<Bill, BillingError> {
        plan.require_whole_periods(self.cluster.meter_period)?;
        let statement = self.statement(month, Terms::only(plan).into()).await?;
        Ok(Bill { complete_through: self.complete_through().await?, ..statement.bill(status, &[]) })
    }

    pub async fn margins(
        &self,
        month: Month,
        account: Option<&Account>,
        sheet: &Sheet,
    ) -> Result<Vec<Margin>, BillingError> {
        let Filing { closed, adjustments } = Filing::read(&self.invoices, month).await?;
        let statement = self.statement(month, self.image.terms.clone()).await?;
        let mut bill = closed.unwrap_or_else(|| statement.bill(Status::Preview, &adjustments));
        bill.invoices.retain(|invoice| account.is_none_or(|it| *it == invoice.account));
        let mut margins = margins(&statement, &bill, sheet)?;
        margins.retain(|margin| account.is_none() || account == margin.account.as_ref());
        Ok(margins)
    }

    /// Adds the rows of the statement's month to it.
    pub(super) async fn fill(
        &self,
        mut statement: Statement,
        extent: Extent,
    ) -> Result<Statement, Fault> {
        let windows = Windows::ByPlan(statement.terms().clone());
        let reader = self.read(statement.needs(), windows, extent).await?;
        let add = |entry: &_| {
            statement.add(entry);
            Ok::<_, Fault>(())
        };
        reader.for_each(add).await.map(|()| statement)
    }

    pub(super) async fn uploaded_end(&self) -> Result<Offset, Fault> {
        Ok(self.usage.tiered_end().await?.unwrap_or_default())
    }

    pub(super) async fn read(
        &self,
        range: Range<Moment>,
        windows: Windows,
        extent: Extent,
    ) -> Result<Reader, Fault> {
        let (end, unpublished) = match (extent, &self.meters) {
            // The meters are read first. A period that they drop meanwhile is in the ledger by then.
            (Extent::Everything, Some(meters)) => (None, self.unpublished(meters)),
            (Extent::Everything, None) => (None, Box::new(std::iter::empty()) as Unpublished),
            (Extent::Before(end), _) => (Some(end), Box::new(std::iter::empty()) as Unpublished),
        };
        Reader::new(self.usage.clone(), end, unpublished, Counter::new(range, self.now, windows))
            .await
    }

    /// Widened to whole periods.
    pub(super) fn range(&self, query: &Query) -> Result<Range<Moment>, BillingError> {
        let period = self.cluster.meter_period;
        let from = query.from.unwrap_or_else(|| Month::of(self.now).start());
        let to = query.to.unwrap_or(self.now.max(from));
        if to < from {
            invalid!(
                "the range ends at {}, which is before its start at {}",
                time::format(to),
                time::format(from)
            );
        }
        Ok(from.floor(period)..(to + (period - Duration::from_millis(1))).floor(period))
    }

    pub(super) fn windows(&self, query: &Query) -> Result<Windows, BillingError> {
        let Some(window) = query.window else {
            return Ok(Windows::ByPlan(self.image.terms.clone()));
        };
        Calendar::require_whole(self.cluster.meter_period, window)?;
        Ok(Windows::Fixed(window))
    }

    async fn statement(&self, month: Month, terms: Arc<Terms>) -> Result<Statement, BillingError> {
        if self.now < month.start() {
            return Err(BillingError::Premature(format!("{month} has not begun")));
        }
        Ok(self.fill(Statement::new(month, self.now, terms), Extent::Everything).await?)
    }

    fn unpublished(&self, meters: &Meters) -> Unpublished {
        let tallies = meters.all().into_iter().map(|(subject, it)| (subject, it.read(self.now)));
        let (node, length, terms) =
            (meters.node, self.cluster.meter_period, self.image.terms.clone());
        Box::new(tallies.collect::<Vec<_>>().into_iter().flat_map(move |(subject, tally)| {
            let periods = tally.closed().chain([tally.open()]);
            periods.flat_map(|it| subject.rows(node, &terms, length, it)).collect::<Vec<_>>()
        }))
    }
}
