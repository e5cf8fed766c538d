//! The clients that play a script: one producer, each consumer, and each topic's administrator.

use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use tierlog_billing::Invalid;
use tierlog_cost::ORIGIN;
use tierlog_cost::scenario::Replay;
use tierlog_cost::script::{Feed, Script};
use tierlog_load::{Mould, Reader, Sender, Stretch, Topic, join, producer};
use tierlog_protocol::Moment;
use tierlog_storage::Timekeeper;

use super::pace::Pace;

/// How long a consumer that has caught up waits before it looks again.
const POLL: Duration = Duration::from_millis(25);

/// How a client ended: perhaps with a warning.
type Ending = Result<Option<String>>;

pub struct Traffic<'a> {
    pub script: &'a Script,
    pub address: SocketAddr,
    /// One for each of the script's parts.
    pub topics: Vec<Topic>,
    /// One for each of [`Script::partitions`].
    pub moulds: Vec<Mould>,
    pub pace: Pace,
}

pub fn moulds(script: &Script) -> Result<Vec<Mould>, Invalid> {
    let mould = |(place, partition)| {
        let payload = script.feed(place, partition).payload;
        Mould::new(payload.batch_bytes as usize, payload.batch_records, payload.keys).map_err(
            |error| {
                let name = &script.scenario.topics[place].name;
                Invalid(format!("topic {name}: {error}: raise record_size or batch_size"))
            },
        )
    };
    script.partitions().map(mould).collect()
}

impl Traffic<'_> {
    /// Starts every client. They run until the pace stops, which the first to fail brings about.
    pub fn spawn<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        clock: &'s Timekeeper,
    ) -> Vec<ScopedJoinHandle<'s, Ending>> {
        let mut clients: Vec<Box<dyn FnOnce() -> Ending + Send + 's>> =
            vec![Box::new(|| self.produce(clock).context("cannot produce"))];
        for (place, topic) in self.script.scenario.topics.iter().enumerate() {
            clients.push(Box::new(move || self.administer(place)));
            let lagging = topic.lagging.iter().map(|lagging| (lagging.lag, lagging.count));
            for (lag, count) in lagging.chain([(Duration::ZERO, topic.consumers)]) {
                for _ in 0..count {
                    clients
                        .push(Box::new(move || self.follow(place, lag).context("cannot consume")));
                }
            }
            for &replay in &topic.replays {
                clients.push(Box::new(move || self.replay(place, replay).context("cannot replay")));
            }
        }
        let spawn = |client: Box<dyn FnOnce() -> Ending + Send + 's>| {
            scope.spawn(|| client().inspect_err(|_| self.pace.stop()))
        };
        clients.into_iter().map(spawn).collect()
    }

    /// Never waits for an answer before it sends, so that a slow sync does not shift the schedule.
    fn produce(&self, clock: &Timekeeper) -> Ending {
        let ((sender, mut answers), (sent, unanswered)) =
            (producer(self.address)?, mpsc::channel());
        thread::scope(|scope| {
            let sending = scope.spawn(|| self.send(sender, clock, sent));
            let answered = unanswered
                .iter()
                .try_for_each(|due| answers.await_next().map(|()| self.pace.note_done(due)));
            answered.inspect_err(|_| self.pace.stop()).and(join(sending)).map(|()| None)
        })
    }

    /// Tells `sent` when each batch was due.
    fn send(
        &self,
        mut sender: Sender,
        clock: &Timekeeper,
        sent: mpsc::Sender<Moment>,
    ) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(self.script.scenario.seed);
        let lanes =
            self.script.partitions().zip(&self.moulds).map(|((place, partition), mould)| {
                let mut arrivals = self.script.feed(place, partition).arrivals();
                (arrivals.next(), arrivals, &self.topics[place], partition as i32, mould)
            });
        let mut lanes: Vec<_> = lanes.collect();
        while let Some((next, arrivals, topic, partition, mould)) =
            lanes.iter_mut().min_by_key(|lane| lane.0.unwrap_or(Moment::MAX))
            && let Some(due) = std::mem::replace(next, arrivals.next())
            && self.pace.wait_until(due)
        {
            sender.send(topic, *partition, &mould.cast(clock.wall().millis(), &mut random)?)?;
            sent.send(due)?;
        }
        Ok(())
    }

    fn administer(&self, place: usize) -> Ending {
        let (stages, topic) = (&self.script.parts[place].stages, &self.topics[place]);
        for stage in stages[1..].iter().take_while(|stage| self.pace.wait_until(stage.from)) {
            let changed = topic.configure(&stage.overrides);
            changed.with_context(|| format!("cannot change the topic {}", topic.name().0))?;
            self.pace.note_done(stage.from);
        }
        Ok(None)
    }

    /// Reads each batch once it is `lag` old.
    fn follow(&self, place: usize, lag: Duration) -> Ending {
        let (feeds, mut reader) = self.reader(place)?;
        while self.pace.pause(POLL) {
            let now = self.pace.now();
            for (stretch, feed) in reader.stretches.iter_mut().zip(&feeds) {
                stretch.end = offset_at(feed, now - lag);
            }
            self.catch_up(&mut reader, feeds.len())?;
            self.pace.note_done(now);
        }
        Ok(None)
    }

    fn replay(&self, place: usize, Replay { when, reach, span, parallel }: Replay) -> Ending {
        let (feeds, mut reader) = self.reader(place)?;
        let times = when.times(self.script.scenario.duration).map(|at| ORIGIN + at);
        for at in times {
            let since = reach.map_or(Moment::MIN, |reach| at - reach);
            let until = span.map_or(at, |span| at.min(since + span));
            for (stretch, feed) in reader.stretches.iter_mut().zip(&feeds) {
                (stretch.next, stretch.end) = (offset_at(feed, since), offset_at(feed, until));
            }
            if self.pace.wait_until(at) {
                self.pace.note_done(at);
            }
            self.catch_up(&mut reader, parallel)?;
        }
        let name = &self.script.scenario.topics[place].name;
        Ok((!reader.is_done())
            .then(|| format!("a replay of {name} had not finished at the end: start it earlier")))
    }

    fn reader(&self, place: usize) -> Result<(Vec<Feed<'_>>, Reader<'_>)> {
        let partitions = 0..self.script.scenario.topics[place].shares.len();
        let feeds: Vec<_> = partitions.map(|it| self.script.feed(place, it)).collect();
        let stretches = feeds.iter().map(|Feed { payload, .. }| Stretch {
            next: 0,
            end: 0,
            batch_bytes: payload.batch_bytes,
            batch_records: payload.batch_records,
        });
        let reader = Reader::new(&self.topics[place], stretches.collect())?;
        Ok((feeds, reader))
    }

    fn catch_up(&self, reader: &mut Reader<'_>, parallel: usize) -> Result<()> {
        while !reader.is_done() && !self.pace.has_stopped() {
            reader.fetch(parallel)?;
        }
        Ok(())
    }
}

fn offset_at(feed: &Feed<'_>, at: Moment) -> i64 {
    (feed.batches_by(at) * u64::from(feed.payload.batch_records)) as i64
}
