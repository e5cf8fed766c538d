//! `__invoices`: credits, corrections and closed months, none of which is ever changed.
//!
//! A close writes each invoice and then one record for the month, which alone makes them count.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tierlog_billing::Month;
use tierlog_billing::invoice::{Adjustment, Bill, Invoice};
use tierlog_protocol::batch::Record;
use tierlog_protocol::{ClusterId, Moment};
use tierlog_storage::{AppendError, Fault, Log, Term};

use crate::audit::Actor;
use crate::internal::INVOICES;
use crate::own_records::{self, Appender, Envelope};

const VERSION: u16 = 1;

/// A record's key is `<month>/<one of these>`, and its type is `tierlog.billing.<the same>`.
const ADJUSTMENT: &str = "adjustment";
const INVOICE: &str = "invoice";
const CLOSING: &str = "closing";

#[derive(Serialize, Deserialize)]
struct Filed<T> {
    version: u16,
    who: Actor,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct Closing {
    /// How many of the invoices just before it are the month's.
    invoice_count: usize,
    #[serde(flatten)]
    bill: Bill,
}

/// What is on file for one month.
#[derive(Debug, Default)]
pub struct Filing {
    pub closed: Option<Bill>,
    pub adjustments: Vec<Adjustment>,
}

impl Filing {
    pub async fn read(log: &Arc<Log>, month: Month) -> Result<Self, Fault> {
        let (mut filing, mut invoices) = (Self::default(), Vec::<Invoice>::new());
        let name = month.to_string();
        let take = |record: Record<'_>| {
            match parts(record).filter(|(month, _)| *month == name && filing.closed.is_none()) {
                Some((_, ADJUSTMENT)) => filing.adjustments.push(open(record)?),
                Some((_, INVOICE)) => invoices.push(open(record)?),
                Some((_, CLOSING)) => {
                    let Closing { invoice_count, bill } = open(record)?;
                    let invoices = invoices.split_off(invoices.len().saturating_sub(invoice_count));
                    filing.closed = Some(Bill { invoices, ..bill });
                }
                _ => {}
            }
            Ok(())
        };
        own_records::for_each(log, own_records::since(log, month.start()).await?, take).await?;
        Ok(filing)
    }

    /// In any month, since a retry may come after the month has turned.
    pub async fn adjustment(log: &Arc<Log>, id: &str) -> Result<Option<Adjustment>, Fault> {
        let pick = |record: Record<'_>| match parts(record) {
            Some((_, ADJUSTMENT)) => Ok(Some(open::<Adjustment>(record)?).filter(|it| it.id == id)),
            _ => Ok(None),
        };
        let all = own_records::since(log, Moment::MIN).await?;
        Ok(own_records::latest(log, all, 1, pick).await?.pop())
    }

    /// In order, and without their invoices.
    pub async fn closed_months(log: &Arc<Log>) -> Result<Vec<Bill>, Fault> {
        let mut bills = Vec::new();
        let take = |record: Record<'_>| match parts(record) {
            Some((_, CLOSING)) => open(record).map(|Closing { bill, .. }| bills.push(bill)),
            _ => Ok(()),
        };
        own_records::for_each(log, own_records::since(log, Moment::MIN).await?, take).await?;
        bills.sort_by_key(|bill| bill.month);
        Ok(bills)
    }
}

/// Writes to the file on someone's behalf.
pub struct Clerk<'a> {
    pub log: &'a Term,
    pub cluster: ClusterId,
    pub who: &'a Actor,
    pub now: Moment,
}

impl Clerk<'_> {
    pub async fn file_adjustment(&self, adjustment: &Adjustment) -> Result<(), AppendError> {
        let mut appender = Appender::new(self.log, self.now);
        let Adjustment { month, account, id, .. } = adjustment;
        self.push(&mut appender, (*month, ADJUSTMENT, id), account.as_str(), adjustment);
        appender.commit().await
    }

    pub async fn file_bill(&self, bill: &Bill) -> Result<(), AppendError> {
        let (mut appender, month) = (Appender::new(self.log, self.now), bill.month);
        let attempt = self.now.millis();
        for (place, invoice) in bill.invoices.iter().enumerate() {
            let id = format!("{attempt}/{place}");
            self.push(&mut appender, (month, INVOICE, &id), invoice.account.as_str(), invoice);
            appender.pace().await?;
        }
        let heading = Bill { invoices: Vec::new(), ..bill.clone() };
        let closing = Closing { invoice_count: bill.invoices.len(), bill: heading };
        self.push(
            &mut appender,
            (month, CLOSING, &attempt.to_string()),
            &month.to_string(),
            closing,
        );
        appender.commit().await
    }

    fn push(
        &self,
        appender: &mut Appender<'_>,
        (month, kind, id): (Month, &str, &str),
        subject: &str,
        content: impl Serialize,
    ) {
        let (key, filed) =
            (format!("{month}/{kind}"), Filed { version: VERSION, who: self.who.clone(), content });
        let envelope = Envelope {
            cluster: self.cluster,
            id: &format!("{key}/{id}"),
            kind: &format!("tierlog.billing.{kind}"),
            subject,
            time: self.now,
        };
        appender.push_event(&key, envelope, serde_json::json!(filed).to_string().as_bytes());
    }
}

fn parts<'a>(record: Record<'a>) -> Option<(&'a str, &'a str)> {
    str::from_utf8(record.key?).ok()?.split_once('/')
}

fn open<T: DeserializeOwned>(record: Record<'_>) -> Result<T, Fault> {
    let Filed { version, content, .. } = own_records::json(INVOICES, record)?;
    own_records::require_version(INVOICES, version, VERSION).map(|()| content)
}
