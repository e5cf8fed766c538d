//! What the metadata store holds, and an immutable picture of it at one revision.
//!
//! | Key                     | Value         |
//! |-------------------------|---------------|
//! | `cluster`               | [`Cluster`]   |
//! | `topics/<name>`         | [`Topic`]     |
//! | `tombstones/<topic id>` | [`Tombstone`] |
//! | `settings/<node id>`, `settings/all` | the [`Overrides`] of one broker, or of all |
//! | `settings/groups/<group id>` | the [`Overrides`] of one group |
//! | `producer-ids`          | the first id that no broker has reserved |
//! | `terms/...`             | the [`Terms`] of billing, as JSON |
//! | `access/...`            | the [`Directory`] of users, ACLs and quotas, as JSON |
//! | `documents/...`         | each [`super::Document`], as JSON |

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tierlog_access::Directory;
use tierlog_billing::Terms;
use tierlog_billing::terms::Edit;
use tierlog_metastore::{Event, Revision, Update, Write};
use tierlog_protocol::{ClusterId, Generation, LeaderEpoch, Moment, NodeId, TopicId};
use tierlog_settings::{Dynamic, Overrides};
use tierlog_storage::Fault;
use tierlog_storage::format::Format;

pub(super) const FORMAT: Format = Format { magic: *b"TLMD", version: 1 };
const SNAPSHOT: Format = Format { magic: *b"TLSN", version: 1 };
const CLUSTER: &str = "cluster";
const TOPICS: &str = "topics";
const TOMBSTONES: &str = "tombstones";
const SETTINGS: &str = "settings";
const GROUP_SCOPE: &str = "groups/";
const PRODUCER_IDS: &str = "producer-ids";
const TERMS: &str = "terms";
const ACCESS: &str = "access";
pub(super) const DOCUMENTS: &str = "documents";

/// What is fixed at the first start, or at a restore.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cluster {
    pub id: ClusterId,
    pub meter_period: Duration,
    pub generation: Generation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Topic {
    pub name: Arc<str>,
    pub id: TopicId,
    pub overrides: Overrides,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Partition {
    pub created: Moment,
    pub leader: NodeId,
    pub epoch: LeaderEpoch,
}

/// A deleted topic whose files or objects may remain. Nothing else justifies removing them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tombstone {
    pub id: TopicId,
    pub partitions: u32,
}

/// What a dynamic setting is for.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Broker(NodeId),
    AllBrokers,
    Group(&'a str),
}

impl Scope<'_> {
    fn name(self) -> String {
        match self {
            Self::Broker(node) => node.0.to_string(),
            Self::AllBrokers => "all".into(),
            Self::Group(id) => format!("{GROUP_SCOPE}{id}"),
        }
    }
}

/// A value, with the revision that a change to it must expect.
type Versioned<T> = (Revision, T);

#[derive(Clone, Debug, Default)]
pub struct Image {
    pub revision: Revision,
    pub cluster: Option<Cluster>,
    pub terms: Arc<Terms>,
    pub access: Directory,
    topics: BTreeMap<Arc<str>, Versioned<Arc<Topic>>>,
    tombstones: BTreeMap<String, Versioned<Tombstone>>,
    settings: BTreeMap<String, Versioned<Overrides>>,
    producer_ids: Versioned<i64>,
    /// Every key as it is stored.
    pub(super) stored: BTreeMap<Arc<str>, Versioned<Arc<[u8]>>>,
}

impl Image {
    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics.get(name).map(|(_, topic)| topic)
    }

    /// In order of name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.topics.values().map(|(_, topic)| topic)
    }

    pub fn tombstones(&self) -> impl Iterator<Item = Tombstone> {
        self.tombstones.values().map(|&(_, tombstone)| tombstone)
    }

    pub fn settings(&self, scope: Scope) -> Overrides {
        self.settings.get(&scope.name()).map(|(_, settings)| settings.clone()).unwrap_or_default()
    }

    pub fn groups_with_settings(&self) -> impl Iterator<Item = &str> {
        self.settings.keys().filter_map(|scope| scope.strip_prefix(GROUP_SCOPE))
    }

    /// The settings that clients have set and that apply to `node`.
    pub fn dynamic(&self, node: NodeId) -> Dynamic {
        Dynamic {
            own: self.settings(Scope::Broker(node)),
            shared: self.settings(Scope::AllBrokers),
        }
    }

    pub fn next_producer_id(&self) -> i64 {
        self.producer_ids.1
    }

    pub fn apply(&mut self, update: Update) -> Result<(), Fault> {
        for event in &update.events {
            let value = event.value.as_deref().map(|value| (event.revision, value.into()));
            assign(&mut self.stored, event.key.as_str().into(), value);
            match event.key.split_once('/').unwrap_or((&event.key, "")) {
                (CLUSTER, _) => self.cluster = decode(event)?.map(|(_, cluster)| cluster),
                (TOPICS, name) => assign(&mut self.topics, name.into(), decode(event)?),
                (TOMBSTONES, id) => assign(&mut self.tombstones, id.into(), decode(event)?),
                (SETTINGS, scope) => assign(&mut self.settings, scope.into(), decode(event)?),
                (PRODUCER_IDS, _) => self.producer_ids = decode(event)?.unwrap_or_default(),
                (TERMS, key) => {
                    let json = decode::<String>(event)?.map(|(_, json)| json);
                    let applied = Arc::make_mut(&mut self.terms).apply(key, json.as_deref());
                    applied.map_err(|cause| Fault::damaged(&event.key, cause))?;
                }
                (ACCESS, key) => {
                    let json = decode::<String>(event)?.map(|(_, json)| json);
                    let applied = self.access.apply(key, json.as_deref());
                    applied.map_err(|cause| Fault::damaged(&event.key, cause))?;
                }
                (DOCUMENTS, _) => {}
                _ => {
                    return Err(Fault::damaged(
                        "the metadata",
                        format!("the key {:?} has no meaning", event.key),
                    ));
                }
            }
        }
        self.revision = update.revision;
        Ok(())
    }

    /// The image as it will be once `writes` are committed.
    pub fn after(&self, writes: &[Write]) -> Result<Self, Fault> {
        let (mut image, revision) = (self.clone(), Revision(self.revision.0 + 1));
        let event = |it: &Write| Event { key: it.key.clone(), revision, value: it.value.clone() };
        image.apply(Update { revision, events: writes.iter().map(event).collect() }).map(|()| image)
    }

    pub fn from_snapshot(snapshot: &[u8], place: &str) -> Result<Self, Fault> {
        Self::default().after(&Self::write_snapshot(snapshot, place)?)
    }

    /// The name of the topic that `write` is about, if it is about one.
    pub fn topic_written(write: &Write) -> Option<&str> {
        write.key.strip_prefix(TOPICS)?.strip_prefix('/')
    }

    /// Every key and value, for the bucket.
    pub fn snapshot(&self) -> Vec<u8> {
        SNAPSHOT
            .encode(&self.stored.iter().map(|(key, (_, value))| (key, value)).collect::<Vec<_>>())
    }

    /// Fills an empty store from the snapshot that came from `place`.
    pub fn write_snapshot(mut snapshot: &[u8], place: &str) -> Result<Vec<Write>, Fault> {
        let stored: Vec<(String, Vec<u8>)> = SNAPSHOT.decode(&mut snapshot, place)?;
        let write = |(key, value)| Write { key, expected: Revision::default(), value: Some(value) };
        Ok(stored.into_iter().map(write).collect())
    }

    pub fn write_cluster(&self, cluster: Cluster) -> Write {
        write(CLUSTER.into(), self.stored.get(CLUSTER).map(|found| found.0), Some(&cluster))
    }

    pub fn write_topic(&self, name: &str, topic: Option<&Topic>) -> Write {
        write(format!("{TOPICS}/{name}"), self.topics.get(name).map(|found| found.0), topic)
    }

    pub fn write_tombstone(&self, id: TopicId, tombstone: Option<&Tombstone>) -> Write {
        write(
            format!("{TOMBSTONES}/{id}"),
            self.tombstones.get(&id.to_string()).map(|found| found.0),
            tombstone,
        )
    }

    pub fn write_settings(&self, scope: Scope, settings: &Overrides) -> Write {
        let name = scope.name();
        let expected = self.settings.get(&name).map(|found| found.0);
        write(format!("{SETTINGS}/{name}"), expected, Some(settings).filter(|it| !it.is_empty()))
    }

    pub fn write_term(&self, Edit { key, json }: Edit) -> Write {
        self.write_json(format!("{TERMS}/{key}"), json)
    }

    pub fn write_access(&self, key: &str, json: Option<String>) -> Write {
        self.write_json(format!("{ACCESS}/{key}"), json)
    }

    pub(super) fn write_json(&self, key: String, json: Option<String>) -> Write {
        let expected = self.stored.get(key.as_str()).map(|found| found.0);
        write(key, expected, json.as_ref())
    }

    pub fn write_next_producer_id(&self, next: i64) -> Write {
        write(PRODUCER_IDS.into(), Some(self.producer_ids.0), Some(&next))
    }
}

fn write(key: String, expected: Option<Revision>, value: Option<&impl Serialize>) -> Write {
    Write {
        key,
        expected: expected.unwrap_or_default(),
        value: value.map(|value| FORMAT.encode(value)),
    }
}

fn decode<T: DeserializeOwned>(event: &Event) -> Result<Option<Versioned<T>>, Fault> {
    let Some(mut bytes) = event.value.as_deref() else { return Ok(None) };
    Ok(Some((
        event.revision,
        FORMAT.decode(&mut bytes, format_args!("the metadata at {:?}", event.key))?,
    )))
}

fn assign<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
