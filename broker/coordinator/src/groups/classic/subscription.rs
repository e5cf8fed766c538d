//! Which topics a group is reading, as the members' metadata tells.

use std::collections::HashSet;

use super::{Classic, Phase};
use crate::FormatError;
use crate::wire::Reader;

/// The protocol type whose metadata is a `ConsumerProtocolSubscription`.
const CONSUMER: &str = "consumer";

/// The topics whose offsets the members still need.
#[derive(Debug)]
pub enum TopicsInUse<'a> {
    These(HashSet<&'a str>),
    /// Some subscription cannot be read, or no protocol is agreed yet.
    Any,
}

impl TopicsInUse<'_> {
    pub fn contains(&self, topic: &str) -> bool {
        match self {
            Self::These(topics) => topics.contains(topic),
            Self::Any => true,
        }
    }
}

impl Classic {
    /// `None` if the members are not consumers, so that there is no telling what they need.
    pub fn topics_in_use(&self) -> Option<TopicsInUse<'_>> {
        if self.phase != Phase::Empty && *self.protocol_type != *CONSUMER {
            return None;
        }
        let mut topics = HashSet::new();
        let read = self.members.iter().try_for_each(|(_, member)| {
            read_topics(member.metadata(self.protocol.as_ref()), &mut topics)
        });
        Some(if read.is_ok() { TopicsInUse::These(topics) } else { TopicsInUse::Any })
    }
}

/// Every version of a subscription, present and future, opens with its version and its topics.
fn read_topics<'a>(metadata: &'a [u8], topics: &mut HashSet<&'a str>) -> Result<(), FormatError> {
    let mut subscription = Reader::new(metadata);
    let _version = subscription.i16()?;
    for _ in 0..subscription.count()? {
        topics.insert(subscription.str()?);
    }
    Ok(())
}
