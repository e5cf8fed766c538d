//! `GET /v1/audit`.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::{Account, Event as CloudEvent, Invalid, invalid};
use tierlog_protocol::Moment;

use super::extract::{self, Open, moment};
use super::{Answer, Caller, Parameters};
use crate::audit::{self, Audit, Event, Search};
use crate::billing::{BillingError, Ledger};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 100_000;

#[derive(Debug, Serialize, Deserialize, clap::Args, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditParameters {
    /// An RFC 3339 time, or a date in UTC
    #[arg(long, value_name = "TIME")]
    pub from: Option<String>,
    /// The end of the range, which is not part of it
    #[arg(long, value_name = "TIME")]
    pub to: Option<String>,
    /// Only this type, or the types that begin so, such as topic.retention_changed or records
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Only what concerns this topic
    #[arg(long)]
    pub topic: Option<String>,
    /// Only what concerns this group
    #[arg(long)]
    pub group: Option<String>,
    /// Only what concerns this account
    #[arg(long)]
    pub account: Option<String>,
    /// How many of the latest events to show [default: 100]
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<usize>,
}

/// A CloudEvent in its JSON form.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuditEvent")]
pub(super) struct Structured {
    specversion: &'static str,
    source: String,
    #[serde(flatten)]
    event: Event,
}

impl AuditParameters {
    fn search(&self) -> Result<Search, Invalid> {
        let (from, to) = (moment("from", &self.from)?, moment("to", &self.to)?);
        let (range, limit) = (from.unwrap_or(Moment::MIN)..to.unwrap_or(Moment::MAX), self.limit);
        if range.end < range.start {
            invalid!("to is before from");
        } else if limit.is_some_and(|limit| !(1..=MAX_LIMIT).contains(&limit)) {
            invalid!("limit must be from 1 to {MAX_LIMIT}");
        }
        Ok(Search {
            range,
            kind: extract::trimmed(&self.kind).map(|kind| kind.to_ascii_lowercase()),
            topic: extract::trimmed(&self.topic),
            group: self.group.clone(),
            account: extract::account(&self.account)?,
            limit: limit.unwrap_or(DEFAULT_LIMIT),
        })
    }
}

pub(super) async fn search(
    Open(books, broker): Open,
    caller: Caller,
    Parameters(parameters): Parameters<AuditParameters>,
) -> Answer<Vec<Structured>> {
    let mut search = parameters.search()?;
    search.account = caller.account(search.account)?;
    // A tenant can wait the few seconds that this saves, and must not cause syncs at will.
    if let Some(broker) = broker.filter(|_| caller.confined_to().is_none()) {
        let catching_up = async move {
            Ledger::keep(&broker).await;
            Audit::move_notices(&broker)
                .await
                .map_err(|it| BillingError::Unavailable(it.to_string()).into())
        };
        super::to_the_end(catching_up).await?;
    }
    let source = CloudEvent::source(books.cluster.id);
    let structured = |mut event: Event| {
        if let Some(own) = caller.confined_to() {
            hide_other_accounts(&mut event, own);
        }
        Structured { specversion: "1.0", source: source.clone(), event }
    };
    Ok(Json(audit::search(&books.audit, &search).await?.into_iter().map(structured).collect()))
}

/// A topic that changes hands is in the events of both accounts.
fn hide_other_accounts(event: &mut Event, own: &Account) {
    for side in ["account", "from", "to"].into_iter().filter(|_| event.kind == "ownership.changed")
    {
        if let Some(name) = event.data.get_mut(side).filter(|name| *name != own.as_str()) {
            name.take();
        }
    }
}
