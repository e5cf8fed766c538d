//! What is asked of a group's membership, answered by whichever protocol the group uses.

use tierlog_protocol::Moment;

use super::classic::TopicsInUse;
use super::{Group, GroupRecord, GroupState, Step};

impl Group {
    pub(super) fn state(&self) -> GroupState {
        self.consumer.as_ref().map_or_else(|| self.classic.state(), |it| it.state())
    }

    pub(super) fn size(&self) -> usize {
        self.consumer.as_ref().map_or_else(|| self.classic.size(), |it| it.size())
    }

    /// Whether nobody is here, and nobody is expected.
    pub(super) fn is_deserted(&self) -> bool {
        self.size() == 0 && self.classic.is_deserted()
    }

    pub(super) fn empty_since(&self) -> Option<Moment> {
        self.consumer.as_ref().map_or_else(|| self.classic.empty_since(), |it| it.empty_since())
    }

    /// `None` if the members are not consumers.
    pub(super) fn topics_in_use(&self) -> Option<TopicsInUse<'_>> {
        match &self.consumer {
            Some(consumer) => Some(consumer.topics_in_use()),
            None => self.classic.topics_in_use(),
        }
    }

    /// Writes the tombstones that end the group, once those of its offsets are written.
    pub(super) fn erase(&self, step: &mut Step) {
        match &self.consumer {
            Some(consumer) => consumer.erase(step),
            None => step.write(GroupRecord::Group(self.classic.id().clone(), None)),
        }
    }
}
