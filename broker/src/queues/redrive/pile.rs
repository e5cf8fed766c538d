//! The letters that a redrive has before it, and reading them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tierlog_coordinator::queues::Letters;
use tierlog_protocol::{ErrorCode, Offset, PartitionId};
use tierlog_storage::Isolation;

use super::Mark;
use crate::api::Local;
use crate::partitions::{Catalog, Hosted};
use crate::queues::Level;
use crate::records::{Cursor, Position, Reader, Reading, Record, find_offsets};
use crate::refusal::Refusal;

const PAGE_LETTERS: usize = 1000;

/// One queue's letters in one place.
pub struct Pile<'a> {
    pub source: &'a Hosted,
    pub index: u32,
    log_start: Offset,
    pub has_room: bool,
    /// `None` if the dead-letter topic has been deleted.
    pub target: Option<Arc<str>>,
    pub letters: Letters,
    /// The redrive takes them all.
    pub is_whole: bool,
}

/// A stretch of a dead-letter topic, with the letters of any queue.
pub struct Page {
    partition: PartitionId,
    offsets: Range<Offset>,
    letters: Vec<Record>,
}

impl<'a> Pile<'a> {
    pub fn all(
        catalog: &Catalog,
        (source, index): (&'a Hosted, u32),
        level: Level,
    ) -> Result<Vec<Self>, ErrorCode> {
        let log = level.log.ok_or(ErrorCode::LeaderNotAvailable)?;
        let pile = |letters: Letters| Self {
            source,
            index,
            log_start: log.start,
            has_room: level.has_room_to_redrive,
            target: catalog.by_id(letters.partition.topic).ok().map(|it| it.topic.name.clone()),
            letters,
            is_whole: true,
        };
        Ok(level.letters.into_iter().map(pile).collect())
    }

    /// Whether the queue's log still has the record that a letter names by `offset`.
    pub fn is_kept(&self, offset: Offset) -> bool {
        self.log_start <= offset && self.letters.cut.is_none_or(|cut| offset < cut)
    }

    pub fn stop_at(&mut self, marks: &[Mark]) {
        let Some(target) = &self.target else { return };
        let is_its =
            |it: &&Mark| (&it.topic, it.partition) == (target, self.letters.partition.index);
        let end =
            marks.iter().find(is_its).and_then(|it| Offset::new(it.offset)).unwrap_or_default();
        self.is_whole = self.letters.offsets.end <= end;
        self.letters.offsets.end = self.letters.offsets.end.min(end);
    }

    /// What lies in the pile's next page, and the offset after that. `last` serves if it reaches there.
    pub async fn read<'p>(
        &self,
        client: &Local,
        last: &'p mut Option<Page>,
    ) -> Result<(impl Iterator<Item = &'p Record> + use<'p>, Offset), Refusal> {
        let Letters { partition, offsets: Range { start, end }, .. } = self.letters;
        let page =
            match last.take().filter(|it| it.partition == partition && it.offsets.contains(&start))
            {
                Some(page) => last.insert(page),
                None => last.insert(self.fetch(client).await?),
            };
        let end = end.min(page.offsets.end);
        Ok((
            page.letters.iter().filter(move |it| (start.get()..end.get()).contains(&it.offset)),
            end,
        ))
    }

    async fn fetch(&self, client: &Local) -> Result<Page, Refusal> {
        let Letters { partition, offsets: wanted, .. } = &self.letters;
        let empty = Page { partition: *partition, offsets: wanted.clone(), letters: Vec::new() };
        let Some(topic) = &self.target else { return Ok(empty) };
        let (index, isolation) = (partition.index, Isolation::Uncommitted);
        let found = find_offsets(client, topic, &[index], Position::Start, isolation).await?;
        let log = &found.get(&index).ok_or(ErrorCode::LeaderNotAvailable)?.log;
        if wanted.end <= log.start || log.end <= wanted.start {
            return Ok(empty);
        }
        let reading = Reading {
            topic: topic.to_string(),
            partitions: Some([index].into()),
            from: Position::Offset(wanted.start),
            after: None,
            isolation,
            limit: PAGE_LETTERS,
        };
        let read = Reader::open(client.clone(), reading).await?.next(Duration::ZERO).await?;
        let next = Cursor::parse(&read.cursor).and_then(|it| it.offsets.get(&index).copied());
        let slow = || Refusal::new(ErrorCode::RequestTimedOut, "the letters were not read in time");
        let next = next.filter(|next| wanted.start < *next).ok_or_else(slow)?;
        Ok(Page { offsets: wanted.start..next, letters: read.records, ..empty })
    }
}

/// Where each partition's piles end.
pub fn marks(piles: &[Pile<'_>]) -> Vec<Mark> {
    let mut ends = BTreeMap::<_, Offset>::new();
    for (target, Pile { letters, .. }) in
        piles.iter().filter_map(|it| Some((it.target.clone()?, it)))
    {
        let end = ends.entry((target, letters.partition.index)).or_default();
        *end = letters.offsets.end.max(*end);
    }
    let mark =
        |((topic, partition), end): (_, Offset)| Mark { topic, partition, offset: end.get() };
    ends.into_iter().map(mark).collect()
}
