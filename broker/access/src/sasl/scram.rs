//! SCRAM (RFC 5802): a challenge, and a proof that the client knows the password.

use base64::prelude::*;

use super::{Refused, after_header, require_oneself, text, unescape};
use crate::{Credential, Digest, Directory};

/// A login that has been challenged, and waits for the proof.
#[derive(Debug)]
pub struct Challenge {
    digest: Digest,
    user: String,
    credential: Credential,
    nonce: String,
    /// The first two messages, as the signatures cover them.
    transcript: String,
}

impl Challenge {
    /// Answers the client's first message. `entropy` must be fresh and secret.
    pub fn issue(
        digest: Digest,
        message: &[u8],
        directory: &Directory,
        entropy: &[u8],
    ) -> Result<(Self, String), Refused> {
        let (acting_as, bare) = after_header(text(message)?)?;
        let mut fields = bare.split(',');
        let user = unescape(field(fields.next(), "n=")?);
        let their_nonce = field(fields.next(), "r=")?;
        // Any other extension is optional, and ignored.
        if fields.any(|extension| extension == "tokenauth=true") {
            return Err(Refused::because("delegation tokens are not supported"));
        }
        require_oneself(&acting_as, &user)?;
        let known = directory.users.get(&*user).ok_or_else(|| Refused::unknown_user(&user))?;
        let lacking =
            || Refused::because("the user has no credential for this mechanism").of(&user);
        let credential = known.credentials.get(&digest).ok_or_else(lacking)?.clone();

        let nonce = format!("{their_nonce}{}", BASE64_URL_SAFE_NO_PAD.encode(entropy));
        let salt = BASE64_STANDARD.encode(&credential.salt);
        let reply = format!("r={nonce},s={salt},i={}", credential.iterations);
        let transcript = format!("{bare},{reply}");
        Ok((Self { digest, user, credential, nonce, transcript }, reply))
    }

    /// Checks the client's last message. Returns the user, and the server's own proof.
    pub fn verify(self, message: &[u8]) -> Result<(String, String), Refused> {
        let Self { digest, user, credential, nonce, transcript } = self;
        let (claim, proof) = text(message)?.rsplit_once(",p=").ok_or(Refused::MALFORMED)?;
        let proof = BASE64_STANDARD.decode(proof).or(Err(Refused::MALFORMED))?;
        let mut fields = claim.split(',');
        field(fields.next(), "c=")?;
        // librdkafka before 2.6.1 repeats its own nonce in front.
        if !field(fields.next(), "r=")?.ends_with(&nonce) {
            return Err(Refused::because("the nonce is not the one that was issued").of(&user));
        }

        let signed = format!("{transcript},{claim}");
        let signature = digest.sign(&credential.stored_key, signed.as_bytes());
        let key: Vec<_> = proof.iter().zip(&signature).map(|(a, b)| a ^ b).collect();
        if proof.len() != signature.len() || !credential.has_client_key(digest, &key) {
            return Err(Refused::wrong_password(&user));
        }
        let own_proof = digest.sign(&credential.server_key, signed.as_bytes());
        Ok((user, format!("v={}", BASE64_STANDARD.encode(own_proof))))
    }
}

fn field<'a>(field: Option<&'a str>, name: &str) -> Result<&'a str, Refused> {
    let value = field.and_then(|field| field.strip_prefix(name));
    value.filter(|value| !value.is_empty()).ok_or(Refused::MALFORMED)
}
