//! A lone broker's metadata store, in one redb file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, TableError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::store::{
    Event, MAX_BYTES, MAX_WRITES, MetadataStore, Outcome, Revision, StoreError, Update, Write,
};

/// Each key's revision and value. The empty key holds the store's own revision.
const KEYS: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("keys");
const REVISION_KEY: &str = "";
const CACHE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Embedded(Arc<Mutex<Inner>>);

#[derive(Debug)]
struct Inner {
    path: PathBuf,
    /// `None` after an error, since redb then refuses all work until it is opened again.
    database: Option<Database>,
    /// A transaction whose commit has not been seen to succeed, though it may have.
    unannounced: Option<Update>,
    watchers: Vec<UnboundedSender<Update>>,
}

impl Embedded {
    pub fn open(path: &Path) -> Result<Self, redb::Error> {
        let mut inner =
            Inner { path: path.into(), database: None, unannounced: None, watchers: Vec::new() };
        inner.with_database(|_, _| Ok(()))?;
        Ok(Self(Arc::new(Mutex::new(inner))))
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Inner, &Database) -> Result<T, redb::Error> + Send + 'static,
    ) -> Result<T, StoreError> {
        let inner = self.0.clone();
        let work = move || inner.lock().with_database(work).map_err(|error| error.to_string());
        let done = tokio::task::spawn_blocking(work).await;
        done.map_err(|error| error.to_string()).flatten().map_err(StoreError::Unavailable)
    }
}

#[async_trait]
impl MetadataStore for Embedded {
    async fn watch(&self) -> Result<UnboundedReceiver<Update>, StoreError> {
        self.run(|inner, database| {
            let (sender, receiver) = unbounded_channel();
            sender.send(everything(database)?).ok();
            inner.watchers.push(sender);
            Ok(receiver)
        })
        .await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Outcome, StoreError> {
        if writes.len() > MAX_WRITES || writes.iter().map(Write::size).sum::<usize>() > MAX_BYTES {
            return Err(StoreError::TooLarge);
        }
        self.run(|inner, database| inner.commit(database, writes)).await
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
        if let Some(update) = self.unannounced.take().filter(|update| update.revision == current) {
            self.watchers.retain(|watcher| watcher.send(update.clone()).is_ok());
        }
    }

    fn commit(&mut self, database: &Database, writes: Vec<Write>) -> Result<Outcome, redb::Error> {
        let transaction = database.begin_write()?;
        let mut table = transaction.open_table(KEYS)?;
        let revision_of = |key: &str| {
            table.get(key).map(|found| Revision(found.map_or(0, |stored| stored.value().0)))
        };
        let current = revision_of(REVISION_KEY)?;
        for write in &writes {
            if revision_of(&write.key)? != write.expected {
                return Ok(Outcome { applied: false, revision: current });
            }
        }

        let revision = Revision(current.0 + 1);
        table.insert(REVISION_KEY, (revision.0, &[][..]))?;
        for Write { key, value, .. } in &writes {
            match value {
                Some(value) => table.insert(key.as_str(), (revision.0, &value[..]))?,
                None => table.remove(key.as_str())?,
            };
        }
        drop(table);

        let events = writes
            .into_iter()
            .map(|Write { key, value, .. }| Event { key, revision, value })
            .collect();
        self.unannounced = Some(Update { revision, events });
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

    fn put(key: &str, expected: u64) -> Write {
        Write { key: key.into(), expected: Revision(expected), value: Some(key.into()) }
    }

    fn keys(update: Update) -> (u64, Vec<(String, u64)>) {
        (
            update.revision.0,
            update.events.into_iter().map(|event| (event.key, event.revision.0)).collect(),
        )
    }

    #[tokio::test]
    async fn a_transaction_applies_whole_or_not_at_all_and_outlasts_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let store = Embedded::open(&dir.path().join("store")).unwrap();
        let mut watch = store.watch().await.unwrap();

        assert!(store.commit(vec![put("a", 0), put("b", 0)]).await.unwrap().applied);
        assert!(!store.commit(vec![put("c", 0), put("a", 0)]).await.unwrap().applied);
        assert!(store.commit(vec![Write { value: None, ..put("b", 1) }]).await.unwrap().applied);
        let too_many = (0..=MAX_WRITES).map(|number| put(&number.to_string(), 0)).collect();
        assert!(matches!(store.commit(too_many).await, Err(StoreError::TooLarge)));

        assert_eq!(keys(watch.recv().await.unwrap()), (0, vec![]));
        assert_eq!(keys(watch.recv().await.unwrap()), (1, vec![("a".into(), 1), ("b".into(), 1)]));
        assert_eq!(keys(watch.recv().await.unwrap()), (2, vec![("b".into(), 2)]));

        drop(store);
        let reopened = Embedded::open(&dir.path().join("store")).unwrap();
        assert_eq!(
            keys(reopened.watch().await.unwrap().recv().await.unwrap()),
            (2, vec![("a".into(), 1)])
        );
    }

    #[tokio::test]
    async fn the_store_works_again_after_a_disk_error() {
        let dir = tempfile::tempdir().unwrap();
        let store = Embedded::open(&dir.path().join("store")).unwrap();
        let full = std::io::Error::from(std::io::ErrorKind::StorageFull);
        assert!(store.run(|_, _| Err::<(), _>(full.into())).await.is_err());
        assert!(store.0.lock().database.is_none());
        assert!(store.commit(vec![put("a", 0)]).await.unwrap().applied);
    }
}
