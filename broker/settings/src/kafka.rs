//! The keys that Apache Kafka has, whether or not Tierlog does.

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

/// Whether this asks a Kafka broker to encrypt, authenticate or authorise.
pub fn asks_for_security(key: &str, value: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "allow.everyone.",
        "alter.config.policy.",
        "authorizer.",
        "create.topic.policy.",
        "delegation.token.",
        "principal.builder.",
        "sasl.",
        "security.",
        "ssl.",
        "super.users",
    ];
    const HARMLESS: &[(&str, &str)] = &[
        ("allow.everyone.if.no.acl.found", "true"),
        ("security.inter.broker.protocol", "PLAINTEXT"),
        ("ssl.client.auth", "none"),
    ];

    let key = unscoped(key);
    let harmless = value.is_empty()
        || HARMLESS.iter().any(|&(name, off)| name == key && off.eq_ignore_ascii_case(value));
    !harmless && is_broker_key(key) && PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// A key without the `listener.name.NAME.` or `listener.name.NAME.MECHANISM.` that narrows it.
fn unscoped(key: &str) -> &str {
    let Some(scoped) = key.strip_prefix("listener.name.") else { return key };
    let mut tails = scoped.match_indices('.').map(|(dot, _)| &scoped[dot + 1..]);
    tails.find(|&tail| broker_keys().any(|name| name == tail)).unwrap_or(key)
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
            rows.find(|row| row[0] == ours.name).is_some_and(|row| {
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
