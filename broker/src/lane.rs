//! A few threads for work that is too slow for a request's own, and that clients can ask for at will.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::{JoinError, spawn_blocking};

const MAX_THREADS: usize = 4;

#[derive(Debug)]
pub struct Lane(Arc<Semaphore>);

impl Default for Lane {
    /// It leaves at least half of the cores to requests.
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Semaphore::new((cores / 2).clamp(1, MAX_THREADS))))
    }
}

impl Lane {
    /// Waits for a turn. It fails only when the broker stops.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let turn = self.0.clone().acquire_owned().await;
        spawn_blocking(move || (work(), drop(turn)).0).await
    }
}
