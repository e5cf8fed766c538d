//! A runtime in miniature: a clock, a log and some topics around one [`Groups`], and clients that
//! remember what they were told, as real ones do.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::BufMut;
use tierlog_protocol::{ErrorCode, Moment, TopicId};
use uuid::Uuid;

use crate::groups::*;
use crate::wire::Writer;
use crate::{Machine, Record, Text, Topic, Topics, Waiter};

pub const GROUP: &str = "g";
pub const WARM_UP: Duration = Duration::from_secs(3);
pub const SESSION: Duration = Duration::from_secs(10);
pub const REBALANCE: Duration = Duration::from_secs(60);
pub const SWEEP: Duration = Duration::from_secs(600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);
pub const RETENTION: Duration = DAY.saturating_mul(7);
pub const INSTANT: Duration = Duration::from_millis(1);

pub type Outcome = Result<(), ErrorCode>;

pub struct Stage {
    pub groups: Groups,
    pub config: GroupConfig,
    pub topics: Catalog,
    pub log: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub now: Moment,
    random: fastrand::Rng,
}

#[derive(Clone, Default)]
pub struct Catalog(pub BTreeMap<&'static str, Topic>);

impl Topics for Catalog {
    fn find(&self, name: &str) -> Option<Topic> {
        self.0.get(name).copied()
    }

    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.0.keys().copied())
    }
}

#[derive(Clone, Debug)]
pub struct Client {
    pub group: &'static str,
    pub name: &'static str,
    pub id: String,
    pub generation: i32,
    pub instance: Option<&'static str>,
    pub protocol_type: &'static str,
    pub protocols: Vec<&'static str>,
    pub metadata: Vec<u8>,
    pub session: Duration,
    pub rebalance: Duration,
    pub join_version: i16,
}

/// A consumer of `orders` that has not joined. It speaks JoinGroup v3, which needs no invitation.
pub fn client(name: &'static str) -> Client {
    Client {
        group: GROUP,
        name,
        id: String::new(),
        generation: -1,
        instance: None,
        protocol_type: "consumer",
        protocols: vec!["range"],
        metadata: subscription(&["orders"]),
        session: SESSION,
        rebalance: REBALANCE,
        join_version: 3,
    }
}

pub fn static_client(name: &'static str) -> Client {
    Client { instance: Some(name), join_version: 9, ..client(name) }
}

pub fn subscription(topics: &[&str]) -> Vec<u8> {
    let mut out = vec![0, 3];
    out.put_count(topics.len());
    topics.iter().for_each(|topic| out.put_text(&Text::clipped(topic)));
    out.put_i32(-1);
    out
}

pub fn at(topic: &str, partition: i32, offset: i64) -> PartitionCommit<'_> {
    PartitionCommit { topic, partition, offset, leader_epoch: None, metadata: "" }
}

impl Client {
    pub fn caller(&self) -> Caller<'_> {
        Caller { member: &self.id, instance: self.instance }
    }

    /// Reads a successful JoinGroup answer, and takes on the id and generation in it.
    #[track_caller]
    pub fn learn(&mut self, join: Call<JoinOutcome>) -> Joined {
        let Ok(JoinOutcome::Joined(joined)) = join.answer() else { panic!("did not join") };
        (self.id, self.generation) = (joined.member.to_string(), joined.generation);
        joined
    }

    #[track_caller]
    pub fn accept_invitation(&mut self, join: Call<JoinOutcome>) {
        let Ok(JoinOutcome::Invited(id)) = join.answer() else { panic!("was not invited") };
        self.id = id.to_string();
    }

    pub fn commit_request<'a>(&'a self, partitions: &[PartitionCommit<'a>]) -> CommitRequest<'a> {
        CommitRequest {
            group: self.group,
            caller: self.caller(),
            generation: self.generation,
            knows_member_epochs: true,
            retention: None,
            partitions: partitions.to_vec(),
        }
    }

    pub fn sync_request<'a>(&'a self, assignments: &[(&'a Client, &'a str)]) -> SyncRequest<'a> {
        SyncRequest {
            group: self.group,
            caller: self.caller(),
            generation: self.generation,
            protocol_type: None,
            protocol: None,
            assignments: assignments.iter().map(|(to, part)| (&*to.id, part.as_bytes())).collect(),
        }
    }
}

/// A request that may be parked.
pub struct Call<T>(mpsc::Receiver<Result<T, ErrorCode>>);

impl<T> Call<T> {
    pub fn poll(&self) -> Option<Result<T, ErrorCode>> {
        self.0.try_recv().ok()
    }

    pub fn is_parked(&self) -> bool {
        matches!(self.0.try_recv(), Err(mpsc::TryRecvError::Empty))
    }

    #[track_caller]
    pub fn answer(self) -> Result<T, ErrorCode> {
        self.poll().expect("the request has no answer")
    }
}

impl Call<Synced> {
    #[track_caller]
    pub fn assignment(self) -> String {
        String::from_utf8(self.answer().unwrap().assignment.to_vec()).unwrap()
    }
}

impl Stage {
    /// Kafka's default settings, and the topics `orders` and `payments` of four partitions each.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut GroupConfig)) -> Self {
        let mut config = GroupConfig {
            max_groups: 1000,
            session_timeouts: Duration::from_secs(6)..=Duration::from_secs(1800),
            initial_rebalance_delay: WARM_UP,
            max_size: usize::MAX,
            max_offset_metadata: 4096,
            offsets_retention: RETENTION,
            retention_check_interval: SWEEP,
            consumer: ConsumerConfig {
                session_timeout: SESSION,
                heartbeat_interval: SESSION / 10,
                max_size: usize::MAX,
                assignors: vec![Assignor::Uniform, Assignor::Range],
                upgrades: true,
                downgrades: true,
            },
            share: ShareConfig {
                session_timeout: SESSION,
                heartbeat_interval: SESSION / 10,
                max_size: 3,
            },
        };
        adjust(&mut config);
        let mut stage = Self {
            groups: Groups::new(config.clone(), 0),
            config,
            topics: Catalog::default(),
            log: Vec::new(),
            now: Moment::from_millis(1_800_000_000_000),
            random: fastrand::Rng::with_seed(0),
        };
        stage.create_topic("orders");
        stage.create_topic("payments");
        stage.restart();
        stage
    }

    /// Replaces any topic of that name, without telling the coordinator.
    pub fn create_topic(&mut self, name: &'static str) {
        let id = TopicId(Uuid::from_u128(self.random.u128(..)));
        self.topics.0.insert(name, Topic { id, partitions: 4 });
    }

    pub fn step<T>(&mut self, act: impl FnOnce(&mut Groups, &mut Step) -> T) -> T {
        let mut step = Step::new(self.now, Arc::new(self.topics.clone()));
        let outcome = act(&mut self.groups, &mut step);
        let effects = step.finish();
        for record in effects.records {
            self.log.push((record.key(), record.value()));
            self.groups.apply(record);
        }
        effects.replies.into_iter().for_each(crate::Reply::send);
        outcome
    }

    /// A new machine that has read the log and not yet resumed.
    pub fn replay(&mut self) -> Groups {
        let mut groups = Groups::new(self.config.clone(), self.random.u64(..));
        for (key, value) in &self.log {
            groups.apply(GroupRecord::decode(key, value.as_deref()).unwrap());
        }
        groups
    }

    /// Keeps the last record of each key, unless it is a tombstone.
    pub fn compact(&mut self) {
        let mut seen = HashSet::new();
        self.log.reverse();
        self.log.retain(|(key, value)| seen.insert(key.clone()) && value.is_some());
        self.log.reverse();
    }

    pub fn restart(&mut self) {
        self.groups = self.replay();
        self.step(Groups::resume);
    }

    /// Lets time pass, waking the machine only when it asked to be woken.
    pub fn wait(&mut self, span: Duration) {
        let until = self.now + span;
        while let Some(deadline) = self.groups.next_deadline().filter(|&due| due <= until) {
            self.now = self.now.max(deadline);
            self.step(Groups::expire);
        }
        self.now = until;
    }

    /// Lets time pass while `clients` heartbeat.
    pub fn wait_alive(&mut self, span: Duration, clients: &[&Client]) {
        let until = self.now + span;
        let interval = clients.iter().map(|client| client.session / 2).min().unwrap();
        while self.now < until {
            clients.iter().for_each(|client| _ = self.heartbeat(client));
            self.wait(interval.min(until.since(self.now)));
        }
    }

    fn call<T: Send + 'static>(
        &mut self,
        act: impl FnOnce(&mut Groups, &mut Step, Waiter<T>) -> Outcome,
    ) -> Call<T> {
        let (sender, receiver) = mpsc::channel();
        let refusal = sender.clone();
        let waiter = Waiter::new(move |answer| _ = sender.send(answer));
        if let Err(error) = self.step(|groups, step| act(groups, step, waiter)) {
            refusal.send(Err(error)).unwrap();
        }
        Call(receiver)
    }

    pub fn join(&mut self, client: &Client) -> Call<JoinOutcome> {
        let request = JoinRequest {
            group: client.group,
            caller: client.caller(),
            client_id: client.name,
            client_host: "/127.0.0.1",
            session_timeout: client.session,
            rebalance_timeout: client.rebalance,
            protocol_type: client.protocol_type,
            protocols: client.protocols.iter().map(|&name| (name, &*client.metadata)).collect(),
            accepts_invitation: client.join_version >= 4,
            can_skip_assignment: client.join_version >= 9,
        };
        self.call(|groups, step, waiter| groups.join(step, &request, waiter))
    }

    pub fn sync(&mut self, client: &Client, assignments: &[(&Client, &str)]) -> Call<Synced> {
        self.send_sync(&client.sync_request(assignments))
    }

    pub fn send_sync(&mut self, request: &SyncRequest) -> Call<Synced> {
        self.call(|groups, step, waiter| groups.sync(step, request, waiter))
    }

    pub fn heartbeat(&mut self, it: &Client) -> Outcome {
        self.step(|groups, step| groups.heartbeat(step, it.group, it.caller(), it.generation))
    }

    pub fn leave(&mut self, client: &Client) -> Outcome {
        self.step(|groups, step| groups.leave(step, client.group, &[client.caller()]))?[0]
    }

    pub fn commit(&mut self, client: &Client, commit: PartitionCommit) -> Outcome {
        self.send_commit(&client.commit_request(&[commit]))[0]
    }

    pub fn send_commit(&mut self, request: &CommitRequest) -> Vec<Outcome> {
        self.step(|groups, step| groups.commit(step, request))
    }

    pub fn committed(&mut self, topic: &str, partition: i32) -> Option<Committed> {
        self.step(|groups, step| groups.offsets(step, GROUP).get(topic, partition).cloned())
    }

    pub fn offset(&mut self, topic: &str, partition: i32) -> Option<i64> {
        self.committed(topic, partition).map(|committed| committed.offset)
    }

    /// `None` if the group does not exist.
    pub fn state(&self) -> Option<GroupState> {
        self.groups.groups.get(GROUP).map(Group::state)
    }

    /// The members' client ids, sorted.
    pub fn members(&self) -> Vec<String> {
        let members = self.groups.describe(GROUP).unwrap().members;
        members.iter().map(|member| member.client_id.to_string()).collect()
    }

    /// Takes an empty group as far as CompletingRebalance. The first client leads.
    pub fn gather<const N: usize>(&mut self, mut clients: [Client; N]) -> [Client; N] {
        let joins = clients.each_ref().map(|client| self.join(client));
        self.wait(if N == 1 { WARM_UP } else { WARM_UP * 2 });
        clients.iter_mut().zip(joins).for_each(|(client, join)| _ = client.learn(join));
        clients
    }

    /// Takes an empty group as far as Stable. Each client is assigned its own name.
    pub fn settle<const N: usize>(&mut self, clients: [Client; N]) -> [Client; N] {
        let clients = self.gather(clients);
        let assignments = clients.each_ref().map(|client| (client, client.name));
        for client in &clients {
            assert_eq!(self.sync(client, &assignments).assignment(), client.name);
        }
        clients
    }
}
