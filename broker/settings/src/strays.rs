//! Keys that are not in the table: which stop the start, which are ignored, and what was meant.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Excerpt, SettingsError};
use crate::sources::{Entry, Layer};
use crate::{kafka, table};

/// Returns the warnings: one for each near miss, then one that lists every other ignored key.
///
/// `scoped` are the keys that are read under a listener's name, and `skipped` the prefixes of the
/// listeners that are not opened.
pub fn review(
    entries: &[Entry],
    scoped: &BTreeSet<String>,
    skipped: &[String],
) -> Result<Vec<String>, SettingsError> {
    let is_read = |key: &str| table::by_broker_key(key).is_some() || scoped.contains(key);
    let strays = entries.iter().filter(|entry| !is_read(&entry.key));
    // Entries come weakest first, so each key keeps its strongest.
    let strays: BTreeMap<_, _> = strays.map(|entry| (entry.key.as_str(), entry)).collect();

    let mut warnings = Vec::new();
    let mut ignored = Vec::new();
    for entry in strays.into_values() {
        let key = Excerpt(&entry.key);
        let is_skipped = skipped.iter().any(|scope| entry.key.starts_with(scope));
        match if is_skipped { None } else { judge(entry)? } {
            Some(meant) => warnings.push(format!(
                "ignoring unknown setting {key} (from {}); did you mean {meant}?",
                Excerpt(&entry.place)
            )),
            None => ignored.push(key.to_string()),
        }
    }
    if !ignored.is_empty() {
        let keys = ignored.join(", ");
        warnings.push(format!("ignoring settings that have no meaning in Tierlog: {keys}"));
    }
    Ok(warnings)
}

/// Refuses an entry that must not be ignored. Otherwise returns the key that it narrowly missed.
fn judge(entry: &Entry) -> Result<Option<&'static str>, SettingsError> {
    if kafka::asks_for_security(&entry.key, &entry.value) {
        return Err(entry.refuse(why_unheeded(kafka::unscoped(&entry.key))));
    }
    if kafka::is_broker_key(&entry.key) {
        return Ok(None);
    }
    // A file or an environment may be shared with other programs. A flag is meant for us.
    let meant = broker_key_near(&entry.key);
    // To pass over a slip in one of these would leave a door open.
    let is_for_security = entry.layer == Layer::File
        && meant.is_some_and(|meant| kafka::asks_for_security(meant, &entry.value));
    if entry.layer == Layer::Flags || is_for_security {
        Err(entry.refuse(unknown(meant)))
    } else {
        Ok(meant)
    }
}

fn why_unheeded(key: &str) -> &'static str {
    match key {
        _ if table::LISTENER.iter().any(|setting| setting.name == key) => {
            "no listener or mechanism of that name uses it"
        }
        _ if table::by_broker_key(key).is_some() => "it cannot be set for one listener",
        _ if key.starts_with("ssl.") && key.ends_with(".password") => {
            "only PEM files without a password are supported; docs/security.md says how to convert"
        }
        _ => "Tierlog cannot honour this security setting; remove it to run without",
    }
}

/// Why `key`, which is not in the table, cannot be set on a topic.
pub fn topic_refusal(key: &str) -> String {
    if kafka::is_topic_key(key) {
        return "Tierlog does not support this Kafka topic setting".to_owned();
    }
    let spellings = table::TOPIC.iter().flat_map(|setting| {
        setting.keys.iter().chain([&setting.name]).map(|&spelling| (spelling, setting.name))
    });
    unknown(nearest(key, spellings))
}

fn broker_key_near(key: &str) -> Option<&'static str> {
    let keys = table::all().flat_map(|setting| setting.keys).copied();
    let keys = keys.chain(kafka::broker_keys()).map(|key| (key, key));
    let topic_names = table::TOPIC.iter().filter_map(|row| Some((row.name, *row.keys.first()?)));
    nearest(key, keys.chain(topic_names))
}

/// Of pairs of a spelling and the key that it suggests, the key whose spelling is a slip away.
fn nearest(
    key: &str,
    spellings: impl Iterator<Item = (&'static str, &'static str)>,
) -> Option<&'static str> {
    let key = key.to_lowercase().replace(['_', '-'], ".");
    let max_edits = (key.len() / 4).min(3);
    spellings
        .filter(|(spelling, _)| spelling.len().abs_diff(key.len()) <= max_edits)
        .map(|(spelling, meant)| (strsim::osa_distance(&key, spelling), meant))
        .filter(|&(edits, _)| edits <= max_edits)
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, meant)| meant)
}

fn unknown(meant: Option<&str>) -> String {
    match meant {
        Some(meant) => format!("unknown setting; did you mean {meant}?"),
        None => "unknown setting; docs/settings.md lists them all".to_owned(),
    }
}
