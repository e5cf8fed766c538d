//! Feeds one follower.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tierlog_protocol::NodeId;
use tierlog_storage::{Bell, Board, Cargo, Fault, Feed, Progress, Ready, Shipment};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{HEARTBEAT, Number, Parcel, Request, Wanted};
use crate::broker::Broker;
use crate::peers::{Frames, SILENCE, Stream, send};

/// A message ends with the shipment that takes it past this.
const MESSAGE_BYTES: usize = 512 << 10;
/// How long news of the high watermark waits for a batch to travel with.
const LINGER: Duration = Duration::from_millis(10);

struct Session<'a> {
    broker: &'a Broker,
    follower: NodeId,
    run: u64,
    board: Arc<Board>,
    slots: Mutex<Slots>,
    /// The follower has said something that may have raised a high watermark.
    heard: Notify,
}

#[derive(Default)]
struct Slots {
    fed: HashMap<Number, Slot>,
    /// For partitions that this broker does not yet know itself to lead.
    waiting: HashMap<Number, Wanted>,
}

enum Slot {
    Feed(Box<Feed>),
    /// The feed is reading the disk. This is what the follower has reported meanwhile.
    Away(Option<Progress>),
}

/// Serves `follower`, whose broker is in the run `run`, until the connection ends.
pub async fn lead(broker: &Broker, follower: NodeId, run: u64, stream: Stream) -> Result<()> {
    let (board, slots, heard) = Default::default();
    let (session, (reader, writer)) =
        (Session { broker, follower, run, board, slots, heard }, tokio::io::split(stream));
    tokio::select! { ended = session.listen(reader) => ended, ended = session.supply(writer) => ended }
}

impl Session<'_> {
    async fn listen(&self, reader: impl AsyncRead + Unpin) -> Result<()> {
        let mut frames = Frames::new(reader, SILENCE);
        loop {
            let requests: Vec<Request> = postcard::from_bytes(&frames.next().await?)?;
            let (slots, may_join) = (&mut *self.slots.lock(), self.may_join());
            if !requests.is_empty() {
                self.heard.notify_one();
            }
            for request in requests {
                match request {
                    Request::Follow(number, wanted) => self.begin(slots, number, *wanted),
                    Request::Progress(number, progress) => match slots.fed.get_mut(&number) {
                        Some(Slot::Feed(feed)) => self.confirm(feed, progress, may_join),
                        Some(Slot::Away(unheard)) => *unheard = Some(progress),
                        None => {}
                    },
                    Request::Leave(number) => {
                        _ = (slots.fed.remove(&number), slots.waiting.remove(&number))
                    }
                }
            }
        }
    }

    fn may_join(&self) -> bool {
        self.broker.metadata.image().is_serving_in(self.follower, self.run)
    }

    fn confirm(&self, feed: &Feed, progress: Progress, may_join: bool) {
        if feed.confirm(progress, may_join) {
            self.broker.membership.caught_up.notify_one();
        }
    }

    fn begin(&self, slots: &mut Slots, number: Number, wanted: Wanted) {
        let (catalog, bell) = (self.broker.partitions.catalog(), Bell::new(&self.board, number));
        let term = catalog.led(wanted.partition).ok().filter(|term| term.epoch() == wanted.epoch);
        match term
            .and_then(|term| term.feed(self.follower, self.run, wanted.position, bell.clone()).ok())
        {
            Some(feed) => {
                slots.fed.insert(number, Slot::Feed(Box::new(feed)));
                bell.ring();
            }
            None => _ = slots.waiting.insert(number, wanted),
        }
    }

    async fn supply(&self, mut writer: impl AsyncWrite + Unpin) -> Result<()> {
        let (mut due, mut cargo, mut catalogs) =
            (VecDeque::new(), Cargo::default(), self.broker.partitions.subscribe());
        let (mut heartbeat, mut linger) = (Instant::now(), None);
        loop {
            due.extend(self.board.take());
            let mut parcels = Vec::new();
            while cargo.bytes().len() < MESSAGE_BYTES
                && let Some(number) = due.pop_front()
            {
                let Some(parcel) = self.load(number, &mut cargo).await? else { continue };
                // Partitions take turns, so that one which is far behind holds up no other.
                if matches!(parcel.shipment, Some(Shipment::Batches { .. } | Shipment::News(_))) {
                    due.push_back(number);
                }
                parcels.push(parcel);
            }
            if !parcels.is_empty() || heartbeat <= Instant::now() {
                send(&mut writer, &postcard::to_stdvec(&parcels)?, cargo.bytes()).await?;
                heartbeat = Instant::now() + HEARTBEAT;
                cargo.clear();
            }
            if !due.is_empty() {
                let mut seen = HashSet::new();
                due.retain(|number| seen.insert(*number));
                tokio::task::yield_now().await;
                continue;
            }
            loop {
                tokio::select! {
                    biased;
                    () = self.board.urgent() => break,
                    () = self.heard.notified(), if linger.is_none() => linger = Some(Instant::now() + LINGER),
                    () = sleep_until(linger.unwrap_or(heartbeat)) => match linger.take() {
                        Some(_) => break,
                        None => break self.retry_waiting(),
                    },
                    _ = catalogs.changed() => self.retry_waiting(),
                }
            }
        }
    }

    fn retry_waiting(&self) {
        let slots = &mut *self.slots.lock();
        for (number, wanted) in std::mem::take(&mut slots.waiting) {
            self.begin(slots, number, wanted);
        }
    }

    /// Adds the next shipment of one feed to `cargo`, if there is one.
    async fn load(&self, number: Number, cargo: &mut Cargo) -> Result<Option<Parcel>> {
        let before = cargo.bytes().len();
        let mut ready = match self.slots.lock().fed.get_mut(&number) {
            Some(Slot::Feed(feed)) => feed.next(cargo),
            _ => Ok(Ready::Nothing),
        };
        if let Ok(Ready::OnDisk) = ready {
            ready = self.load_from_disk(number, cargo).await?;
        }
        let shipment = match ready {
            Ok(Ready::Nothing | Ready::OnDisk) => return Ok(None),
            Ok(Ready::Shipment(shipment)) => Some(shipment),
            Err(fault) => {
                // A file is missing if its segment has just been evicted or compacted.
                if matches!(fault, Fault::Damaged { .. }) {
                    self.broker.metrics.report_fault(&fault);
                }
                self.slots.lock().fed.remove(&number);
                None
            }
        };
        Ok(Some(Parcel { number, shipment, bytes: cargo.bytes().len() - before }))
    }

    async fn load_from_disk(
        &self,
        number: Number,
        cargo: &mut Cargo,
    ) -> Result<Result<Ready, Fault>> {
        let slot = self.slots.lock().fed.insert(number, Slot::Away(None));
        let (Some(Slot::Feed(mut feed)), mut taken) = (slot, std::mem::take(cargo)) else {
            anyhow::bail!("a feed went missing");
        };
        let reading =
            tokio::task::spawn_blocking(move || (feed.next_from_disk(&mut taken), feed, taken));
        let (ready, feed, loaded) = reading.await?;
        *cargo = loaded;
        if let Some(slot) = self.slots.lock().fed.get_mut(&number) {
            if let Slot::Away(Some(progress)) = slot {
                self.confirm(&feed, *progress, self.may_join());
            }
            *slot = Slot::Feed(feed);
        }
        Ok(ready)
    }
}
