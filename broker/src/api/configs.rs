//! What the requests about settings share.

use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::Text;
use tierlog_protocol::ErrorCode;
use tierlog_settings::{
    DEAD_LETTER_TOPIC_KEY, Overrides, Source, check_dynamic_setting, check_group_setting,
    check_storage_class, check_topic_overrides, check_topic_setting,
};

use super::Call;
use crate::broker::{Broker, Intent};
use crate::internal;
use crate::metadata::{Image, Scope, controller};
use crate::refusal::Refusal;

/// What a client can ask about.
#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Topic(&'a str),
    ThisBroker,
    /// What was set at run time for all brokers.
    AllBrokers,
    Group(&'a str),
}

impl<'a> Resource<'a> {
    pub const TOPIC: i8 = 2;
    pub const BROKER: i8 = 4;
    pub const GROUP: i8 = 32;

    pub fn parse(broker: &Broker, kind: i8, name: &'a str) -> Result<Self, Refusal> {
        let message = match (kind, name) {
            (Self::TOPIC, _) => return Ok(Self::Topic(name)),
            (Self::BROKER, "") => return Ok(Self::AllBrokers),
            (Self::BROKER, id) if id.parse() == Ok(broker.node.0) => return Ok(Self::ThisBroker),
            (Self::BROKER, id) => format!("This is broker {}, and not {id:?}.", broker.node.0),
            (Self::GROUP, id) if (1..=Text::MAX_BYTES).contains(&id.len()) => {
                return Ok(Self::Group(id));
            }
            (Self::GROUP, _) => format!("A group id has 1 to {} bytes.", Text::MAX_BYTES),
            _ => format!(
                "Tierlog has settings for topics, brokers and groups, and none for resources of type {kind}."
            ),
        };
        Err(Refusal::new(ErrorCode::InvalidRequest, message))
    }

    /// Changes the resource's own settings through `edit`.
    pub async fn alter(
        self,
        call: &Call<'_>,
        intent: Intent,
        edit: impl Fn(&mut Overrides) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let broker = call.broker;
        let edit = |own: &mut Overrides| edit(own).and_then(|()| check_class(broker, own));
        let decide = |image: &Image| match self {
            Self::Topic(name) => controller::alter_topic(image, name, |topic| {
                internal::require_users_own(name)?;
                edit(&mut topic.overrides)?;
                check_together(&topic.overrides)
            }),
            Self::ThisBroker => controller::alter_settings(image, Scope::Broker(broker.node), edit),
            Self::AllBrokers => controller::alter_settings(image, Scope::AllBrokers, edit),
            Self::Group(id) => controller::alter_group(image, id, |own| {
                edit(own)?;
                own.get(DEAD_LETTER_TOPIC_KEY)
                    .filter(|it| !it.is_empty())
                    .map_or(Ok(()), |it| controller::check_name(it))
                    .map_err(|it| Refusal { code: ErrorCode::InvalidConfig, ..it })?;
                let checked = broker.settings.check_group(own);
                checked.map_err(|error| Refusal::new(ErrorCode::InvalidConfig, error))
            }),
        };
        broker.change(intent, &call.actor(), decide).await
    }

    /// The resource's own settings from a list that gives all of them.
    pub fn overrides<'s>(
        self,
        settings: impl Iterator<Item = (&'s StrBytes, &'s Option<StrBytes>)>,
    ) -> Result<Overrides, Refusal> {
        settings
            .map(|(key, value)| Ok((key.to_string(), self.checked(key, value.as_deref())?)))
            .collect()
    }

    /// The value to store for a setting.
    pub fn checked(self, key: &str, value: Option<&str>) -> Result<String, Refusal> {
        let value = value.ok_or_else(|| {
            Refusal::new(ErrorCode::InvalidConfig, format!("{key} needs a value."))
        })?;
        let (checked, code) = match self {
            Self::Topic(_) => (check_topic_setting(key, value), ErrorCode::InvalidConfig),
            Self::Group(_) => (check_group_setting(key, value), ErrorCode::InvalidConfig),
            _ => (check_dynamic_setting(key, value), ErrorCode::InvalidRequest),
        };
        checked.map_err(|error| Refusal::new(code, error))
    }
}

pub fn check_together(topic: &Overrides) -> Result<(), Refusal> {
    check_topic_overrides(topic).map_err(|error| Refusal::new(ErrorCode::InvalidConfig, error))
}

pub fn check_class(broker: &Broker, own: &Overrides) -> Result<(), Refusal> {
    let checked = check_storage_class(own, |name| broker.storage.bucket().url().class(name));
    checked.map_err(|error| Refusal::new(ErrorCode::InvalidConfig, error))
}

pub fn source_id(source: Source) -> i8 {
    match source {
        Source::Topic => 1,
        Source::DynamicBroker => 2,
        Source::DynamicShared => 3,
        Source::StaticBroker => 4,
        Source::Default => 5,
        Source::Group => 8,
    }
}
