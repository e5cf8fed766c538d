//! Keeps this broker's followers fed, by one task for each broker that leads any of them.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tierlog_protocol::{LeaderEpoch, NodeId, PartitionId};
use tierlog_storage::{Bell, Board, Fault, Intake, Log, Mend, Progress};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::{HEARTBEAT, Number, Parcel, Request, Wanted};
use crate::broker::Broker;
use crate::peers::{self, Frames, Purpose, SILENCE, Stream, send};

const RECONNECT_DELAY: Duration = Duration::from_millis(100);
/// Before a partition is asked for again, after a change of leader and after any other fault.
const SHORT_REST: Duration = Duration::from_millis(100);
const LONG_REST: Duration = Duration::from_secs(2);

/// The partitions that one broker leads and this one follows.
type Duties = Arc<HashMap<PartitionId, (Arc<Log>, LeaderEpoch)>>;

pub async fn follow(broker: Arc<Broker>) {
    let mut catalogs = broker.partitions.subscribe();
    let mut tasks: HashMap<_, (watch::Sender<Duties>, AbortOnDropHandle<()>)> = HashMap::new();
    loop {
        let (catalog, began) = (broker.partitions.catalog(), Instant::now());
        let mut duties = HashMap::<_, HashMap<_, _>>::new();
        for (log, partition) in catalog.topics().flat_map(|hosted| hosted.all_held()) {
            let leader = partition.leader.filter(|leader| *leader != broker.node);
            if let Some(leader) = leader.and_then(|it| Some((it, catalog.image.presence(it)?.run)))
            {
                duties.entry(leader).or_default().insert(log.id(), (log.clone(), partition.epoch));
            }
        }
        tasks.retain(|leader, _| duties.contains_key(leader));
        for (leader, duties) in duties {
            let start = || {
                let (sender, duties) = watch::channel(Duties::default());
                (
                    sender,
                    AbortOnDropHandle::new(tokio::spawn(attend(broker.clone(), leader, duties))),
                )
            };
            tasks.entry(leader).or_insert_with(start).0.send_replace(duties.into());
        }
        // Changes that come in a burst share a look.
        sleep(4 * began.elapsed()).await;
        if catalogs.changed().await.is_err() {
            return;
        }
    }
}

async fn attend(
    broker: Arc<Broker>,
    (leader, run): (NodeId, u64),
    mut duties: watch::Receiver<Duties>,
) {
    let (mut failing_since, mut has_warned, mut was_connected) = (Instant::now(), false, false);
    let is_refusal = |error: &anyhow::Error| {
        error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused)
    };
    loop {
        match peers::connect(&broker, leader, Purpose::Follow).await {
            Ok(stream) => {
                let ended = Session::new(&broker).run(stream, &mut duties).await;
                tracing::debug!(leader = leader.0, "replication was interrupted: {ended:?}");
                (failing_since, has_warned, was_connected) = (Instant::now(), false, true);
            }
            // Its machine is there and its port has closed, so there is no need to wait for its lease.
            Err(error) if is_refusal(&error) && std::mem::take(&mut was_connected) => {
                broker.membership.report_death(leader, run).await.ok();
            }
            Err(error) if failing_since.elapsed() > SILENCE && !has_warned => {
                tracing::warn!("replication is held up, and will keep trying: {error:#}");
                has_warned = true;
            }
            Err(_) => {}
        }
        sleep(RECONNECT_DELAY).await;
    }
}

struct Session<'a> {
    broker: &'a Arc<Broker>,
    board: Arc<Board>,
    duties: Duties,
    /// What has been asked for, or is resting.
    known: HashMap<PartitionId, (LeaderEpoch, Number)>,
    fed: HashMap<Number, (Intake, Option<Progress>)>,
    /// Each ends when its partition may be asked for again.
    resting: FuturesUnordered<BoxFuture<'static, (PartitionId, Number)>>,
    last_number: Number,
    unsent: Vec<Request>,
}

impl<'a> Session<'a> {
    fn new(broker: &'a Arc<Broker>) -> Self {
        let (board, duties, known, fed, resting, unsent) = Default::default();
        Self { broker, board, duties, known, fed, resting, last_number: 0, unsent }
    }

    async fn run(mut self, stream: Stream, duties: &mut watch::Receiver<Duties>) -> Result<()> {
        let (reader, mut writer) = tokio::io::split(stream);
        let (mut frames, board) = (Frames::new(reader, Duration::MAX), self.board.clone());
        let (mut heartbeat, mut heard) = (Instant::now(), (Instant::now(), 0));
        let mut alarm = std::pin::pin!(sleep_until(heartbeat));
        duties.mark_changed();
        loop {
            let mut must_speak = false;
            tokio::select! {
                biased;
                () = &mut alarm => {
                    if heard.1 != frames.received() {
                        heard = (Instant::now(), frames.received());
                    }
                    ensure!(heard.0.elapsed() < SILENCE, "the leader has fallen silent");
                    (heartbeat, must_speak) = (Instant::now() + HEARTBEAT, true);
                    alarm.as_mut().reset(heartbeat);
                }
                changed = duties.changed() => {
                    changed?;
                    let latest = duties.borrow().clone();
                    self.adopt(latest);
                }
                Some((partition, number)) = self.resting.next() => {
                    if self.known.get(&partition).is_some_and(|(_, current)| *current == number) {
                        self.ask(partition);
                    }
                }
                () = board.urgent() => {}
                message = frames.next() => {
                    let message = message?;
                    self.broker.storage.keep_pace(message.len()).await;
                    self.unpack(&message)?;
                }
            }
            self.report();
            if must_speak || !self.unsent.is_empty() {
                send(&mut writer, &postcard::to_stdvec(&self.unsent)?, &[]).await?;
                self.unsent.clear();
            }
        }
    }

    fn adopt(&mut self, duties: Duties) {
        let is_over = |id: &PartitionId, (epoch, _): &mut (LeaderEpoch, Number)| {
            duties.get(id).is_none_or(|(_, current)| current != epoch)
        };
        for (_, (_, number)) in self.known.extract_if(is_over) {
            self.unsent.extend(self.fed.remove(&number).map(|_| Request::Leave(number)));
        }
        self.duties = duties.clone();
        for &partition in duties.keys() {
            if !self.known.contains_key(&partition) {
                self.ask(partition);
            }
        }
    }

    fn ask(&mut self, partition: PartitionId) {
        let Some((log, epoch)) = self.duties.get(&partition).cloned() else { return };
        self.last_number += 1;
        let number = self.last_number;
        self.known.insert(partition, (epoch, number));
        match log.follow(epoch, Bell::new(&self.board, number)) {
            Ok((intake, position)) => {
                self.fed.insert(number, (intake, None));
                self.unsent
                    .push(Request::Follow(number, Box::new(Wanted { partition, epoch, position })));
            }
            Err(fault) => self.resting.push(Box::pin(async move {
                sleep(rest_after(&fault)).await;
                (partition, number)
            })),
        }
    }

    fn unpack(&mut self, message: &Bytes) -> Result<()> {
        let (parcels, mut cargo) = postcard::take_from_bytes::<Vec<Parcel>>(message)?;
        for Parcel { number, shipment, bytes } in parcels {
            let bytes = cargo.split_off(..bytes).map(|bytes| message.slice_ref(bytes));
            let bytes = bytes.ok_or_else(|| anyhow::anyhow!("a message is cut short"))?;
            let Some((intake, _)) = self.fed.get(&number) else { continue };
            let taken = shipment.ok_or(Fault::NotLeader).and_then(|it| intake.take(it, &bytes));
            if let Some(interruption) = taken.transpose() {
                self.interrupt(number, interruption.map(|mend| (mend, bytes)));
            }
        }
        Ok(())
    }

    /// Ends a request, to ask again once the log is mended or the fault may have passed.
    fn interrupt(&mut self, number: Number, cause: Result<(Mend, Bytes), Fault>) {
        let Some((intake, _)) = self.fed.remove(&number) else { return };
        self.unsent.push(Request::Leave(number));
        let (broker, partition) = (self.broker.clone(), intake.log().id());
        let mending = tokio::spawn(async move {
            let mended = async {
                cause.map(|(mend, bytes)| broker.storage.mend(intake, mend, bytes))?.await
            };
            if let Err(fault) = mended.await {
                broker.metrics.report_fault(&fault);
                sleep(rest_after(&fault)).await;
            }
        });
        self.resting.push(Box::pin(async move { (mending.await, (partition, number)).1 }));
    }

    fn report(&mut self) {
        for number in self.board.take() {
            let Some((intake, reported)) = self.fed.get_mut(&number) else { continue };
            match intake.progress() {
                Ok(progress) if reported.replace(progress) == Some(progress) => {}
                Ok(progress) => self.unsent.push(Request::Progress(number, progress)),
                Err(fault) => self.interrupt(number, Err(fault)),
            }
        }
    }
}

fn rest_after(fault: &Fault) -> Duration {
    if matches!(fault, Fault::NotLeader) { SHORT_REST } else { LONG_REST }
}
