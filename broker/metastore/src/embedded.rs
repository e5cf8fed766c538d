//! A lone broker's store, in one redb file.
//!
//! Leased keys are kept only in memory: whoever held their lease ends with the process.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, TableError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::{
    Event, Lease, MetadataStore, Outcome, Revision, StoreError, Transaction, Update, Write,
};

/// Each key's revision and value. The empty key holds the store's own revision.
const KEYS: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("keys");
const REVISION_KEY: &str = "";
const CACHE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Embedded(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    inner: Mutex<Inner>,
    /// What renews each lease. It is apart, so that a renewal does not wait for a sync.
    leases: Mutex<HashMap<Lease, watch::Sender<()>>>,
    last_lease: Mutex<i64>,
}

#[derive(Debug, Default)]
struct Inner {
    path: PathBuf,
    /// `None` after an error, since redb then refuses all work until it is opened again.
    database: Option<Database>,
    /// A transaction whose commit has not been seen to succeed, though it may have.
    unannounced: Option<(Update, Option<Lease>)>,
    leased: BTreeMap<String, (Lease, Event)>,
    watchers: Vec<UnboundedSender<Update>>,
}

impl Embedded {
    pub fn open(path: &Path) -> Result<Self, redb::Error> {
        let mut inner = Inner { path: path.into(), ..Inner::default() };
        inner.with_database(|_, _| Ok(()))?;
        let (leases, last_lease) = Default::default();
        Ok(Self(Arc::new(Shared { inner: Mutex::new(inner), leases, last_lease })))
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Inner, &Database) -> Result<T, redb::Error> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.0.clone();
        let work = move || shared.inner.lock().with_database(work).map_err(|it| it.to_string());
        let done = tokio::task::spawn_blocking(work).await;
        done.map_err(|error| error.to_string()).flatten().map_err(StoreError::Unavailable)
    }

    async fn expire(
        shared: Weak<Shared>,
        lease: Lease,
        term: Duration,
        mut renewals: watch::Receiver<()>,
    ) {
        while let Ok(Ok(())) = timeout(term, renewals.changed()).await {}
        while let Some(store) = shared.upgrade().map(Self)
            && store.revoke(lease).await.is_err()
        {
            drop(store);
            tokio::time::sleep(term).await;
        }
    }
}

#[async_trait]
impl MetadataStore for Embedded {
    async fn watch(&self) -> Result<UnboundedReceiver<Update>, StoreError> {
        self.run(|inner, database| {
            let ((sender, receiver), mut update) = (unbounded_channel(), everything(database)?);
            update.events.extend(inner.leased.values().map(|(_, event)| event.clone()));
            sender.send(update).ok();
            inner.watchers.push(sender);
            Ok(receiver)
        })
        .await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome, StoreError> {
        transaction.require_within_limits()?;
        let shared = self.0.clone();
        let committed = self.run(move |inner, database| {
            let has_ended = |lease| !shared.leases.lock().contains_key(&lease);
            if transaction.lease.is_some_and(has_ended) {
                return Ok(Err(StoreError::LeaseEnded));
            }
            inner.commit(database, transaction).map(Ok)
        });
        committed.await?
    }

    async fn revision(&self) -> Result<Revision, StoreError> {
        self.run(|_, database| match database.begin_read()?.open_table(KEYS) {
            Err(TableError::TableDoesNotExist(_)) => Ok(Revision::default()),
            table => Ok(Revision(table?.get(REVISION_KEY)?.map_or(0, |it| it.value().0))),
        })
        .await
    }

    /// It keeps no history.
    async fn compact(&self, _: Revision) -> Result<(), StoreError> {
        Ok(())
    }

    async fn grant(&self, term: Duration) -> Result<Lease, StoreError> {
        let (mut last, (renewer, renewals)) = (self.0.last_lease.lock(), watch::channel(()));
        *last += 1;
        self.0.leases.lock().insert(Lease(*last), renewer);
        tokio::spawn(Self::expire(Arc::downgrade(&self.0), Lease(*last), term, renewals));
        Ok(Lease(*last))
    }

    async fn renew(&self, lease: Lease) -> Result<(), StoreError> {
        self.0
            .leases
            .lock()
            .get(&lease)
            .and_then(|it| it.send(()).ok())
            .ok_or(StoreError::LeaseEnded)
    }

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError> {
        self.0.leases.lock().remove(&lease);
        self.run(move |inner, database| {
            let own = inner.leased.values().filter(|(owner, _)| *owner == lease);
            let delete =
                |it: &Event| Write { key: it.key.clone(), expected: it.revision, value: None };
            let writes = Vec::from_iter(own.map(|(_, event)| delete(event)));
            if writes.is_empty() { Ok(()) } else { inner.commit(database, writes.into()).map(drop) }
        })
        .await
    }
}

impl Inner {
    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &Database) -> Result<T, redb::Error>,
    ) -> Result<T, redb::Error> {
        let database = match self.database.take() {
            Some(database) => database,
            None => Database::builder().set_cache_size(CACHE_BYTES).create(&self.path)?,
        };
        if self.unannounced.is_some() {
            self.announce(everything(&database)?.revision);
        }
        let result = work(self, &database)?;
        self.database = Some(database);
        Ok(result)
    }

    /// Tells the watchers of the last transaction, if the store's revision shows that it applied.
    fn announce(&mut self, current: Revision) {
        let Some((update, lease)) =
            self.unannounced.take().filter(|(it, _)| it.revision == current)
        else {
            return;
        };
        for event in &update.events {
            match lease.filter(|_| event.value.is_some()) {
                Some(lease) => self.leased.insert(event.key.clone(), (lease, event.clone())),
                None => self.leased.remove(&event.key),
            };
        }
        self.watchers.retain(|watcher| watcher.send(update.clone()).is_ok());
    }

    fn commit(&mut self, database: &Database, change: Transaction) -> Result<Outcome, redb::Error> {
        let transaction = database.begin_write()?;
        let mut table = transaction.open_table(KEYS)?;
        let revision_of = |key: &str| match self.leased.get(key) {
            Some((_, event)) => Ok(event.revision),
            None => table.get(key).map(|found| Revision(found.map_or(0, |it| it.value().0))),
        };
        let current = revision_of(REVISION_KEY)?;
        for (key, expected) in change.conditions() {
            if revision_of(key)? != expected {
                return Ok(Outcome { applied: false, revision: current });
            }
        }

        let (revision, mut events) = (Revision(current.0 + 1), Vec::new());
        table.insert(REVISION_KEY, (revision.0, &[][..]))?;
        for Write { key, value, expected } in change.writes {
            match value.as_ref().filter(|_| change.lease.is_none()) {
                Some(value) => table.insert(key.as_str(), (revision.0, &value[..]))?,
                None => table.remove(key.as_str())?,
            };
            let is_news = value.is_some() || expected != Revision::default();
            events.extend(is_news.then_some(Event { key, revision, value }));
        }
        drop(table);

        self.unannounced = Some((Update { revision, events }, change.lease));
        transaction.commit()?;
        self.announce(revision);
        Ok(Outcome { applied: true, revision })
    }
}

fn everything(database: &Database) -> Result<Update, redb::Error> {
    let mut update = Update { revision: Revision::default(), events: Vec::new() };
    let table = match database.begin_read()?.open_table(KEYS) {
        Err(TableError::TableDoesNotExist(_)) => return Ok(update),
        table => table?,
    };
    for entry in table.iter()? {
        let (key, stored) = entry?;
        let (revision, value) = (Revision(stored.value().0), Some(stored.value().1.to_vec()));
        match key.value() {
            REVISION_KEY => update.revision = revision,
            key => update.events.push(Event { key: key.to_owned(), revision, value }),
        }
    }
    Ok(update)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_store_works_again_after_a_disk_error() {
        let dir = tempfile::tempdir().unwrap();
        let store = Embedded::open(&dir.path().join("store")).unwrap();
        let full = std::io::Error::from(std::io::ErrorKind::StorageFull);
        assert!(store.run(|_, _| Err::<(), _>(full.into())).await.is_err());
        assert!(store.0.inner.lock().database.is_none());
        let write = Write { key: "a".into(), expected: Revision(0), value: Some(Vec::new()) };
        assert!(store.commit(vec![write].into()).await.unwrap().applied);
    }
}
