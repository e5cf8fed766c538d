//! The seam beneath all time.

use std::fmt::Debug;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tierlog_protocol::Moment;

pub trait Clock: Debug + Send + Sync {
    /// The time of day, which may step in either direction.
    fn wall(&self) -> Moment;

    /// The time since this clock was made, which never steps.
    fn uptime(&self) -> Duration;
}

#[derive(Debug)]
pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the system's time")]
    fn wall(&self) -> Moment {
        moment_of(SystemTime::now())
    }

    fn uptime(&self) -> Duration {
        self.0.elapsed()
    }
}

pub(crate) fn moment_of(time: SystemTime) -> Moment {
    Moment::ZERO + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// A clock that moves only when told to.
#[derive(Debug)]
pub struct TestClock(Mutex<(Moment, Duration)>);

impl TestClock {
    pub fn new(wall: Moment) -> Self {
        Self(Mutex::new((wall, Duration::ZERO)))
    }

    /// Lets time pass.
    pub fn advance(&self, span: Duration) {
        let mut time = self.0.lock();
        *time = (time.0 + span, time.1 + span);
    }

    /// Sets the time of day while no time passes, as an operator or NTP would.
    pub fn step_to(&self, wall: Moment) {
        self.0.lock().0 = wall;
    }
}

impl Clock for TestClock {
    fn wall(&self) -> Moment {
        self.0.lock().0
    }

    fn uptime(&self) -> Duration {
        self.0.lock().1
    }
}
