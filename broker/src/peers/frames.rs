//! Messages on a connection between brokers: a length of four bytes, and then that many.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::SILENCE;

const LENGTH_BYTES: usize = 4;
/// Above the largest batch that a broker can be set to take.
const MAX_BYTES: usize = i32::MAX as usize;
const READ_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Frames<R> {
    reader: R,
    buffer: BytesMut,
    /// How long it waits for any byte.
    patience: Duration,
    received: u64,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub fn new(reader: R, patience: Duration) -> Self {
        Self { reader, buffer: BytesMut::new(), patience, received: 0 }
    }

    /// How many bytes have arrived so far.
    pub fn received(&self) -> u64 {
        self.received
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> io::Result<Bytes> {
        loop {
            let length =
                self.buffer.first_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize);
            let missing = (LENGTH_BYTES + length).saturating_sub(self.buffer.len());
            if missing == 0 {
                self.buffer.advance(LENGTH_BYTES);
                return Ok(self.buffer.split_to(length).freeze());
            } else if length > MAX_BYTES {
                return Err(ErrorKind::InvalidData.into());
            } else if self.buffer.capacity() - self.buffer.len() < missing.max(READ_BYTES / 16) {
                self.buffer.reserve(missing.max(READ_BYTES));
            }
            match timeout(self.patience, self.reader.read_buf(&mut self.buffer)).await?? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => self.received += count as u64,
            }
        }
    }
}

/// Sends `head` and `body` as one message.
pub async fn send(
    writer: &mut (impl AsyncWrite + Unpin),
    head: &[u8],
    body: &[u8],
) -> io::Result<()> {
    let length = u32::try_from(head.len() + body.len()).map_err(io::Error::other)?.to_be_bytes();
    let mut message = Buf::chain(Buf::chain(&length[..], head), body);
    while message.has_remaining() {
        if timeout(4 * SILENCE, writer.write_buf(&mut message)).await?? == 0 {
            return Err(ErrorKind::WriteZero.into());
        }
    }
    timeout(4 * SILENCE, writer.flush()).await?
}
