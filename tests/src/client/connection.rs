//! Frames on a socket.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use rustls::{ClientConfig, ClientConnection, Stream};

use crate::time::PATIENCE;

pub const CLIENT_ID: &str = "tierlog-tests";

/// A request with its header, but without the length before it.
pub fn encode<R: Request>(request: &R, version: i16, correlation_id: i32) -> Vec<u8> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(CLIENT_ID.into()));
    let mut frame = vec![];
    header.encode(&mut frame, R::header_version(version)).unwrap();
    request.encode(&mut frame, version).unwrap();
    frame
}

/// Decodes the answer to an `R`, which must fill the frame and carry `correlation_id`.
pub fn decode<R: Request>(mut frame: Bytes, version: i16, correlation_id: i32) -> R::Response {
    let header = ResponseHeader::decode(&mut frame, R::Response::header_version(version)).unwrap();
    assert_eq!(header.correlation_id, correlation_id, "the answer to another request");
    let response = R::Response::decode(&mut frame, version).unwrap();
    assert!(frame.is_empty(), "{} bytes follow the response", frame.len());
    response
}

/// A connection that sends any bytes. Only a closed connection is an error; silence is a panic.
#[derive(Debug)]
pub struct Connection(TcpStream, Option<Box<ClientConnection>>);

/// The broker closed the connection.
#[derive(Debug, PartialEq, Eq)]
pub struct Closed;

impl Connection {
    pub fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).expect("the broker accepts connections");
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self(stream, None)
    }

    pub fn open_tls(address: &str, config: Arc<ClientConfig>) -> Self {
        let tls = ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();
        Self(Self::open(address).0, Some(tls.into()))
    }

    pub fn socket(&self) -> &TcpStream {
        &self.0
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Closed> {
        let written = match &mut self.1 {
            Some(tls) => Stream::new(&mut **tls, &mut self.0).write_all(bytes),
            None => self.0.write_all(bytes),
        };
        written.map_err(closed)
    }

    pub fn write_frame(&mut self, frame: &[u8]) -> Result<(), Closed> {
        self.write(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
    }

    pub fn read_frame(&mut self) -> Result<Bytes, Closed> {
        let mut length = [0; 4];
        self.read(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.read(&mut frame)?;
        Ok(frame.into())
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<(), Closed> {
        let read = match &mut self.1 {
            Some(tls) => Stream::new(&mut **tls, &mut self.0).read_exact(buffer),
            None => self.0.read_exact(buffer),
        };
        read.map_err(closed)
    }

    /// Whether the broker sends something, or closes the connection, within `limit`.
    pub fn reacts_within(&mut self, limit: Duration) -> bool {
        self.0.set_read_timeout(Some(limit)).unwrap();
        let peeked = self.0.peek(&mut [0]);
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        !peeked.is_err_and(|error| is_silence(&error))
    }

    /// Tells the broker that nothing more will be sent.
    pub fn finish(&mut self) -> Result<(), Closed> {
        self.0.shutdown(Shutdown::Write).map_err(closed)
    }
}

fn is_silence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn closed(error: io::Error) -> Closed {
    assert!(!is_silence(&error), "the broker neither answered nor closed the connection");
    Closed
}
