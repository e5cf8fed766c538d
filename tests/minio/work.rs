//! The kinds of work that change the bucket, the requests that each takes, and what each must leave.

use tierlog_tests::proxy::Request;
use tierlog_tests::proxy::{Kind::*, Trap};

use super::*;

/// A request's kind, and a part of its key.
pub type Step = (Kind, &'static str);

const SEGMENT: &str = "/segments/";
const MANIFEST: &str = "/manifests/";
const METADATA: &str = "/metadata/";
const CONFIRM: Step = (Get, "/owner/");
const MERGED_SEGMENTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Upload,
    Merge,
    Expiry,
    TopicDeletion,
}

impl Work {
    pub const ALL: [Self; 4] = [Self::Upload, Self::Merge, Self::Expiry, Self::TopicDeletion];

    /// In order. Where there are several of a kind, the first stands for them.
    pub fn steps(self) -> &'static [Step] {
        match self {
            Self::Upload => &[(Put, SEGMENT), (Put, MANIFEST), CONFIRM, (Delete, MANIFEST)],
            Self::Merge => {
                &[(Get, SEGMENT), (Put, SEGMENT), (Put, MANIFEST), CONFIRM, (Delete, SEGMENT)]
            }
            Self::Expiry => &[(Put, MANIFEST), CONFIRM, (Delete, SEGMENT)],
            Self::TopicDeletion => &[
                (Put, METADATA),
                (List, METADATA),
                (Delete, METADATA),
                (List, "/topics/"),
                CONFIRM,
                (Delete, SEGMENT),
            ],
        }
    }

    /// A new partition on which this work is about to begin.
    pub fn prepare(self, bucket: &Bucket, broker: &Broker) -> Scene {
        let mut client = broker.connect();
        let unmerged = ("tier.merge.enable", "false");
        let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE, unmerged]);
        let sealed = if self == Self::Merge { MERGED_SEGMENTS } else { 3 };
        let stored = append_segments(&mut client, &partition, sealed + 1);
        eventually(|| local_start(&mut client, &partition), sealed as i64);
        let scene = Scene { work: self, partition, stored };
        eventually(|| scene.objects(bucket), (sealed, 1));
        scene
    }
}

#[derive(Debug)]
pub struct Scene {
    work: Work,
    partition: Partition,
    /// What has been acknowledged, and not deleted since.
    stored: Vec<Batch>,
}

impl Scene {
    /// Holds the request of the work's `step`.
    pub fn trap(&self, bucket: &Bucket, step: usize, moment: Moment) -> Trap {
        let (mut steps, topic) = (&self.work.steps()[..=step], self.partition.topic.printed_id());
        bucket.proxy.trap(moment, move |request: &Request| {
            let is_ours = request.key.contains(&topic) || !request.key.contains("/topics/");
            if is_ours && request.is(steps[0].0, steps[0].1) {
                steps = &steps[1..];
            }
            steps.is_empty()
        })
    }

    pub fn begin(&mut self, broker: &Broker) {
        let (mut client, partition) = (broker.connect(), &self.partition);
        match self.work {
            Work::Upload => self.stored.extend(append_segments(&mut client, partition, 1)),
            Work::Merge => {
                let topic = &partition.topic;
                client.alter_setting(topic, request::SET, "tier.merge.enable", "true").unwrap();
            }
            Work::Expiry => {
                // It reads the bucket, to find where the new start lies.
                eventually(|| client.trim(partition, 2), Ok(2));
                self.stored.drain(..2);
            }
            Work::TopicDeletion => client.delete_topic(&partition.topic.name).unwrap(),
        }
    }

    /// A consumer finds all that was acknowledged, and nothing else.
    #[track_caller]
    pub fn assert_intact(&self, broker: &Broker) {
        let mut client = broker.connect();
        if self.work == Work::TopicDeletion {
            let topic = client.describe_topic(&self.partition.topic.name);
            assert_eq!(topic.err(), Some(UnknownTopicOrPartition));
        } else {
            assert_replays(&mut client, &self.partition, &self.stored);
        }
    }

    /// Whether the bucket holds just what the finished work needs.
    pub fn is_done(&self, bucket: &Bucket, broker: &Broker) -> bool {
        let last = self.stored.last().unwrap().base_offset;
        let is_evicted = || local_start(&mut broker.connect(), &self.partition) == last;
        match self.work {
            Work::Upload => is_evicted() && self.objects(bucket) == (4, 1),
            Work::Merge | Work::Expiry => self.objects(bucket) == (1, 1),
            Work::TopicDeletion => self.objects(bucket) == (0, 0),
        }
    }

    pub fn sweep(&self, broker: &Broker) {
        if self.work != Work::TopicDeletion {
            tier(broker, &format!("sweep --topic {}", self.partition.topic.name.as_str())).unwrap();
        }
    }

    /// How many objects hold segments, and how many others there are.
    fn objects(&self, bucket: &Bucket) -> (usize, usize) {
        let objects = bucket.list(&folder(&self.partition));
        let segments = objects.keys().filter(|key| key.contains(SEGMENT)).count();
        (segments, objects.len() - segments)
    }
}

/// Shows that the bucket alone, with no help from `broker`'s disk or caches, holds every scene.
pub fn assert_restorable(bucket: &Bucket, mut broker: Broker, scenes: &[Scene]) {
    tier(&broker, "flush").unwrap();
    tier(&broker, "verify").unwrap();
    broker.kill();
    let restored = bucket.restored_broker(&[]);
    scenes.iter().for_each(|scene| scene.assert_intact(&restored));
}
