//! How two brokers come to trust a connection.
//!
//! ```text
//! caller: Hello, with a nonce    callee: a nonce    caller: its proof    callee: its proof, or why not
//! ```
//!
//! A proof is an HMAC, under the cluster's secret, of who gives it and of the first two messages.
//! With `cluster.tls.enable`, all of this runs inside TLS.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::{hmac, rand};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};
use tierlog_protocol::NodeId;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Purpose, SILENCE, Stream, send};
use crate::broker::Broker;
use crate::metadata::Secret;

/// Of all that brokers say to each other.
const VERSION: u16 = 1;
const MAX_MESSAGE_BYTES: u32 = 4096;
const PATIENCE: Duration = Duration::from_secs(3);
/// Every broker shows the same certificate, under this name.
const TLS_NAME: &str = "broker.tierlog.invalid";

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    version: u16,
    pub from: NodeId,
    pub run: u64,
    to: NodeId,
    pub purpose: Purpose,
    nonce: [u8; 16],
}

/// The cluster's secret, ready for use.
pub struct Keys {
    key: hmac::Key,
    tls: Option<(TlsAcceptor, TlsConnector)>,
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Keys")
    }
}

pub fn new_secret() -> Result<Secret> {
    let made = rcgen::generate_simple_self_signed([TLS_NAME.into()])?;
    let (certificate, private_key) = (made.cert.der().to_vec(), made.signing_key.serialize_der());
    Ok(Secret { key: random()?, certificate, private_key })
}

impl Keys {
    pub fn new(secret: &Secret, has_tls: bool) -> Result<Self> {
        let tls = || {
            let (certificate, provider) =
                (CertificateDer::from(secret.certificate.clone()), Arc::new(default_provider()));
            let (key, mut roots) =
                (PrivatePkcs8KeyDer::from(secret.private_key.clone()), RootCertStore::empty());
            roots.add(certificate.clone())?;
            let client = ClientConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?;
            let client = client.with_root_certificates(roots).with_no_client_auth();
            let server = ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?;
            let server =
                server.with_no_client_auth().with_single_cert(vec![certificate], key.into())?;
            anyhow::Ok((Arc::new(server).into(), Arc::new(client).into()))
        };
        Ok(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &secret.key),
            tls: has_tls.then(tls).transpose()?,
        })
    }

    fn prove(&self, role: &[u8], transcript: &[u8]) -> hmac::Tag {
        hmac::sign(&self.key, &[role, transcript].concat())
    }

    fn believes(&self, role: &[u8], transcript: &[u8], proof: &[u8]) -> bool {
        hmac::verify(&self.key, &[role, transcript].concat(), proof).is_ok()
    }
}

pub async fn connect(broker: &Broker, to: NodeId, purpose: Purpose) -> Result<Stream> {
    let (keys, image) =
        (broker.keys.as_ref().context("this broker is alone")?, broker.metadata.image());
    let address = image.member(to).and_then(|it| it.peer.as_ref()).context("it is no member")?;
    let connecting = async {
        let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
        tune(&stream)?;
        let mut stream: Stream = match &keys.tls {
            Some((_, tls)) => {
                Box::new(tls.connect(TLS_NAME.try_into()?, stream).await.context(TLS_ADVICE)?)
            }
            None => Box::new(stream),
        };
        let (from, run) = (broker.node, broker.membership.run);
        let mut transcript = serde_json::to_vec(&Hello {
            version: VERSION,
            from,
            run,
            to,
            purpose,
            nonce: random()?,
        })?;
        send(&mut stream, &transcript, &[]).await?;
        transcript.extend(receive(&mut stream).await.context(TLS_ADVICE)?);
        send(&mut stream, keys.prove(b"caller", &transcript).as_ref(), &[]).await?;
        match receive(&mut stream).await?.split_first() {
            Some((0, proof)) if keys.believes(b"callee", &transcript, proof) => Ok(stream),
            Some((1, reason)) => {
                bail!("it refuses: {}", String::from_utf8_lossy(reason).escape_debug())
            }
            _ => bail!("it does not know this cluster's secret"),
        }
    };
    let connected = timeout(PATIENCE, connecting)
        .await
        .unwrap_or_else(|_| Err(anyhow!("no answer in {PATIENCE:?}")));
    connected.with_context(|| format!("cannot reach broker {} at {address}", to.0))
}

const TLS_ADVICE: &str = "is that its cluster.listen, with the same cluster.tls.enable?";

pub(super) async fn accept(broker: &Broker, stream: TcpStream) -> Result<(Stream, Hello)> {
    let keys = broker.keys.as_ref().context("this broker is alone")?;
    let accepting = async {
        tune(&stream)?;
        let mut stream: Stream = match &keys.tls {
            Some((tls, _)) => Box::new(tls.accept(stream).await?),
            None => Box::new(stream),
        };
        let (hello, nonce) = (receive(&mut stream).await?, random::<16>()?);
        send(&mut stream, &nonce, &[]).await?;
        let (transcript, proof) = ([&hello[..], &nonce].concat(), receive(&mut stream).await?);
        let is_member = keys.believes(b"caller", &transcript, &proof);
        match admit(broker, &hello, is_member) {
            Ok(hello) => {
                send(&mut stream, &[0], keys.prove(b"callee", &transcript).as_ref()).await?;
                Ok((stream, hello))
            }
            Err(reason) => send(&mut stream, &[1], reason.to_string().as_bytes())
                .await
                .map_err(Into::into)
                .and(Err(reason)),
        }
    };
    timeout(PATIENCE, accepting).await?
}

fn admit(broker: &Broker, hello: &[u8], is_member: bool) -> Result<Hello> {
    ensure!(is_member, "the caller does not know this cluster's secret");
    let hello: Hello = serde_json::from_slice(hello).context("the caller is of a later release")?;
    ensure!(
        hello.version <= VERSION,
        "the caller speaks version {}, and this broker {VERSION}",
        hello.version
    );
    ensure!(hello.to == broker.node, "this is broker {}", broker.node.0);
    Ok(hello)
}

/// Reads no byte beyond the message.
async fn receive(stream: &mut Stream) -> Result<Vec<u8>> {
    let length = stream.read_u32().await?;
    ensure!(length <= MAX_MESSAGE_BYTES, "that is not how a broker begins");
    let mut message = vec![0; length as usize];
    stream.read_exact(&mut message).await?;
    Ok(message)
}

/// A connection whose packets go unanswered is ended, rather than left to back off for minutes.
fn tune(stream: &TcpStream) -> std::io::Result<()> {
    let socket = SockRef::from(stream);
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(2 * SILENCE))?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(SILENCE).with_interval(SILENCE))?;
    stream.set_nodelay(true)
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).map(|()| bytes).map_err(|_| anyhow!("the system has no randomness"))
}
