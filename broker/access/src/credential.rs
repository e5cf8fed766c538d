//! What is kept of a password: SCRAM's two keys (RFC 5802), from which it cannot be read back.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::ErrorCode;

use crate::Rejection;

const MAX_SALT_BYTES: usize = 1024;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// The two SCRAM mechanisms, with Kafka's numbers for them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Digest {
    #[serde(rename = "SCRAM-SHA-256")]
    Sha256 = 1,
    #[serde(rename = "SCRAM-SHA-512")]
    Sha512 = 2,
}

impl Digest {
    pub const EACH: [Self; 2] = [Self::Sha256, Self::Sha512];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::EACH.into_iter().find(|digest| *digest as i8 == code)
    }

    pub fn mechanism(self) -> &'static str {
        match self {
            Self::Sha256 => "SCRAM-SHA-256",
            Self::Sha512 => "SCRAM-SHA-512",
        }
    }

    pub(crate) fn hash(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.algorithms().0.digest_algorithm(), bytes).as_ref().into()
    }

    pub(crate) fn sign(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.algorithms().0, key), message).as_ref().into()
    }

    fn stretch(self, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
        let (mac, algorithm) = self.algorithms();
        let mut salted = vec![0; mac.digest_algorithm().output_len()];
        let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        pbkdf2::derive(algorithm, iterations, salt, password.as_bytes(), &mut salted);
        salted
    }

    fn algorithms(self) -> (hmac::Algorithm, pbkdf2::Algorithm) {
        match self {
            Self::Sha256 => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
            Self::Sha512 => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub iterations: u32,
    #[serde(with = "encoded")]
    pub(crate) salt: Vec<u8>,
    #[serde(with = "encoded")]
    pub(crate) stored_key: Vec<u8>,
    #[serde(with = "encoded")]
    pub(crate) server_key: Vec<u8>,
}

impl Credential {
    /// Kafka's bounds. The least is also the default.
    pub const ITERATIONS: RangeInclusive<u32> = 4096..=16_384;

    /// From what Kafka's admin client sends in place of the password.
    pub fn from_salted(
        digest: Digest,
        salt: &[u8],
        salted: &[u8],
        iterations: u32,
    ) -> Result<Self, Rejection> {
        let (least, most) = Self::ITERATIONS.into_inner();
        let flaw = if !Self::ITERATIONS.contains(&iterations) {
            format!("A credential has {least} to {most} iterations.")
        } else if salt.is_empty() || salt.len() > MAX_SALT_BYTES || salted.is_empty() {
            format!("A credential has a salted password, and 1 to {MAX_SALT_BYTES} bytes of salt.")
        } else {
            return Ok(Self::derive(digest, salt, salted, iterations));
        };
        Err(Rejection::new(ErrorCode::UnacceptableCredential, flaw))
    }

    /// It takes about a millisecond, on purpose.
    pub fn from_password(digest: Digest, password: &str, salt: &[u8]) -> Self {
        let iterations = *Self::ITERATIONS.start();
        Self::derive(digest, salt, &digest.stretch(password, salt, iterations), iterations)
    }

    fn derive(digest: Digest, salt: &[u8], salted: &[u8], iterations: u32) -> Self {
        let stored_key = digest.hash(&digest.sign(salted, b"Client Key"));
        let server_key = digest.sign(salted, b"Server Key");
        Self { iterations, salt: salt.into(), stored_key, server_key }
    }

    pub(crate) fn has_client_key(&self, digest: Digest, key: &[u8]) -> bool {
        verify_slices_are_equal(&digest.hash(key), &self.stored_key).is_ok()
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("iterations", &self.iterations).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub credentials: BTreeMap<Digest, Credential>,
}

impl User {
    pub fn with_password(password: &str, salt: &[u8]) -> Self {
        let credential = |digest| (digest, Credential::from_password(digest, password, salt));
        Self { credentials: Digest::EACH.map(credential).into() }
    }

    /// Whether `password` is behind either of its credentials. It takes about a millisecond.
    pub fn has_password(&self, password: &str) -> bool {
        self.credentials.iter().any(|(&digest, credential)| {
            let salted = digest.stretch(password, &credential.salt, credential.iterations);
            credential.has_client_key(digest, &digest.sign(&salted, b"Client Key"))
        })
    }
}

mod encoded {
    use base64::prelude::*;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(from)?).map_err(Error::custom)
    }
}
