//! Works a backlog off as the members of a new share group, each with one fetch in flight.

mod group;
mod session;
mod tally;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use self::group::Group;
use self::session::Session;
use self::tally::Tally;
use super::cluster::fleet;
use super::fleet::Fleet;
use super::{Batch, Load, Moved, Topic};

/// The default of Kafka's share consumer.
const MAX_WAIT_MS: i32 = 500;
/// Workers that find every lock taken wait this long for their sessions.
const OPENING_WAIT_MS: i32 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Workers {
    pub count: usize,
    /// The most that a fetch asks for.
    pub records_per_fetch: u32,
    /// The same in bytes. Without it, each partition has room for just those records.
    pub bytes_per_fetch: Option<i32>,
}

/// Workers with open sessions. Each has a connection, and one more carries all their heartbeats.
pub struct Crew<'a> {
    batch: &'a Batch,
    duration: Duration,
    fleet: Fleet,
    group: Group,
    sessions: Vec<Session<'a>>,
    tally: Tally,
}

/// A new group for a topic that holds only copies of `batch`, all on one broker.
///
/// Its run ends after `duration`, or as soon as a partition has no more to hand out. A record counts
/// once the broker has confirmed that it is accepted. Call [`Crew::leave`] afterwards.
pub fn share<'a>(
    topic: &Topic,
    batch: &'a Batch,
    workers: Workers,
    duration: Duration,
) -> Result<Crew<'a>> {
    ensure!(
        workers.count > 0 && workers.records_per_fetch > 0,
        "a run needs a worker and a record"
    );
    let [leader] = &topic.routes(1)[..] else {
        bail!("the partitions have several leaders, and workers need one")
    };
    let group = Group::form(topic, workers.count).context("cannot form a share group")?;
    let session = |member| Session::new(&group.id, member, batch, workers);
    let mut sessions = group.members.iter().map(session).collect::<Result<Vec<_>>>()?;
    let mut fleet = fleet(sessions.iter().map(|_| leader.broker).chain([group.coordinator]))?;
    let mut tally = Tally::new(topic.end_offsets()?);
    for (wire, session) in sessions.iter_mut().enumerate() {
        fleet.senders.send(wire, &session.fetch(OPENING_WAIT_MS)?)?;
    }
    let opened = fleet.drain(|_, wire, answer| sessions[wire].take(answer, &mut tally));
    opened.context("cannot open a share session")?;
    Ok(Crew { batch, duration, fleet, group, sessions, tally })
}

impl Load for &mut Crew<'_> {
    /// It does not wait for the last fetches, in which an idle broker could keep it waiting.
    fn run(&mut self) -> Result<Moved> {
        let Crew { batch, duration, fleet, group, sessions, tally } = self;
        ensure!(
            !tally.is_dry(),
            "the first fetches took a whole partition: it needs more records, so raise --bytes"
        );
        let (start, heartbeats) = (Instant::now(), sessions.len());
        for (wire, session) in sessions.iter_mut().enumerate() {
            fleet.senders.send(wire, &session.fetch(MAX_WAIT_MS)?)?;
        }
        while start.elapsed() < *duration && !tally.is_dry() {
            group.due_heartbeats()?.iter().try_for_each(|it| fleet.senders.send(heartbeats, it))?;
            fleet.turn(|senders, wire, answer| {
                let Some(session) = sessions.get_mut(wire) else { return group.take(answer) };
                session.take(answer, tally)?;
                senders.send(wire, &session.fetch(MAX_WAIT_MS)?)
            })?;
        }
        let records = tally.accepted();
        ensure!(records > 0, "no accept was confirmed in {duration:?}");
        let copies = Moved::copies(batch, records / u64::from(batch.records()), start.elapsed());
        Ok(Moved { records, ..copies })
    }
}

impl Crew<'_> {
    /// Accepts what the workers still hold, and fails if an offset was accepted twice or skipped.
    pub fn leave(self) -> Result<()> {
        let Self { mut fleet, mut group, mut sessions, mut tally, .. } = self;
        fleet.drain(|senders, wire, answer| match sessions.get_mut(wire) {
            None => group.take(answer),
            Some(session) if session.is_closing() => session.take_last(answer, &mut tally),
            Some(session) => {
                session.take(answer, &mut tally)?;
                senders.send(wire, &session.close()?)
            }
        })?;
        group.dissolve().and(tally.verify())
    }
}
