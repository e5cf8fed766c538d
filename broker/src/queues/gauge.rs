//! Measures a group's queues against their logs, which only the leaders can.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tierlog_coordinator::queues::{Letters, Progress};
use tierlog_protocol::{LeaderEpoch, NodeId, Offset, PartitionId};
use tierlog_storage::Term;

use super::driver::{beginning, cut_to_log};
use super::survey::QueueFigures;
use crate::broker::Broker;
use crate::coordinators::shares::Errand;
use crate::peers::Question;
use crate::refusal::Refusal;

/// How one queue stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Level {
    /// The first offset that is not finished. `None` before the group's first fetch.
    pub start: Option<Offset>,
    pub epoch: Option<LeaderEpoch>,
    /// What can be read. `None` if no leader has answered.
    pub log: Option<Range<Offset>>,
    pub letters: Vec<Letters>,
    pub has_room_to_redrive: bool,
    /// All but the count of `letters`.
    pub figures: QueueFigures,
}

impl Level {
    fn of(progress: &Progress) -> Self {
        let (tally, &Progress { epoch, dropped, missed, .. }) = (progress.tally(), progress);
        let figures = QueueFigures {
            depth: tally.waiting,
            in_flight: tally.held,
            dead_letters_due: tally.doomed,
            dropped,
            missed,
            ..QueueFigures::default()
        };
        Self {
            start: Some(progress.start()),
            epoch,
            log: None,
            letters: progress.letters().into(),
            has_room_to_redrive: progress.has_room_to_redrive(),
            figures,
        }
    }

    /// The offsets that are not finished.
    pub fn lag(&self) -> Option<u64> {
        let QueueFigures { depth, in_flight, dead_letters_due, .. } = self.figures;
        self.start.and(self.log.as_ref()).map(|_| depth + in_flight + dead_letters_due)
    }
}

/// Of every partition of the topics in which the group has state, and of `others`.
pub async fn gauge(
    broker: &Broker,
    group: &Arc<str>,
    others: Vec<PartitionId>,
) -> Result<BTreeMap<PartitionId, Level>, Refusal> {
    let stored = Errand::Read.send(broker, group).await.map_err(Refusal::about_coordinator)?;
    let (image, mut levels) = (broker.metadata.image(), BTreeMap::new());
    let topics = BTreeSet::from_iter(stored.iter().map(|(id, _)| id.topic));
    let siblings = topics.into_iter().filter_map(|id| image.topic_by_id(id)).flat_map(|it| {
        (0..it.partitions.len() as u32).map(|index| PartitionId { topic: it.id, index })
    });
    let mut all = BTreeMap::from_iter(siblings.chain(others).map(|id| (id, None)));
    all.extend(stored.into_iter().map(|(id, progress)| (id, Some(progress))));

    let mut asked = HashMap::<NodeId, Vec<_>>::new();
    for (id, progress) in all {
        let mut level = progress.as_ref().map(Level::of).unwrap_or_default();
        level.figures.trouble = Some("a partition's leader does not answer".into());
        levels.insert(id, level);
        if let Some(leader) = image.partition(id).and_then(|it| it.leader) {
            asked.entry(leader).or_default().push((id, progress));
        }
    }
    let asking = asked.into_iter().map(|(node, it)| broker.ask(node, Gauge(group.clone(), it)));
    levels.extend(join_all(asking).await.into_iter().flatten().flatten());
    Ok(levels)
}

/// Each partition comes with what was last saved, which serves unless its queue is open.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gauge(Arc<str>, Vec<(PartitionId, Option<Progress>)>);

impl Question for Gauge {
    const NAME: &str = "gauge queues";
    type Answer = Vec<(PartitionId, Level)>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let (Self(group, partitions), catalog) = (self, broker.partitions.catalog());
        let mut levels = Vec::new();
        for (id, stored) in partitions {
            let Ok(log) = catalog.led(id) else { continue };
            levels.extend(measure(broker, &group, log, stored).await.map(|level| (id, level)));
            tokio::task::consume_budget().await;
        }
        Ok(levels)
    }
}

async fn measure(
    broker: &Broker,
    group: &Arc<str>,
    log: &Term,
    stored: Option<Progress>,
) -> Option<Level> {
    if stored.as_ref().is_some_and(|it| it.doomed().next().is_some()) {
        broker.queues.open(group, log);
    }
    let queue = broker.queues.find(group, log.id());
    let (live, trouble) = queue.map_or((None, None), |queue| {
        let state = queue.lock();
        (state.progress.clone(), state.trouble.clone())
    });
    let watermarks = log.status().ok()?.watermarks;
    let readable = Some(watermarks.start..watermarks.high);
    let has_begun = live.is_some() || stored.is_some();
    let mut progress = match live.or(stored) {
        Some(progress) => progress,
        None => Progress::starting_at(beginning(broker, group, log).await.ok()?),
    };
    cut_to_log(&mut progress, log).ok()?;
    progress.follow_start(watermarks.start);
    // Markers at the log's end are no work, and no fetch may come to pass over them.
    let ahead = log.next_record(progress.next()).await.ok();
    let undelivered = watermarks.high.since(ahead.map_or(progress.next(), |it| it.offset));
    let oldest = match progress.start() == progress.next() {
        true => ahead,
        false => log.next_record(progress.start().max(watermarks.start)).await.ok(),
    };
    let age = oldest.and_then(|it| it.appended).map(|it| broker.storage.time().now().since(it));

    let mut level = Level { log: readable, ..Level::of(&progress) };
    level.start = level.start.filter(|_| has_begun);
    level.figures.depth += undelivered;
    level.figures.oldest_age_ms = age.unwrap_or_default().as_millis() as u64;
    level.figures.trouble = trouble;
    Some(level)
}
