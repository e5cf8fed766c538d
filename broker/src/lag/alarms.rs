//! When a group's standing is worth an event.

use std::time::Duration;

use serde_json::{Value, json};
use tierlog_settings::LagLimits;

use super::{GroupSummary, Trend};

/// Each alarm is raised once, and cleared only well short of its limit, so that it cannot flap.
#[derive(Debug, Default)]
pub struct Alarms {
    pub is_over: bool,
    pub is_near_loss: bool,
}

impl Alarms {
    /// Returns each event's type and data.
    pub fn check(&mut self, it: &GroupSummary, limits: LagLimits) -> Vec<(&'static str, Value)> {
        let millis = |limit: Option<Duration>| limit.map(|it| it.as_millis() as u64);
        let (max_records, max_ms) = (limits.max_records, millis(limits.max_age));
        let is_over = |share| {
            max_records.is_some_and(|max| it.lag > max / share)
                || max_ms.is_some_and(|max| it.behind_ms > max / share)
        };
        let is_within = |left: Option<u64>, times: u64| {
            let warning = millis(limits.loss_warning);
            left.zip(warning).is_some_and(|(left, warning)| left < warning.saturating_mul(times))
        };

        let mut kinds = Vec::new();
        let was_over = self.is_over;
        self.is_over = is_over(if was_over { 2 } else { 1 });
        match (was_over, self.is_over) {
            (false, true) => kinds.push("group.backlog_exceeded"),
            (true, false) => kinds.push("group.backlog_cleared"),
            _ => {}
        }
        if self.is_near_loss {
            self.is_near_loss = match it.trend {
                Trend::Measuring => true,
                _ => is_within(it.loss_in_ms, 2),
            };
        } else if is_within(it.loss_in_ms, 1) {
            self.is_near_loss = true;
            kinds.push("group.loss_near");
        }
        let data = || {
            json!({
                "group": it.group,
                "lag": it.lag,
                "behind_ms": it.behind_ms,
                "growth_per_second": it.growth_per_second,
                "loss_in_ms": it.loss_in_ms,
                "max_records": max_records,
                "max_ms": max_ms,
            })
        };
        kinds.into_iter().map(|kind| (kind, data())).collect()
    }
}
