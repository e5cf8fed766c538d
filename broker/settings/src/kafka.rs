//! The keys that Apache Kafka has, whether or not Tierlog does.

use crate::table;

const BROKER_KEYS: &str = include_str!("kafka/broker-keys.txt");
const TOPIC_KEYS: &str = include_str!("kafka/topic-keys.txt");

/// Kafka hands keys with these prefixes to its plugins.
const PLUGIN_PREFIXES: &[&str] = &["config.providers.", "rlmm.config.", "rsm.config."];

pub fn broker_keys() -> impl Iterator<Item = &'static str> {
    names(BROKER_KEYS)
}

pub fn is_broker_key(key: &str) -> bool {
    let unscoped = unscoped(key);
    broker_keys().any(|name| name == unscoped)
        || PLUGIN_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

pub fn is_topic_key(key: &str) -> bool {
    names(TOPIC_KEYS).any(|name| name == key)
}

/// Whether this asks a Kafka broker for some protection that it would not give by default.
pub fn asks_for_security(key: &str, value: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "allow.everyone.",
        "alter.config.policy.",
        "authorizer.",
        "connections.max.reauth.",
        "create.topic.policy.",
        "delegation.token.",
        "principal.builder.",
        "sasl.",
        "security.",
        "ssl.",
        "super.users",
    ];
    /// How a broker logs in to other brokers, or how patiently it asks for keys.
    const HARMLESS: &[&str] = &[
        "sasl.client.",
        "sasl.login.",
        "sasl.mechanism.",
        "sasl.oauthbearer.assertion.",
        "sasl.oauthbearer.client.",
        "sasl.oauthbearer.jwks.endpoint.retry.",
        "sasl.oauthbearer.jwt.retriever.",
        "sasl.oauthbearer.scope",
        "sasl.oauthbearer.token.",
        "security.inter.broker.",
        "ssl.endpoint.identification.",
    ];
    /// The classes of Kafka's own that do what Tierlog does anyway.
    const BUILT_IN: &[&str] = &[
        ".OAuthBearerValidatorCallbackHandler",
        ".BrokerJwtValidator",
        ".DefaultKafkaPrincipalBuilder",
    ];

    let key = unscoped(key);
    let is_under = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    let is_default = |line: &str| {
        let mut words = line.split(' ');
        words.next() == Some(key) && words.nth(1).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    let is_built_in =
        value.starts_with("org.apache.kafka.") && BUILT_IN.iter().any(|it| value.ends_with(it));
    let is_harmless = value.is_empty()
        || is_under(HARMLESS)
        || is_built_in
        || BROKER_KEYS.lines().any(is_default);
    let is_known = is_broker_key(key) || table::by_broker_key(key).is_some();
    !is_harmless && is_known && is_under(PREFIXES)
}

/// A key without the `listener.name.NAME.` or `listener.name.NAME.MECHANISM.` that narrows it.
pub fn unscoped(key: &str) -> &str {
    let Some(scoped) = key.strip_prefix("listener.name.") else { return key };
    let mut tails = scoped.match_indices('.').map(|(dot, _)| &scoped[dot + 1..]);
    let is_key =
        |tail: &&str| table::by_broker_key(tail).is_some() || broker_keys().any(|it| it == *tail);
    tails.find(is_key).unwrap_or(key)
}

fn names(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.lines().filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "#")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Described, Overrides, Settings, Sources};

    /// The keys whose type or default is not the one in Kafka's `list`.
    fn departures(described: Vec<Described>, list: &str) -> Vec<&'static str> {
        let departs = |ours: &Described| {
            let mut rows = list.lines().map(|line| line.split(' ').collect::<Vec<_>>());
            rows.find(|row| row[0] == ours.name && row.len() > 1).is_some_and(|row| {
                !row[1].eq_ignore_ascii_case(&format!("{:?}", ours.kind))
                    || row.get(2).is_some_and(|&default| Some(default) != ours.value.as_deref())
            })
        };
        described.into_iter().filter(departs).map(|ours| ours.name).collect()
    }

    #[test]
    fn types_and_defaults_are_kafkas_except_on_purpose() {
        let (settings, _) = Settings::load(&Sources::default()).unwrap();
        assert_eq!(
            departures(settings.describe(), BROKER_KEYS),
            [
                "broker.id",
                "log.dir",
                "listeners",
                "listener.security.protocol.map",
                "sasl.server.max.receive.size",
                "ssl.keystore.type",
                "ssl.truststore.type",
                "sasl.enabled.mechanisms",
                "log.segment.bytes",
                "log.local.retention.ms",
            ]
        );
        assert_eq!(
            departures(settings.describe_topic(&Overrides::new()), TOPIC_KEYS),
            ["segment.bytes", "local.retention.ms", "remote.storage.enable"]
        );
    }
}
