//! This broker's place in the metadata: its registration, its lease, and its bid to be the controller.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tierlog_metastore::{Lease, StoreError, Transaction};
use tierlog_protocol::{Moment, NodeId};
use tokio::sync::{Notify, SetOnce, watch};
use tokio::time::{sleep, timeout};

use super::Trouble;
use crate::audit;
use crate::metadata::{Data, Image, Member, Metadata, Presence, Write};
use crate::refusal::Refusal;

/// Nobody could take a lone broker's place, so it never renews.
const FOR_EVER: Duration = Duration::from_hours(24 * 365 * 20);
const RENEWALS_PER_TERM: u32 = 6;
const RETRY_DELAY: Duration = Duration::from_millis(200);
const HANDOVER_PATIENCE: Duration = Duration::from_secs(15);
const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Membership {
    /// Drawn at each start.
    pub run: u64,
    /// A follower has caught up, and should be added to an in-sync set.
    pub caught_up: Notify,
    own: Member,
    metadata: Metadata,
    term: Duration,
    lease: watch::Sender<Option<Lease>>,
    is_stopping: AtomicBool,
    is_connected: AtomicBool,
    failure: SetOnce<String>,
}

impl Membership {
    /// `term` is the lease's, in a cluster.
    pub fn new(own: Member, metadata: Metadata, term: Option<Duration>) -> Arc<Self> {
        let (caught_up, lease, is_stopping, failure) = Default::default();
        let (run, term) = (uuid::Uuid::new_v4().as_u64_pair().1, term.unwrap_or(FOR_EVER));
        let is_connected = true.into();
        Arc::new(Self {
            run,
            caught_up,
            own,
            metadata,
            term,
            lease,
            is_stopping,
            is_connected,
            failure,
        })
    }

    /// Whether the last renewal of the lease succeeded.
    pub fn is_connected(&self) -> bool {
        self.is_connected.load(Ordering::Relaxed)
    }

    /// Returns, with the reason, when this broker must stop.
    pub async fn failed(&self) -> &str {
        self.failure.wait().await
    }

    /// Ends all that an earlier run of this broker was, and registers this one, which is not yet up.
    pub async fn register(&self, now: Moment) -> Result<()> {
        let (node, mut images) = (self.own.node, self.metadata.subscribe());
        let image = self.metadata.image();
        let differs = |it: &&Member| it.node != node && it.has_tls != self.own.has_tls;
        if let Some(other) = image.members().filter(differs).find(|it| image.is_up(it.node)) {
            bail!("cluster.tls.enable must be {}, as on broker {}", other.has_tls, other.node.0);
        }
        let is_own =
            |image: &Image| image.member(node).is_some_and(|it| it.directory == self.own.directory);
        // The directory is locked and the port bound, so a run that had both is dead. A copy has not.
        let is_restart = |image: &Image| {
            is_own(image) && image.member(node).is_some_and(|it| it.peer == self.own.peer)
        };
        let is_free =
            timeout(3 * self.term, images.wait_for(|it| is_restart(it) || !it.is_up(node)));
        ensure!(
            is_free.await.is_ok(),
            "node.id is {}, and another broker is running with that id",
            node.0
        );
        self.metadata
            .converge(|image| if is_own(image) { absent(image, node) } else { Vec::new() })
            .await?;

        // The new directory is registered last, so that a crash cannot make it pass for the old one.
        let data = if is_own(&self.metadata.image()) { Data::Kept } else { Data::Lost };
        let drop_out = |image: &Image| {
            image.edit_all_partitions(|_, _, partition| partition.drop_out(node, data))
        };
        self.metadata.converge(drop_out).await?;
        Ok(self.metadata.change(|image| Ok((self.enrol(image, now), ()))).await?)
    }

    fn enrol(&self, image: &Image, now: Moment) -> Vec<Write> {
        let (node, known) = (self.own.node, image.member(self.own.node));
        let member =
            Member { is_draining: known.is_some_and(|it| it.is_draining), ..self.own.clone() };
        let details = json!({ "node": node.0, "change": "joined" });
        let joined = (known.is_none() && member.peer.is_some())
            .then(|| ("broker.scaled", format!("broker/{}", node.0), details));
        let notice = audit::notice(image, now, None, joined.into_iter().collect());
        [image.write_member(node, Some(&member))].into_iter().chain(notice).collect()
    }

    /// Says that this broker is up. In a cluster, [`Self::attend`] must then keep it so.
    pub async fn enter(&self) -> Result<(), Refusal> {
        self.renew().await?;
        while self.assert_itself().await? {}
        Ok(())
    }

    /// Keeps the lease alive, and takes a new one if it has lapsed.
    pub async fn attend(self: Arc<Self>) {
        let renewing = async {
            let mut trouble = Trouble::of("reach etcd");
            loop {
                let renewed = self.renew().await;
                if let Err(error @ StoreError::WentBack) = &renewed {
                    self.fail(format!("{error}: see docs/cluster.md"));
                }
                self.is_connected.store(!trouble.note(&renewed), Ordering::Relaxed);
                sleep(self.term / RENEWALS_PER_TERM).await;
            }
        };
        let asserting = async {
            let (mut images, mut leases) = (self.metadata.subscribe(), self.lease.subscribe());
            loop {
                match self.assert_itself().await {
                    Ok(true) => {}
                    Ok(false) => {
                        tokio::select! { _ = images.changed() => {}, _ = leases.changed() => {} }
                    }
                    Err(_) => sleep(RETRY_DELAY).await,
                }
            }
        };
        tokio::join!(renewing, asserting);
    }

    /// Returns once others lead all that they can of what this broker led, or that has taken too long.
    pub async fn hand_over(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        self.lease.send_modify(|_| ());
        let (node, mut images) = (self.own.node, self.metadata.subscribe());
        let is_relieved = |image: &Arc<Image>| {
            let has_heir =
                |in_sync: &[NodeId]| in_sync.iter().any(|&it| it != node && image.is_serving(it));
            !image.partitions().any(|it| it.in_sync.contains(&node) && has_heir(&it.in_sync))
        };
        if !self.is_connected()
            || timeout(HANDOVER_PATIENCE, images.wait_for(is_relieved)).await.is_err()
        {
            tracing::warn!("stopping without having handed every partition over");
        }
    }

    /// Ends the presence of another broker's `run`, whose process is known to be gone. A mistake costs
    /// only an election: that broker says again that it is up.
    pub async fn report_death(&self, node: NodeId, run: u64) -> Result<(), Refusal> {
        let has_died = |image: &Image| image.presence(node).is_some_and(|it| it.run == run);
        self.metadata
            .converge(|image| if has_died(image) { absent(image, node) } else { Vec::new() })
            .await
    }

    /// Spares the others the wait for the lease to lapse. Call once [`Self::attend`] has been ended.
    pub async fn leave(&self) {
        if let Some(lease) = self.lease.send_replace(None) {
            timeout(FAREWELL_PATIENCE, self.metadata.store().revoke(lease)).await.ok();
        }
    }

    async fn renew(&self) -> Result<(), StoreError> {
        let (store, lease) = (self.metadata.store(), *self.lease.borrow());
        if let Some(lease) = lease {
            match store.renew(lease).await {
                Err(StoreError::LeaseEnded) => {
                    tracing::warn!("the lease has lapsed, so this broker counted as down")
                }
                renewed => return renewed,
            }
            // That may be because etcd has lost its data.
            store.revision().await?;
        }
        self.lease.send_replace(Some(store.grant(self.term).await?));
        Ok(())
    }

    /// Writes what should stand under the lease and does not. Returns whether there was anything.
    async fn assert_itself(&self) -> Result<bool, Refusal> {
        let (image, node, lease) = (self.metadata.image(), self.own.node, *self.lease.borrow());
        let presence =
            Presence { run: self.run, is_stopping: self.is_stopping.load(Ordering::Relaxed) };
        let write = match (image.member(node), image.presence(node)) {
            (None, _) => {
                return Ok(
                    self.fail(format!("broker {} has been removed from the cluster", node.0))
                );
            }
            (Some(member), other)
                if member.directory != self.own.directory
                    || other.is_some_and(|it| it.run != self.run) =>
            {
                return Ok(self.fail(format!("another broker has started with node.id {}", node.0)));
            }
            _ if lease.is_none() || self.failure.initialized() => return Ok(false),
            (_, current) if current != Some(presence) => image.write_presence(node, Some(presence)),
            _ if image.controller.is_none() => image.write_controller(Some(node)),
            _ => return Ok(false),
        };
        self.metadata.commit(Transaction { lease, ..vec![write].into() }).await.map(|_| true)
    }

    /// Returns `false`, as there is nothing more to write.
    fn fail(&self, reason: String) -> bool {
        self.failure.set(reason).ok();
        false
    }
}

/// Deletes what stands under a broker's lease.
fn absent(image: &Image, node: NodeId) -> Vec<Write> {
    let presence = image.is_up(node).then(|| image.write_presence(node, None));
    presence
        .into_iter()
        .chain((image.controller == Some(node)).then(|| image.write_controller(None)))
        .collect()
}
