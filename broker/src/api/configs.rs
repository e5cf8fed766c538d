//! What the requests about settings share.

use kafka_protocol::protocol::StrBytes;
use tierlog_protocol::ErrorCode;
use tierlog_settings::{Overrides, Source, check_topic_setting};

use crate::broker::{Broker, Intent};
use crate::internal;
use crate::metadata::{Image, controller};
use crate::refusal::Refusal;

/// What a client can ask about.
pub enum Resource<'a> {
    Topic(&'a str),
    ThisBroker,
    /// What was set at run time for all brokers.
    AllBrokers,
}

impl<'a> Resource<'a> {
    pub const TOPIC: i8 = 2;
    pub const BROKER: i8 = 4;

    pub fn parse(broker: &Broker, kind: i8, name: &'a str) -> Result<Self, Refusal> {
        let message = match (kind, name) {
            (Self::TOPIC, _) => return Ok(Self::Topic(name)),
            (Self::BROKER, "") => return Ok(Self::AllBrokers),
            (Self::BROKER, id) if id.parse() == Ok(broker.node.0) => return Ok(Self::ThisBroker),
            (Self::BROKER, id) => format!("This is broker {}, and not {id:?}.", broker.node.0),
            _ => format!(
                "Tierlog has settings for topics and brokers, and none for resources of type {kind}."
            ),
        };
        Err(Refusal::new(ErrorCode::InvalidRequest, message))
    }

    /// Changes a topic's own settings through `edit`.
    pub async fn alter(
        self,
        broker: &Broker,
        intent: Intent,
        edit: impl Fn(&mut Overrides) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Self::Topic(name) = self else {
            return Err(Refusal::new(
                ErrorCode::InvalidRequest,
                "A broker's settings change only with a restart.",
            ));
        };
        let decide = |image: &Image| {
            controller::alter_topic(image, name, |topic| {
                internal::require_users_own(name)?;
                edit(&mut topic.overrides)
            })
        };
        broker.change(intent, decide).await
    }
}

/// A topic's settings from a list that gives all of them.
pub fn overrides<'a>(
    settings: impl Iterator<Item = (&'a StrBytes, &'a Option<StrBytes>)>,
) -> Result<Overrides, Refusal> {
    settings.map(|(key, value)| Ok((key.to_string(), checked(key, value.as_deref())?))).collect()
}

/// The value to store for a topic's setting.
pub fn checked(key: &str, value: Option<&str>) -> Result<String, Refusal> {
    let value = value
        .ok_or_else(|| Refusal::new(ErrorCode::InvalidConfig, format!("{key} needs a value.")))?;
    check_topic_setting(key, value).map_err(|error| Refusal::new(ErrorCode::InvalidConfig, error))
}

pub fn source_id(source: Source) -> i8 {
    match source {
        Source::Topic => 1,
        Source::StaticBroker => 4,
        Source::Default => 5,
    }
}
