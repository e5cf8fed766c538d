//! One turn of a machine: what it may know of the world, and the effects that it asks for.

use std::sync::Arc;

use tierlog_protocol::{ErrorCode, Moment};

use crate::{Topic, Topics};

/// A machine's only window on the world, for the length of one request or timer.
pub struct Step<R> {
    now: Moment,
    topics: Arc<dyn Topics>,
    effects: Effects<R>,
}

/// What the runtime must do after a step: first the records, then the replies.
#[must_use]
pub struct Effects<R> {
    pub records: Vec<R>,
    pub replies: Vec<Reply>,
}

impl<R> Step<R> {
    pub fn new(now: Moment, topics: Arc<dyn Topics>) -> Self {
        Self { now, topics, effects: Effects { records: Vec::new(), replies: Vec::new() } }
    }

    pub fn finish(self) -> Effects<R> {
        self.effects
    }

    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn topic(&self, name: &str) -> Option<Topic> {
        self.topics.find(name)
    }

    /// The same allocation for as long as the metadata is unchanged.
    pub fn topics(&self) -> &Arc<dyn Topics> {
        &self.topics
    }

    /// Asks for `record` to be stored. The machine sees it in `apply`, after this step.
    pub fn write(&mut self, record: R) {
        self.effects.records.push(record);
    }

    pub fn reply<T: Send + 'static>(&mut self, to: Waiter<T>, answer: Result<T, ErrorCode>) {
        self.effects.replies.push(Reply(Box::new(move || (to.0)(answer))));
    }
}

/// A request that a machine may keep, to answer in a later step.
///
/// Answering consumes it, so nobody is answered twice. Discarding a machine drops its waiters,
/// which is how their callers learn that the coordinator has moved.
pub struct Waiter<T>(Box<dyn FnOnce(Result<T, ErrorCode>) + Send>);

impl<T> Waiter<T> {
    pub fn new(deliver: impl FnOnce(Result<T, ErrorCode>) + Send + 'static) -> Self {
        Self(Box::new(deliver))
    }
}

/// An answer that is addressed to a [`Waiter`] but not yet sent.
pub struct Reply(Box<dyn FnOnce() + Send>);

impl Reply {
    pub fn send(self) {
        (self.0)();
    }
}
