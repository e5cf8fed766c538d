//! Drives any number of pipelined connections from one thread.

use std::collections::VecDeque;
use std::io::{Cursor, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use mio::net::TcpStream;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::connection::{Frame, MAX_RESPONSE_BYTES, PATIENCE, connect};
use super::scan::Scan;

/// The longest that an interrupt goes unnoticed.
const MAX_SLEEP: Duration = Duration::from_millis(100);
const FIRST_INBOX_BYTES: usize = 4096;
const ALARM: Token = Token(usize::MAX);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every run of this process fail soon. Topics can still be deleted.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn check_interrupt() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

pub struct Fleet {
    pub senders: Senders,
    inboxes: Vec<Inbox>,
    poll: Poll,
    events: Events,
    /// The timeout of a poll counts in milliseconds, which is too coarse for a schedule.
    alarm: OwnedFd,
}

pub struct Senders {
    wires: Vec<Wire>,
    unanswered: u64,
    last_progress: Instant,
}

struct Wire {
    socket: TcpStream,
    broker: SocketAddr,
    unsent: VecDeque<Chain<Cursor<[u8; 12]>, Bytes>>,
    sent: i32,
}

struct Inbox {
    buffer: Vec<u8>,
    filled: usize,
    received: i32,
}

impl Fleet {
    /// Connections are numbered in the order of `brokers`.
    pub fn open(brokers: impl IntoIterator<Item = SocketAddr>) -> Result<Self> {
        let (poll, mut wires) = (Poll::new()?, vec![]);
        for broker in brokers {
            check_interrupt()?;
            let socket = connect(broker)?;
            socket.set_nonblocking(true)?;
            let mut socket = TcpStream::from_std(socket);
            let interest = Interest::READABLE | Interest::WRITABLE;
            poll.registry().register(&mut socket, Token(wires.len()), interest)?;
            wires.push(Wire { socket, broker, unsent: VecDeque::new(), sent: 0 });
        }
        let alarm = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        poll.registry().register(&mut SourceFd(&alarm.as_raw_fd()), ALARM, Interest::READABLE)?;
        let inbox = |_| Inbox { buffer: vec![0; FIRST_INBOX_BYTES], filled: 0, received: 0 };
        Ok(Self {
            inboxes: wires.iter().map(inbox).collect(),
            events: Events::with_capacity(wires.len() + 1),
            senders: Senders { wires, unanswered: 0, last_progress: Instant::now() },
            poll,
            alarm,
        })
    }

    /// Sends `frame` on every connection and waits for the answers. A broker accepts connections in
    /// its own time, which is no part of a run.
    pub fn greet(mut self, frame: &Frame) -> Result<Self> {
        (0..self.inboxes.len()).try_for_each(|wire| self.senders.send(wire, frame))?;
        self.drain(|_, _, _| Ok(()))?;
        Ok(self)
    }

    /// Ends the turn that is waiting at `moment`.
    pub fn wake_at(&self, moment: Instant) -> Result<()> {
        // Zero would switch the alarm off.
        let delay = moment.saturating_duration_since(Instant::now()).max(Duration::from_nanos(1));
        let once = Itimerspec { it_interval: Default::default(), it_value: delay.try_into()? };
        time::timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &once)?;
        Ok(())
    }

    /// Takes turns until every request has its answer.
    pub fn drain(
        &mut self,
        mut answered: impl FnMut(&mut Senders, usize, Scan<'_>) -> Result<()>,
    ) -> Result<()> {
        while self.senders.unanswered > 0 {
            self.turn(&mut answered)?;
        }
        Ok(())
    }

    /// Waits once, and hands each response that came to `answered` with its connection's number.
    pub fn turn(
        &mut self,
        mut answered: impl FnMut(&mut Senders, usize, Scan<'_>) -> Result<()>,
    ) -> Result<()> {
        match self.poll.poll(&mut self.events, Some(MAX_SLEEP)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => outcome?,
        }
        check_interrupt()?;
        let (senders, now) = (&mut self.senders, Instant::now());
        for event in self.events.iter().filter(|event| event.token() != ALARM) {
            let Token(wire) = event.token();
            if event.is_writable() {
                senders.wires[wire].flush()?;
            }
            let closing = event.is_read_closed() || event.is_error();
            let mut more = event.is_readable() || closing;
            while more {
                let inbox = &mut self.inboxes[wire];
                more = inbox.read(&mut senders.wires[wire], closing)?;
                inbox.deliver(|response| {
                    ensure!(senders.unanswered > 0, "a response came without a request");
                    (senders.unanswered, senders.last_progress) = (senders.unanswered - 1, now);
                    answered(senders, wire, response)
                })?;
            }
        }
        let stalled = senders.unanswered > 0 && now - senders.last_progress > PATIENCE;
        ensure!(!stalled, "no answer came for {PATIENCE:?}");
        Ok(())
    }
}

impl Senders {
    /// Never waits: what the socket has no room for goes in a later turn.
    pub fn send(&mut self, wire: usize, frame: &Frame) -> Result<()> {
        if self.unanswered == 0 {
            self.last_progress = Instant::now();
        }
        self.unanswered += 1;
        let wire = &mut self.wires[wire];
        wire.sent = wire.sent.wrapping_add(1);
        wire.unsent.push_back(frame.numbered(wire.sent));
        if wire.unsent.len() == 1 { wire.flush() } else { Ok(()) }
    }
}

impl Wire {
    /// Each request has a write of its own, as it has from a real client.
    fn flush(&mut self) -> Result<()> {
        while let Some(request) = self.unsent.front_mut() {
            let parts = [request.first_ref().chunk(), request.last_ref()].map(IoSlice::new);
            match self.socket.write_vectored(&parts) {
                Ok(bytes) if bytes == request.remaining() => drop(self.unsent.pop_front()),
                Ok(bytes) => request.advance(bytes),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error).context(format!("cannot send to {}", self.broker)),
            }
        }
        Ok(())
    }
}

impl Inbox {
    /// Says whether to read again. A short read has emptied the socket, which saves a system call.
    fn read(&mut self, wire: &mut Wire, closing: bool) -> Result<bool> {
        match wire.socket.read(&mut self.buffer[self.filled..]) {
            Ok(0) => bail!("{} closed the connection", wire.broker),
            Ok(bytes) => self.filled += bytes,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error).context(format!("cannot read from {}", wire.broker)),
        }
        Ok(closing || self.filled == self.buffer.len())
    }

    /// Hands over the whole responses, after their correlation ids, and makes room for the next.
    fn deliver(&mut self, mut answered: impl FnMut(Scan<'_>) -> Result<()>) -> Result<()> {
        let (mut rest, mut needed) = (&self.buffer[..self.filled], 0);
        while let Some((size, after)) = rest.split_first_chunk() {
            let size = u32::from_be_bytes(*size) as usize;
            ensure!(size <= MAX_RESPONSE_BYTES, "a response claims {size} bytes");
            let Some((response, after)) = after.split_at_checked(size) else {
                needed = size + FIRST_INBOX_BYTES;
                break;
            };
            let mut response = Scan(response);
            self.received = self.received.wrapping_add(1);
            ensure!(response.i32()? == self.received, "a response came out of order");
            answered(response)?;
            rest = after;
        }
        let start = self.filled - rest.len();
        if start > 0 {
            self.buffer.copy_within(start..self.filled, 0);
            self.filled -= start;
        }
        self.buffer.resize(needed.max(self.buffer.len()), 0);
        Ok(())
    }
}
