//! SaslHandshake names a mechanism, and SaslAuthenticate carries its messages. After a handshake
//! of v0 they travel bare instead. From SaslAuthenticate v1 a client is told how long its login
//! lasts, and repeats both requests on the same connection before then (KIP-368).

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
    SaslHandshakeResponse,
};
use tierlog_access::sasl::oauth::Offer;
use tierlog_access::sasl::scram::Challenge;
use tierlog_access::sasl::{self, Refused};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::guard::decode_request;
use tierlog_protocol::outbox::Outbox;
use tokio::time::{Instant, sleep};

use super::{Call, Flow, Hangup, Peer, wire};
use crate::access::{Login, Method, Proven, entropy};
use crate::audit::Audit;
use crate::broker::Broker;

/// Longer than any connection lasts, and short enough to add to any time.
const MAX_LIFETIME: Duration = Duration::from_hours(24 * 365 * 10);

/// How far a connection has got with logging in.
pub struct Session<'a> {
    broker: &'a Broker,
    peer: &'a Peer,
    offered: &'a [Login],
    stage: Stage<'a>,
}

enum Stage<'a> {
    /// ApiVersions may be asked once.
    New,
    /// Only a handshake may follow.
    Greeted,
    Proving {
        login: &'a Login,
        is_bare: bool,
        challenge: Option<Box<Challenge>>,
    },
    /// `renewal` is the way in which it must log in again, and by when.
    Admitted {
        renewal: Option<(&'a Login, Instant)>,
    },
}

impl<'a> Session<'a> {
    /// A listener that offers no mechanism admits a client as it is.
    pub fn new(broker: &'a Broker, peer: &'a Peer, offered: &'a [Login]) -> Self {
        let stage = if offered.is_empty() { Stage::Admitted { renewal: None } } else { Stage::New };
        Self { broker, peer, offered, stage }
    }

    pub fn is_admitted(&self) -> bool {
        matches!(self.stage, Stage::Admitted { .. })
    }

    /// Whether the next frame is a mechanism's message, and not a request.
    pub fn expects_bare(&self) -> bool {
        matches!(self.stage, Stage::Proving { is_bare: true, .. })
    }

    pub fn permit(&mut self, call: &Call<'_>) -> Result<(), Hangup> {
        let is = |api: ApiKey| call.route.key == api as i16;
        match self.stage {
            Stage::New if is(ApiKey::ApiVersions) => self.stage = Stage::Greeted,
            Stage::New | Stage::Greeted if is(ApiKey::SaslHandshake) => {}
            Stage::Proving { .. } | Stage::Admitted { .. }
                if matches!(call.route.flow, Flow::Login) => {}
            Stage::Admitted { renewal: Some((_, due)) } if due < call.received => {
                return Err(Hangup::Expired);
            }
            Stage::Admitted { .. } => {}
            _ => return Err(Hangup::NotLoggedIn(call.route.name)),
        }
        Ok(())
    }

    /// After an error, what is in `outbox` is still to be sent.
    pub async fn answer(
        &mut self,
        call: &Call<'_>,
        body: Bytes,
        outbox: &mut Outbox,
    ) -> Result<(), Hangup> {
        let Call { correlation_id, version, .. } = *call;
        if call.route.key == ApiKey::SaslHandshake as i16 {
            let SaslHandshakeRequest { mechanism, .. } = decode_request(body, version)?;
            let outcome = self.begin(&mechanism, version == 0);
            let offered =
                self.offered.iter().filter(|_| outcome != Err(ErrorCode::IllegalSaslState));
            let response = SaslHandshakeResponse::default()
                .with_error_code(wire::code(outcome))
                .with_mechanisms(offered.map(|login| login.name.into()).collect());
            outbox.push(correlation_id, &response, version, &[])?;
            return outcome.or_else(|code| self.end_unless_admitted(code));
        }
        let SaslAuthenticateRequest { auth_bytes, .. } = decode_request(body, version)?;
        let (response, outcome) =
            (SaslAuthenticateResponse::default(), self.advance(&auth_bytes, &call.client_id).await);
        let response = match &outcome {
            Ok((reply, lifetime)) => response
                .with_auth_bytes(reply.clone().into())
                .with_session_lifetime_ms(lifetime.map_or(0, |it| it.as_millis() as i64)),
            Err((code, message)) => {
                response.with_error_code(code.code()).with_error_message(Some(wire::text(message)))
            }
        };
        outbox.push(correlation_id, &response, version, &[])?;
        outcome.map(drop).or_else(|(code, _)| self.end_unless_admitted(code))
    }

    /// There is no way to tell such a client of a failure, other than to hang up.
    pub async fn answer_bare(&mut self, message: &[u8], outbox: &mut Outbox) -> Result<(), Hangup> {
        let (reply, _) =
            self.advance(message, b"").await.map_err(|(code, _)| Hangup::Login(code))?;
        outbox.push_bare(reply.as_bytes());
        Ok(())
    }

    fn end_unless_admitted(&self, code: ErrorCode) -> Result<(), Hangup> {
        if self.is_admitted() { Ok(()) } else { Err(Hangup::Login(code)) }
    }

    fn begin(&mut self, mechanism: &str, is_bare: bool) -> Result<(), ErrorCode> {
        let choices = match self.stage {
            Stage::New | Stage::Greeted => self.offered,
            Stage::Admitted { renewal: Some((login, _)) } => std::slice::from_ref(login),
            _ => return Err(ErrorCode::IllegalSaslState),
        };
        self.stage = Stage::Greeted;
        let login = choices.iter().find(|login| login.name == mechanism);
        let login = login.ok_or(ErrorCode::UnsupportedSaslMechanism)?;
        self.stage = Stage::Proving { login, is_bare, challenge: None };
        Ok(())
    }

    /// Takes one message. Returns the reply, and how long the login lasts if that completes it.
    async fn advance(
        &mut self,
        message: &[u8],
        client_id: &[u8],
    ) -> Result<(String, Option<Duration>), (ErrorCode, String)> {
        let Stage::Proving { login, ref mut challenge, .. } = self.stage else {
            return Err((ErrorCode::IllegalSaslState, "No login is under way.".into()));
        };
        let step = prove(self.broker, login, challenge, message).await;
        let refused = match step {
            Ok((reply, None)) => return Ok((reply, None)),
            Ok((reply, Some(proven))) => match self.admit(login, proven) {
                Ok(lifetime) => return Ok((reply, lifetime)),
                Err(refused) => refused,
            },
            Err(refused) => refused,
        };
        Audit::refuse_login(self.broker, &self.peer.actor(client_id), login.name, &refused);
        sleep(self.broker.settings.access.failed_login_delay).await;
        // Only a token's flaw gives nothing away about other users.
        let is_token = matches!(login.method, Method::OAuth(_));
        let reason = if is_token { refused.reason } else { "invalid user name or password" };
        Err((ErrorCode::SaslAuthenticationFailed, format!("Authentication failed: {reason}")))
    }

    fn admit(&mut self, login: &'a Login, proven: Proven) -> Result<Option<Duration>, Refused> {
        if !self.peer.log_in(self.broker, &proven.principal) {
            return Err(
                Refused::because("a connection cannot change its user").of(proven.principal.name())
            );
        }
        let left = proven.until.map(|until| until.since(self.broker.storage.time().wall()));
        let lifetime = left.into_iter().chain(login.max_session).min();
        let lifetime = lifetime.map(|it| it.clamp(Duration::from_millis(1), MAX_LIFETIME));
        self.stage = Stage::Admitted { renewal: lifetime.map(|it| (login, Instant::now() + it)) };
        Ok(lifetime)
    }
}

/// Returns the reply, and the client if it has now proven itself.
async fn prove(
    broker: &Broker,
    login: &Login,
    challenge: &mut Option<Box<Challenge>>,
    message: &[u8],
) -> Result<(String, Option<Proven>), Refused> {
    match (&login.method, challenge.take()) {
        (Method::Plain(_), _) => {
            let (user, password) = sasl::plain(message)?;
            let proven = Proven::by_password(broker, &[login], user, password).await?;
            Ok((String::new(), Some(proven)))
        }
        (Method::Scram(digest), None) => {
            let directory = &broker.metadata.image().access;
            let (issued, reply) = Challenge::issue(*digest, message, directory, &entropy())?;
            *challenge = Some(issued.into());
            Ok((reply, None))
        }
        (Method::Scram(_), Some(issued)) => {
            issued.verify(message).map(|(user, reply)| (reply, Some(Proven::user(&user))))
        }
        (Method::OAuth(issuer), _) => {
            let offer = Offer::parse(message)?;
            let proven = Proven::by_token(broker, issuer, offer.token).await?;
            offer.require_own(&proven.principal).map(|()| (String::new(), Some(proven)))
        }
    }
}
