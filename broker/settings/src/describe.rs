//! Settings as DescribeConfigs reports them.

use crate::broker::Settings;
use crate::dynamic::{Dynamic, is_dynamic_setting};
use crate::given::Values;
use crate::shape::Kind;
use crate::table::{self, Setting};
use crate::topic::Overrides;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: Source,
    pub kind: Kind,
    pub read_only: bool,
    pub doc: &'static str,
    /// Each level that has a value, strongest first.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Topic,
    Group,
    DynamicBroker,
    DynamicShared,
    StaticBroker,
    Default,
}

impl Settings {
    /// Every broker key, the broker-wide topic defaults among them.
    ///
    /// Each of a setting's keys reports the value in force, in its own unit, so that a tool is right
    /// whichever it reads. A key whose unit is too coarse for that value reports none.
    pub fn describe(&self) -> Vec<Described> {
        let values = self.given.for_broker();
        let keys = table::all().flat_map(|setting| setting.keys.iter().map(move |k| (setting, *k)));
        keys.map(|(setting, key)| Described {
            read_only: !is_dynamic_setting(key),
            ..describe(values, setting, key)
        })
        .collect()
    }

    /// Only what clients have set for all brokers, without the levels that are each broker's own.
    pub fn describe_shared(&self) -> Vec<Described> {
        let shared = &self.given.dynamic.shared;
        let settings = self.with_dynamic(Dynamic { shared: shared.clone(), ..Dynamic::default() });
        let mut described = settings.describe();
        described.retain(|setting| shared.contains_key(setting.name));
        described.iter_mut().for_each(|setting| setting.synonyms.truncate(1));
        described
    }

    /// Every topic setting, defaults included.
    pub fn describe_topic(&self, overrides: &Overrides) -> Vec<Described> {
        let values = self.given.for_topic(overrides);
        table::TOPIC.iter().map(|setting| describe(values, setting, setting.name)).collect()
    }

    /// Every group setting, defaults included.
    pub fn describe_group(&self, overrides: &Overrides) -> Vec<Described> {
        let values = self.given.for_topic(overrides);
        table::of_groups().map(|setting| describe(values, setting, setting.name)).collect()
    }
}

fn describe(values: Values<'_>, setting: &Setting, name: &'static str) -> Described {
    let synonyms = synonyms(values, setting);
    let value = values.text(setting);
    let is_unset = value.is_empty() && setting.shape.default().is_none();
    Described {
        name,
        value: setting.shape.print(name, &value).filter(|_| !is_unset),
        source: synonyms.first().map_or(Source::Default, |strongest| strongest.source),
        kind: setting.shape.kind(name),
        read_only: false,
        doc: setting.doc(),
        synonyms,
    }
}

fn synonyms(values: Values<'_>, setting: &Setting) -> Vec<Synonym> {
    let owner = table::by_topic_key(setting.name).map_or(Source::Group, |_| Source::Topic);
    let overridden = values.overridden(setting).map(|value| (setting.name, value));
    let broker = values.given.winner(setting).map(|winner| (winner.key, winner.canonical.clone()));
    let first_key = setting.keys.first().copied();
    let [own, shared] = values.dynamic(setting).map(|value| first_key.zip(value));
    let default = first_key.zip(setting.shape.default());

    let levels = [
        (owner, overridden),
        (Source::DynamicBroker, own),
        (Source::DynamicShared, shared),
        (Source::StaticBroker, broker),
        (Source::Default, default),
    ];
    let synonym = |(source, level): (Source, Option<(&'static str, String)>)| {
        level.map(|(name, value)| Synonym {
            name,
            value: setting.shape.print(name, &value),
            source,
        })
    };
    levels.into_iter().filter_map(synonym).collect()
}
