//! TLS for a listener, from PEM files that may change while it runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use arc_swap::ArcSwap;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig};
use tierlog_access::Principal;
use tierlog_access::sasl::Refused;
use tierlog_settings::Pem;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::access::read_text;

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Tls {
    settings: tierlog_settings::Tls,
    config: ArcSwap<ServerConfig>,
}

/// What the files held at one moment.
#[derive(PartialEq, Eq)]
struct Texts {
    chain: String,
    key: String,
    authorities: Option<String>,
}

/// Why a connection gets no further than TLS.
#[derive(Debug, thiserror::Error)]
pub enum Unwelcome {
    #[error("TLS failed: {0}")]
    Handshake(std::io::Error),
    #[error(transparent)]
    Certificate(#[from] Refused),
}

impl Tls {
    /// Follows its files on the current runtime, for as long as it is in use.
    pub fn open(listener: &str, settings: &tierlog_settings::Tls) -> Result<Arc<Self>> {
        let loaded = Texts::read(settings).and_then(|texts| Ok((texts.config(settings)?, texts)));
        let (config, texts) =
            loaded.with_context(|| format!("cannot set up TLS for {listener}"))?;
        let tls =
            Arc::new(Self { settings: settings.clone(), config: ArcSwap::from_pointee(config) });
        tokio::spawn(follow(Arc::downgrade(&tls), listener.into(), texts));
        Ok(tls)
    }

    /// Also returns whom the client's certificate names, if it showed one.
    pub async fn accept(
        &self,
        stream: TcpStream,
    ) -> Result<(TlsStream<TcpStream>, Option<Principal>), Unwelcome> {
        let stream =
            TlsAcceptor::from(self.config.load_full()).accept(stream).await.map_err(blame)?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let mapped = self
            .settings
            .clients
            .as_ref()
            .zip(shown)
            .map(|(it, shown)| it.mapping.principal(shown));
        Ok((stream, mapped.transpose()?))
    }
}

fn blame(error: std::io::Error) -> Unwelcome {
    Refused::because(match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::NoCertificatesPresented) => "the client showed no certificate",
        Some(rustls::Error::InvalidCertificate(_)) => {
            "the certificate is not trusted, or not valid now"
        }
        _ => return Unwelcome::Handshake(error),
    })
    .into()
}

/// A key and its certificate are not replaced in one step, so a pair that does not fit is passed over.
async fn follow(tls: std::sync::Weak<Tls>, listener: String, mut loaded: Texts) {
    let mut trouble = None;
    loop {
        tokio::time::sleep(RELOAD_INTERVAL).await;
        let Some(tls) = tls.upgrade() else { return };
        let settings = tls.settings.clone();
        let Ok(texts) = tokio::task::spawn_blocking(move || Texts::read(&settings)).await else {
            return;
        };
        let reloaded = texts.and_then(|texts| {
            if texts != loaded {
                tls.config.store(texts.config(&tls.settings)?.into());
                tracing::info!(listener, "reloaded the TLS files");
                loaded = texts;
            }
            Ok(())
        });
        let latest = reloaded.err().map(|error| format!("{error:#}"));
        if let Some(error) = latest.as_ref().filter(|_| latest != trouble) {
            tracing::warn!(listener, "keeping the TLS files that were read last: {error}");
        }
        trouble = latest;
    }
}

impl Texts {
    fn read(settings: &tierlog_settings::Tls) -> Result<Self> {
        let read = |pem: &Pem| match pem {
            Pem::File(path) => read_text(path),
            Pem::Inline(_, text) => Ok(text.0.clone()),
        };
        let authorities = settings.clients.as_ref().map(|it| read(&it.authorities)).transpose()?;
        Ok(Self { chain: read(&settings.chain)?, key: read(&settings.key)?, authorities })
    }

    fn config(&self, settings: &tierlog_settings::Tls) -> Result<ServerConfig> {
        let chain = certificates(&self.chain).with_context(|| place(&settings.chain))?;
        let key = private_key(&self.key).with_context(|| place(&settings.key))?;
        let provider = Arc::new(default_provider());
        let verifier = match settings.clients.as_ref().zip(self.authorities.as_ref()) {
            None => WebPkiClientVerifier::no_client_auth(),
            Some((clients, text)) => {
                let mut roots = RootCertStore::empty();
                let add = |all: Vec<_>| Ok(all.into_iter().try_for_each(|it| roots.add(it))?);
                certificates(text).and_then(add).with_context(|| place(&clients.authorities))?;
                let verifier =
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
                if clients.are_required { verifier } else { verifier.allow_unauthenticated() }
                    .build()?
            }
        };
        let versions =
            [settings.offers_1_3.then_some(&TLS13), settings.offers_1_2.then_some(&TLS12)];
        let config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&Vec::from_iter(versions.into_iter().flatten()))?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key);
        let config = config.context("the private key does not fit the first certificate");
        config.with_context(|| place(&settings.chain))
    }
}

fn place(pem: &Pem) -> String {
    match pem {
        Pem::File(path) => format!("cannot use {}", path.display()),
        Pem::Inline(setting, _) => format!("cannot use {setting}"),
    }
}

/// The parser's own errors may quote a key.
fn sections(text: &str) -> Result<Vec<pem::Pem>> {
    pem::parse_many(text).ok().context("it is not well-formed PEM")
}

pub fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>> {
    let sections = sections(text)?.into_iter().filter(|it| it.tag() == "CERTIFICATE");
    let certificates = Vec::from_iter(sections.map(|it| it.into_contents().into()));
    ensure!(
        !certificates.is_empty(),
        "it holds no certificate in PEM form; docs/security.md says how to convert a key store"
    );
    Ok(certificates)
}

fn private_key(text: &str) -> Result<PrivateKeyDer<'static>> {
    let Some(key) = sections(text)?.into_iter().find(|it| it.tag().ends_with("PRIVATE KEY")) else {
        bail!("it holds no private key in PEM form; ssl.key.location can name a file with one");
    };
    let is_encrypted =
        key.tag().starts_with("ENCRYPTED") || key.headers().get("DEK-Info").is_some();
    ensure!(!is_encrypted, "its key is encrypted; `openssl pkey` writes one that is not");
    key.into_contents().try_into().ok().context("its key is of no known kind")
}
