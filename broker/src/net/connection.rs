//! One client's connection. Requests take effect in the order of arrival, and are answered in it.
//!
//! Produce requests overlap: the next is read and appended while earlier ones wait for their sync.
//! Any other request runs alone, after all before it, as in Kafka.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use tierlog_protocol::outbox::Outbox;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Gate;
use super::inbox::{Frame, Inbox};
use crate::api::{self, Admitted, Flow, Hangup, Peer, Producing};

/// Reading pauses while this many produce requests wait for their sync.
const MAX_PIPELINED: usize = 1024;
/// A client has this long to finish sending a large request, and to take more of a response.
const STALL_LIMIT: Duration = Duration::from_secs(60);
/// An outbox that held more is not kept for the next response.
const KEPT_OUTBOX_BYTES: usize = 64 << 10;
/// Room for a fetch of every partition, or for the largest assignment of a group.
const MAX_PARKED_BYTES: usize = 16 << 20;
const FOREVER: Duration = Duration::from_hours(24 * 365 * 10);

pub async fn serve(gate: Arc<Gate>, stream: TcpStream, peer: Peer) {
    let (reader, writer) = stream.into_split();
    let mut connection = Connection {
        inbox: Inbox::new(reader, gate.broker.settings.max_request_bytes, gate.memory.clone()),
        writer,
        outbox: Outbox::default(),
        producing: VecDeque::new(),
        stopping: gate.stopping.child_token(),
        gate: &gate,
        peer: &peer,
    };
    let metrics = &gate.broker.metrics;
    metrics.connections.inc();
    let hangup = match connection.run().await {
        Err(hangup @ (Hangup::Io(_) | Hangup::Encode(_))) => Err(hangup),
        // What was appended before the end is still answered.
        ended => ended.and(connection.answer_all().await),
    };
    match hangup {
        Ok(()) => {}
        Err(Hangup::Io(error)) => {
            tracing::debug!(client = %peer.address, "the connection broke: {error}")
        }
        Err(hangup) => {
            metrics.hangups.inc();
            tracing::info!(client = %peer.address, "closing the connection: {hangup}");
        }
    }
    metrics.connections.dec();
}

struct Connection<'a, R, W> {
    gate: &'a Gate,
    peer: &'a Peer,
    stopping: CancellationToken,
    inbox: Inbox<R>,
    writer: W,
    outbox: Outbox,
    producing: VecDeque<(Producing, Option<OwnedSemaphorePermit>)>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Connection<'_, R, W> {
    async fn run(&mut self) -> Result<(), Hangup> {
        let max_idle =
            self.gate.broker.settings.connections_max_idle.unwrap_or(FOREVER).min(FOREVER);
        let mut silence = pin!(sleep_until(Instant::now() + max_idle));
        let mut stopping = pin!(self.stopping.clone().cancelled_owned());
        loop {
            while let Some(frame) = self.inbox.next_frame()? {
                self.take(frame).await?;
            }
            self.answer_settled()?;
            self.send().await?;

            let stalled = self.inbox.drawn_since().map(|since| since + STALL_LIMIT);
            silence.as_mut().reset(stalled.unwrap_or_else(|| Instant::now() + max_idle));
            let (waiting, has_room) =
                (!self.producing.is_empty(), self.producing.len() < MAX_PIPELINED);
            tokio::select! {
                biased;
                () = &mut stopping => return Ok(()),
                () = first_settled(&mut self.producing), if waiting => {}
                open = self.inbox.fill(), if has_room => if !open? { return Ok(()) },
                () = &mut silence, if !waiting => return Ok(()),
            }
        }
    }

    async fn take(&mut self, Frame { bytes, memory }: Frame) -> Result<(), Hangup> {
        let broker = &self.gate.broker;
        let (call, body) = match api::admit(broker, self.peer, bytes)? {
            Admitted::Call(call, body) => (call, body),
            Admitted::NewerHandshake { correlation_id } => {
                self.answer_all().await?;
                return api::refuse_handshake(correlation_id, &mut self.outbox);
            }
        };
        match call.route.flow {
            Flow::Produce => {
                let producing = Producing::begin(&call, body).await?;
                self.producing.extend(producing.map(|producing| (producing, memory)));
                return Ok(());
            }
            Flow::Serial(answer) => {
                self.answer_all().await?;
                answer(&call, body, &mut self.outbox).await?;
            }
            Flow::Parked(answer) => {
                // It may wait for long, so it has a limit of its own in place of the shared budget.
                if body.len() > MAX_PARKED_BYTES {
                    return Err(Hangup::TooLarge { bytes: body.len(), limit: MAX_PARKED_BYTES });
                }
                drop(memory);
                self.answer_all().await?;
                tokio::select! {
                    biased;
                    answered = answer(&call, body, &mut self.outbox) => answered?,
                    () = self.inbox.closed() => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                    () = self.stopping.cancelled() => return Err(io::Error::other("the broker is stopping").into()),
                }
            }
        }
        broker.metrics.answered(call.route, call.received);
        Ok(())
    }

    fn answer_settled(&mut self) -> Result<(), Hangup> {
        while let Some((settled, _)) = self.producing.pop_front_if(|(first, _)| first.is_settled())
        {
            settled.answer(&self.gate.broker, &mut self.outbox)?;
        }
        Ok(())
    }

    async fn answer_all(&mut self) -> Result<(), Hangup> {
        while !self.producing.is_empty() {
            first_settled(&mut self.producing).await;
            self.answer_settled()?;
        }
        self.send().await
    }

    async fn send(&mut self) -> Result<(), Hangup> {
        let size = self.outbox.remaining();
        while self.outbox.has_remaining() {
            let sent = timeout(STALL_LIMIT, self.writer.write_buf(&mut self.outbox))
                .await
                .map_err(io::Error::from)??;
            if sent == 0 {
                return Err(io::Error::from(io::ErrorKind::WriteZero).into());
            }
        }
        if size > KEPT_OUTBOX_BYTES {
            self.outbox = Outbox::default();
        }
        Ok(())
    }
}

async fn first_settled<T>(producing: &mut VecDeque<(Producing, T)>) {
    if let Some((first, _)) = producing.front_mut() {
        first.settle().await;
    }
}
