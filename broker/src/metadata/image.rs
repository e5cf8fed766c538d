//! What the metadata store holds, and an immutable picture of it at one revision.
//!
//! | Key                     | Value         |
//! |-------------------------|---------------|
//! | `cluster`               | [`Cluster`]   |
//! | `topics/<name>`         | [`super::Topic`] |
//! | `partitions/<topic id>/<page>` | a page of [`super::Partition`]s |
//! | `tombstones/<topic id>` | [`Tombstone`] |
//! | `brokers/<node id>`     | [`Member`]    |
//! | `settings/<node id>`, `settings/all` | the [`Overrides`] of one broker, or of all |
//! | `settings/groups/<group id>` | the [`Overrides`] of one group |
//! | `producer-ids`          | the first id that no broker has reserved |
//! | `terms/...`             | the [`Terms`] of billing, as JSON |
//! | `access/...`            | the [`Directory`] of users, ACLs and quotas, as JSON |
//! | `documents/...`         | each [`super::Document`], as JSON |
//!
//! These are in no snapshot:
//!
//! | Key                     | Value         |
//! |-------------------------|---------------|
//! | `alive/<node id>`       | [`Presence`], under that broker's lease |
//! | `controller`            | a node id, under that broker's lease |
//! | `secret`                | [`Secret`]    |
//! | `published`             | the revision of the snapshot in the bucket |

use std::sync::Arc;
use std::time::Duration;

use imbl::OrdMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tierlog_access::Directory;
use tierlog_billing::Terms;
use tierlog_billing::terms::Edit;
use tierlog_metastore::{Event, Revision, Update, Write};
use tierlog_protocol::{ClusterId, Generation, NodeId, TopicId};
use tierlog_settings::{Dynamic, Overrides};
use tierlog_storage::Fault;
use tierlog_storage::format::Format;

use super::members::{CONTROLLER, MEMBERS, PRESENT, PUBLISHED, SECRET};
use super::topics::{PAGES, Same, TOPICS};
use super::{Member, Presence, Secret};

const FORMAT: Format = Format { magic: *b"TLMD", version: 1 };
const SNAPSHOT: Format = Format { magic: *b"TLSN", version: 1 };
const CLUSTER: &str = "cluster";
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
    /// Which of the bucket's markers the members of a cluster look for.
    pub bucket_moves: u32,
    /// What an earlier store had counted to. Snapshots are numbered on from there.
    pub revision_base: u64,
}

/// A deleted topic whose files or objects may remain. Nothing else justifies removing them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tombstone {
    pub id: TopicId,
    pub partitions: u32,
    /// The brokers that may still have files of it, or be uploading.
    pub holders: Vec<NodeId>,
    /// Whether its objects are gone.
    pub is_buried: bool,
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

/// A copy shares nearly all its memory with the original.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub revision: Revision,
    /// The last revision that changed what a snapshot holds.
    pub edited: Revision,
    pub published: Revision,
    pub cluster: Option<Cluster>,
    pub controller: Option<NodeId>,
    pub secret: Option<Arc<Secret>>,
    pub terms: Arc<Terms>,
    pub access: Directory,
    pub(super) topics: OrdMap<Arc<str>, Same>,
    pub(super) names: OrdMap<TopicId, Arc<str>>,
    pub(super) members: OrdMap<NodeId, Member>,
    pub(super) present: OrdMap<NodeId, Presence>,
    tombstones: OrdMap<String, Tombstone>,
    settings: OrdMap<String, Overrides>,
    next_producer_id: i64,
    /// Every key as it is stored, with the revision that a change to it must expect.
    stored: OrdMap<Arc<str>, (Revision, Arc<[u8]>)>,
}

impl Image {
    pub fn tombstones(&self) -> impl Iterator<Item = &Tombstone> {
        self.tombstones.values()
    }

    pub fn settings(&self, scope: Scope) -> Overrides {
        self.settings.get(&scope.name()).cloned().unwrap_or_default()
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
        self.next_producer_id
    }

    pub fn apply(&mut self, update: Update) -> Result<(), Fault> {
        // A listing does not show when a key was last deleted.
        let is_listing = self.revision == Revision::default();
        for event in &update.events {
            let value = event.value.as_deref().map(|value| (event.revision, value.into()));
            assign(&mut self.stored, event.key.as_str().into(), value);
            self.interpret(event)?;
            if is_lasting(&event.key) {
                self.edited =
                    self.edited.max(if is_listing { update.revision } else { event.revision });
            }
        }
        self.revision = update.revision;
        Ok(())
    }

    fn interpret(&mut self, event: &Event) -> Result<(), Fault> {
        let damaged = |cause: &dyn std::fmt::Display| Fault::damaged(&event.key, cause);
        let node = |id: &str| id.parse().map(NodeId).map_err(|cause| damaged(&cause));
        match event.key.split_once('/').unwrap_or((&event.key, "")) {
            (CLUSTER, _) => self.cluster = value(event)?,
            (TOPICS, name) => self.apply_topic(name, value(event)?)?,
            (PAGES, key) => self.apply_page(key, value(event)?),
            (TOMBSTONES, id) => assign(&mut self.tombstones, id.into(), value(event)?),
            (MEMBERS, id) => assign(&mut self.members, node(id)?, value(event)?),
            (PRESENT, id) => assign(&mut self.present, node(id)?, value(event)?),
            (CONTROLLER, _) => self.controller = value(event)?,
            (SECRET, _) => self.secret = value(event)?,
            (PUBLISHED, _) => self.published = Revision(value(event)?.unwrap_or_default()),
            (SETTINGS, scope) => assign(&mut self.settings, scope.into(), value(event)?),
            (PRODUCER_IDS, _) => self.next_producer_id = value(event)?.unwrap_or_default(),
            (TERMS, key) => {
                let applied =
                    Arc::make_mut(&mut self.terms).apply(key, value::<String>(event)?.as_deref());
                applied.map_err(|cause| damaged(&cause))?;
            }
            (ACCESS, key) => {
                let applied = self.access.apply(key, value::<String>(event)?.as_deref());
                applied.map_err(|cause| damaged(&cause))?;
            }
            (DOCUMENTS, _) => {}
            _ => {
                let cause = format!("the key {:?} has no meaning", event.key);
                return Err(Fault::damaged("the metadata", cause));
            }
        }
        Ok(())
    }

    /// The image as it will be once `writes` are committed.
    pub fn after(&self, writes: &[Write]) -> Result<Self, Fault> {
        let (mut image, revision) = (self.clone(), Revision(self.revision.0 + 1));
        let event = |it: &Write| Event { key: it.key.clone(), revision, value: it.value.clone() };
        image.apply(Update { revision, events: writes.iter().map(event).collect() }).map(|()| image)
    }

    /// Every key and value that lasts, for the bucket.
    pub fn snapshot(&self) -> Vec<u8> {
        SNAPSHOT.encode(&Vec::from_iter(self.lasting()))
    }

    pub fn from_snapshot(mut snapshot: &[u8], place: &str) -> Result<Self, Fault> {
        let stored: Vec<(String, Vec<u8>)> = SNAPSHOT.decode(&mut snapshot, place)?;
        let write = |(key, value)| Write { key, expected: Revision::default(), value: Some(value) };
        Self::default().after(&Vec::from_iter(stored.into_iter().map(write)))
    }

    /// Makes this store hold what lasts of `other`, and nothing else. Once the last write is
    /// committed, it describes a cluster.
    pub fn write_copy_of(&self, other: &Self) -> Vec<Write> {
        let write =
            |key: &str, value| Write { key: key.into(), expected: self.revision_of(key), value };
        let stale =
            self.stored.keys().filter(|key| !is_lasting(key) || !other.stored.contains_key(*key));
        let mut writes = Vec::from_iter(stale.map(|key| write(key, None)));
        writes.extend(other.lasting().map(|(key, value)| write(key, Some(value.into()))));
        writes.sort_by_key(|write| write.key == CLUSTER);
        writes
    }

    pub fn write_cluster(&self, cluster: Cluster) -> Write {
        self.write(CLUSTER.into(), Some(&cluster))
    }

    pub fn write_tombstone(&self, id: TopicId, tombstone: Option<&Tombstone>) -> Write {
        self.write(format!("{TOMBSTONES}/{id}"), tombstone)
    }

    pub fn write_settings(&self, scope: Scope, settings: &Overrides) -> Write {
        self.write(
            format!("{SETTINGS}/{}", scope.name()),
            Some(settings).filter(|it| !it.is_empty()),
        )
    }

    pub fn write_term(&self, Edit { key, json }: Edit) -> Write {
        self.write(format!("{TERMS}/{key}"), json.as_ref())
    }

    pub fn write_access(&self, key: &str, json: Option<String>) -> Write {
        self.write(format!("{ACCESS}/{key}"), json.as_ref())
    }

    pub fn write_next_producer_id(&self, next: i64) -> Write {
        self.write(PRODUCER_IDS.into(), Some(&next))
    }

    pub(super) fn write(&self, key: String, value: Option<&impl Serialize>) -> Write {
        Write {
            expected: self.revision_of(&key),
            key,
            value: value.map(|value| FORMAT.encode(value)),
        }
    }

    pub(super) fn revision_of(&self, key: &str) -> Revision {
        self.stored.get(key).map(|(revision, _)| *revision).unwrap_or_default()
    }

    pub(super) fn get(&self, key: &str) -> Option<&[u8]> {
        self.stored.get(key).map(|(_, value)| &**value)
    }

    /// What follows `prefix` in each key that has it, with the key's revision and value.
    pub(super) fn under<'a>(
        &'a self,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, Revision, &'a [u8])> {
        let stored = self.stored.range(Arc::<str>::from(prefix)..);
        stored.map_while(move |(key, (revision, value))| {
            Some((key.strip_prefix(prefix)?, *revision, &**value))
        })
    }

    fn lasting(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.stored
            .iter()
            .filter(|(key, _)| is_lasting(key))
            .map(|(key, (_, value))| (&**key, &**value))
    }
}

fn is_lasting(key: &str) -> bool {
    ![PRESENT, CONTROLLER, SECRET, PUBLISHED].contains(&key.split('/').next().unwrap_or(key))
}

pub(super) fn decode<T: DeserializeOwned>(key: &str, mut bytes: &[u8]) -> Result<T, Fault> {
    FORMAT.decode(&mut bytes, format_args!("the metadata at {key:?}"))
}

fn value<T: DeserializeOwned>(event: &Event) -> Result<Option<T>, Fault> {
    event.value.as_deref().map(|bytes| decode(&event.key, bytes)).transpose()
}

fn assign<K: Ord + Clone, V: Clone>(map: &mut OrdMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
