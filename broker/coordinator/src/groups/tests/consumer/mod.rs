//! The consumer protocol, and the migration to and from it.

mod formats;
mod membership;
mod migration;
mod mob;
mod offsets;
mod subscriptions;

use tierlog_protocol::ErrorCode;

use super::stage::{Outcome, *};
use crate::groups::*;

/// A client of the consumer protocol. It takes up, and lets go, as soon as it is told.
#[derive(Clone, Debug)]
struct Reader {
    id: String,
    instance: Option<&'static str>,
    epoch: i32,
    topics: Vec<&'static str>,
    pattern: &'static str,
    assignor: Option<&'static str>,
    owned: Partitions,
}

/// A reader of `orders` that has not joined.
fn reader(id: &str) -> Reader {
    Reader {
        id: id.into(),
        instance: None,
        epoch: 0,
        topics: vec!["orders"],
        pattern: "",
        assignor: None,
        owned: Partitions::new(),
    }
}

impl Reader {
    fn request(&self) -> HeartbeatRequest<'_> {
        HeartbeatRequest {
            rebalance_timeout: Some(REBALANCE),
            topics: Some(self.topics.clone()),
            pattern: Some(self.pattern),
            assignor: self.assignor,
            owned: Some(self.owned.clone()),
            ..self.bare_request()
        }
    }

    /// A heartbeat that says nothing has changed.
    fn bare_request(&self) -> HeartbeatRequest<'_> {
        let caller = Caller { member: &self.id, instance: self.instance };
        HeartbeatRequest { group: GROUP, caller, epoch: self.epoch, ..Default::default() }
    }

    fn indexes(&self) -> Vec<u32> {
        self.owned.iter().map(|partition| partition.index).collect()
    }

    fn committer(&self) -> Client {
        Client { id: self.id.clone(), generation: self.epoch, ..client("") }
    }
}

impl Stage {
    fn send_beat(&mut self, request: &HeartbeatRequest) -> Result<Standing, ErrorCode> {
        self.step(|groups, step| groups.consumer_heartbeat(step, request)).map_err(|it| it.code)
    }

    fn beat(&mut self, reader: &mut Reader) -> Outcome {
        let standing = self.send_beat(&reader.request())?;
        (reader.epoch, reader.owned) = (standing.epoch, standing.assignment.unwrap_or_default());
        Ok(())
    }

    fn quit(&mut self, reader: &Reader, epoch: i32) -> Outcome {
        self.send_beat(&HeartbeatRequest { epoch, ..reader.bare_request() }).map(drop)
    }

    /// Four rounds: to join, to hear of a loss, to confirm it, and to take over.
    #[track_caller]
    fn converge<const N: usize>(&mut self, mut readers: [Reader; N]) -> [Reader; N] {
        for _ in 0..4 {
            readers.iter_mut().for_each(|reader| self.beat(reader).unwrap());
        }
        assert_eq!(self.state(), Some(GroupState::Stable));
        readers
    }

    fn consumers(&self) -> ConsumerDescription {
        self.groups.describe_consumers(GROUP).unwrap()
    }
}
