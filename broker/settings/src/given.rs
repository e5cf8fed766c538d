//! The value that won for each setting, checked, and the typed ways to read it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};
use std::time::Duration;

use crate::dynamic::Dynamic;
use crate::error::SettingsError;
use crate::number::Number;
use crate::shape::{Shape, Switch};
use crate::sources::Entry;
use crate::table::{self, Setting};
use crate::topic::Overrides;

/// What was set on the broker.
#[derive(Clone, Debug)]
pub struct Given {
    /// At start, by the setting's name.
    winners: BTreeMap<&'static str, Winner>,
    pub dynamic: Dynamic,
}

#[derive(Clone)]
pub struct Winner {
    /// Which of the setting's keys was used.
    pub key: &'static str,
    pub canonical: String,
    entry: Entry,
}

/// As its entry prints, which hides secrets.
impl Debug for Winner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.entry, f)
    }
}

impl Given {
    /// Only winners are checked, so that a flag can stand in for a line that Tierlog would refuse.
    pub fn choose(entries: &[Entry]) -> Result<Self, SettingsError> {
        let nothing = Self { winners: BTreeMap::new(), dynamic: Dynamic::default() };
        nothing.overlaid(table::all(), entries, "")
    }

    /// With the settings of a listener that were given under `prefix`, which beat all others.
    pub fn within(&self, prefix: &str, entries: &[Entry]) -> Result<Self, SettingsError> {
        self.clone().overlaid(table::LISTENER.iter().copied(), entries, prefix)
    }

    fn overlaid(
        mut self,
        settings: impl Iterator<Item = &'static Setting>,
        entries: &[Entry],
        prefix: &str,
    ) -> Result<Self, SettingsError> {
        for setting in settings {
            let Some((key, entry)) = strongest(setting, entries, prefix) else { continue };
            let canonical = (setting.shape.canonical(key, &entry.value))
                .ok_or_else(|| entry.refuse(format!("expected {}", setting.shape.expected(key))))?;
            self.winners.insert(setting.name, Winner { key, canonical, entry: entry.clone() });
        }
        Ok(self)
    }

    pub fn winner<S: ?Sized>(&self, setting: &Setting<S>) -> Option<&Winner> {
        self.winners.get(setting.name)
    }

    pub fn for_broker(&self) -> Values<'_> {
        const NONE: &Overrides = &Overrides::new();
        self.for_topic(NONE)
    }

    pub fn for_topic<'a>(&'a self, overrides: &'a Overrides) -> Values<'a> {
        Values { given: self, overrides }
    }
}

impl Winner {
    /// Whether it was given for one listener.
    pub fn is_scoped(&self) -> bool {
        self.entry.key != self.key
    }
}

/// The stronger source wins, then the key that Kafka prefers, then the later entry.
fn strongest<'a>(
    setting: &Setting,
    entries: &'a [Entry],
    prefix: &str,
) -> Option<(&'static str, &'a Entry)> {
    let candidates = entries.iter().filter_map(|entry| {
        let given = entry.key.strip_prefix(prefix)?;
        let (rank, &key) = setting.keys.iter().enumerate().find(|(_, key)| **key == given)?;
        Some(((entry.layer, Reverse(rank)), (key, entry)))
    });
    candidates.max_by_key(|&(strength, _)| strength).map(|(_, winner)| winner)
}

/// The values in force: a topic's own, else the dynamic ones, else the operator's, else the defaults.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub given: &'a Given,
    overrides: &'a Overrides,
}

impl Values<'_> {
    /// The topic's own value. One that this version would not have accepted does not count.
    pub fn overridden<S: Shape + ?Sized>(self, setting: &Setting<S>) -> Option<String> {
        setting.shape.canonical(setting.name, self.overrides.get(setting.name)?)
    }

    /// What clients set for this broker, and what for all brokers.
    pub fn dynamic<S: Shape + ?Sized>(self, setting: &Setting<S>) -> [Option<String>; 2] {
        let Dynamic { own, shared } = &self.given.dynamic;
        [own, shared].map(|level| {
            let key = *setting.keys.first()?;
            setting.shape.canonical(key, level.get(key)?)
        })
    }

    /// The canonical value, or nothing if the setting is unset.
    pub fn text<S: Shape + ?Sized>(self, setting: &Setting<S>) -> String {
        (self.overridden(setting))
            .or_else(|| self.dynamic(setting).into_iter().flatten().next())
            .or_else(|| Some(self.given.winner(setting)?.canonical.clone()))
            .or_else(|| setting.shape.default())
            .unwrap_or_default()
    }

    pub fn optional_text<S: Shape>(self, setting: &Setting<S>) -> Option<String> {
        Some(self.text(setting)).filter(|text| !text.is_empty())
    }

    pub fn switch(self, setting: &Setting<Switch>) -> bool {
        self.text(setting) == "true"
    }

    /// In bytes, milliseconds or things. It is within the row's range, which makes casts lossless.
    pub fn number(self, setting: &Setting<Number>) -> i64 {
        self.text(setting).parse().unwrap_or(setting.shape.default)
    }

    pub fn duration(self, setting: &Setting<Number>) -> Duration {
        Duration::from_millis(self.number(setting).unsigned_abs())
    }

    /// `None` for both of Kafka's ways to say "unlimited": a negative, and the largest long.
    pub fn limit(self, setting: &Setting<Number>) -> Option<u64> {
        let number = self.number(setting);
        u64::try_from(number).ok().filter(|_| number != i64::MAX)
    }

    /// Refuses a broker setting's value for a reason that its shape does not cover.
    pub fn refuse<S: Shape>(self, setting: &Setting<S>, reason: impl Display) -> SettingsError {
        match self.given.winner(setting) {
            Some(winner) => winner.entry.refuse(reason),
            None => {
                let key = setting.keys.first().unwrap_or(&setting.name);
                let subject = format!("{key}={} (the default)", self.text(setting));
                SettingsError::new(subject, reason)
            }
        }
    }
}
