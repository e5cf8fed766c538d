//! Follows one group from look to look.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tierlog_coordinator::groups::{GroupState, Survey};
use tierlog_protocol::{Moment, Offset, PartitionId};
use tierlog_storage::Due;

use super::alarms::Alarms;
use super::forecast::{Backlog, Forecast};
use super::pace::Rates;
use super::resets::{Reset, Resets};
use super::sight::{Extent, Sights, Source};
use super::track::{self, Look, Missed, Track};
use super::{GroupDetail, GroupMember, GroupSummary, Loss, PartitionLag, Trend};
use crate::partitions::Catalog;

const MAX_LOSSES: usize = 100;

/// What all groups share in one look.
pub struct Scene<'a> {
    pub catalog: &'a Catalog,
    pub sights: &'a Sights,
    pub resets: &'a Resets,
    /// How many groups read a partition under a client id. Empty if there are no resets.
    pub namesakes: HashMap<(PartitionId, &'a str), usize>,
    pub window: Duration,
    /// The time by which coordinators date commits, and that by which logs date appends.
    pub steady: Moment,
    pub now: Moment,
}

#[derive(Debug, Default)]
pub struct Watch {
    tracks: HashMap<PartitionId, Track>,
    /// How far losses have been reported in the partitions that have no track.
    inherited: HashMap<PartitionId, Offset>,
    /// How many members had partitions.
    readers: usize,
    losses: Vec<Loss>,
    pub alarms: Alarms,
}

/// A partition that the group has an offset or a member for.
#[derive(Clone, Copy, Default)]
struct Stake {
    commit: Option<(Offset, Moment)>,
    /// Its place among the members.
    reader: Option<usize>,
}

impl Watch {
    pub fn inherit(&mut self, partition: PartitionId, loss: Loss) {
        let reported = self.inherited.entry(partition).or_default();
        *reported = Offset::new(loss.end_offset).unwrap_or_default().max(*reported);
        self.remember(loss);
    }

    pub fn forget_pace(&mut self) {
        self.tracks.values_mut().for_each(|track| track.pace.forget());
    }

    /// Returns how the group stands, and what it is newly known to have missed.
    pub async fn look(&mut self, scene: &Scene<'_>, survey: &Survey) -> (GroupDetail, Vec<Loss>) {
        let stakes = stakes(survey);
        self.tracks.retain(|id, _| stakes.get(id).is_some_and(|it| it.commit.is_some()));
        let readers = BTreeSet::from_iter(stakes.values().filter_map(|it| it.reader)).len();
        if std::mem::replace(&mut self.readers, readers) != readers {
            self.forget_pace();
        }

        let (mut partitions, mut backlogs, mut news) = (Vec::new(), BTreeMap::new(), Vec::new());
        let last_commits = last_commits(stakes.values());
        for (id, stake) in stakes {
            let Ok(hosted) = scene.catalog.by_id(id.topic) else { continue };
            let Some(log) = scene.sights.source(scene.catalog, (id, stake.commit.map(|it| it.0)))
            else {
                continue;
            };
            let Some(Extent { start, end, appended_bytes }) = log.extent() else { continue };
            let (topic, reader) = (&hosted.topic.name, stake.reader.map(|it| &survey.members[it]));
            let resets = reader.map_or(&[][..], |it| scene.resets.of(id, &it.client_id));
            let (mut backlog, mut missed) = (None, Missed::new());
            if let Some((committed, committed_at)) = stake.commit {
                let look = Look {
                    at: scene.steady,
                    committed,
                    committed_at,
                    reader_committed_at: last_commits[&stake.reader],
                    start,
                    end,
                    appended_bytes,
                    has_reader: reader.is_some(),
                    resets,
                };
                let reported = self.inherited.remove(&id).unwrap_or_default();
                let track = self.tracks.entry(id).or_insert(Track::new(committed, reported));
                missed = track.advance(&look, scene.window);
                let own = measure(scene, log, track, &look).await;
                let joined = backlogs.entry(stake.reader);
                joined.and_modify(|all: &mut Backlog| *all = all.join(own)).or_insert(own);
                backlog = Some(own);
            } else if reader.is_some_and(|it| scene.namesakes.get(&(id, &it.client_id)) == Some(&1))
            {
                missed = self.missed_without_commit(id, resets);
            }
            news.extend(missed.into_iter().map(|(cause, offsets)| Loss {
                time: scene.now,
                cause,
                topic: topic.clone(),
                partition: id.index,
                start_offset: offsets.start.get(),
                end_offset: offsets.end.get(),
            }));
            partitions.push(PartitionLag {
                topic: topic.clone(),
                partition: id.index,
                member: reader.map(|it| it.member.to_string()),
                committed: stake.commit.map(|(offset, _)| offset.get()),
                start_offset: start.get(),
                end_offset: end.get(),
                lag: backlog.map(|it| it.lag),
                behind_ms: backlog.map(|it| millis(it.behind)),
                headroom_ms: backlog.and_then(|it| it.headroom).map(millis),
            });
        }
        partitions.sort_by(|one, other| one.topic.cmp(&other.topic));
        news.iter().for_each(|loss| self.remember(loss.clone()));
        (self.detail(survey, partitions, backlogs.into_values().collect(), scene.window), news)
    }

    /// With no commit to go by, every reset under the reader's id is taken for its own.
    fn missed_without_commit(&mut self, partition: PartitionId, resets: &[Reset]) -> Missed {
        let missed = Vec::from_iter(resets.iter().rev().flat_map(track::missed_in));
        if missed.is_empty() {
            missed
        } else {
            track::news(missed, self.inherited.entry(partition).or_default())
        }
    }

    fn detail(
        &self,
        Survey { listing, members, .. }: &Survey,
        partitions: Vec<PartitionLag>,
        backlogs: Vec<Backlog>,
        window: Duration,
    ) -> GroupDetail {
        let forecasts = backlogs.iter().map(|it| it.forecast(window));
        let mut forecast = forecasts.fold(Forecast::NOTHING_TO_READ, Forecast::worse);
        if backlogs.is_empty() && partitions.iter().any(|it| it.end_offset > 0) {
            (forecast.trend, forecast.drain) = (Trend::Measuring, None);
        }
        let whole = backlogs.into_iter().reduce(Backlog::join);
        let rate = |of: fn(Rates) -> f64| Some((of(whole?.rates?) * 100.0).round() / 100.0 + 0.0);
        let members = Vec::from_iter(members.iter().map(|it| GroupMember {
            member: it.member.to_string(),
            instance: it.instance.as_ref().map(ToString::to_string),
            client_id: it.client_id.to_string(),
            host: it.client_host.trim_start_matches('/').into(),
            partition_count: it.partitions.as_ref().map(|it| it.len()),
        }));
        let is_idle = |it: &&GroupMember| {
            listing.state == GroupState::Stable && it.partition_count == Some(0)
        };
        let topics = BTreeSet::from_iter(partitions.iter().map(|it| it.topic.clone()));
        let summary = GroupSummary {
            group: Arc::from(&*listing.group),
            kind: listing.group_type.into(),
            state: listing.state.name().into(),
            topics: topics.into_iter().collect(),
            member_count: members.len(),
            idle_members: members.iter().filter(is_idle).count(),
            partition_count: partitions.len(),
            lag: whole.map_or(0, |it| it.lag),
            behind_ms: whole.map_or(0, |it| millis(it.behind)),
            arrival_per_second: rate(|it| it.arrival),
            consumption_per_second: rate(|it| it.consumption),
            growth_per_second: rate(|it| it.arrival - it.consumption),
            trend: forecast.trend,
            drain_ms: forecast.drain.map(millis),
            loss_in_ms: forecast.loss_in.map(millis),
            headroom_ms: whole.and_then(|it| it.headroom).map(millis),
            over_threshold: false,
            near_loss: false,
            missed: self.losses.iter().map(Loss::offsets).sum(),
        };
        let losses = self.losses.clone();
        GroupDetail { summary, advice: Vec::new(), members, partitions, losses }
    }

    /// A loss that goes on from an earlier one extends that.
    fn remember(&mut self, mut new: Loss) {
        let leads_up = |old: &Loss| {
            (old.cause, &old.topic, old.partition, old.end_offset)
                == (new.cause, &new.topic, new.partition, new.start_offset)
        };
        if let Some(place) = self.losses.iter().position(leads_up) {
            new.start_offset = self.losses.remove(place).start_offset;
        } else if self.losses.len() == MAX_LOSSES {
            self.losses.remove(0);
        }
        self.losses.push(new);
    }
}

impl<'a> Scene<'a> {
    pub fn namesakes(surveys: &'a [Survey]) -> HashMap<(PartitionId, &'a str), usize> {
        let mut counts = HashMap::new();
        for member in surveys.iter().flat_map(|survey| &survey.members) {
            for &partition in member.partitions.iter().flatten() {
                *counts.entry((partition, &*member.client_id)).or_default() += 1;
            }
        }
        counts
    }
}

fn stakes(survey: &Survey) -> BTreeMap<PartitionId, Stake> {
    let mut stakes = BTreeMap::<_, Stake>::new();
    for &(partition, offset, at) in &survey.offsets {
        stakes.entry(partition).or_default().commit = Some((offset, at));
    }
    for (place, member) in survey.members.iter().enumerate() {
        for &partition in member.partitions.iter().flatten() {
            stakes.entry(partition).or_default().reader = Some(place);
        }
    }
    stakes
}

/// By reader.
fn last_commits<'a>(stakes: impl Iterator<Item = &'a Stake>) -> HashMap<Option<usize>, Moment> {
    let mut commits = Vec::from_iter(stakes.filter_map(|it| Some((it.reader, it.commit?.1))));
    commits.sort_unstable();
    commits.into_iter().collect()
}

/// The log is read only when the group has moved, or has something new before it.
async fn measure(
    scene: &Scene<'_>,
    log: Source<'_>,
    track: &mut Track,
    look: &Look<'_>,
) -> Backlog {
    if track.next.appended.is_none()
        && track.next.offset < look.end
        && let Some(next) = log.next_record(track.next.offset).await
    {
        track.found(next);
    }
    let rates = track.rates(look, scene.window);
    let behind = track.next.appended.map(|at| scene.now.since(at)).unwrap_or_default();
    let headroom = |Due { at, growth }| {
        let by_age = (at < Moment::MAX).then(|| at.since(scene.now));
        let filling = rates.filter(|_| growth < u64::MAX).map(|it| growth as f64 / it.bytes);
        let by_size = filling.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        by_age.into_iter().chain(by_size).min()
    };
    Backlog {
        lag: look.end.since(track.next.offset),
        behind,
        behind_at_commit: behind.saturating_sub(look.at.since(look.reader_committed_at)),
        has_reader: look.has_reader,
        is_overtaken: track.is_overtaken(look),
        rates,
        headroom: log.expiry_of(track.next.offset).and_then(headroom),
    }
}

/// Within what JavaScript's numbers hold.
fn millis(span: Duration) -> u64 {
    span.as_millis().min(1 << 53) as u64
}
