//! Watches consumer groups: how far each is behind, where that leads, and what it has lost.
//!
//! ```text
//! Survey --> Watch --> a Track for each partition --> a Backlog for each member --> Forecast
//! ```
//!
//! All of it is derived. Only the events are stored, in the audit topic.

mod advice;
mod alarms;
mod forecast;
mod pace;
mod resets;
mod sight;
#[cfg(test)]
mod tests;
mod track;
mod view;
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tierlog_coordinator::groups::Survey;
use tierlog_protocol::{ErrorCode, Moment, PartitionId};
use tokio::time::{Instant, sleep};

use crate::audit::{Audit, Event, Find, Search};
use crate::broker::Broker;
use crate::internal::AUDIT;
use crate::metadata::{Image, Scope};
use crate::partitions::Catalog;
use crate::peers::Question;
use crate::refusal::Refusal;
pub use advice::advice;
pub use resets::Reset;
use resets::Resets;
pub use sight::Probe;
use sight::Sights;
pub use view::{Cause, GroupDetail, GroupMember, GroupSummary, Loss, PartitionLag, Trend};
use watch::{Scene, Watch};

const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// A look at more groups and offsets than this is followed by a rest of so many times as long.
const FEW: usize = 5000;
const REST_FACTOR: u32 = 20;
const MAX_REST: Duration = Duration::from_secs(30);
const MAX_INHERITED: usize = 100_000;

const MAX_UNSENT: usize = 100_000;
const LOST: &str = "group.records_lost";
const SKIPPED: &str = "group.records_skipped";

pub type Standings = BTreeMap<Arc<str>, GroupDetail>;

#[derive(Debug, Default)]
pub struct Lag {
    pub resets: parking_lot::Mutex<Resets>,
    changed: parking_lot::Mutex<BTreeSet<String>>,
    latest: ArcSwap<Standings>,
    watcher: tokio::sync::Mutex<Watcher>,
}

#[derive(Debug, Default)]
struct Watcher {
    watches: HashMap<Arc<str>, Watch>,
    /// What the audit topic has yet to take.
    unsent: Vec<Event>,
    /// A caller who asked before this is served by the last look. `None` before the first.
    good_until: Option<Instant>,
}

impl Lag {
    pub async fn run(broker: Arc<Broker>) {
        loop {
            // It fails only while groups load, or the audit topic cannot be read.
            Self::look(&broker).await.ok();
            sleep(MAX_INTERVAL.min(broker.settings.lag_window / 20)).await;
        }
    }

    /// As of the last look.
    pub fn latest(&self) -> Arc<Standings> {
        self.latest.load_full()
    }

    /// Looks at every group, unless that is slow and was done lately. It must not be cancelled.
    pub async fn look(broker: &Broker) -> Result<Arc<Standings>, Refusal> {
        let asked = Instant::now();
        let mut watcher = broker.lag.watcher.lock().await;
        let changed = std::mem::take(&mut *broker.lag.changed.lock());
        for group in &changed {
            watcher.watches.get_mut(&**group).map(Watch::forget_pace);
        }
        if changed.is_empty() && watcher.good_until.is_some_and(|until| asked < until) {
            return Ok(broker.lag.latest());
        }
        let surveys = broker.groups.tell_all(|groups, step| groups.survey(step)).await;
        let surveys = Vec::from_iter(surveys.map_err(loading)?.into_iter().flatten());
        // After the commits, so that none is seen before the reset that led to it.
        let mut resets = {
            let mut resets = broker.lag.resets.lock();
            resets.expire(broker.storage.time().steady());
            resets.clone()
        };
        let catalog = broker.partitions.catalog();
        let sights = Sights::gather(broker, &catalog, &surveys, &mut resets).await;
        // In a cluster, a group that is new here may have been another broker's.
        if watcher.good_until.is_none() || !broker.is_lone() {
            watcher.inherit(broker, (&catalog, &sights), &surveys).await?;
        }

        let (began, size) = (Instant::now(), surveys.iter().map(|it| it.offsets.len() + 1).sum());
        let standings = Arc::new(watcher.look(broker, (&catalog, &sights), &resets, surveys).await);
        let rest = if FEW < size { began.elapsed() } else { Duration::ZERO };
        watcher.good_until = Some(asked + MAX_REST.min(rest * REST_FACTOR));
        broker.lag.latest.store(standings.clone());
        match Audit::append(broker, &watcher.unsent).await {
            Ok(()) => watcher.unsent = Vec::new(),
            Err(error) if MAX_UNSENT < watcher.unsent.len() => {
                let count = std::mem::take(&mut watcher.unsent).len();
                tracing::error!(
                    "dropping {count} events about groups, which the audit topic does not take: {error}"
                );
            }
            Err(_) => {}
        }
        Ok(standings)
    }
}

/// Asks a coordinator how its groups stand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stand {
    /// Without their members and partitions.
    All,
    One(String),
    /// An operator has moved or deleted this one, and expects to see that. A jump is no rate.
    Changed(String),
}

impl Question for Stand {
    const NAME: &str = "stand";
    const PATIENCE: Duration = Duration::from_mins(1);
    type Answer = Vec<GroupDetail>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let brief = |it: &GroupDetail| {
            let (advice, members, partitions, losses) = Default::default();
            GroupDetail { summary: it.summary.clone(), advice, members, partitions, losses }
        };
        Ok(match self {
            Self::All => Lag::look(broker).await?.values().map(brief).collect(),
            Self::One(group) => Vec::from_iter(Lag::look(broker).await?.get(&*group).cloned()),
            Self::Changed(group) => {
                broker.lag.changed.lock().insert(group);
                Vec::new()
            }
        })
    }
}

impl Watcher {
    async fn look(
        &mut self,
        broker: &Broker,
        (catalog, sights): (&Catalog, &Sights),
        resets: &Resets,
        surveys: Vec<Survey>,
    ) -> Standings {
        let (time, image) = (broker.storage.time(), &catalog.image);
        let (window, steady, now) = (broker.settings.lag_window, time.steady(), time.now());
        let namesakes = Scene::namesakes(if resets.is_empty() { &[] } else { &surveys });
        let scene = Scene { catalog, sights, resets, namesakes, window, steady, now };
        let mut standings = Standings::new();
        let usual = broker.settings.lag_limits(&Default::default());
        let mut earlier = std::mem::take(&mut self.watches);
        for survey in &surveys {
            let mut watch = earlier.remove(&*survey.listing.group).unwrap_or_default();
            let (mut detail, losses) = watch.look(&scene, survey).await;
            let (summary, group) = (&detail.summary, detail.summary.group.clone());
            let own = image.settings(Scope::Group(&group));
            let limits = if own.is_empty() { usual } else { broker.settings.lag_limits(&own) };
            for (kind, mut data) in watch.alarms.check(summary, limits) {
                data["account"] = account(image, &summary.topics, now);
                self.unsent.push(Event::new(now, None, (kind, group.to_string(), data)));
            }
            self.unsent.extend(losses.iter().map(|loss| report(broker, image, &group, loss)));
            detail.summary.over_threshold = watch.alarms.is_over;
            detail.summary.near_loss = watch.alarms.is_near_loss;
            self.watches.insert(group.clone(), watch);
            standings.insert(group, detail);
            tokio::task::consume_budget().await;
        }
        standings
    }

    /// Reads back what earlier runs reported of groups that are still overtaken, so as to not repeat it.
    async fn inherit(
        &mut self,
        broker: &Broker,
        (catalog, sights): (&Catalog, &Sights),
        surveys: &[Survey],
    ) -> Result<(), Refusal> {
        let start = |id, offset| Some(sights.source(catalog, (id, Some(offset)))?.extent()?.start);
        let is_new = |group: &str| !self.watches.contains_key(group);
        let new = BTreeSet::from_iter(
            surveys.iter().map(|it| &*it.listing.group).filter(|it| is_new(it)),
        );
        let offsets =
            surveys.iter().filter(|it| new.contains(&*it.listing.group)).flat_map(|it| &it.offsets);
        let overtaken = offsets.filter(|(id, offset, _)| Some(*offset) < start(*id, *offset));
        let Some(since) = overtaken.map(|(.., at)| *at).min() else { return Ok(()) };
        // A reader may have gone on committing for a while after its loss was reported.
        let (range, kind) =
            (since - Duration::from_hours(24)..Moment::MAX, "group.records_".into());
        let (kind, limit) = (Some(kind), MAX_INHERITED);
        let search = Search { range, kind, topic: None, group: None, account: None, limit };
        for Event { time, mut data, .. } in
            broker.ask(broker.leader_of(AUDIT, 0)?, Find(search)).await?
        {
            data["time"] = tierlog_billing::text::time::format(time).into();
            let (group, id) = (
                data["group"].as_str().filter(|it| new.contains(it)).map(Arc::from),
                data["topic_id"].take(),
            );
            if let (Some(group), Ok(loss)) = (group, serde_json::from_value::<Loss>(data))
                && let Some(topic) = catalog.image.topic(&loss.topic)
                && id == topic.id.to_string()
            {
                let partition = PartitionId { topic: topic.id, index: loss.partition };
                self.watches.entry(group).or_default().inherit(partition, loss);
            }
        }
        Ok(())
    }
}

fn report(broker: &Broker, image: &Image, group: &str, loss: &Loss) -> Event {
    let Loss { time, cause, topic, partition, start_offset, end_offset } = loss;
    let (kind, count) = match cause {
        Cause::Removed => (LOST, &broker.metrics.lost_records),
        Cause::Skipped => (SKIPPED, &broker.metrics.skipped_records),
    };
    count.inc_by(loss.offsets());
    let data = json!({
        "group": group,
        "topic": topic,
        "topic_id": image.topic(topic).map(|it| it.id.to_string()),
        "account": account(image, std::slice::from_ref(topic), *time),
        "partition": partition,
        "cause": cause,
        "start_offset": start_offset,
        "end_offset": end_offset,
        "records": loss.offsets(),
    });
    Event::new(*time, None, (kind, topic.to_string(), data))
}

/// The owner of `topics`, if they have only one.
fn account(image: &Image, topics: &[Arc<str>], now: Moment) -> Value {
    let topics = topics.iter().filter_map(|name| image.topic(name));
    let owners = BTreeSet::from_iter(topics.map(|it| image.terms.owner(it.id, &it.name, now)));
    json!(owners.first().filter(|_| owners.len() == 1))
}

fn loading(code: ErrorCode) -> Refusal {
    Refusal::new(code, "The groups are still loading; try again shortly.")
}
