//! Deadlines by name, with the earliest at hand.

use std::collections::{BTreeMap, BTreeSet};

use tierlog_protocol::Moment;

use crate::Text;

/// At most one deadline for each name. Every operation is logarithmic.
#[derive(Debug, Default)]
pub struct Timetable {
    by_name: BTreeMap<Text, Moment>,
    by_time: BTreeSet<(Moment, Text)>,
}

impl Timetable {
    pub fn set(&mut self, name: &Text, deadline: Moment) {
        if let Some(old) = self.by_name.insert(name.clone(), deadline) {
            self.by_time.remove(&(old, name.clone()));
        }
        self.by_time.insert((deadline, name.clone()));
    }

    /// Returns the entry, if there was one.
    pub fn cancel(&mut self, name: &str) -> Option<(Text, Moment)> {
        let (name, deadline) = self.by_name.remove_entry(name)?;
        self.by_time.remove(&(deadline, name.clone()));
        Some((name, deadline))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn earliest(&self) -> Option<Moment> {
        self.by_time.first().map(|&(deadline, _)| deadline)
    }

    /// Removes and returns the names whose time has come, earliest first.
    #[must_use]
    pub fn take_due(&mut self, now: Moment) -> Vec<Text> {
        let mut due = Vec::new();
        while self.earliest().is_some_and(|deadline| deadline <= now)
            && let Some((_, name)) = self.by_time.pop_first()
        {
            self.by_name.remove(&name);
            due.push(name);
        }
        due
    }
}
