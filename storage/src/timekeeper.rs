//! The time that metering and retention trust.
//!
//! It never runs backwards. It also stands still while the clock is implausibly far ahead, since
//! following that would bill for time that never passed and delete data that has not expired.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tierlog_protocol::Moment;

use crate::Clock;

const MAX_STEP: Duration = Duration::from_hours(1);
const MAX_DOWNTIME: Duration = Duration::from_hours(35 * 24);

#[derive(Debug)]
pub struct Timekeeper {
    clock: Arc<dyn Clock>,
    /// What the wall clock read at an uptime of zero, as seen at start.
    booted: Moment,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    now: Moment,
    /// The latest wall time at an uptime of zero that is believed.
    believed_boot: Moment,
    paused: bool,
}

impl Timekeeper {
    /// `last_run` is the latest time that an earlier run stored.
    pub fn new(clock: Arc<dyn Clock>, last_run: Option<Moment>) -> Self {
        let (wall, uptime) = (clock.wall(), clock.uptime());
        let now = last_run.unwrap_or(wall);
        let believed_boot = wall.clamp(now, now + (MAX_DOWNTIME - MAX_STEP)) - uptime;
        let state = Mutex::new(State { now, believed_boot, paused: false });
        Self { clock, booted: wall - uptime, state }
    }

    pub fn now(&self) -> Moment {
        self.now_and_wall().0
    }

    /// [`Self::now`] and [`Self::wall`], for the price of the first.
    pub fn now_and_wall(&self) -> (Moment, Moment) {
        let wall = self.clock.wall();
        let boot = wall - self.clock.uptime();
        let mut state = self.state.lock();
        let paused = boot > state.believed_boot + MAX_STEP;
        if paused && !state.paused {
            tracing::error!(
                ahead = ?wall.since(state.now),
                "the clock jumped forward, so metering and retention are paused: \
                 correct the clock, or run `tierlog clock confirm` if it is right"
            );
        }
        state.paused = paused;
        if !paused {
            state.believed_boot = state.believed_boot.max(boot);
            state.now = state.now.max(wall);
        }
        (state.now, wall)
    }

    pub fn is_paused(&self) -> bool {
        self.now();
        self.state.lock().paused
    }

    /// Takes the operator's word that the clock is right.
    pub fn confirm(&self) {
        let boot = self.clock.wall() - self.clock.uptime();
        let mut state = self.state.lock();
        state.believed_boot = state.believed_boot.max(boot);
    }

    /// The clock as it is, for comparing with clients' timestamps.
    pub fn wall(&self) -> Moment {
        self.clock.wall()
    }

    /// A time that ignores steps and never pauses, for sessions and other timeouts.
    pub fn steady(&self) -> Moment {
        self.booted + self.clock.uptime()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TestClock;

    fn hour(hours: u64) -> Moment {
        Moment::ZERO + Duration::from_hours(hours)
    }

    fn started(at: u64, last_run: Option<u64>) -> (Arc<TestClock>, Timekeeper) {
        let clock = Arc::new(TestClock::new(hour(at)));
        (clock.clone(), Timekeeper::new(clock, last_run.map(hour)))
    }

    #[test]
    fn time_waits_for_a_clock_that_stepped_back() {
        let (clock, time) = started(10, None);
        clock.step_to(hour(5));
        assert_eq!((time.now(), time.is_paused()), (hour(10), false));
        clock.step_to(hour(11));
        assert_eq!((time.now(), time.is_paused()), (hour(11), false));
    }

    #[test]
    fn a_forward_step_pauses_time_until_it_is_corrected_or_confirmed() {
        let (clock, time) = started(10, None);
        clock.step_to(hour(12));
        assert_eq!((time.now(), time.is_paused(), time.steady()), (hour(10), true, hour(10)));
        clock.step_to(hour(10));
        clock.advance(Duration::from_hours(100));
        assert_eq!((time.now(), time.is_paused()), (hour(110), false));

        clock.step_to(hour(9000));
        assert_eq!(time.now(), hour(110));
        time.confirm();
        assert_eq!((time.now(), time.is_paused()), (hour(9000), false));
    }

    #[test]
    fn downtime_is_believed_up_to_35_days() {
        for (start, now) in [(3, 10), (10 + 840, 10 + 840), (10 + 841, 10)] {
            assert_eq!(started(start, Some(10)).1.now(), hour(now), "started at hour {start}");
        }
    }
}
