//! Writes once to every partition, following leaders as they move.
//!
//! A write may wait for as long as a dead replica counts as in sync. So each request has a thread
//! and a connection of its own, and holds up no partition outside it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use super::cluster::{Guide, Placement};
use super::connection::Connection;
use super::fleet::check_interrupt;
use super::produce::{batches_per_request, request};
use super::{Batch, Topic};

/// Between requests for metadata: the default `retry.backoff.ms` of Kafka's producer.
const BACKOFF: Duration = Duration::from_millis(100);

/// A write that a partition acknowledged.
#[derive(Clone, Copy, Debug)]
pub struct Accepted {
    pub at: Instant,
    pub offset: i64,
}

/// Tries until each partition has acknowledged `batch`, and returns those writes in the order of
/// the partitions. It asks `guides` the way in turn. A partition may store the batch more than once.
pub fn sweep(
    topic: &Topic,
    batch: &Batch,
    guides: &[SocketAddr],
    patience: Duration,
) -> Result<Vec<Accepted>> {
    let (deadline, mut guides) = (Instant::now() + patience, guides.iter().cycle());
    let (answer, answers) = mpsc::channel();
    let mut progress = Progress::new(topic.partitions());
    while progress.missing() > 0 {
        check_interrupt()?;
        if deadline < Instant::now() {
            let gave_up =
                format!("{} partitions took no write in {patience:?}", progress.missing());
            return Err(progress.last_error.context(gave_up));
        }
        if !progress.unsent.is_empty() {
            let guide = *guides.next().context("there is no broker to ask")?;
            let placements = Guide::new(guide).and_then(|mut it| it.placements(topic.name()));
            for (leader, partitions) in progress.route(placements) {
                for part in partitions.chunks(batches_per_request(batch)) {
                    let (request, part) = (request(topic, batch, part), part.to_vec());
                    let answer = answer.clone();
                    thread::spawn(move || _ = answer.send((part, call(leader, &request))));
                }
            }
        }
        thread::sleep(BACKOFF);
        answers
            .try_iter()
            .try_for_each(|(partitions, answer)| progress.take(partitions, answer))?;
    }
    Ok(progress.accepted.into_values().collect())
}

fn call(leader: SocketAddr, request: &ProduceRequest) -> Result<(ProduceResponse, Instant)> {
    Ok((Connection::open(leader)?.call(request)?, Instant::now()))
}

/// Each partition is unsent, in flight or accepted.
struct Progress {
    partitions: usize,
    unsent: BTreeSet<i32>,
    accepted: BTreeMap<i32, Accepted>,
    last_error: anyhow::Error,
}

impl Progress {
    fn new(partitions: i32) -> Self {
        let unsent = BTreeSet::from_iter(0..partitions);
        let last_error = anyhow!("no leader, or no answer from it");
        Self { partitions: unsent.len(), unsent, accepted: BTreeMap::new(), last_error }
    }

    fn missing(&self) -> usize {
        self.partitions - self.accepted.len()
    }

    /// The unsent partitions of each leader, which now count as in flight.
    fn route(&mut self, placements: Result<Vec<Placement>>) -> BTreeMap<SocketAddr, Vec<i32>> {
        let placements = placements.map_err(|error| self.last_error = error).unwrap_or_default();
        let mut routes = BTreeMap::<_, Vec<_>>::new();
        for Placement { partition, leader, .. } in placements {
            if let Some(leader) = leader.filter(|_| self.unsent.remove(&partition)) {
                routes.entry(leader).or_default().push(partition);
            }
        }
        routes
    }

    /// Fails at an error that Kafka's producer would not retry.
    fn take(&mut self, sent: Vec<i32>, answer: Result<(ProduceResponse, Instant)>) -> Result<()> {
        self.unsent.extend(sent);
        let Ok((response, at)) = answer.map_err(|error| self.last_error = error) else {
            return Ok(());
        };
        for it in response.responses.iter().flat_map(|topic| &topic.partition_responses) {
            match it.error_code.err() {
                None if self.unsent.remove(&it.index) => {
                    self.accepted.insert(it.index, Accepted { at, offset: it.base_offset });
                }
                None => return Err(anyhow!("partition {} answered unasked", it.index)),
                Some(error) if error.is_retriable() => self.last_error = error.into(),
                Some(error) => {
                    return Err(error).context(format!("partition {} refused a write", it.index));
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::ResponseError::{NotLeaderOrFollower, UnknownServerError};
    use kafka_protocol::messages::produce_response::{
        PartitionProduceResponse, TopicProduceResponse,
    };

    use super::*;

    fn sent(progress: &mut Progress, led: [bool; 3]) -> Vec<i32> {
        let placements = (0..).zip(led).map(|(partition, is_led)| Placement {
            partition,
            leader: is_led.then(|| ([127, 0, 0, 1], 1).into()),
            in_sync_replicas: 2,
        });
        progress.route(Ok(placements.collect())).into_values().flatten().collect()
    }

    fn answer(codes: &[(i32, i16)]) -> Result<(ProduceResponse, Instant)> {
        let partitions = codes.iter().map(|&(index, code)| {
            PartitionProduceResponse::default().with_index(index).with_error_code(code)
        });
        let topic = TopicProduceResponse::default().with_partition_responses(partitions.collect());
        Ok((ProduceResponse::default().with_responses(vec![topic]), Instant::now()))
    }

    #[test]
    fn a_partition_is_sent_again_only_after_a_failure_that_may_pass() {
        let mut progress = Progress::new(3);
        assert_eq!(sent(&mut progress, [true, true, false]), [0, 1]);
        assert_eq!(sent(&mut progress, [true; 3]), [2]);
        progress.take(vec![0, 1], answer(&[(0, 0), (1, NotLeaderOrFollower.code())])).unwrap();
        progress.take(vec![2], Err(anyhow!("connection refused"))).unwrap();
        assert_eq!((sent(&mut progress, [true; 3]), progress.missing()), (vec![1, 2], 2));
        assert!(progress.take(vec![1], answer(&[(1, UnknownServerError.code())])).is_err());
    }
}
