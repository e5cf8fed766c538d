//! The wall clock, and waiting for a condition.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take before a test gives up. Generous, because it only bounds a failure.
pub const PATIENCE: Duration = Duration::from_secs(30);

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Milliseconds since the Unix epoch.
#[expect(clippy::disallowed_methods, reason = "a real broker runs on the real clock")]
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Polls until `probe` yields a value, or gives up after `limit`.
pub fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        let found = probe();
        if found.is_some() || deadline < Instant::now() {
            return found;
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Waits until `condition` holds.
#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(PATIENCE, || condition().then_some(())).is_some(), "gave up waiting for {what}");
}

/// Waits until the wall clock reads `moment_ms`, for tests whose subject is the passing of time.
pub fn wait_until(moment_ms: i64) {
    wait_for("the clock", || moment_ms <= now_ms());
}

/// Waits until `probe` returns `expected`.
#[track_caller]
pub fn eventually<T: Debug + PartialEq<U>, U: Debug>(mut probe: impl FnMut() -> T, expected: U) {
    if poll(PATIENCE, || (probe() == expected).then_some(())).is_none() {
        assert_eq!(probe(), expected, "gave up waiting");
    }
}
