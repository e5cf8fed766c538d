//! Exports, as streams. They hold only rows that are in the bucket, which no restore can contradict.

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tierlog_billing::invoice::{Statement, Status, focus};
use tierlog_billing::{Account, Entry, Event, Month, csv, invalid};
use tierlog_protocol::batch::Record;
use tierlog_protocol::{ClusterId, Moment, Offset};
use tierlog_storage::Fault;

use super::books::Extent;
use super::filing::Filing;
use super::{BillingError, Books, Query, reader};
use crate::own_records;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    /// A line for each row of the ledger, with its billable part
    #[default]
    Csv,
    /// Each row just as the ledger holds it, which is what an invoice's digest covers
    Jsonl,
    /// A batch of CloudEvents, as the webhook gets them
    Cloudevents,
    /// FOCUS 1.2: a line for each line of an invoice
    Focus,
}

type Chunks = BoxStream<'static, Result<Bytes, Fault>>;

impl ExportFormat {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Csv | Self::Focus => "text/csv; charset=utf-8",
            Self::Jsonl => "application/jsonl",
            Self::Cloudevents => "application/cloudevents-batch+json",
        }
    }

    /// What comes before the rows, and after.
    fn frame(self) -> [Bytes; 2] {
        match self {
            Self::Csv => [csv::heading(Event::CSV).into(), Bytes::new()],
            Self::Focus => [focus::heading().into(), Bytes::new()],
            Self::Jsonl => Default::default(),
            Self::Cloudevents => ["[".into(), "\n]\n".into()],
        }
    }
}

impl Books {
    /// Also returns the time through which the export is complete.
    pub async fn export(
        self,
        query: Query,
        format: ExportFormat,
    ) -> Result<(Option<Moment>, Chunks), BillingError> {
        let (range, complete_through) = (self.range(&query)?, self.complete_through().await?);
        let range = range.start..range.end.min(complete_through.unwrap_or(Moment::MIN));
        let extent = Extent::Before(self.uploaded_end().await?);
        let body = if format == ExportFormat::Focus {
            if query.filter.topic.is_some() || query.window.is_some() {
                invalid!("a FOCUS export has invoices' lines, so it takes no topic and no window");
            }
            let first = Month::of(range.start.max(self.ledger_start().await?));
            let months = std::iter::successors(Some(first), |it| Some(it.next()));
            let months = months.take_while(move |month| month.start() < range.end);
            let through = complete_through.unwrap_or(Moment::MIN);
            let charges = move |month| {
                self.clone().charges(month, through, extent, query.filter.account.clone())
            };
            stream::iter(months).then(charges).boxed()
        } else {
            let reader = self.read(range, self.windows(&query)?, extent).await?;
            let next = |mut reader: reader::Reader| async {
                Ok(reader.next().await?.map(|entries| (entries, reader)))
            };
            let (cluster, mut count) = (self.cluster.id, 0);
            let render = move |mut entries: Vec<Entry>| {
                entries.retain(|entry| query.filter.admits(&entry.row));
                render(format, cluster, &entries, &mut count).into()
            };
            stream::try_unfold(reader, next).map_ok(render).boxed()
        };
        let [head, tail] = format.frame().map(|bytes| stream::iter([Ok(bytes)]));
        Ok((complete_through, head.chain(body).chain(tail).boxed()))
    }

    /// No month before it has anything to bill.
    async fn ledger_start(&self) -> Result<Moment, Fault> {
        let start = |record: Record<'_>| Ok(Some(reader::row(record)?.period_start));
        let first = Offset::ZERO..self.uploaded_end().await?.min(Offset::ZERO + 1);
        Ok(own_records::latest(&self.usage, first, 1, start).await?.pop().unwrap_or(self.now))
    }

    async fn charges(
        self,
        month: Month,
        through: Moment,
        extent: Extent,
        account: Option<Account>,
    ) -> Result<Bytes, Fault> {
        let Filing { closed, adjustments } = Filing::read(&self.invoices, month).await?;
        let mut bill = match closed {
            Some(bill) => bill,
            None => {
                let statement = Statement::new(month, through, self.image.terms.clone());
                self.fill(statement, extent).await?.bill(Status::Preview, &adjustments)
            }
        };
        bill.invoices.retain(|invoice| account.as_ref().is_none_or(|it| *it == invoice.account));
        Ok(focus::rows(&bill).into())
    }
}

/// `count` is of the entries so far.
fn render(
    format: ExportFormat,
    cluster: ClusterId,
    entries: &[Entry],
    count: &mut usize,
) -> Vec<u8> {
    if format == ExportFormat::Csv {
        return csv::rows(Event::CSV, entries);
    }
    let mut text = Vec::new();
    for entry in entries {
        if format == ExportFormat::Cloudevents {
            text.extend(if *count == 0 { &b"\n"[..] } else { b",\n" });
            text.extend(Event::new(cluster, entry).json());
        } else if let Some((_, value)) = &entry.stored {
            text.extend_from_slice(value);
            text.push(b'\n');
        }
        *count += 1;
    }
    text
}
