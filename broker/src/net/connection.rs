//! One client's connection. Requests take effect in the order of arrival, and are answered in it.
//!
//! Produce requests overlap: the next is read and appended while earlier ones wait for their sync.
//! Any other request runs alone, after all before it, as in Kafka.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::{Buf, Bytes};
use tierlog_protocol::outbox::Outbox;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Gate;
use super::inbox::{Frame, Inbox, SMALL_FRAME_BYTES};
use crate::access::Login;
use crate::api::{self, Admitted, Call, Flow, Hangup, Peer, Producing, Session};
use crate::broker::Broker;
use crate::memory::{Loan, Purpose};
use crate::queues;

/// Reading pauses while this many produce requests wait for their sync.
const MAX_PIPELINED: usize = 1024;
/// An outbox that held more is not kept for the next response.
const KEPT_OUTBOX_BYTES: usize = 64 << 10;
/// Room for a fetch of every partition, or for the largest assignment of a group.
const MAX_PARKED_BYTES: usize = 16 << 20;
/// How many times its own size a request takes once it is decoded and waits.
const PARKED_GROWTH: usize = 8;
/// The time for a response that there is no memory to hold, and for saying goodbye.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
/// A connection that is quiet for this long gives its buffers back.
const REST: Duration = Duration::from_secs(2);
const FOREVER: Duration = Duration::from_hours(24 * 365 * 10);

pub async fn serve(
    gate: &Gate,
    (reader, writer): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    peer: &Peer,
    logins: &[Login],
) {
    let (broker, now) = (&*gate.broker, Instant::now());
    let mut connection = Connection {
        broker,
        peer,
        session: Session::new(broker, peer, logins),
        stopping: gate.stopping.child_token(),
        inbox: Inbox::new(reader, 0),
        writer,
        outbox: Outbox::default(),
        producing: VecDeque::new(),
        last_active: now,
        last_admitted: now,
        muted_until: None,
    };
    broker.metrics.connections.inc();
    let hangup = match connection.run().await {
        Err(hangup @ (Hangup::Io(_) | Hangup::Encode(_))) => Err(hangup),
        // What was appended before the end is still answered.
        ended => ended.and(connection.finish().await),
    };
    match hangup {
        Ok(()) => {}
        // A login that was refused has been logged as such, at a bounded rate.
        Err(hangup @ (Hangup::Io(_) | Hangup::Login(_))) => {
            tracing::debug!(client = %peer.address, "the connection ended: {hangup}")
        }
        Err(hangup) => {
            broker.metrics.hangups.inc();
            tracing::info!(client = %peer.address, "closing the connection: {hangup}");
        }
    }
    // A broker that stops is not its workers' failure, and costs their records no attempt.
    if !gate.stopping.is_cancelled() {
        queues::hang_up(broker, peer.connection);
    }
    broker.metrics.connections.dec();
}

struct Connection<'a, R, W> {
    broker: &'a Broker,
    peer: &'a Peer,
    session: Session<'a>,
    stopping: CancellationToken,
    inbox: Inbox<R>,
    writer: W,
    outbox: Outbox,
    producing: VecDeque<(Producing, Option<Loan>)>,
    last_active: Instant,
    /// When the login that is under way began.
    last_admitted: Instant,
    /// No request is taken before then, because of a quota.
    muted_until: Option<Instant>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Connection<'_, R, W> {
    async fn run(&mut self) -> Result<(), Hangup> {
        let mut alarm = pin!(sleep_until(self.last_active + REST));
        let mut stopping = pin!(self.stopping.clone().cancelled_owned());
        let mut is_resting = false;
        loop {
            while let Some(frame) = self.next_frame()? {
                self.take(frame).await?;
                (self.last_active, is_resting) = (Instant::now(), false);
            }
            self.answer_settled()?;
            self.send().await?;

            // The alarm is only ever brought forward here, which spares most requests the timer.
            let rest = (!is_resting).then(|| self.last_active + REST);
            let due = self
                .muted_until
                .unwrap_or_else(|| self.deadline().min(rest.unwrap_or(self.deadline())));
            if due < alarm.deadline() || alarm.is_elapsed() {
                alarm.as_mut().reset(due);
            }
            let waiting = !self.producing.is_empty();
            let may_read = self.producing.len() < MAX_PIPELINED && self.muted_until.is_none();
            tokio::select! {
                biased;
                () = &mut stopping => return Ok(()),
                () = first_settled(&mut self.producing), if waiting => {}
                () = &mut alarm => {
                    let now = Instant::now();
                    if self.muted_until.is_some() {
                        self.muted_until.take_if(|until| *until <= now);
                        self.last_active = now;
                    } else if self.deadline() <= now {
                        return Ok(());
                    } else if rest.is_some_and(|rest| rest <= now) {
                        (self.outbox, is_resting) = (Outbox::default(), true);
                        self.inbox.shrink();
                    }
                }
                open = self.inbox.fill(self.peer.purse()), if may_read => if !open? { return Ok(()) },
            }
        }
    }

    /// When the connection is closed, unless something happens first.
    fn deadline(&self) -> Instant {
        let settings = &self.broker.settings;
        let max_idle = settings.connections_max_idle.filter(|_| self.producing.is_empty());
        let logging_in = (!self.session.is_admitted()).then_some(self.last_admitted);
        match logging_in.or(self.inbox.drawn_since()) {
            Some(since) => since + settings.connections_max_stall,
            None => self.last_active + max_idle.unwrap_or(FOREVER).min(FOREVER),
        }
    }

    fn next_frame(&mut self) -> Result<Option<Frame>, Hangup> {
        let settings = &self.broker.settings;
        self.inbox.max_frame_bytes = match self.session.is_admitted() {
            true => settings.max_request_bytes,
            false => settings.max_request_bytes.min(settings.access.max_login_bytes),
        };
        if self.muted_until.is_some() { Ok(None) } else { self.inbox.next_frame() }
    }

    async fn take(&mut self, Frame { bytes, memory }: Frame) -> Result<(), Hangup> {
        if self.session.expects_bare() {
            return self.session.answer_bare(&bytes, &mut self.outbox).await;
        }
        let (call, body) = match api::admit(self.broker, self.peer, bytes)? {
            Admitted::Call(call, body) => (call, body),
            Admitted::NewerHandshake { correlation_id } => {
                self.answer_all().await?;
                return api::refuse_handshake(correlation_id, &mut self.outbox);
            }
        };
        self.session.permit(&call)?;
        if self.session.is_admitted() {
            self.last_admitted = call.received;
        }
        if let Flow::Produce = call.route.flow {
            let producing = Producing::begin(&call, body).await?;
            self.producing.extend(producing.map(|producing| (producing, memory)));
        } else {
            // Boxed, so that the many connections that are idle do not each have room for it.
            Box::pin(self.answer(&call, body, memory)).await?;
        }
        let wait = call.tab.wait();
        if !wait.is_zero() {
            self.muted_until = Some(Instant::now() + wait);
            self.broker.metrics.throttled_seconds.inc_by(wait.as_secs_f64());
        }
        Ok(())
    }

    async fn answer(
        &mut self,
        call: &Call<'_>,
        body: Bytes,
        memory: Option<Loan>,
    ) -> Result<(), Hangup> {
        self.answer_all().await?;
        match call.route.flow {
            Flow::Serial(answer) => answer(call, body, &mut self.outbox).await?,
            Flow::Parked(_) if body.len() > MAX_PARKED_BYTES => {
                return Err(Hangup::TooLarge { bytes: body.len(), limit: MAX_PARKED_BYTES });
            }
            Flow::Parked(answer) => {
                // It may wait for long, so it makes way for other requests if it can.
                let held = || self.peer.purse().try_draw(Purpose::Held, body.len() * PARKED_GROWTH);
                let _memory = memory.map(|loan| held().unwrap_or(loan));
                tokio::select! {
                    biased;
                    answered = answer(call, body, &mut self.outbox) => answered?,
                    () = self.inbox.closed() => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                    () = self.stopping.cancelled() => return Err(io::Error::other("the broker is stopping").into()),
                }
            }
            Flow::Login | Flow::Produce => {
                self.session.answer(call, body, &mut self.outbox).await?
            }
        }
        self.broker.metrics.answered(call.route, call.received);
        // The call may hold memory on the response's behalf.
        self.send().await
    }

    fn answer_settled(&mut self) -> Result<(), Hangup> {
        while let Some((settled, _)) = self.producing.pop_front_if(|(first, _)| first.is_settled())
        {
            settled.answer(self.broker, &mut self.outbox)?;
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

    async fn finish(&mut self) -> Result<(), Hangup> {
        self.answer_all().await?;
        timeout(SHORT_PATIENCE, self.writer.shutdown()).await.ok();
        Ok(())
    }

    async fn send(&mut self) -> Result<(), Hangup> {
        let (size, encoded) = (self.outbox.remaining(), self.outbox.encoded_bytes());
        if size == 0 {
            return Ok(());
        }
        let loan = (encoded > SMALL_FRAME_BYTES)
            .then(|| self.peer.purse().try_draw(Purpose::Held, encoded));
        let hurry = matches!(loan, Some(None)).then(|| Instant::now() + SHORT_PATIENCE);
        let stall = self.broker.settings.connections_max_stall;
        let patience = || hurry.map_or(stall, |by| by.saturating_duration_since(Instant::now()));
        while self.outbox.has_remaining() {
            let sent = timeout(patience(), self.writer.write_buf(&mut self.outbox)).await;
            if sent.map_err(io::Error::from)?? == 0 {
                return Err(io::Error::from(io::ErrorKind::WriteZero).into());
            }
        }
        // TLS keeps the last of it back otherwise.
        timeout(patience(), self.writer.flush()).await.map_err(io::Error::from)??;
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
