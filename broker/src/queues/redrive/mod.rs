//! Gives dead letters back to their group.
//!
//! A record that its topic still has is revived where it is, so no other group sees it twice. The
//! revival and the place in the dead-letter topic are saved together, a page at a time, so a redrive
//! can stop anywhere and go on later. Only a record that retention has taken is written again, from
//! the letter's copy.

mod pile;
mod revive;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_coordinator::queues::Letters;
use tierlog_protocol::{ErrorCode, PartitionId};
use tokio::time::Instant;

use self::pile::{Page, Pile};
pub use self::revive::Revive;
use super::gauge;
use super::letter::Sender;
use crate::api::Local;
use crate::audit::{self, Actor, Audit};
use crate::records::{self, NewRecord, Record};
use crate::refusal::Refusal;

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
        let (catalog, mut piles) = (broker.partitions.catalog(), Vec::new());
        for (id, level) in gauge(broker, &self.group, Vec::new()).await? {
            let Ok(source) = catalog.by_id(id.topic) else { continue };
            if !level.letters.is_empty() && admit(&source.topic.name)? {
                piles.extend(Pile::all(&catalog, (source, id.index), level)?);
            }
        }
        let until = until.unwrap_or_else(|| pile::marks(&piles));
        piles.iter_mut().for_each(|it| it.stop_at(&until));

        // Piles that lie in one partition advance together, so that each page is read once.
        let (mut done, mut page) = (Redriven::default(), None);
        let (mut failure, mut has_advanced) = (None, false);
        while began.elapsed() < TURN || (failure.is_none() && !has_advanced) {
            piles.retain(|it| !it.letters.offsets.is_empty());
            let ready = piles.iter().enumerate().filter(|(_, it)| it.has_room || self.discards);
            let next = ready.min_by_key(|(_, it)| (it.letters.partition, it.letters.offsets.start));
            let Some((place, _)) = next else {
                done.is_waiting = !piles.is_empty();
                break;
            };
            match self.advance(&mut piles[place], &mut page).await {
                Ok(more) => {
                    done.add(&more);
                    has_advanced = true;
                }
                Err(refusal) => {
                    failure.get_or_insert(refusal);
                    piles.swap_remove(place);
                }
            }
        }
        let is_left = failure.is_some() || piles.iter().any(|it| !it.letters.offsets.is_empty());
        // A pile that fails holds up no other, and is reported once nothing else can be done.
        match failure.filter(|_| !has_advanced) {
            Some(refusal) => Err(refusal),
            None => Ok(Redriven { until: is_left.then_some(until), ..done }),
        }
    }

    /// Deals with the pile's letters in one page. `page` is the last that was read.
    async fn advance(
        &self,
        pile: &mut Pile<'_>,
        page: &mut Option<Page>,
    ) -> Result<Redriven, Refusal> {
        let (broker, topic) = (&*self.client.broker, &pile.source.topic);
        let sender = Sender { group: &self.group, topic: &topic.name, partition: pile.index };
        let (mut read, mut own) = (pile.letters.clone(), Vec::new());
        if !(self.discards && pile.is_whole) {
            let (letters, end) = pile.read(self.client, page).await?;
            own.extend(letters.filter_map(|it| Some((sender.source_of(it)?, it))));
            read = Letters::new(read.partition, read.offsets.start..end, own.len() as u64);
        }
        let (count, end) = (read.count, read.offsets.end);
        let wanted = own.into_iter().filter(|_| !self.discards);
        let (kept, gone): (Vec<_>, Vec<_>) = wanted.partition(|&(offset, _)| pile.is_kept(offset));
        // In a compacted topic, an old copy would overwrite its key's later value.
        let copy = |letter: &Record| {
            sender.copy_in(letter.clone()).filter(|_| !pile.source.settings.compacts)
        };
        let copies = Vec::from_iter(gone.iter().filter_map(|(_, letter)| copy(letter)));
        self.republish(pile, &copies).await?;

        let (revived, republished) = (kept.len() as u64, copies.len() as u64);
        let revive = Revive {
            group: self.group.clone(),
            partition: PartitionId { topic: topic.id, index: pile.index },
            read,
            sources: kept.into_iter().map(|(offset, _)| offset).collect(),
        };
        let answer =
            broker.ask(broker.leader_of(&topic.name, pile.index.cast_signed())?, revive).await?;
        (pile.letters.offsets.start, pile.has_room) = (end, answer.has_room);
        let rest = count + answer.missing - revived - republished;
        let (lost, discarded) = if self.discards { (0, rest) } else { (rest, 0) };
        if count + answer.missing > 0 {
            let details = json!({
                "group": self.group, "partition": pile.index, "dead_letter_topic": pile.target,
                "revived": revived, "republished": republished, "lost": lost, "discarded": discarded,
            });
            let event =
                audit::happening(broker, "queue.redriven", topic, Some(self.actor), details);
            Audit::append(broker, &[event]).await?;
        }
        Ok(Redriven { revived, republished, lost, discarded, ..Redriven::default() })
    }

    async fn republish(&self, pile: &Pile<'_>, copies: &[NewRecord]) -> Result<(), Refusal> {
        let refuse = |code, flaw: &dyn Display| {
            let (Pile { target, letters, .. }, topic) = (pile, &pile.source.topic.name);
            let target = target.as_deref().unwrap_or_default();
            let (index, offset) = (letters.partition.index, letters.offsets.start);
            let letters = format!("the letters in {target}-{index} from offset {offset} on");
            Refusal::new(code, format!("{letters} cannot be written back to {topic}: {flaw}"))
        };
        let written = records::write(self.client, pile.source, copies).await;
        let error = written.map_err(|it| refuse(it.code, &it))?.into_iter().find_map(|it| it.error);
        error.map_or(Ok(()), |it| Err(refuse(ErrorCode::RequestTimedOut, &it)))
    }
}
