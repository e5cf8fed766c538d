//! Checks the books: the ledger for gaps, closed months against their rows, and the stored book
//! against a listing of the bucket.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::invoice::{Bill, Statement, Status};
use tierlog_billing::text::time;
use tierlog_billing::{Continuity, Month, Windows};
use tierlog_protocol::{Moment, PartitionId};
use tierlog_storage::meter::Meter;
use tierlog_storage::{Fault, Inventory, Log};

use super::Books;
use super::books::Extent;
use super::filing::Filing;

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
    pub async fn verify(&self) -> Result<Verified, Fault> {
        let mut verified = Verified::default();
        let outcome = self.check_rows(&mut verified).await;
        verified.note_damage(outcome)?;
        let outcome = self.check_months(&mut verified).await;
        verified.note_damage(outcome)?;
        let outcome = self.check_bucket(&mut verified).await;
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

    async fn check_bucket(&self, verified: &mut Verified) -> Result<(), Fault> {
        let listings: Vec<_> = self.storage.logs().into_iter().map(|log| self.list(log)).collect();
        let mut listings = stream::iter(listings).buffered(PARALLEL_LISTINGS);
        let mut listed = Vec::new();
        while let Some((log, inventory)) = listings.try_next().await? {
            let Some(Inventory { listed_bytes, metered_bytes, damage, orphans, .. }) = inventory
            else {
                continue;
            };
            listed.push(log.id());
            // A manifest alone does not say whether its garbage has been deleted yet.
            let is_sound = self.meters.is_none() && damage.is_empty() && orphans.is_empty();
            let booked_bytes = if is_sound { listed_bytes } else { metered_bytes };
            (verified.booked_bytes, verified.listed_bytes) =
                (verified.booked_bytes + booked_bytes, verified.listed_bytes + listed_bytes);
            if booked_bytes != listed_bytes {
                let advice = if orphans.is_empty() {
                    ""
                } else {
                    ": `tierlog tier sweep` deletes its orphans"
                };
                verified.note([format!("{log} is booked at {booked_bytes} bytes, and the bucket has {listed_bytes}{advice}")]);
            }
            verified.note(damage.iter().map(Fault::to_string));
        }
        self.check_rest(&listed, verified).await
    }

    /// The inventory is `None` for a deleted topic.
    async fn list(&self, log: Arc<Log>) -> Result<(Arc<Log>, Option<Inventory>), Fault> {
        if self.meters.is_none() {
            log.view_bucket().await?;
        }
        match log.inventory().await {
            Err(Fault::Closed) => Ok((log, None)),
            inventory => Ok((log, Some(inventory?))),
        }
    }

    /// The metadata, the markers, and the objects of deleted topics.
    async fn check_rest(
        &self,
        partitions: &[PartitionId],
        verified: &mut Verified,
    ) -> Result<(), Fault> {
        let payer = self
            .meters
            .as_ref()
            .map_or_else(|| self.storage.new_meter(self.now), |it| it.own().clone());
        let (mut listed, mut booked) = self.measure_rest(partitions, &payer).await?;
        for _ in 1..LISTING_ATTEMPTS {
            if listed != booked {
                tokio::time::sleep(LISTING_PAUSE).await;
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
