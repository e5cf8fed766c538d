//! Empties a place that was made for one throwaway broker.

use std::io::ErrorKind;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{Error, ObjectStore, ObjectStoreExt};
use tokio::time::{sleep, timeout};

use super::explain::{failed, fault};
use super::{BucketUrl, Environment};
use crate::fault::{Fault, blocking};

const DEADLINE: Duration = Duration::from_secs(20);
/// A PUT that was given up on may land a little later.
const STRAGGLERS: Duration = Duration::from_millis(200);
const MAX_ROUNDS: usize = 5;
const PARALLEL_DELETES: usize = 16;

impl BucketUrl {
    /// Deletes everything here, and asks for no marker. Call once the broker has stopped.
    pub async fn erase(&self, env: &Environment) -> Result<(), Fault> {
        let place = self.to_string();
        if let Self::Folder(path) = self.clone() {
            return blocking(move || match std::fs::remove_dir_all(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            })
            .await;
        }
        let store = self.connect(env).map_err(|error| fault("delete", &place, error))?;
        for _ in 0..MAX_ROUNDS {
            sleep(STRAGGLERS).await;
            if delete_all(&*store).await.map_err(|error| failed("delete", &place, &error))? == 0 {
                return Ok(());
            }
        }
        Err(fault("delete", &place, "objects keep appearing"))
    }
}

/// Returns how many objects there were.
async fn delete_all(store: &dyn ObjectStore) -> Result<usize, Error> {
    let (mut listing, mut keys) = (store.list(None), Vec::new());
    while let Some(object) = in_time(listing.try_next()).await? {
        keys.push(object.location);
    }
    let deletes: Vec<_> = keys.iter().map(|key| in_time(store.delete(key))).collect();
    let mut outcomes = stream::iter(deletes).buffer_unordered(PARALLEL_DELETES);
    while let Some(outcome) = outcomes.next().await {
        if !matches!(outcome, Err(Error::NotFound { .. })) {
            outcome?;
        }
    }
    Ok(keys.len())
}

async fn in_time<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let source = || format!("no answer in {DEADLINE:?}").into();
    timeout(DEADLINE, call)
        .await
        .map_err(|_| Error::Generic { store: "bucket", source: source() })?
}
