//! `__audit`: who changed what, and which records went.
//!
//! An event about the metadata is committed with its change, as a notice, and moved to the topic
//! afterwards. So a crash can repeat it, with the same id, but cannot lose it.

mod changes;
mod refusals;
mod search;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tierlog_access::Principal;
use tierlog_access::sasl::Refused;
use tierlog_billing::terms::Changed;
use tierlog_billing::text::time;
use tierlog_protocol::{ErrorCode, Moment};
use tokio::sync::Mutex;

use crate::broker::Broker;
use crate::internal::AUDIT;
use crate::metadata::{Document, Image, Topic, Write};
use crate::own_records::{Appender, Envelope};
use crate::peers::Question;
use crate::refusal::Refusal;
pub use changes::{about_topic, consequences};
use refusals::Refusals;
pub use search::{Find, Search, search};

const NOTICES_AT_ONCE: usize = 100;
const MAX_CLIENT_CHARS: usize = 256;
/// Notices that come in a burst are moved together.
const PAUSE: Duration = Duration::from_millis(100);
const REFUSAL_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Who asked for something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub principal: String,
    pub address: Option<String>,
    /// A Kafka client id or an HTTP user agent, as the client gave it.
    pub client: Option<String>,
}

impl Actor {
    /// The broker, by itself or by its settings.
    pub fn broker() -> Self {
        Self { principal: "Broker".into(), address: None, client: None }
    }

    pub fn client(principal: &Principal, address: std::net::SocketAddr, name: &[u8]) -> Self {
        let client = String::from_utf8_lossy(name).chars().take(MAX_CLIENT_CHARS).collect();
        Self {
            principal: principal.to_string(),
            address: Some(address.to_string()),
            client: Some(client),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// A topic, an account, a plan or a month. With a `*` at its end, the topics that begin so.
    pub subject: String,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub time: Moment,
    pub data: Value,
}

impl Event {
    pub fn new(
        time: Moment,
        who: Option<&Actor>,
        (kind, subject, mut data): (&str, String, Value),
    ) -> Self {
        data["who"] = serde_json::json!(who.cloned().unwrap_or_else(Actor::broker));
        Self { id: uuid::Uuid::new_v4().to_string(), kind: kind.into(), subject, time, data }
    }
}

/// Something that has just happened in `topic`, under its present owner.
pub fn happening(
    broker: &Broker,
    kind: &str,
    topic: &Topic,
    who: Option<&Actor>,
    details: Value,
) -> Event {
    let now = broker.storage.time().now();
    let owner = broker.metadata.image().terms.owner(topic.id, &topic.name, now);
    Event::new(now, who, about_topic(kind, topic, Some(owner), details))
}

/// What commits a change to the terms, with its notice.
pub fn writes(image: &Image, now: Moment, who: Option<&Actor>, changed: Changed) -> Vec<Write> {
    let notice = notice(image, now, who, changed.events);
    changed.edits.into_iter().map(|edit| image.write_term(edit)).chain(notice).collect()
}

/// What commits `events`, each a type, a subject and details.
pub fn notice(
    image: &Image,
    now: Moment,
    who: Option<&Actor>,
    events: Vec<(&str, String, Value)>,
) -> Option<Write> {
    let events: Vec<_> = events.into_iter().map(|it| Event::new(now, who, it)).collect();
    events.first().map(|it| image.write_document(Document::Notice(&it.id), Some(&events)))
}

#[derive(Debug, Default)]
pub struct Audit {
    moving: Mutex<()>,
    refusals: parking_lot::Mutex<Refusals>,
}

impl Audit {
    pub async fn run(broker: Arc<Broker>) {
        let mut changes = broker.metadata.subscribe();
        loop {
            changes.mark_unchanged();
            if let Err(error) = Self::move_notices(&broker).await {
                tracing::warn!("cannot write the audit topic, and will try again: {error:#}");
                tokio::time::sleep(RETRY_DELAY).await;
            } else if let Ok(Err(_)) =
                tokio::time::timeout(REFUSAL_INTERVAL, changes.changed()).await
            {
                return;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// The event reaches the topic within seconds, unless the broker crashes first.
    pub fn refuse_login(broker: &Broker, who: &Actor, mechanism: &str, refused: &Refused) {
        broker.metrics.refused_logins.inc();
        if broker.audit.refusals.lock().note(broker.storage.time().now(), who, mechanism, refused) {
            let (client, user) = (who.address.as_deref(), refused.user.as_deref());
            tracing::info!(client, mechanism, ?user, "refused a login: {refused}");
        }
    }

    /// Returns once every refusal so far is in the topic, and on the topic's leader every notice.
    pub async fn move_notices(broker: &Broker) -> anyhow::Result<()> {
        let _turn = broker.audit.moving.lock().await;
        let image = broker.metadata.image();
        let notices = if broker.own_log(AUDIT).is_ok() { image.notices() } else { Vec::new() };
        for ids in notices.chunks(NOTICES_AT_ONCE) {
            let mut events = Vec::new();
            for id in ids {
                events.extend(
                    image.document::<Vec<Event>>(Document::Notice(id))?.unwrap_or_default(),
                );
            }
            Self::append(broker, &events).await?;
            let forget = |id| image.write_document(Document::Notice(id), None::<&()>);
            broker.metadata.commit_each(ids.iter().copied().map(forget).collect()).await?;
        }
        let refusals = broker.audit.refusals.lock().take(broker.storage.time().now());
        if !refusals.is_empty() {
            Self::append(broker, &refusals).await?;
        }
        Ok(())
    }

    /// Returns once the events are durable. After an error, they may be all the same.
    pub async fn append(broker: &Broker, events: &[Event]) -> Result<(), Refusal> {
        if events.is_empty() {
            return Ok(());
        }
        broker.ask(broker.leader_of(AUDIT, 0)?, Append(events.into())).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Append(Vec<Event>);

impl Question for Append {
    const NAME: &str = "audit";
    const PATIENCE: Duration = Duration::from_secs(20);
    type Answer = ();

    async fn answer(self, broker: &Broker) -> Result<(), Refusal> {
        let appending = async {
            let log = broker.own_log(AUDIT)?;
            let mut appender = Appender::new(&log, broker.storage.time().now());
            for Event { id, kind, subject, time, data } in &self.0 {
                let envelope =
                    Envelope { cluster: broker.cluster.id, id, kind, subject, time: *time };
                appender.push_event(subject, envelope, data.to_string().as_bytes());
                appender.pace().await?;
            }
            appender.commit().await
        };
        let late = |_| {
            Refusal::new(ErrorCode::NotEnoughReplicas, "The audit topic did not commit in time.")
        };
        Ok(tokio::time::timeout(Self::PATIENCE, appending).await.map_err(late)??)
    }
}
