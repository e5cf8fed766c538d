//! A blocking connection on which requests can be pipelined.

use std::io::{BufReader, Read, Write};
use std::marker::PhantomData;
use std::mem;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::{
    AlterConfigsRequest, CreateTopicsRequest, DeleteTopicsRequest, FetchRequest,
    ListOffsetsRequest, ProduceRequest, RequestHeader, ResponseHeader,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

/// How long a broker may stall before the run fails.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The timeout that requests name, short enough that the broker reports a stall before we give up.
pub const TIMEOUT_MS: i32 = 50_000;
const MAX_RESPONSE_BYTES: usize = 100 << 20;

/// A request, and the one version of it that is sent. Kafka has served all of them since 2.8.
pub trait Call: Request {
    const VERSION: i16;
}

macro_rules! calls {
    ($($request:ty = $version:literal),*) => {
        $(impl Call for $request { const VERSION: i16 = $version; })*
    };
}

calls! {
    ProduceRequest = 9,
    FetchRequest = 12,
    ListOffsetsRequest = 6,
    AlterConfigsRequest = 2,
    CreateTopicsRequest = 7,
    DeleteTopicsRequest = 5
}

/// An encoded request that can be sent any number of times.
pub struct Frame<R> {
    bytes: Vec<u8>,
    request: PhantomData<R>,
}

impl<R: Call> Frame<R> {
    pub fn new(request: &R) -> Result<Self> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(R::VERSION)
            .with_client_id(Some("tierlog-bench".into()));
        let header_version = R::header_version(R::VERSION);
        let size = header.compute_size(header_version)? + request.compute_size(R::VERSION)?;

        let mut bytes = Vec::new();
        bytes.put_i32(size.try_into()?);
        header.encode(&mut bytes, header_version)?;
        request.encode(&mut bytes, R::VERSION)?;
        Ok(Self { bytes, request: PhantomData })
    }

    /// The correlation id follows the size, the API key and the version.
    fn numbered(&mut self, correlation_id: i32) -> &[u8] {
        self.bytes[8..12].copy_from_slice(&correlation_id.to_be_bytes());
        &self.bytes
    }
}

/// The halves are apart so that one thread can send while another receives.
pub struct Connection {
    pub requests: Requests,
    pub responses: Responses,
}

impl Connection {
    pub fn open(broker: SocketAddr) -> Result<Self> {
        let socket =
            TcpStream::connect(broker).with_context(|| format!("cannot reach {broker}"))?;
        socket.set_nodelay(true)?;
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
        self.requests.send(&mut Frame::new(request)?)?;
        self.responses.receive::<R>()
    }
}

pub struct Requests {
    socket: TcpStream,
    sent: i32,
}

impl Requests {
    pub fn send<R: Call>(&mut self, frame: &mut Frame<R>) -> Result<()> {
        self.sent = self.sent.wrapping_add(1);
        self.socket.write_all(frame.numbered(self.sent)).context("cannot send a request")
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
        ensure!(size <= MAX_RESPONSE_BYTES, "it claims {size} bytes");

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
