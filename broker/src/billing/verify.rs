//! Checks the books: the ledger for gaps, closed months against their rows, and the stored book
//! against a listing of the bucket.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::invoice::{Bill, Statement, Status};
use tierlog_billing::text::time;
use tierlog_billing::{Continuity, Month, Windows};
use tierlog_protocol::{ErrorCode, Moment, PartitionId};
use tierlog_storage::meter::Meter;
use tierlog_storage::{Fault, Inventory, Log};

use super::books::Extent;
use super::filing::Filing;
use super::{Books, Ledger};
use crate::broker::Broker;
use crate::peers::Question;
use crate::refusal::Refusal;

const MAX_FINDINGS: usize = 1000;
const PARALLEL_LISTINGS: usize = 16;
/// What belongs to no partition can change during a listing, so a mismatch is looked at again.
const LISTING_ATTEMPTS: usize = 3;
const LISTING_PAUSE: std::time::Duration = std::time::Duration::from_millis(300);

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LedgerVerified")]
pub struct Verified {
    pub rows: u64,
    #[serde(with = "time::option")]
    #[schemars(with = "Option<String>")]
    pub complete_through: Option<Moment>,
    pub closed_months: Vec<Month>,
    /// What the stored book says is in the bucket, and what a listing shows.
    pub booked_bytes: u64,
    pub listed_bytes: u64,
    /// A sentence for each thing that is wrong, up to a thousand.
    pub findings: Vec<String>,
}

impl Verified {
    fn note(&mut self, findings: impl IntoIterator<Item = String>) {
        self.findings.extend(findings.into_iter().take(MAX_FINDINGS - self.findings.len()));
    }

    /// Damage is a finding. Any other fault keeps the check from being made.
    fn note_damage(&mut self, outcome: Result<(), Fault>) -> Result<(), Fault> {
        let Err(damage @ Fault::Damaged { .. }) = outcome else { return outcome };
        let finding = damage.to_string();
        self.note((!self.findings.contains(&finding)).then_some(finding));
        Ok(())
    }
}

impl Books {
    /// A running `broker` has each partition's objects listed by its leader.
    pub async fn verify(&self, broker: Option<&Broker>) -> Result<Verified, Fault> {
        let mut verified = Verified::default();
        let outcome = self.check_rows(&mut verified).await;
        verified.note_damage(outcome)?;
        let outcome = self.check_months(&mut verified).await;
        verified.note_damage(outcome)?;
        let outcome = self.check_bucket(broker, &mut verified).await;
        verified.note_damage(outcome).map(|()| verified)
    }

    /// Without their invoices.
    pub async fn closed_months(&self) -> Result<Vec<Bill>, Fault> {
        Filing::closed_months(&self.invoices).await
    }

    async fn check_rows(&self, verified: &mut Verified) -> Result<(), Fault> {
        verified.complete_through = self.complete_through().await?;
        let mut continuity = Continuity::default();
        // A topic that is deleted from now on has its rows up to now all the same.
        let end = Extent::Before(self.usage.status()?.watermarks.high);
        for topic in self.image.topics() {
            for (index, partition) in (0..).zip(&topic.partitions) {
                let first = partition.created.floor(self.cluster.meter_period);
                continuity.expect(
                    PartitionId { topic: topic.id, index },
                    topic.name.clone(),
                    first,
                );
            }
        }
        let reader =
            self.read(Moment::MIN..Moment::MAX, Windows::Fixed(Default::default()), end).await?;
        let follow = |entry: &tierlog_billing::Entry| {
            verified.rows += 1;
            verified.note(continuity.follow(&entry.row));
            Ok::<_, Fault>(())
        };
        reader.for_each(follow).await?;
        verified.note(continuity.finish());
        Ok(())
    }

    async fn check_months(&self, verified: &mut Verified) -> Result<(), Fault> {
        let extent = Extent::Before(self.usage.status()?.watermarks.high);
        for Bill { month, .. } in self.closed_months().await? {
            let Filing { closed, adjustments } = Filing::read(&self.invoices, month).await?;
            let statement =
                self.fill(Statement::sealed(month, self.image.terms.clone()), extent).await?;
            let again = statement.bill(Status::Closed, &adjustments);
            verified.note(closed.iter().flat_map(|closed| closed.differences(&again)));
            verified.closed_months.push(month);
        }
        Ok(())
    }

    async fn check_bucket(
        &self,
        broker: Option<&Broker>,
        verified: &mut Verified,
    ) -> Result<(), Fault> {
        let mut stocks = match broker {
            Some(broker) => broker
                .ask_all(TakeStock)
                .await
                .map_err(|refusal| Fault::Bucket {
                    action: "list",
                    key: "the partitions".into(),
                    cause: refusal.to_string().into(),
                })?
                .concat(),
            None => take_stock(self.storage.logs(), self.meters.is_none()).await?,
        };
        stocks.sort_by_key(|stock| stock.partition);
        for Stock { booked_bytes, listed_bytes, findings, .. } in &stocks {
            verified.booked_bytes += booked_bytes;
            verified.listed_bytes += listed_bytes;
            verified.note(findings.iter().cloned());
        }
        self.check_rest(broker, &Vec::from_iter(stocks.iter().map(|it| it.partition)), verified)
            .await
    }

    /// The metadata, the markers, and the objects of deleted topics.
    async fn check_rest(
        &self,
        broker: Option<&Broker>,
        partitions: &[PartitionId],
        verified: &mut Verified,
    ) -> Result<(), Fault> {
        let payer =
            broker.map_or_else(|| self.storage.new_meter(self.now), |it| it.meters.own().clone());
        let (mut listed, mut booked) = self.measure_rest(partitions, &payer).await?;
        for _ in 1..LISTING_ATTEMPTS {
            if listed != booked {
                tokio::time::sleep(LISTING_PAUSE).await;
                if let Some(member) = broker.filter(|it| !it.is_lone()) {
                    Ledger::keep(member).await;
                }
                (listed, booked) = self.measure_rest(partitions, &payer).await?;
            }
        }
        (verified.booked_bytes, verified.listed_bytes) =
            (verified.booked_bytes + booked, verified.listed_bytes + listed);
        let mismatch = format!(
            "{booked} bytes are booked outside the partitions, and the bucket has {listed}"
        );
        verified.note((listed != booked).then_some(mismatch));
        Ok(())
    }

    /// As listed, and as booked. Only a running broker knows the latter to the moment.
    async fn measure_rest(
        &self,
        partitions: &[PartitionId],
        payer: &Meter,
    ) -> Result<(u64, u64), Fault> {
        let listed = self.storage.bucket().bytes_beside(partitions.iter().copied(), payer).await?;
        Ok((listed, self.meters.as_ref().map_or(listed, |meters| meters.remote_beside(partitions))))
    }
}

/// One partition's objects, against what its meter says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stock {
    partition: PartitionId,
    booked_bytes: u64,
    listed_bytes: u64,
    findings: Vec<String>,
}

/// Asks a broker to list the objects of the partitions that it leads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TakeStock;

impl Question for TakeStock {
    const NAME: &str = "stock";
    const PATIENCE: std::time::Duration = std::time::Duration::from_hours(1);
    type Answer = Vec<Stock>;

    async fn answer(self, broker: &Broker) -> Result<Vec<Stock>, Refusal> {
        let logs = broker.partitions.catalog().logs().cloned().collect();
        take_stock(logs, false)
            .await
            .map_err(|fault| Refusal::new(ErrorCode::KafkaStorageError, fault))
    }
}

/// Logs that are `views` of a bucket have no meter to go by.
async fn take_stock(logs: Vec<Arc<Log>>, are_views: bool) -> Result<Vec<Stock>, Fault> {
    let listings = Vec::from_iter(logs.into_iter().map(|log| list(log, are_views)));
    stream::iter(listings)
        .buffered(PARALLEL_LISTINGS)
        .try_filter_map(async |it| Ok(it))
        .try_collect()
        .await
}

/// `None` for a deleted topic.
async fn list(log: Arc<Log>, is_view: bool) -> Result<Option<Stock>, Fault> {
    let listing = async {
        if is_view {
            log.view_bucket().await?;
        }
        log.inventory().await
    };
    let Inventory { listed_bytes, metered_bytes, damage, orphans, .. } = match listing.await {
        Err(Fault::Closed) => return Ok(None),
        Err(damage @ Fault::Damaged { .. }) => {
            Inventory { damage: vec![damage], ..Inventory::default() }
        }
        inventory => inventory?,
    };
    // A manifest alone does not say whether its garbage has been deleted yet.
    let is_sound = is_view && damage.is_empty() && orphans.is_empty();
    let booked_bytes = if is_sound { listed_bytes } else { metered_bytes };
    let advice = if orphans.is_empty() { "" } else { ": `tierlog tier sweep` deletes its orphans" };
    let mismatch = (booked_bytes != listed_bytes).then(|| {
        format!(
            "{log} is booked at {booked_bytes} bytes, and the bucket has {listed_bytes}{advice}"
        )
    });
    let findings = mismatch.into_iter().chain(damage.iter().map(Fault::to_string)).collect();
    Ok(Some(Stock { partition: log.id(), booked_bytes, listed_bytes, findings }))
}
