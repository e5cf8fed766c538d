//! Repeats a call to the bucket for a caller that cannot.
//!
//! A running broker needs none of this: its tasks and its clients try again. But a restore is
//! thousands of calls, any of which would otherwise send it back to its beginning.

use std::time::Duration;

use object_store::Error;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::explain::is_past_the_end;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// For how long a call is repeated. At first, not at all.
#[derive(Debug, Default)]
pub struct Patience(Mutex<Duration>);

impl Patience {
    pub fn set(&self, patience: Duration) {
        *self.0.lock() = patience;
    }

    /// A refusal, a conflict or an absence is an answer, and so is not repeated.
    pub async fn insist<T, F>(&self, call: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (give_up, mut pause) = (Instant::now() + *self.0.lock(), FIRST_PAUSE);
        loop {
            match call().await {
                Err(error @ Error::Generic { .. })
                    if Instant::now() < give_up && !is_past_the_end(&error) => {}
                outcome => return outcome,
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
