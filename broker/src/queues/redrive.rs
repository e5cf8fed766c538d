//! Gives dead letters back to their group.
//!
//! A record that its topic still has is revived where it is, so no other group sees it twice. The
//! revival and the place in the dead-letter topic are saved together, a page at a time, so a redrive
//! can stop anywhere and go on later. Only a record that retention has taken is written again, from
//! the letter's copy.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_coordinator::queues::{Letters, Progress};
use tierlog_protocol::{ErrorCode, Offset, PartitionId};
use tierlog_storage::Isolation;
use tokio::time::Instant;

use super::letter::Sender;
use super::{Queue, gauge};
use crate::api::Local;
use crate::audit::{self, Actor, Audit};
use crate::broker::Broker;
use crate::partitions::Hosted;
use crate::peers::Question;
use crate::records::{self, NewRecord, Position, Reader, Reading, find_offsets};
use crate::refusal::Refusal;

const PAGE_LETTERS: usize = 1000;
/// A call begins no further page after this.
const TURN: Duration = Duration::from_secs(2);

/// Where a partition of a dead-letter topic ended when a redrive began.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    pub topic: Arc<str>,
    pub partition: u32,
    pub offset: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Redriven {
    /// Records that wait for a worker again, at their old offsets.
    pub revived: u64,
    /// Records that had left their topic, and were written to it again from their letters.
    pub republished: u64,
    /// Letters that have left their own topic, or that have no copy of a record which has left its.
    pub lost: u64,
    pub discarded: u64,
    /// If there is more to do, call again with this.
    pub until: Option<Vec<Mark>>,
    /// Whether that is because workers must first finish some of what was revived.
    pub is_waiting: bool,
}

impl Redriven {
    pub fn add(&mut self, more: &Self) {
        self.revived += more.revived;
        self.republished += more.republished;
        self.lost += more.lost;
        self.discarded += more.discarded;
    }
}

/// Calls for one group take turns. Otherwise both would republish a page before either had saved.
#[derive(Debug, Default)]
pub struct Turns(Mutex<HashMap<Arc<str>, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    fn of(&self, group: &Arc<str>) -> Arc<tokio::sync::Mutex<()>> {
        let mut groups = self.0.lock();
        groups.retain(|_, it| it.strong_count() > 0);
        let turns = groups.get(group).and_then(Weak::upgrade).unwrap_or_default();
        groups.insert(group.clone(), Arc::downgrade(&turns));
        turns
    }
}

/// One call of a redrive.
pub struct Redrive<'a> {
    pub client: &'a Local,
    pub actor: &'a Actor,
    pub group: Arc<str>,
    /// Forget the letters, and give nothing back.
    pub discards: bool,
}

impl Redrive<'_> {
    /// Letters from `until` on are left alone, so that a record which fails again cannot keep it going.
    /// `admit` is asked for each topic that has letters.
    pub async fn run(
        &self,
        until: Option<Vec<Mark>>,
        admit: impl Fn(&str) -> Result<bool, Refusal>,
    ) -> Result<Redriven, Refusal> {
        let broker = &*self.client.broker;
        let turns = broker.queues.redrives.of(&self.group);
        let (_turn, began) = (turns.lock().await, Instant::now());
        let (catalog, mut work) = (broker.partitions.catalog(), Vec::new());
        for (id, level) in gauge(broker, &self.group, Vec::new()).await? {
            let Ok(source) = catalog.by_id(id.topic) else { continue };
            if !level.letters.is_empty() && admit(&source.topic.name)? {
                let log = level.log.ok_or(ErrorCode::LeaderNotAvailable)?;
                work.extend(level.letters.into_iter().filter_map(|letters| {
                    let target = catalog.by_id(letters.partition.topic).ok()?.topic.name.clone();
                    Some(Pile { source, index: id.index, kept_from: log.start, target, letters })
                }));
            }
        }
        let until = until.unwrap_or_else(|| marks(&work));
        let (mut done, mut is_cut_short) = (Redriven::default(), false);
        for mut pile in work {
            let is_its = |it: &&Mark| {
                (&it.topic, it.partition) == (&pile.target, pile.letters.partition.index)
            };
            let end = until.iter().find(is_its).and_then(|it| Offset::new(it.offset));
            pile.letters.offsets.end = pile.letters.offsets.end.min(end.unwrap_or_default());
            while !pile.letters.offsets.is_empty() && !is_cut_short {
                if !self.page(&mut pile, &mut done).await? {
                    done.is_waiting = true;
                    break;
                }
                is_cut_short = began.elapsed() > TURN;
            }
        }
        Ok(Redriven { until: (is_cut_short || done.is_waiting).then_some(until), ..done })
    }

    /// Returns `false` if the queue has no room now.
    async fn page(&self, pile: &mut Pile<'_>, done: &mut Redriven) -> Result<bool, Refusal> {
        let (broker, topic) = (&*self.client.broker, &pile.source.topic);
        let sender = Sender { group: &self.group, topic: &topic.name, partition: pile.index };
        let leader = broker.leader_of(&topic.name, pile.index.cast_signed())?;
        let id = PartitionId { topic: topic.id, index: pile.index };
        let revive =
            |read, sources| Revive { group: self.group.clone(), partition: id, read, sources };
        let nothing = pile.letters.offsets.start..pile.letters.offsets.start;
        let probe = Letters { offsets: nothing, count: 0, ..pile.letters };
        if !self.discards && !broker.ask(leader, revive(probe.clone(), Vec::new())).await?.has_room
        {
            return Ok(false);
        }

        let (letters, end) = match self.discards {
            true => (Vec::new(), pile.letters.offsets.end),
            false => self.read(pile).await?,
        };
        let own = letters.into_iter().filter_map(|it| Some((sender.source_of(&it)?, it)));
        let mut gone = BTreeMap::from_iter(own);
        let sources = Vec::from_iter(gone.split_off(&pile.kept_from).into_keys());
        let (revived, count) = (sources.len() as u64, (sources.len() + gone.len()) as u64);
        let copies = Vec::from_iter(gone.into_values().filter_map(|it| sender.copy_in(it)));
        self.republish(pile, &copies).await?;

        let read = Letters { offsets: probe.offsets.start..end, count, ..probe };
        let missing = broker.ask(leader, revive(read, sources)).await?.missing;
        pile.letters.offsets.start = end;
        let republished = copies.len() as u64;
        let (lost, discarded) =
            if self.discards { (0, missing) } else { (missing + count - revived - republished, 0) };
        done.add(&Redriven { revived, republished, lost, discarded, ..Redriven::default() });
        if count + missing > 0 {
            let details = json!({
                "group": self.group, "partition": pile.index, "dead_letter_topic": pile.target,
                "revived": revived, "republished": republished, "lost": lost, "discarded": discarded,
            });
            let event =
                audit::happening(broker, "queue.redriven", topic, Some(self.actor), details);
            Audit::append(broker, &[event]).await?;
        }
        Ok(true)
    }

    async fn republish(&self, pile: &Pile<'_>, copies: &[NewRecord]) -> Result<(), Refusal> {
        let refuse = |code, flaw: &dyn Display| {
            let (Pile { target, letters, .. }, topic) = (pile, &pile.source.topic.name);
            let (index, offset) = (letters.partition.index, letters.offsets.start);
            let letters = format!("the letters in {target}-{index} from offset {offset} on");
            Refusal::new(code, format!("{letters} cannot be written back to {topic}: {flaw}"))
        };
        let written = records::write(self.client, pile.source, copies).await;
        let error = written.map_err(|it| refuse(it.code, &it))?.into_iter().find_map(|it| it.error);
        error.map_or(Ok(()), |it| Err(refuse(ErrorCode::RequestTimedOut, &it)))
    }

    /// The next page of the dead-letter topic, and the offset after it.
    async fn read(&self, pile: &Pile<'_>) -> Result<(Vec<records::Record>, Offset), Refusal> {
        let (wanted, index) = (&pile.letters.offsets, pile.letters.partition.index);
        let (isolation, from) = (Isolation::Uncommitted, Position::Offset(wanted.start));
        let found =
            find_offsets(self.client, &pile.target, &[index], Position::Start, isolation).await?;
        let log = &found.get(&index).ok_or(ErrorCode::LeaderNotAvailable)?.log;
        if wanted.end <= log.start || log.end <= wanted.start {
            return Ok((Vec::new(), wanted.end));
        }
        let (topic, partitions) = (pile.target.to_string(), Some([index].into()));
        let reading =
            Reading { topic, partitions, from, after: None, isolation, limit: PAGE_LETTERS };
        let mut page =
            Reader::open(self.client.clone(), reading).await?.next(Duration::ZERO).await?;
        let next =
            records::Cursor::parse(&page.cursor).and_then(|it| it.offsets.get(&index).copied());
        let slow = || Refusal::new(ErrorCode::RequestTimedOut, "the letters were not read in time");
        let next = next.filter(|next| wanted.start < *next).ok_or_else(slow)?;
        page.records.retain(|it| it.offset < wanted.end.get());
        Ok((page.records, next.min(wanted.end)))
    }
}

/// One queue's letters in one partition of a dead-letter topic.
struct Pile<'a> {
    source: &'a Hosted,
    index: u32,
    /// The start of the queue's log.
    kept_from: Offset,
    target: Arc<str>,
    letters: Letters,
}

fn marks(piles: &[Pile<'_>]) -> Vec<Mark> {
    let mut ends = BTreeMap::<_, Offset>::new();
    for Pile { target, letters, .. } in piles {
        let end = ends.entry((target.clone(), letters.partition.index)).or_default();
        *end = letters.offsets.end.max(*end);
    }
    let mark =
        |((topic, partition), end): (_, Offset)| Mark { topic, partition, offset: end.get() };
    ends.into_iter().map(mark).collect()
}

/// For the leader of `partition`. See [`Progress::redrive`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Revive {
    group: Arc<str>,
    partition: PartitionId,
    read: Letters,
    sources: Vec<Offset>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Revived {
    missing: u64,
    has_room: bool,
}

impl Question for Revive {
    const NAME: &str = "revive";
    const PATIENCE: Duration = Duration::from_secs(25);
    type Answer = Revived;

    async fn answer(self, broker: &Broker) -> Result<Revived, Refusal> {
        let queue =
            broker.queues.open(&self.group, broker.partitions.catalog().led(self.partition)?);
        queue.saved(1).await?;
        let redrive = |progress: &mut Progress| {
            let taken = "another redrive of the group is under way";
            let missing = progress.redrive(&self.read, &self.sources);
            let missing = missing.ok_or(Refusal::new(ErrorCode::ConcurrentTransactions, taken))?;
            Ok::<_, Refusal>(Revived { missing, has_room: progress.has_room_to_redrive() })
        };
        let (revived, revision) = queue.change(redrive).ok_or(Queue::MOVED)??;
        queue.saved(revision).await.map(|()| revived)
    }
}
