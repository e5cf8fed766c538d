//! A value that changes over time, and whose past never does.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use crate::text::time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Version<T> {
    /// The start of a period.
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub from: Moment,
    /// When it was recorded.
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub made: Moment,
    pub value: T,
}

/// In order of `from`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Timeline<T>(Vec<Version<T>>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Timeline<T> {
    pub fn at(&self, moment: Moment) -> Option<&T> {
        self.0[..self.0.partition_point(|it| it.from <= moment)].last().map(|it| &it.value)
    }

    pub fn versions(&self) -> &[Version<T>] {
        &self.0
    }

    /// The versions that take effect after `moment`.
    pub(super) fn after(&self, moment: Moment) -> &[Version<T>] {
        &self.0[self.0.partition_point(|it| it.from <= moment)..]
    }

    /// With `version` in place of any that takes effect at the same time.
    #[must_use]
    pub(super) fn with(&self, version: Version<T>) -> Self {
        let mut versions: Vec<_> =
            self.0.iter().filter(|it| it.from != version.from).cloned().collect();
        versions.insert(versions.partition_point(|it| it.from < version.from), version);
        Self(versions)
    }

    /// Only its last `count` versions.
    #[must_use]
    pub(super) fn last(mut self, count: usize) -> Self {
        self.0.drain(..self.0.len().saturating_sub(count));
        self
    }

    /// Returns whether there was any.
    pub(super) fn forget_from_after(&mut self, moment: Moment) -> bool {
        self.0.extract_if(.., |version| moment < version.from).count() > 0
    }

    pub(super) fn forget_made_after(&mut self, moment: Moment) {
        self.0.retain(|version| version.made <= moment);
    }
}
