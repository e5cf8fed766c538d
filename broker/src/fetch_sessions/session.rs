//! One session: what its client wants of each partition, and what it has been told.

use std::collections::{HashMap, HashSet};

use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

#[derive(Debug)]
pub struct Session {
    /// Whether its requests name topics by id.
    pub by_id: bool,
    /// In the order in which they are read.
    members: Vec<Member>,
}

#[derive(Debug)]
struct Member {
    /// One of the two is blank.
    topic: (TopicName, Uuid),
    wanted: FetchPartition,
    /// The log start, the last stable offset and the high watermark, if the client knows them.
    told: Option<[i64; 3]>,
    /// Whether the latest response had records for it.
    served: bool,
}

impl Session {
    pub fn new(by_id: bool) -> Self {
        Self { by_id, members: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.members.iter().map(|member| size_of::<Member>() + member.topic.0.len()).sum()
    }

    /// Takes in a request's changes. New partitions go last.
    pub fn update(&mut self, changed: &[FetchTopic], forgotten: &[ForgottenTopic]) {
        if !changed.is_empty() {
            self.change(changed);
        }
        let mut gone = HashSet::new();
        for ForgottenTopic { topic, topic_id, partitions, .. } in forgotten {
            gone.extend(partitions.iter().map(|&index| ((topic.clone(), *topic_id), index)));
        }
        if !gone.is_empty() {
            self.members.retain(|member| !gone.contains(&member.key()));
            self.members.shrink_to_fit();
        }
    }

    fn change(&mut self, changed: &[FetchTopic]) {
        let mut places: HashMap<_, _> = self.members.iter().map(Member::key).zip(0..).collect();
        for FetchTopic { topic, topic_id, partitions, .. } in changed {
            // Names and unknown fields are slices of the request, and would keep all of it alive.
            let topic = (TopicName(StrBytes::from_string(topic.to_string())), *topic_id);
            for wanted in partitions {
                let wanted = wanted.clone().with_unknown_tagged_fields(Default::default());
                let key = (topic.clone(), wanted.partition);
                let place = *places.entry(key).or_insert(self.members.len());
                match self.members.get_mut(place) {
                    Some(member) => member.wanted = wanted,
                    None => self.members.push(Member::new(topic.clone(), wanted)),
                }
            }
        }
    }

    /// Every partition, as a request without a session would name them.
    pub fn topics(&self) -> Vec<FetchTopic> {
        let topic = |run: &[Member]| {
            let (name, id) = run[0].topic.clone();
            let partitions = run.iter().map(|member| member.wanted.clone()).collect();
            FetchTopic::default().with_topic(name).with_topic_id(id).with_partitions(partitions)
        };
        self.members.chunk_by(|a, b| a.topic == b.topic).map(topic).collect()
    }

    /// Drops the answers that tell the client nothing. They are in the order of [`Self::topics`].
    pub fn keep_news(&mut self, topics: &mut Vec<FetchableTopicResponse>) {
        let mut members = self.members.iter_mut();
        topics.retain_mut(|topic| {
            topic.partitions.retain(|answer| members.next().is_none_or(|it| it.tell(answer)));
            !topic.partitions.is_empty()
        });
    }

    /// Sends those that were just served to the back, so that none starves when responses are full.
    pub fn rotate(&mut self) {
        self.members.sort_by_key(|member| member.served);
    }
}

impl Member {
    fn new(topic: (TopicName, Uuid), wanted: FetchPartition) -> Self {
        Self { topic, wanted, told: None, served: false }
    }

    fn key(&self) -> ((TopicName, Uuid), i32) {
        (self.topic.clone(), self.wanted.partition)
    }

    /// Returns whether `answer` is news. An error always is, and so is the answer after it.
    fn tell(&mut self, answer: &PartitionData) -> bool {
        let marks = [answer.log_start_offset, answer.last_stable_offset, answer.high_watermark];
        let is_sound = answer.error_code == 0 && answer.diverging_epoch.epoch < 0;
        let known = std::mem::replace(&mut self.told, is_sound.then_some(marks));
        self.served = answer.records.as_ref().is_some_and(|records| !records.is_empty());
        self.served || !is_sound || known != self.told
    }
}
