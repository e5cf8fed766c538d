//! Plays one partition from the warm-up to the end, as the broker's upkeep would.
//!
//! Time jumps from one deadline to the next, rounded up to the upkeep's tick. Partitions do not
//! affect each other, so each is played alone and only its sums are kept.

use std::time::Duration;

use tierlog_protocol::Moment;
use tierlog_storage::meter::Tally;
use tierlog_storage::twin::{Reader, Served, Twin};

use crate::ORIGIN;
use crate::books::Books;
use crate::flow::Piece;
use crate::scenario::Lagging;
use crate::script::{Cue, Feed, Part, Script};

struct Player<'a> {
    script: &'a Script,
    feed: Feed<'a>,
    books: &'a mut Books,
    twin: Twin,
    /// Each with the place of the piece that it is reading.
    lagging: Vec<(Lagging, Reader, usize)>,
    sent: u64,
    /// The earliest that upkeep can run again.
    next: Moment,
    /// The bytes that have left the disk, and that are no longer at risk.
    gone: [u64; 2],
}

pub fn play(script: &Script, place: usize, partition: usize, books: &mut Books) {
    let (topic, part) = (&script.scenario.topics[place], &script.parts[place]);
    let (timeline, feed) = (script.timeline, script.feed(place, partition));
    let (config, tally) =
        (part.stages[0].config.clone(), Tally::new(timeline.period, timeline.start));
    let mut player = Player {
        script,
        feed,
        books,
        twin: Twin::new(config, feed.payload, script.cache.bytes, tally),
        lagging: topic.lagging.iter().map(|&lagging| (lagging, Reader::default(), 0)).collect(),
        sent: 0,
        next: timeline.start,
        gone: [0; 2],
    };
    let mut cues = part.cues.iter().peekable();
    for piece in &part.flow.pieces {
        player.books.turn_to(piece.start);
        if piece.start == ORIGIN {
            player.books.owe(ORIGIN, &player.twin, -1);
        }
        while let Some(&(at, cue)) = cues.next_if(|(at, _)| *at <= piece.start) {
            player.follow(part, at, cue);
        }
        player.run(piece);
    }
    player.books.owe(timeline.end, &player.twin, 1);
    player.books.at_risk(timeline.end, player.twin.at_risk_since());
    player.books.close(player.twin.into_tally(), topic.consumers, script.scenario.plan.as_ref());
}

impl Player<'_> {
    fn run(&mut self, piece: &Piece) {
        let tick = self.script.settings.tier_interval.as_millis() as i64;
        loop {
            let mut due = self.twin.due();
            if self.next < due {
                due = due.min(self.feed.arrival(piece, self.sent + self.twin.batches_until_due()));
            }
            let due = due.clamp(self.next.min(piece.end), piece.end).millis();
            let now =
                Moment::from_millis(due.saturating_add(tick - 1) / tick * tick).min(piece.end);
            self.append(piece, now);
            self.consume(now);
            if now == piece.end {
                self.next = now;
                return;
            }
            self.tend(now);
        }
    }

    fn append(&mut self, piece: &Piece, now: Moment) {
        let arrived = self.feed.batches_in(piece, now);
        if self.sent < arrived {
            let time = |number| self.feed.arrival(piece, number).min(now);
            self.twin.append(arrived - self.sent, time(self.sent + 1), time(arrived));
            self.sent = arrived;
        }
    }

    fn tend(&mut self, now: Moment) {
        self.books.at_risk(now, self.twin.at_risk_since());
        self.twin.tend(now, &mut |effect| self.books.note(now, effect));
        self.next = now + Duration::from_millis(1);

        let levels = self.twin.levels();
        let gone = [levels.local, self.twin.at_risk()].map(|held| levels.appended - held);
        if gone != self.gone {
            self.books.peaks.depart(now, [0, 1].map(|it| gone[it] as i64 - self.gone[it] as i64));
            self.gone = gone;
        }
    }

    fn consume(&mut self, now: Moment) {
        let (pieces, batch_bytes) =
            (&self.feed.flow.pieces, u64::from(self.feed.payload.batch_bytes));
        for (Lagging { lag, count }, reader, place) in &mut self.lagging {
            let then = now - *lag;
            while pieces[*place].end < then {
                *place += 1;
            }
            let until = self.feed.batches_in(&pieces[*place], then) * batch_bytes;
            let note = &mut |effect| self.books.note(now, effect);
            let served = self.twin.read(reader, until, self.script.cache, note);
            self.books.served(served, *count);
        }
    }

    fn follow(&mut self, part: &Part, now: Moment, cue: Cue) {
        match cue {
            Cue::Stage(place) => self.twin.configure(part.stages[place].config.clone()),
            Cue::Outage(is_out) => self.twin.cut_off(is_out),
            Cue::Replay { since, until, cache } => {
                let batch_bytes = u64::from(self.feed.payload.batch_bytes);
                let [from, until] = [since, until].map(|at| self.feed.batches_by(at) * batch_bytes);
                let note = &mut |effect| self.books.note(now, effect);
                let served = self.twin.read(&mut Reader::at(from), until, cache, note);
                self.books.served(Served { missed_bytes: 0, ..served }, 1);
            }
        }
    }
}
