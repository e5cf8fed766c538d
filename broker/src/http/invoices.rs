//! `/v1/invoices` and `/v1/adjustments`.

use axum::Json;
use axum::response::{Html, IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::invoice::{Adjustment, Bill, Status};
use tierlog_billing::{Margin, Month, Plan, Sheet, invalid};

use super::extract::{self, Body, Open, Part, Payload, parameter};
use super::openapi::{Operation, Output};
use super::{Answer, Caller, Failure, Parameters, Ready, to_the_end};
use crate::billing::{Adjusting, BillingError, Office};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BillParameters {
    pub account: Option<String>,
    /// Price the whole month as if the last day's usage went on.
    pub forecast: Option<bool>,
    /// `json` or `html`.
    pub format: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CloseParameters {
    pub allow_unpriced: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarginParameters {
    pub account: Option<String>,
    /// The name of one that comes with Tierlog. A POST can bring its own as the body.
    pub sheet: Option<String>,
}

/// A bill, as JSON or as a page.
pub(super) struct Printed(Response);

impl IntoResponse for Printed {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Output for Printed {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_json::<Bill>();
        operation.gives_text("text/html");
    }
}

impl BillParameters {
    fn status(&self) -> Status {
        if self.forecast == Some(true) { Status::Forecast } else { Status::Preview }
    }

    fn answer(&self, caller: &Caller, bill: Bill) -> Result<Printed, Failure> {
        let mut bill = as_seen_by(caller, bill);
        if let Some(account) = caller.account(extract::account(&self.account)?)? {
            bill.invoices.retain(|invoice| invoice.account == account);
            bill.unpriced.retain(|unpriced| *unpriced == account);
            if bill.invoices.is_empty() && bill.unpriced.is_empty() {
                let cause =
                    format!("the account {:?} has no invoice for {}", account.as_str(), bill.month);
                return Err(BillingError::Missing(cause).into());
            }
        }
        let is_html =
            |text: &str| ["json", "html"].iter().position(|it| it.eq_ignore_ascii_case(text));
        Ok(match parameter("format", &self.format, "json or html", is_html)? {
            Some(1) => Printed(Html(bill.html()).into_response()),
            _ => Printed(Json(bill).into_response()),
        })
    }
}

/// Leaves out what tells a tenant of the others. Its own invoice has a seal of its own.
fn as_seen_by(caller: &Caller, mut bill: Bill) -> Bill {
    if let Some(own) = caller.confined_to() {
        bill.invoices.retain(|invoice| invoice.account == *own);
        bill.unpriced.retain(|unpriced| unpriced == own);
        bill.seal = None;
    }
    bill
}

pub(super) async fn list(Open(books, _): Open, caller: Caller) -> Answer<Vec<Bill>> {
    Ok(Json(books.closed_months().await?.into_iter().map(|it| as_seen_by(&caller, it)).collect()))
}

pub(super) async fn show(
    Open(books, _): Open,
    caller: Caller,
    Part(month): Part,
    Parameters(parameters): Parameters<BillParameters>,
) -> Result<Printed, Failure> {
    parameters
        .answer(&caller, books.bill(Month::parse(&month, books.now)?, parameters.status()).await?)
}

pub(super) async fn try_plan(
    Open(books, _): Open,
    caller: Caller,
    Part(month): Part,
    Parameters(parameters): Parameters<BillParameters>,
    Body(file): Body,
) -> Result<Printed, Failure> {
    let (month, (plan, _)) = (Month::parse(&month, books.now)?, Plan::parse(&file)?);
    parameters.answer(&caller, books.try_plan(month, plan, parameters.status()).await?)
}

pub(super) async fn built_in_margin(
    books: Open,
    month: Part,
    parameters: Parameters<MarginParameters>,
) -> Answer<Vec<Margin>> {
    margin(books, month, parameters, Body(Default::default())).await
}

pub(super) async fn margin(
    Open(books, _): Open,
    Part(month): Part,
    Parameters(MarginParameters { account, sheet }): Parameters<MarginParameters>,
    Body(file): Body,
) -> Answer<Vec<Margin>> {
    let sheet = match (sheet.as_deref(), file.is_empty()) {
        (Some(_), false) => invalid!("give a price sheet by its name or as the body, and not both"),
        (None, false) => Sheet::parse(&file)?,
        (name, true) => Sheet::parse(Sheet::built_in(name.unwrap_or(Sheet::DEFAULT))?.as_bytes())?,
    };
    let (month, account) = (Month::parse(&month, books.now)?, extract::account(&account)?);
    Ok(Json(books.margins(month, account.as_ref(), &sheet).await?))
}

pub(super) async fn close(
    Ready(broker): Ready,
    Caller { actor: who, .. }: Caller,
    Part(month): Part,
    Parameters(CloseParameters { allow_unpriced }): Parameters<CloseParameters>,
) -> Answer<Bill> {
    let month = Month::parse(&month, broker.storage.time().now())?;
    let closing =
        async move { Ok(Office::close(&broker, &who, month, allow_unpriced == Some(true)).await?) };
    Ok(Json(to_the_end(closing).await?))
}

pub(super) async fn adjust(
    Ready(broker): Ready,
    Caller { actor: who, .. }: Caller,
    Payload(asked): Payload<Adjusting>,
) -> Answer<Adjustment> {
    Ok(Json(to_the_end(async move { Ok(Office::adjust(&broker, &who, &asked).await?) }).await?))
}
