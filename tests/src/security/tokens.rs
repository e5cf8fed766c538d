//! An issuer of JSON Web Tokens, with a new key.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::time::now_ms;

pub struct Issuer {
    key_id: String,
    key: EcdsaKeyPair,
}

impl Issuer {
    pub const NAME: &str = "the-issuer";
    pub const AUDIENCE: &str = "the-broker";

    pub fn new(key_id: &str) -> Self {
        Self {
            key_id: key_id.into(),
            key: EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap(),
        }
    }

    pub fn key_set(&self) -> String {
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        let key = json!({ "kty": "EC", "crv": "P-256", "kid": self.key_id, "x": encode(x), "y": encode(y) });
        json!({ "keys": [key] }).to_string()
    }

    /// A token for `user` that lasts an hour, but for the claims in `changes`. `null` removes one.
    pub fn token(&self, user: &str, changes: Value) -> String {
        let mut claims = json!({ "sub": user, "iss": Self::NAME, "aud": Self::AUDIENCE, "exp": now_ms() / 1000 + 3600 });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        let header = json!({ "alg": "ES256", "kid": self.key_id });
        let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
        format!("{signed}.{}", encode(signature))
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
