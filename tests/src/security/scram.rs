//! SCRAM's client (RFC 5802).

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::*;

use crate::client::Answer;

const NONCE: &str = "ours";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scram {
    Sha256 = 1,
    Sha512 = 2,
}

impl Scram {
    pub fn mechanism(self) -> &'static str {
        if self == Self::Sha256 { "SCRAM-SHA-256" } else { "SCRAM-SHA-512" }
    }

    pub fn salted(self, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
        let mut salted = vec![0; self.algorithms().0.digest_algorithm().output_len()];
        pbkdf2::derive(
            self.algorithms().1,
            iterations.try_into().unwrap(),
            salt,
            password.as_bytes(),
            &mut salted,
        );
        salted
    }

    /// `echo` turns the server's nonce into what the last message has for it. The server's own proof
    /// is checked.
    pub fn converse(
        self,
        user: &str,
        password: &str,
        echo: impl Fn(&str) -> String,
        mut exchange: impl FnMut(&str) -> Answer<String>,
    ) -> Answer {
        let first = format!("n={user},r={NONCE}");
        let challenge = exchange(&format!("n,,{first}"))?;
        let field = |name| challenge.split(',').find_map(|it| it.strip_prefix(name)).unwrap();
        assert!(field("r=").strip_prefix(NONCE).is_some_and(|theirs| theirs.len() >= 16));
        let salted = self.salted(
            password,
            &BASE64_STANDARD.decode(field("s=")).unwrap(),
            field("i=").parse().unwrap(),
        );

        let claim = format!("c=biws,r={}", echo(field("r=")));
        let (signed, key) =
            (format!("{first},{challenge},{claim}"), self.sign(&salted, "Client Key"));
        let stored = digest::digest(self.algorithms().0.digest_algorithm(), &key);
        let proof =
            Vec::from_iter(key.iter().zip(self.sign(stored.as_ref(), &signed)).map(|(a, b)| a ^ b));
        let verdict = exchange(&format!("{claim},p={}", BASE64_STANDARD.encode(proof)))?;
        let expected = self.sign(&self.sign(&salted, "Server Key"), &signed);
        assert_eq!(verdict, format!("v={}", BASE64_STANDARD.encode(expected)));
        Ok(())
    }

    fn sign(self, key: &[u8], message: &str) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.algorithms().0, key), message.as_bytes()).as_ref().into()
    }

    fn algorithms(self) -> (hmac::Algorithm, pbkdf2::Algorithm) {
        match self {
            Self::Sha256 => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
            Self::Sha512 => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
        }
    }
}
