//! Logins that were refused. Anyone can cause one, so only so many a minute are kept.

use std::time::Duration;

use serde_json::json;
use tierlog_access::sasl::Refused;
use tierlog_protocol::Moment;

use super::{Actor, Event};

const MAX_IN_WINDOW: usize = 60;
const WINDOW: Duration = Duration::from_mins(1);
/// While the topic cannot be written.
const MAX_WAITING: usize = 1000;

#[derive(Debug, Default)]
pub struct Refusals {
    window_end: Option<Moment>,
    kept: usize,
    left_out: u64,
    waiting: Vec<Event>,
}

impl Refusals {
    /// Returns whether it is kept.
    pub fn note(&mut self, now: Moment, who: &Actor, mechanism: &str, refused: &Refused) -> bool {
        self.turn_window(now);
        self.window_end.get_or_insert(now + WINDOW);
        if self.kept >= MAX_IN_WINDOW || self.waiting.len() >= MAX_WAITING {
            self.left_out += 1;
            return false;
        }
        let Refused { user, reason } = refused;
        let details = json!({ "user": user, "mechanism": mechanism, "reason": reason });
        self.waiting.push(Event::new(now, Some(who), ("login.refused", "login".into(), details)));
        self.kept += 1;
        true
    }

    pub fn take(&mut self, now: Moment) -> Vec<Event> {
        self.turn_window(now);
        std::mem::take(&mut self.waiting)
    }

    fn turn_window(&mut self, now: Moment) {
        let Some(end) = self.window_end.take_if(|end| *end <= now) else { return };
        self.kept = 0;
        if self.left_out > 0 && self.waiting.len() <= MAX_WAITING {
            let details = json!({ "count": std::mem::take(&mut self.left_out) });
            self.waiting.push(Event::new(
                end,
                None,
                ("login.refusals_omitted", "login".into(), details),
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_sixty_events_a_minute_and_a_count_of_the_rest() {
        let (mut refusals, start) = (Refusals::default(), Moment::ZERO);
        for millis in 0..1000 {
            let now = start + Duration::from_millis(millis);
            refusals.note(now, &Actor::broker(), "PLAIN", &Refused::MALFORMED);
        }
        assert_eq!(refusals.take(start + WINDOW / 2).len(), 60);
        assert_eq!(refusals.take(start + WINDOW)[0].data["count"], 940);
        assert!(refusals.note(start + WINDOW, &Actor::broker(), "PLAIN", &Refused::MALFORMED));
    }
}
