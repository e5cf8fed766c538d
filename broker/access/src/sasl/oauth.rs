//! OAUTHBEARER (RFC 7628): a JSON Web Token, signed by one of an issuer's public keys.

use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;
use tierlog_protocol::Moment;

use super::{Refused, after_header, require_oneself, text};
use crate::{Principal, check_name};

/// The issuer may have a new key, so it is worth reading its set again.
pub const UNKNOWN_KEY: Refused = Refused::because("the token's key is not in the key set");

/// What a token must say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub issuer: Option<String>,
    /// Any one will do. If there are none, any audience does.
    pub audiences: Vec<String>,
    /// The claim that names the user.
    pub user_claim: String,
    pub clock_skew: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Bearer {
    pub user: String,
    /// With the clock skew added.
    pub expires: Moment,
}

/// An issuer's public keys, by id.
#[derive(Clone, Debug, Default)]
pub struct KeySet(Vec<(Option<String>, DecodingKey)>);

impl KeySet {
    /// Reads a JWKS (RFC 7517). Shared secrets, and keys that are not for signing, are left out.
    pub fn parse(json: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }
        let usable = |key: Value| {
            let key: Jwk = serde_json::from_value(key).ok()?;
            let is_public = !matches!(key.algorithm, AlgorithmParameters::OctetKey(_));
            let signs = matches!(key.common.public_key_use, None | Some(PublicKeyUse::Signature));
            let decoding = DecodingKey::from_jwk(&key).ok().filter(|_| is_public && signs)?;
            Some((key.common.key_id, decoding))
        };
        // Serde's message may quote the text, which could be a file of secrets named by mistake.
        let set: Set = serde_json::from_str(json).or(Err("it is not a JSON Web Key Set"))?;
        let keys: Vec<_> = set.keys.into_iter().filter_map(usable).collect();
        if keys.is_empty() {
            Err("it has no public key for signing".into())
        } else {
            Ok(Self(keys))
        }
    }

    pub fn verify(&self, token: &str, rules: &Rules, now: Moment) -> Result<Bearer, Refused> {
        let claims = self.open(token, rules)?;
        let user = claims[&rules.user_claim].as_str().map(str::trim);
        let is_name =
            |user: &&str| check_name("", user).is_ok() && *user != Principal::anonymous().name();
        let user = user.filter(is_name).ok_or(Refused::because("the token names no user"))?;
        let time = |claim| claims[claim].as_f64().map(|it| Moment::from_millis((it * 1e3) as i64));
        let reason = match time("exp").map(|exp| exp + rules.clock_skew) {
            None => "the token has no expiry",
            Some(expires) if expires <= now => "the token has expired",
            Some(_) if Some(now + rules.clock_skew) < time("nbf") => "the token is not valid yet",
            Some(expires) => return Ok(Bearer { user: user.into(), expires }),
        };
        Err(Refused::because(reason).of(user))
    }

    /// The claims of a token that is genuine, and meant for this broker.
    fn open(&self, token: &str, rules: &Rules) -> Result<Value, Refused> {
        let header = jsonwebtoken::decode_header(token);
        let header = header.or(Err(Refused::because("the token is not a signed JWT")))?;
        let mut validation = Validation::new(header.alg);
        // Those would go by the machine's clock, and not by the one that is passed in.
        (validation.validate_exp, validation.validate_nbf) = (false, false);
        validation.validate_aud = !rules.audiences.is_empty();
        validation.required_spec_claims.clear();
        if validation.validate_aud {
            validation.set_audience(&rules.audiences);
            validation.required_spec_claims.insert("aud".into());
        }
        if let Some(issuer) = &rules.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }

        let named = self.0.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        let mut refused = UNKNOWN_KEY;
        for (_, key) in named.filter(|(_, key)| key.family() == header.alg.family()) {
            refused = Refused::because(match jsonwebtoken::decode(token, key, &validation) {
                Ok(data) => return Ok(data.claims),
                Err(error) => match error.kind() {
                    ErrorKind::InvalidAudience => "the token is for another audience",
                    ErrorKind::InvalidIssuer => "the token is from another issuer",
                    ErrorKind::MissingRequiredClaim(_) => {
                        "the token lacks an audience or an issuer"
                    }
                    _ => "the token's signature is wrong",
                },
            });
        }
        Err(refused)
    }
}

/// The client's first message. Its extensions are ignored.
#[derive(PartialEq, Eq)]
pub struct Offer<'a> {
    acting_as: String,
    pub token: &'a str,
}

impl<'a> Offer<'a> {
    pub fn parse(message: &'a [u8]) -> Result<Self, Refused> {
        let (acting_as, pairs) = after_header(text(message)?)?;
        let value = pairs.split('\x01').find_map(|pair| pair.strip_prefix("auth="));
        let (scheme, token) = value.and_then(|it| it.split_once(' ')).ok_or(Refused::MALFORMED)?;
        let offer = Self { acting_as, token: token.trim() };
        scheme.eq_ignore_ascii_case("bearer").then_some(offer).ok_or(Refused::MALFORMED)
    }

    pub fn require_own(&self, bearer: &Principal) -> Result<(), Refused> {
        require_oneself(&self.acting_as, bearer.name())
    }
}
