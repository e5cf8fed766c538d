//! Carries one client's requests to the store, and its replies back.
//!
//! Each request has a connection to the store of its own, so a reply ends when that does. Nothing
//! that is signed is changed, the `Host` header included.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;

use super::message::{Head, Request};
use super::{Fate, Fault, Moment};

const BUFFER_BYTES: usize = 256 << 10;

type Peer = BufReader<TcpStream>;

/// Returns, and so closes the connection, when the client has left or a fault calls for it.
pub fn serve(
    client: TcpStream,
    store: SocketAddr,
    admit: impl Fn(&Request) -> Fate,
) -> io::Result<()> {
    let mut client = peer(client)?;
    loop {
        let head = Head::read(&mut client)?;
        let request = Request::of(&head);
        let fate = admit(&request);
        let mut body = vec![0; request.body_bytes as usize];
        client.read_exact(&mut body)?;
        thread::sleep(fate.delay);
        let send = |body: &[u8]| forward(store, &head, body);
        match (fate.snare, fate.fault) {
            (Some(snare), _) if snare.moment == Moment::Before => {
                snare.hold()?;
                reply(send(&body)?, &mut client)?;
            }
            (Some(snare), _) => {
                let answer = send(&body)?;
                snare.hold()?;
                reply(answer, &mut client)?;
            }
            (None, Some(fault)) => spoil(fault, &body, send, &mut client)?,
            (None, None) => reply(send(&body)?, &mut client)?,
        }
    }
}

fn spoil(
    fault: Fault,
    body: &[u8],
    send: impl Fn(&[u8]) -> io::Result<Answer>,
    client: &mut Peer,
) -> io::Result<()> {
    match fault {
        Fault::Error => return refuse("500 Internal Server Error", "InternalError", client),
        Fault::Throttle => return refuse("503 Service Unavailable", "SlowDown", client),
        Fault::Hang => _ = io::copy(client, &mut io::sink())?,
        Fault::LostReply => _ = send(body)?,
        Fault::CutBody if !body.is_empty() => _ = send(&body[..body.len() / 2]),
        Fault::CutBody => {
            let Answer { head, body } = send(body)?;
            // A chunked body is cut within its first chunk.
            let half = head.body_bytes().map_or(16, |bytes| bytes / 2);
            client.get_mut().write_all(head.encode("keep-alive").as_bytes())?;
            io::copy(&mut body.take(half), client.get_mut())?;
        }
    }
    Err(ErrorKind::ConnectionAborted.into())
}

/// The store has carried a request out, and has begun to say so.
struct Answer {
    head: Head,
    body: Peer,
}

fn forward(store: SocketAddr, head: &Head, body: &[u8]) -> io::Result<Answer> {
    let mut store = peer(TcpStream::connect(store)?)?;
    store.get_mut().write_all(head.encode("close").as_bytes())?;
    store.get_mut().write_all(body)?;
    if (body.len() as u64) < head.body_bytes().unwrap_or(0) {
        return Err(ErrorKind::ConnectionAborted.into());
    }
    Ok(Answer { head: Head::read(&mut store)?, body: store })
}

/// A store that refuses a body resets the connection after its reply, which must not end the client's.
fn reply(Answer { head, body }: Answer, client: &mut Peer) -> io::Result<()> {
    client.get_mut().write_all(head.encode("keep-alive").as_bytes())?;
    io::copy(&mut body.take(head.body_bytes().unwrap_or(u64::MAX)), client.get_mut()).map(drop)
}

fn refuse(status: &str, code: &str, client: &mut Peer) -> io::Result<()> {
    let body = format!("<Error><Code>{code}</Code><Message>The proxy says so.</Message></Error>");
    let reply = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    client.get_mut().write_all(reply.as_bytes())
}

fn peer(stream: TcpStream) -> io::Result<Peer> {
    stream.set_nodelay(true)?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, stream))
}
