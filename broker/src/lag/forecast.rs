//! Whether a backlog drains, and when, or else when retention overtakes it.

use std::time::Duration;

use super::Trend;
use super::pace::Rates;

/// Rates that differ by less than this are taken to be equal.
const NOISE: f64 = 0.05;
/// A commit that left less than this fraction of a window behind was up to date.
const PROMPT_PART: u32 = 60;

/// The partitions of one member, which can turn from one to another but help no other member.
#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub lag: u64,
    pub behind: Duration,
    /// How long the oldest record had waited at the last commit.
    pub behind_at_commit: Duration,
    pub has_reader: bool,
    pub is_overtaken: bool,
    pub rates: Option<Rates>,
    /// Until retention takes the oldest record.
    pub headroom: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast {
    pub trend: Trend,
    pub drain: Option<Duration>,
    pub loss_in: Option<Duration>,
}

impl Backlog {
    pub fn forecast(self, window: Duration) -> Forecast {
        let well = |trend| Forecast { trend, drain: Some(Duration::ZERO), loss_in: None };
        if self.lag == 0 {
            return well(Trend::CaughtUp);
        } else if self.keeps_up(window) {
            return well(Trend::KeepingUp);
        }
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).ok();
        let (trend, drain, loss_in) = match self.rates {
            None => (Trend::Measuring, None, None),
            Some(Rates { consumption: 0.0, .. }) => (Trend::Stalled, None, self.headroom),
            Some(Rates { arrival, consumption, .. }) if arrival < consumption => {
                (Trend::Draining, seconds(self.lag as f64 / (consumption - arrival)), None)
            }
            // Retention advances as fast as records arrive, and the group gains back its share.
            Some(Rates { arrival, consumption, .. }) => {
                let closing = 1.0 - consumption / arrival;
                let loss_in = self.headroom.and_then(|it| seconds(it.as_secs_f64() / closing));
                (Trend::FallingBehind, None, loss_in)
            }
        };
        Forecast { trend, drain, loss_in }
    }

    fn keeps_up(self, window: Duration) -> bool {
        // How long the next commit may take. Without a member, there may never be one.
        let patience = if self.has_reader { window / 2 } else { window / 6 };
        let is_level = |it: Rates| {
            it.consumption > 0.0 && (it.arrival - it.consumption).abs() <= it.arrival * NOISE
        };
        let is_prompt = self.behind_at_commit <= window / PROMPT_PART
            && self.headroom.is_none_or(|it| patience < it);
        !self.is_overtaken
            && self.behind <= patience
            && (is_prompt || self.rates.is_some_and(is_level))
    }

    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self {
            lag: self.lag + other.lag,
            behind: self.behind.max(other.behind),
            behind_at_commit: self.behind_at_commit.max(other.behind_at_commit),
            has_reader: self.has_reader || other.has_reader,
            is_overtaken: self.is_overtaken || other.is_overtaken,
            rates: [self.rates, other.rates].into_iter().sum(),
            headroom: self.headroom.into_iter().chain(other.headroom).min(),
        }
    }
}

impl Forecast {
    pub const NOTHING_TO_READ: Self =
        Self { trend: Trend::CaughtUp, drain: Some(Duration::ZERO), loss_in: None };

    /// A group is done when its last member is, and loses data when its first does.
    #[must_use]
    pub fn worse(self, other: Self) -> Self {
        Self {
            trend: self.trend.max(other.trend),
            drain: self.drain.zip(other.drain).map(|(one, other)| one.max(other)),
            loss_in: self.loss_in.into_iter().chain(other.loss_in).min(),
        }
    }
}
