//! One worker's side of a share group, on one partition.

use std::ops::RangeInclusive;

use tierlog_protocol::share::{ShareFetchResponse, ShareTopic};

use crate::batch::read_all;
use crate::prelude::*;
use crate::time::{PATIENCE, poll};

/// In the order of their codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Gap,
    Accept,
    Release,
    Reject,
    Renew,
}

/// An offset, and the number of its delivery.
pub type Delivered = (i64, i16);

#[derive(Debug)]
pub struct Worker {
    pub client: Client,
    /// Its next fetch.
    pub next: ShareFetchRequest,
    pub partition: Partition,
    group: GroupId,
    id: String,
}

impl Group {
    /// A member that has been given `partition`, and has no session yet.
    pub fn worker(&self, partition: &Partition) -> Worker {
        let (mut client, id) = (self.client.another(), unique("w").to_string());
        let mut heartbeat = request::share_join(&self.id, &id, &partition.topic.name);
        wait_for("an assignment", || {
            let response = client.call(&heartbeat);
            heartbeat.member_epoch = response.member_epoch;
            response.assignment.is_some_and(|it| !it.topic_partitions.is_empty())
        });
        let next = request::share_fetch(&self.id, &id, partition);
        Worker { client, next, partition: partition.clone(), group: self.id.clone(), id }
    }

    /// Makes it a share group that begins at `offset`.
    #[track_caller]
    pub fn share_from(&mut self, partition: &Partition, offset: i64) {
        let seek = request::share_seek(&self.id, partition, offset);
        eventually(|| outcome(self.client.call(&seek).error_code), Ok(()));
    }

    pub fn set(&mut self, settings: Settings) -> Answer {
        outcome(
            only(self.client.call(&request::set_on_group(&self.id, settings)).responses).error_code,
        )
    }

    /// The first unfinished offset, and the lag.
    pub fn share_place(&mut self, partition: &Partition) -> Answer<(i64, i64)> {
        let group =
            only(self.client.call(&request::share_offsets(&self.id, Some(partition))).groups);
        outcome(group.error_code)?;
        let place = only(only(group.topics).partitions);
        Ok((place.start_offset, place.lag))
    }
}

impl Worker {
    /// The next request of its session, which the caller must send.
    pub fn fetch_request(&mut self) -> ShareFetchRequest {
        let request = self.next.clone();
        self.next.share_session_epoch += 1;
        request
    }

    pub fn acknowledge_request(&mut self, topics: Vec<ShareTopic>) -> ShareAcknowledgeRequest {
        let epoch = self.fetch_request().share_session_epoch;
        request::share_acknowledge((&self.group, &self.id), epoch, topics)
    }

    /// One fetch.
    pub fn fetch(&mut self) -> Answer<Vec<Delivered>> {
        let request = self.fetch_request();
        Self::delivered(self.client.call(&request))
    }

    /// Fetches until it is given something.
    #[track_caller]
    pub fn take(&mut self) -> Vec<Delivered> {
        poll(PATIENCE, || self.fetch().ok().filter(|it| !it.is_empty())).expect("a delivery")
    }

    pub fn answer(&mut self, offsets: RangeInclusive<i64>, verdict: Verdict) -> Answer {
        let acknowledged = (*offsets.start(), *offsets.end(), &[verdict as i8][..]);
        let mut request =
            self.acknowledge_request(request::share_topics(&self.partition, &[acknowledged]));
        request.is_renew_ack = verdict == Verdict::Renew;
        let response = self.client.call(&request);
        outcome(response.error_code)?;
        outcome(only(only(response.responses).partitions).error_code)
    }

    /// Has no session afterwards.
    pub fn reconnect(&mut self, client: Client) {
        (self.client, self.next.share_session_epoch) = (client, 0);
    }

    /// Closes its session, and leaves the group.
    pub fn leave(mut self) {
        self.client.call(&request::share_acknowledge((&self.group, &self.id), -1, vec![]));
        let leave = request::share_join(&self.group, &self.id, &self.partition.topic.name);
        eventually(
            || outcome(self.client.call(&leave.clone().with_member_epoch(-1)).error_code),
            Ok(()),
        );
    }

    /// It checks that the response has a batch for each offset.
    pub fn delivered(response: ShareFetchResponse) -> Answer<Vec<Delivered>> {
        outcome(response.error_code)?;
        let mut delivered = vec![];
        for partition in response.responses.into_iter().flat_map(|it| it.partitions) {
            outcome(partition.error_code).and(outcome(partition.acknowledge_error_code))?;
            let batches = read_all(partition.records);
            for it in partition.acquired_records {
                for offset in it.first_offset..=it.last_offset {
                    assert!(
                        batches
                            .iter()
                            .any(|it| (it.base_offset..it.end_offset()).contains(&offset))
                    );
                    delivered.push((offset, it.delivery_count));
                }
            }
        }
        Ok(delivered)
    }
}
