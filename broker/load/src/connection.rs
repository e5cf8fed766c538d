//! A blocking connection on which requests can be pipelined.

use std::io::{BufReader, Cursor, Read, Write};
use std::mem;
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::buf::Chain;
use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::{self as api, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use tierlog_protocol::share;

use super::fleet::check_interrupt;

/// How long a broker may stall before the run fails.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The timeout that requests name, short enough that the broker reports a stall before we give up.
pub const TIMEOUT_MS: i32 = 50_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
pub const MAX_RESPONSE_BYTES: usize = 100 << 20;

/// A request, and the one version of it that is sent. Kafka has served all of them since 2.8,
/// except those of share groups.
pub trait Call: Request {
    const VERSION: i16;
}

macro_rules! calls {
    ($($request:ty = $version:literal),*) => {
        $(impl Call for $request { const VERSION: i16 = $version; })*
    };
}

calls! {
    api::ProduceRequest = 9,
    api::FetchRequest = 12,
    api::ListOffsetsRequest = 6,
    api::MetadataRequest = 9,
    api::OffsetCommitRequest = 8,
    api::OffsetFetchRequest = 7,
    api::FindCoordinatorRequest = 3,
    api::ApiVersionsRequest = 3,
    api::InitProducerIdRequest = 4,
    api::AddPartitionsToTxnRequest = 3,
    api::EndTxnRequest = 3,
    api::AlterConfigsRequest = 2,
    api::CreateTopicsRequest = 7,
    api::CreatePartitionsRequest = 3,
    api::DeleteTopicsRequest = 5,
    api::DescribeQuorumRequest = 0,
    api::DeleteGroupsRequest = 2,
    api::DescribeConfigsRequest = 4,
    api::IncrementalAlterConfigsRequest = 1,
    api::ShareGroupHeartbeatRequest = 1,
    share::ShareFetchRequest = 2,
    share::ShareAcknowledgeRequest = 2
}

/// An encoded request that can be sent any number of times. Clones share its bytes.
#[derive(Clone)]
pub struct Frame(Bytes);

impl Frame {
    /// The size, the API key, the version and the correlation id.
    const HEAD_BYTES: usize = 12;

    pub fn new<R: Call>(request: &R) -> Result<Self> {
        Self::at(R::VERSION, request)
    }

    pub fn at<R: Request>(version: i16, request: &R) -> Result<Self> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some("tierlog-bench".into()));
        let header_version = R::header_version(version);
        let size = header.compute_size(header_version)? + request.compute_size(version)?;

        let mut bytes = Vec::with_capacity(4 + size);
        bytes.put_i32(size.try_into()?);
        header.encode(&mut bytes, header_version)?;
        request.encode(&mut bytes, version)?;
        Ok(Self(bytes.into()))
    }

    pub fn numbered(&self, correlation_id: i32) -> Chain<Cursor<[u8; Self::HEAD_BYTES]>, Bytes> {
        let mut head = [0; Self::HEAD_BYTES];
        head[..8].copy_from_slice(&self.0[..8]);
        head[8..].copy_from_slice(&correlation_id.to_be_bytes());
        Buf::chain(Cursor::new(head), self.0.slice(Self::HEAD_BYTES..))
    }
}

pub fn connect(broker: SocketAddr) -> Result<TcpStream> {
    let socket = TcpStream::connect_timeout(&broker, CONNECT_TIMEOUT);
    let socket = socket.with_context(|| format!("cannot reach {broker}"))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// The halves are apart so that one thread can send while another receives.
pub struct Connection {
    pub requests: Requests,
    pub responses: Responses,
}

impl Connection {
    pub fn open(broker: SocketAddr) -> Result<Self> {
        let socket = connect(broker)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            requests: Requests { socket: socket.try_clone()?, sent: 0 },
            responses: Responses {
                socket: BufReader::new(socket),
                received: 0,
                buffer: Bytes::new(),
            },
        })
    }

    pub fn call<R: Call>(&mut self, request: &R) -> Result<R::Response> {
        self.requests.send(&Frame::new(request)?)?;
        self.responses.receive::<R>()
    }
}

pub struct Requests {
    socket: TcpStream,
    sent: i32,
}

impl Requests {
    pub fn send(&mut self, frame: &Frame) -> Result<()> {
        self.sent = self.sent.wrapping_add(1);
        let mut bytes = frame.numbered(self.sent);
        let bytes = bytes.copy_to_bytes(bytes.remaining());
        self.socket.write_all(&bytes).context("cannot send a request")
    }
}

pub struct Responses {
    socket: BufReader<TcpStream>,
    received: i32,
    /// Holds the last response, and is used again if the caller has let go of that.
    buffer: Bytes,
}

impl Responses {
    pub fn receive<R: Call>(&mut self) -> Result<R::Response> {
        let mut frame = self.read_frame().context("cannot read a response")?;
        let header = ResponseHeader::decode(&mut frame, R::Response::header_version(R::VERSION))?;
        self.received = self.received.wrapping_add(1);
        ensure!(header.correlation_id == self.received, "a response came out of order");
        R::Response::decode(&mut frame, R::VERSION)
    }

    fn read_frame(&mut self) -> Result<Bytes> {
        let mut size = [0; 4];
        self.socket.read_exact(&mut size)?;
        let size = u32::from_be_bytes(size) as usize;
        ensure!(
            size <= MAX_RESPONSE_BYTES,
            "it claims {size} bytes, so this may be no Kafka listener without TLS"
        );

        let mut buffer = mem::take(&mut self.buffer).try_into_mut().unwrap_or_default();
        buffer.resize(size.max(buffer.len()), 0);
        self.socket.read_exact(&mut buffer[..size])?;
        self.buffer = buffer.freeze();
        Ok(self.buffer.slice(..size))
    }
}

/// Turns the error code of a response into an error.
pub fn check(error_code: i16) -> Result<()> {
    error_code.err().map_or(Ok(()), |error| Err(error).context("the broker answered with an error"))
}

/// As [`check`], in the broker's own words if it has any.
pub fn check_told(error_code: i16, message: Option<&StrBytes>) -> Result<()> {
    match message.filter(|message| error_code != 0 && !message.is_empty()) {
        Some(message) => Err(anyhow::anyhow!("{}", message.as_str())),
        None => check(error_code),
    }
}

/// Tries again while the broker's error says that it is not ready, such as a leader that loads.
pub fn patiently<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let passes = |error: &anyhow::Error| {
        error.downcast_ref::<ResponseError>().is_some_and(ResponseError::is_retriable)
    };
    loop {
        match attempt() {
            Err(error) if passes(&error) && Instant::now() < deadline => check_interrupt()?,
            outcome => return outcome,
        }
        thread::sleep(RETRY_INTERVAL);
    }
}

pub fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}
