//! Keeps an eye on the books: how far they are complete, and which accounts will pass their budgets.

use std::sync::Arc;
use std::time::Duration;

use tierlog_billing::invoice::Status;
use tierlog_billing::{Account, Decimal, Month, Terms};
use tierlog_protocol::{Moment, Offset};
use tokio::time::{Instant, sleep};

use super::{BillingError, Books, Delivery, Webhook};
use crate::audit;
use crate::broker::Broker;
use crate::metadata::Image;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
const FORECAST_INTERVAL: Duration = Duration::from_mins(5);
/// A forecast reads the month's rows, so the next waits this many times as long as that took.
const REST_FACTOR: u32 = 50;

/// What the metrics show of the books.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    pub complete_through: Option<Moment>,
    /// Each account that has a budget: the budget, and this month's forecast.
    pub budgets: Vec<(Account, Decimal, Decimal)>,
    pub webhook: Option<Delivery>,
}

#[derive(Default)]
struct Watcher {
    uploaded_end: Offset,
    /// The terms and the stretch of time that the last forecast was for.
    forecast_for: Option<(Arc<Terms>, Moment)>,
    rest_until: Option<Instant>,
}

pub async fn watch(broker: Arc<Broker>) {
    let (mut watcher, mut is_failing) = (Watcher::default(), false);
    loop {
        let outcome = match Books::of(&broker) {
            Ok(books) => watcher.look(&broker, books).await,
            // Another broker keeps them.
            Err(_) => {
                (watcher, *broker.outlook.lock()) = Default::default();
                Ok(())
            }
        };
        if let (Err(error), false) = (&outcome, is_failing) {
            tracing::warn!("budgets are not being checked: {error}");
        }
        is_failing = outcome.is_err();
        sleep(LOOK_INTERVAL).await;
    }
}

impl Watcher {
    async fn look(&mut self, broker: &Broker, books: Books) -> Result<(), BillingError> {
        let uploaded_end = books.uploaded_end().await?;
        if uploaded_end != self.uploaded_end {
            let complete_through = books.complete_through().await?;
            (broker.outlook.lock().complete_through, self.uploaded_end) =
                (complete_through, uploaded_end);
        }
        if let Some(delivery) = &mut broker.outlook.lock().webhook {
            delivery.pending_rows = Webhook::pending(&books, uploaded_end);
        }

        let (terms, began) = (&books.image.terms, Instant::now());
        let stretch = books.now.floor(FORECAST_INTERVAL.min(books.cluster.meter_period));
        let is_current = |(old, then): &(_, _)| Arc::ptr_eq(old, terms) && *then == stretch;
        if self.forecast_for.as_ref().is_some_and(is_current) || Some(began) < self.rest_until {
            return Ok(());
        }
        let checked = check_budgets(broker, &books).await;
        self.rest_until = Some(
            Instant::now() + began.elapsed().min(FORECAST_INTERVAL / REST_FACTOR) * REST_FACTOR,
        );
        checked.map(|()| self.forecast_for = Some((terms.clone(), stretch)))
    }
}

pub(super) async fn check_budgets(broker: &Broker, books: &Books) -> Result<(), BillingError> {
    let accounts = books.image.terms.accounts();
    let limits: Vec<_> = accounts.filter_map(|(account, it)| Some((account, it.budget?))).collect();
    let (month, mut budgets) = (Month::of(books.now), Vec::new());
    if !limits.is_empty() {
        let bill = books.bill(month, Status::Forecast).await?;
        for (account, budget) in limits {
            let forecast = bill.invoice(account).map(|invoice| invoice.total).unwrap_or_default();
            let warn = |image: &Image| {
                let changed = image.terms.check_budget(account, month, forecast);
                Ok((audit::writes(image, books.now, None, changed), ()))
            };
            broker.metadata.change(warn).await?;
            budgets.push((account.clone(), budget, forecast));
        }
    }
    broker.outlook.lock().budgets = budgets;
    Ok(())
}
