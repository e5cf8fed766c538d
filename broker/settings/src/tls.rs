//! One listener's TLS settings.

use std::path::PathBuf;

use tierlog_access::Secret;
use tierlog_access::certificate::Mapping;

use crate::error::SettingsError;
use crate::given::Values;
use crate::shape::{Hidden, Text, items};
use crate::table::*;

/// Where keys or certificates are.
#[derive(Clone, Debug)]
pub enum Pem {
    File(PathBuf),
    /// The setting's name, and its text.
    Inline(&'static str, Secret),
}

#[derive(Clone, Debug)]
pub struct Tls {
    pub chain: Pem,
    pub key: Pem,
    pub offers_1_2: bool,
    pub offers_1_3: bool,
    /// `None` if clients are not asked for a certificate.
    pub clients: Option<ClientCertificates>,
}

#[derive(Clone, Debug)]
pub struct ClientCertificates {
    pub are_required: bool,
    pub authorities: Pem,
    pub mapping: Mapping,
}

/// When a listener asks for clients' certificates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Certificates {
    AsSet,
    /// Only if `ssl.client.auth` is given under its own name, since it has other logins (KIP-684).
    IfScoped,
}

impl Tls {
    pub(crate) fn read(
        values: Values<'_>,
        certificates: Certificates,
    ) -> Result<Self, SettingsError> {
        let chain = pem(values, KEYSTORE_FILE, KEYSTORE_CHAIN)?.ok_or_else(|| {
            values.refuse(KEYSTORE_FILE, "expected a PEM file with a certificate, to serve TLS")
        })?;
        let versions = values.text(TLS_VERSIONS).to_ascii_lowercase();
        let offers = |version| items(&versions).any(|it| it == version);
        // The older ones that a file from Kafka may list are too weak to offer.
        let is_version = |it| ["tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"].contains(&it);
        if !items(&versions).all(is_version) || !(offers("tlsv1.2") || offers("tlsv1.3")) {
            return Err(values.refuse(TLS_VERSIONS, "expected TLSv1.2, TLSv1.3 or both"));
        }
        let is_heeded = certificates == Certificates::AsSet
            || values.given.winner(CLIENT_AUTH).is_some_and(|it| it.is_scoped());
        let asks = is_heeded && values.text(CLIENT_AUTH) != "none";
        Ok(Self {
            key: pem(values, KEY_FILE, KEYSTORE_KEY)?.unwrap_or_else(|| chain.clone()),
            chain,
            offers_1_2: offers("tlsv1.2"),
            offers_1_3: offers("tlsv1.3"),
            clients: asks.then(|| ClientCertificates::read(values)).transpose()?,
        })
    }
}

impl ClientCertificates {
    fn read(values: Values<'_>) -> Result<Self, SettingsError> {
        let needed = "it needs ssl.truststore.location, with the authorities that sign for clients";
        Ok(Self {
            are_required: values.text(CLIENT_AUTH) == "required",
            authorities: pem(values, TRUSTSTORE_FILE, TRUSTSTORE_TEXT)?
                .ok_or_else(|| values.refuse(CLIENT_AUTH, needed))?,
            mapping: Mapping::parse(&values.text(MAPPING_RULES))
                .map_err(|form| values.refuse(MAPPING_RULES, format!("expected {form}")))?,
        })
    }
}

fn pem(
    values: Values<'_>,
    file: &Setting<Text>,
    inline: &Setting<Hidden>,
) -> Result<Option<Pem>, SettingsError> {
    match (values.optional_text(file), values.optional_text(inline)) {
        (Some(_), Some(_)) => {
            Err(values.refuse(file, format!("expected either this or {}", inline.name)))
        }
        (Some(path), None) => Ok(Some(Pem::File(path.into()))),
        (None, text) => Ok(text.map(|text| Pem::Inline(inline.name, Secret(text)))),
    }
}
