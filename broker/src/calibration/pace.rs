//! The script's time, as it really passes.

use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tierlog_cost::script::Script;
use tierlog_protocol::Moment;
use tokio_util::sync::CancellationToken;

/// The longest that a sleeper takes to notice the stop.
const NAP: Duration = Duration::from_millis(50);
/// Time for the clients to connect before the first batch is due.
const HEAD_START: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct Pace {
    /// When the broker's upkeep first ran, and the script's time then.
    began: Instant,
    first: Moment,
    stop: CancellationToken,
    behind: Mutex<Duration>,
}

impl Pace {
    /// Call as soon as the broker has started.
    pub fn new(stop: CancellationToken) -> Self {
        Self { began: Instant::now(), first: Moment::ZERO, stop, behind: Mutex::default() }
    }

    /// One by which `script` starts soon, and the upkeep ticks when the simulator's does.
    pub fn starting_on_a_tick(&self, script: &Script) -> Self {
        let latest = script.timeline.start - (self.began.elapsed() + HEAD_START);
        let first = latest.floor(script.settings.tier_interval);
        Self { began: self.began, first, stop: self.stop.child_token(), behind: Mutex::default() }
    }

    pub fn now(&self) -> Moment {
        self.first + self.began.elapsed()
    }

    /// Returns false, and early, if the play has stopped.
    pub fn wait_until(&self, at: Moment) -> bool {
        let deadline = self.began + at.since(self.first);
        while !self.has_stopped() {
            match deadline.checked_duration_since(Instant::now()) {
                Some(rest) => thread::sleep(rest.min(NAP)),
                None => return true,
            }
        }
        false
    }

    pub fn pause(&self, span: Duration) -> bool {
        self.wait_until(self.now() + span)
    }

    /// Notes that what was due at `due` has now been done.
    pub fn note_done(&self, due: Moment) {
        let (delay, mut behind) = (self.now().since(due), self.behind.lock());
        *behind = delay.max(*behind);
    }

    pub fn behind(&self) -> Duration {
        *self.behind.lock()
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn has_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }
}
