//! The broker's settings that bear on cost. A scenario takes no others, since they would do nothing.

use tierlog_billing::fields::{Fields, nearest};
use tierlog_billing::{Invalid, invalid};
use tierlog_settings::{Overrides, check_broker_setting, check_topic_setting};

use crate::Prices;

pub const CLASS: &str = "tier.storage.class";
pub const TOPIC_KEYS: [&str; 14] = [
    "segment.bytes",
    "segment.ms",
    "retention.ms",
    "retention.bytes",
    "local.retention.ms",
    "local.retention.bytes",
    "remote.storage.enable",
    "tier.max.lag.ms",
    "tier.merge.enable",
    CLASS,
    "cleanup.policy",
    "min.cleanable.dirty.ratio",
    "min.compaction.lag.ms",
    "max.compaction.lag.ms",
];
pub const BROKER_KEYS: [&str; 3] =
    ["tier.interval.ms", "remote.cache.bytes", "log.cleaner.dedupe.buffer.size"];

/// Returns the value in the plain form that a broker stores.
pub fn check(key: &str, value: &str) -> Result<String, Invalid> {
    let known = || TOPIC_KEYS.into_iter().chain(BROKER_KEYS);
    let checked = match nearest(key, known()) {
        _ if TOPIC_KEYS.contains(&key) => check_topic_setting(key, value),
        _ if BROKER_KEYS.contains(&key) => check_broker_setting(key, value),
        Some(meant) => invalid!("{key:?} is no setting that the simulator has: is it {meant}?"),
        None => {
            let keys = known().collect::<Vec<_>>().join(", ");
            invalid!("{key:.80?} is no setting that the simulator has: those are {keys}")
        }
    };
    checked.map_err(|error| Invalid(error.to_string()))
}

/// Reads the table `settings` of `parent`. Only the scenario's own may hold a broker's settings.
pub fn read(parent: &mut Fields, prices: &Prices, is_topics: bool) -> Result<Overrides, Invalid> {
    let first_word = |key: &'static str| Some((key.split('.').next()?, key));
    let mut words = ["retention.ms"].into_iter().chain(TOPIC_KEYS).filter_map(first_word);
    if let Some((word, key)) = words.find(|(word, _)| parent.has(word)) {
        return Err(parent.refuse(word, format!("belongs under settings, as in settings.{key}")));
    }
    let mut fields = parent.table("settings")?.unwrap_or_default();
    let check = |key: &str, value: &str| {
        if is_topics && BROKER_KEYS.contains(&key) {
            invalid!("{key} is the broker's: move it to [settings]");
        }
        let value = check(key, value)?;
        if key == CLASS { prices.class(&value).map(|_| value) } else { Ok(value) }
    };
    let checked = fields.flatten()?.into_iter().map(|(key, value)| {
        let value = check(&key, &value).map_err(|error| fields.place(&key, error))?;
        Ok((key, value))
    });
    checked.collect()
}
