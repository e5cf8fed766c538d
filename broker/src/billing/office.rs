//! What an operator changes in the books: plans, accounts, adjustments, and a month's close.
//!
//! Each takes its turn, so that none can reach into a month that is being closed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_billing::invoice::{Adjustment, Bill, Statement, Status};
use tierlog_billing::terms::{AccountChange, Calendar, Changed};
use tierlog_billing::text::{self, time};
use tierlog_billing::{Account, Invalid, Month, Plan, Terms, invalid};
use tierlog_protocol::{ErrorCode, Moment};
use tokio::sync::Mutex;

use super::books::Extent;
use super::filing::{Clerk, Filing};
use super::{BillingError, Books, Ledger};
use crate::audit::{self, Actor, Audit, Event};
use crate::broker::{Broker, Intent};
use crate::metadata::Image;
use crate::refusal::Refusal;
use crate::tiering;

const BUCKET_PATIENCE: Duration = Duration::from_secs(30);
const MAX_ADJUSTMENTS: usize = 100_000;

#[derive(Debug, Default)]
pub struct Office {
    turn: Mutex<()>,
}

/// A credit or a correction, as it is asked for.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adjusting {
    pub account: String,
    /// A credit's size, or what a correction adds to the bill.
    pub amount: String,
    pub reason: String,
    /// The open month that a credit is for, if not this one.
    pub month: Option<String>,
    /// The closed month that a correction is for.
    pub corrects: Option<String>,
    pub id: Option<String>,
}

impl Office {
    /// Returns when the plan takes effect, and whether it changes anything.
    pub async fn apply_plan(
        broker: &Broker,
        intent: Intent,
        who: &Actor,
        (plan, effective): (Plan, Option<Moment>),
    ) -> Result<(Moment, bool), BillingError> {
        Self::change_terms(broker, intent, who, |terms, calendar| {
            let (changed, from) = terms.apply_plan(plan.clone(), effective, calendar)?;
            let is_new = !changed.edits.is_empty();
            Ok((changed, (from, is_new)))
        })
        .await
    }

    pub async fn change_account(
        broker: &Broker,
        who: &Actor,
        account: &Account,
        change: &AccountChange,
    ) -> Result<(), BillingError> {
        let decide =
            |terms: &Terms, calendar| Ok((terms.change_account(account, change, calendar)?, ()));
        Self::change_terms(broker, Intent::Apply, who, decide).await
    }

    pub async fn adjust(
        broker: &Broker,
        who: &Actor,
        asked: &Adjusting,
    ) -> Result<Adjustment, BillingError> {
        let _turn = broker.office.turn.lock().await;
        let books = Books::of(broker)?;
        let month = Month::parse(asked.month.as_deref().unwrap_or("this"), books.now)?;
        let filing = Filing::read(&books.invoices, month).await?;
        let new = draft(&books, asked, month, &filing).await?;
        match Filing::adjustment(&books.invoices, &new.id).await? {
            Some(it) if new.repeats(&it) && (asked.month.is_none() || it.month == month) => {
                return Ok(it);
            }
            Some(_) => invalid!("the id {:?} already stands for another adjustment", new.id),
            None => {}
        }
        clerk(&books, who).file_adjustment(&new).await?;
        let event = ("invoice.adjusted", new.account.to_string(), json!(new));
        Audit::append(broker, &[Event::new(books.now, Some(who), event)]).await?;
        Ok(new)
    }

    /// Returns once the month's invoices are in the bucket. A month that is closed stays as it is.
    pub async fn close(
        broker: &Broker,
        who: &Actor,
        month: Month,
        allow_unpriced: bool,
    ) -> Result<Bill, BillingError> {
        let _turn = broker.office.turn.lock().await;
        let books = Books::of(broker)?;
        let Filing { closed, adjustments } = Filing::read(&books.invoices, month).await?;
        let bill = match closed {
            Some(bill) => bill,
            None => {
                let bill = final_bill(broker, &books, month, &adjustments).await?;
                require_priced(&bill, allow_unpriced)?;
                clerk(&books, who).file_bill(&bill).await?;
                let details =
                    json!({ "month": month, "invoices": bill.invoices.len(), "seal": bill.seal });
                let event =
                    Event::new(books.now, Some(who), ("month.closed", month.to_string(), details));
                Audit::append(broker, &[event]).await?;
                bill
            }
        };
        tiering::flush_logs(broker, vec![books.invoices.log().clone()], BUCKET_PATIENCE).await?;
        Ok(bill)
    }

    async fn change_terms<T>(
        broker: &Broker,
        intent: Intent,
        who: &Actor,
        decide: impl Fn(&Terms, Calendar) -> Result<(Changed, T), Invalid>,
    ) -> Result<T, BillingError> {
        let _turn = broker.office.turn.lock().await;
        let books = Books::of(broker)?;
        let closed = Filing::closed_months(&books.invoices).await?;
        let closed_through = closed.last().map_or(Moment::MIN, |bill| bill.month.end());
        let adjustments = Filing::read(&books.invoices, Month::of(books.now)).await?.adjustments;
        let decide = |image: &Image| {
            let calendar = Calendar { closed_through, ..broker.calendar() };
            let decided = decide(&image.terms, calendar).and_then(|(changed, result)| {
                image.terms.require_currencies(&changed, &adjustments).map(|()| (changed, result))
            });
            let (changed, result) =
                decided.map_err(|it| Refusal::new(ErrorCode::InvalidRequest, it))?;
            Ok((audit::writes(image, calendar.now, Some(who), changed), result))
        };
        Ok(broker.change(intent, who, decide).await?)
    }
}

fn clerk<'a>(books: &'a Books, who: &'a Actor) -> Clerk<'a> {
    Clerk { log: &books.invoices, cluster: books.cluster.id, who, now: books.now }
}

/// From the rows that are in the bucket, once those are complete.
async fn final_bill(
    broker: &Broker,
    books: &Books,
    month: Month,
    adjustments: &[Adjustment],
) -> Result<Bill, BillingError> {
    if books.now < month.end() {
        let end = time::brief(month.end());
        return Err(BillingError::Premature(format!("{month} is not over until {end}")));
    }
    Ledger::keep(broker).await;
    tiering::flush_logs(broker, vec![books.usage.clone()], BUCKET_PATIENCE).await?;
    let complete_through = books.complete_through().await?;
    let statement = Statement::sealed(month, books.image.terms.clone());
    let statement = books.fill(statement, Extent::Before(books.uploaded_end().await?)).await?;
    let mut bill = Bill { complete_through, ..statement.bill(Status::Closed, adjustments) };
    if bill.seal.as_ref().is_some_and(|seal| seal.rows == 0) {
        return Err(BillingError::Missing(format!("the ledger has no rows for {month}")));
    } else if complete_through < Some(month.end()) {
        let cause =
            format!("the ledger is not complete through the end of {month}: see the broker's log");
        return Err(BillingError::Unavailable(cause));
    }
    bill.close(books.now);
    Ok(bill)
}

fn require_priced(bill: &Bill, allow_unpriced: bool) -> Result<(), BillingError> {
    let unpriced: Vec<_> = bill.unpriced.iter().filter(|it| !it.is_unassigned()).collect();
    let Some(first) = unpriced.first().filter(|_| !allow_unpriced) else { return Ok(()) };
    Err(BillingError::Premature(format!(
        "{} account(s), such as {:?}, have usage in {} that no plan prices: give them a plan from \
         its start, or close it with --allow-unpriced",
        unpriced.len(),
        first.as_str(),
        bill.month
    )))
}

/// `filing` is that of the `month` whose invoice will carry the adjustment.
async fn draft(
    books: &Books,
    asked: &Adjusting,
    month: Month,
    filing: &Filing,
) -> Result<Adjustment, BillingError> {
    let account: Account = asked.account.parse()?;
    let corrects = asked.corrects.as_deref().map(|it| Month::parse(it, books.now)).transpose()?;
    if filing.closed.is_some() {
        invalid!("{month} is closed: add a correction of it, which goes on this month's invoice");
    } else if books.now < month.start() || (corrects.is_some() && asked.month.is_some()) {
        invalid!(
            "a credit is for this month or an earlier one, and a correction goes on this month"
        );
    } else if filing.adjustments.len() >= MAX_ADJUSTMENTS {
        invalid!("a month may have {MAX_ADJUSTMENTS} adjustments");
    }

    let plan = books.image.terms.last_plan(&account, month);
    let own = filing.adjustments.iter().find(|earlier| earlier.account == account);
    let mut heading = (plan.map(|plan| (plan.issuer.clone(), plan.units.currency)))
        .or(own.map(|earlier| (earlier.issuer.clone(), earlier.currency)));
    let subscription = books.image.terms.account(&account);
    let mut is_known = own.is_some() || subscription.is_some_and(|it| it.exists_in(month));
    if let Some(corrected) = corrects {
        let Some(bill) = Filing::read(&books.invoices, corrected).await?.closed else {
            invalid!("{corrected} is not closed, so it needs no correction: add a credit to it");
        };
        let then = bill.invoice(&account).map(|it| (it.issuer.clone(), it.currency));
        if let Some(((_, then), (_, now))) =
            then.clone().zip(heading.clone()).filter(|(a, b)| a.1 != b.1)
        {
            invalid!(
                "{corrected} was billed in {then}, and this month is in {now}: add a credit instead"
            );
        }
        is_known |= then.is_some();
        heading = heading.or(then);
    }
    let Some((issuer, currency)) = heading else {
        invalid!("the account {:?} has no plan in {month}, and so no invoice", account.as_str());
    };
    // The default plan is that of any name, and an adjustment cannot be taken back.
    if !is_known && books.bill(month, Status::Preview).await?.invoice(&account).is_none() {
        invalid!(
            "there is no account {:?} in {month}: see `tierlog account list`",
            account.as_str()
        );
    }

    let amount = Adjustment::parse_amount(&asked.amount, currency)?;
    if corrects.is_none() && amount.is_sign_negative() {
        invalid!("give a credit as the amount to take off, without a sign");
    }
    let id = asked.id.as_deref().map(|id| text::label("an id", id, 128)).transpose()?;
    Ok(Adjustment {
        id: id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned),
        made: books.now,
        account,
        month,
        corrects,
        amount: if corrects.is_some() { amount } else { -amount },
        currency,
        issuer,
        reason: text::label("the reason", &asked.reason, Adjustment::MAX_REASON_CHARS)?.into(),
    })
}
