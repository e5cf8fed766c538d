//! Splits a connection's bytes into frames, within the broker's memory budget.

use bytes::{Buf, Bytes, BytesMut};
use tierlog_protocol::frame::{self, PREFIX_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::Instant;

use crate::api::Hangup;
use crate::memory::{Loan, Purpose, Purse};

/// How far a read may run ahead of the frame in hand. It doubles while reads fill it.
const MIN_AHEAD_BYTES: usize = 2 << 10;
const MAX_AHEAD_BYTES: usize = 128 << 10;

/// A larger frame gets a buffer of its own, and draws on the budget before it does.
pub const SMALL_FRAME_BYTES: usize = 64 << 10;

/// A large frame's length is believed only once this much of it has arrived.
const PROOF_BYTES: usize = 1 << 10;

pub struct Frame {
    pub bytes: Bytes,
    /// Keep this for as long as the request is in flight.
    pub memory: Option<Loan>,
}

pub struct Inbox<R> {
    reader: R,
    buffer: BytesMut,
    ahead: usize,
    pub max_frame_bytes: usize,
    /// What was drawn for the frame that the buffer starts with, and when.
    drawn: Option<(Loan, Instant)>,
}

impl<R: AsyncRead + Unpin> Inbox<R> {
    pub fn new(reader: R, max_frame_bytes: usize) -> Self {
        Self {
            reader,
            buffer: BytesMut::new(),
            ahead: MIN_AHEAD_BYTES,
            max_frame_bytes,
            drawn: None,
        }
    }

    /// The next frame, if all of it has arrived.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, Hangup> {
        let length = frame::length(&self.buffer, self.max_frame_bytes)?;
        let Some(length) = length.filter(|length| PREFIX_BYTES + length <= self.buffer.len())
        else {
            return Ok(None);
        };
        self.buffer.advance(PREFIX_BYTES);
        let bytes = self.buffer.split_to(length).freeze();
        if self.drawn.is_some() {
            // What follows moves out, so that the large buffer goes when the frame does.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(Some(Frame { bytes, memory: self.drawn.take().map(|(loan, _)| loan) }))
    }

    /// Since when an unfinished frame has held some of the budget.
    pub fn drawn_since(&self) -> Option<Instant> {
        self.drawn.as_ref().map(|&(_, since)| since)
    }

    /// Gives back the memory that a burst left behind.
    pub fn shrink(&mut self) {
        if self.drawn.is_none() {
            (self.buffer, self.ahead) = (BytesMut::from(&self.buffer[..]), MIN_AHEAD_BYTES);
        }
    }

    /// Reads once. Returns `false` at the end of the stream. It is safe to cancel.
    pub async fn fill(&mut self, purse: &Purse) -> Result<bool, Hangup> {
        let length = frame::length(&self.buffer, self.max_frame_bytes)?.unwrap_or(0);

        let is_large = length > SMALL_FRAME_BYTES && self.buffer.len() >= PROOF_BYTES;
        let believed = if length > SMALL_FRAME_BYTES && !is_large { PROOF_BYTES } else { length };
        let missing = (PREFIX_BYTES + believed).saturating_sub(self.buffer.len());
        if is_large && self.drawn.is_none() {
            let loan = purse.draw(Purpose::of_request(length), length).await;
            self.drawn = loan.map(|loan| (loan, Instant::now()));
        }
        if self.buffer.capacity() - self.buffer.len()
            < missing.max(if is_large { 0 } else { self.ahead / 4 })
        {
            self.make_room(missing + if is_large { MIN_AHEAD_BYTES } else { self.ahead });
        }

        let received = self.reader.read_buf(&mut self.buffer).await?;
        let filled = self.buffer.len() == self.buffer.capacity() && !is_large;
        let ahead = if filled { self.ahead * 2 } else { self.ahead - self.ahead / 8 };
        self.ahead = ahead.clamp(MIN_AHEAD_BYTES, MAX_AHEAD_BYTES);
        Ok(received > 0)
    }

    /// Returns when the client has gone, unless it first sends more than is read ahead.
    pub async fn closed(&mut self) {
        while self.buffer.len() < SMALL_FRAME_BYTES {
            self.buffer.reserve(MIN_AHEAD_BYTES / 4);
            if !self.reader.read_buf(&mut self.buffer).await.is_ok_and(|received| received > 0) {
                return;
            }
        }
        std::future::pending().await
    }

    fn make_room(&mut self, additional: usize) {
        if !self.buffer.try_reclaim(additional) {
            let mut larger = BytesMut::with_capacity(self.buffer.len() + additional);
            larger.extend_from_slice(&self.buffer);
            self.buffer = larger;
        }
    }
}
