//! Seeded mobs that join, leave, crash and miss answers, while topics change and the broker restarts.
//!
//! No partition is ever owned twice, the log always rebuilds the live state, and calm brings balance.

use std::time::Duration;

use fastrand::Rng;

use super::migration::owning;
use super::*;

const SEEDS: u64 = 40;
const MOVES: usize = 300;
const TOPICS: [&str; 3] = ["orders", "payments", "refunds"];

struct Mob {
    stage: Stage,
    readers: Vec<Reader>,
    /// Classic clients. They never sync, and so own nothing, but they make the group migrate.
    guests: Vec<(Client, Option<Call<JoinOutcome>>)>,
    random: Rng,
}

impl Mob {
    fn new(seed: u64) -> Self {
        let instances = [None, Some("i"), Some("i"), None, None];
        // The fewer the readers, the more often the guests are left alone.
        let readers = instances.into_iter().take(1 + seed as usize % 5).enumerate();
        let guest = |name| (Client { metadata: owning(&[]), ..client(name) }, None);
        Self {
            stage: Stage::with(|config| {
                config.offsets_retention = Duration::from_secs(20);
                config.retention_check_interval = Duration::from_secs(7);
            }),
            readers: readers
                .map(|(id, instance)| Reader { instance, ..reader(&id.to_string()) })
                .collect(),
            guests: vec![guest("x"), guest("y")],
            random: Rng::with_seed(seed),
        }
    }

    fn make_a_move(&mut self) {
        let Self { stage, readers, guests, random } = self;
        let (reader, topic) = (random.choice(readers).unwrap(), random.choice(TOPICS).unwrap());
        match random.u8(0..100) {
            0..45 => beat_or_start_over(stage, reader),
            // The answer is lost, or the reader is slow to act on it.
            45..53 => _ = stage.send_beat(&reader.request()),
            53..58 => {
                reader.topics = TOPICS.into_iter().filter(|_| random.bool()).collect();
                reader.pattern =
                    random.choice(["", "", "", "", "orders|refunds", "pay[a-z]+"]).unwrap();
                reader.assignor = random.choice([None, Some("range"), Some("uniform")]).unwrap();
            }
            58..68 => {
                _ = stage.quit(reader, random.i32(-2..0));
                start_over(reader);
            }
            68..73 => _ = stage.commit(&reader.committer(), at(topic, 0, 1)),
            73..80 => stage.wait(Duration::from_millis(random.u64(0..9000))),
            80..86 => {
                let (guest, join) = random.choice(guests).unwrap();
                guest.id = match join.take().and_then(|it| it.poll()) {
                    Some(Ok(JoinOutcome::Joined(joined))) => joined.member.to_string(),
                    _ => String::new(),
                };
                *join = Some(stage.join(guest));
            }
            86..89 => stage.create_topic(topic),
            89..91 => _ = stage.topics.0.remove(topic),
            91..93 => _ = stage.topics.0.entry(topic).and_modify(|it| it.partitions += 1),
            93..95 => _ = stage.step(|groups, step| groups.delete(step, GROUP)),
            95..97 => stage.compact(),
            _ => stage.restart(),
        }
    }

    /// A reader that has been removed may not know it yet, but it can no longer commit.
    fn assert_no_partition_is_owned_twice(&mut self, context: &str) {
        let members = self.stage.groups.describe_consumers(GROUP).map_or(vec![], |it| it.members);
        let mut owned = Partitions::new();
        for reader in &mut self.readers {
            if !members.iter().any(|it| *it.member == *reader.id) {
                reader.owned.clear();
            }
            assert!(reader.owned.iter().all(|&it| owned.insert(it)), "{context}");
        }
    }

    /// Lets the guests and one of the static twins time out, while the others heartbeat.
    fn calm_down(&mut self) {
        self.readers.dedup_by(|a, b| a.instance.is_some() && a.instance == b.instance);
        for _ in 0..30 {
            self.readers.iter_mut().for_each(|reader| beat_or_start_over(&mut self.stage, reader));
            self.stage.wait(SESSION / 10);
        }
    }
}

fn beat_or_start_over(stage: &mut Stage, reader: &mut Reader) {
    if stage.beat(reader).is_err() {
        start_over(reader);
    }
}

fn start_over(reader: &mut Reader) {
    (reader.epoch, reader.owned) = (0, Partitions::new());
}

fn durable(groups: &Groups) -> impl PartialEq + std::fmt::Debug {
    let group = groups.groups.get(GROUP);
    let (roster, offsets) = (group.and_then(|it| it.classic.roster()), group.map(|it| &it.offsets));
    (groups.consumer(GROUP).map(Consumer::stored), roster, offsets.filter(|it| it.len() > 0))
}

#[test]
fn no_partition_is_owned_twice_and_the_log_rebuilds_the_live_state() {
    let mut migrations = 0;
    for seed in 0..SEEDS {
        let mut mob = Mob::new(seed);
        for turn in 0..MOVES {
            let (context, was_classic) = (format!("seed {seed}, move {turn}"), is_classic(&mob));
            mob.make_a_move();
            mob.assert_no_partition_is_owned_twice(&context);
            migrations += usize::from(was_classic != is_classic(&mob));
            if turn % 5 == 0 {
                let replayed = mob.stage.replay();
                assert_eq!(durable(&replayed), durable(&mob.stage.groups), "{context}");
            }
        }
    }
    assert!(migrations > 50, "the mobs migrated only {migrations} times");
}

fn is_classic(mob: &Mob) -> bool {
    mob.stage.groups.describe(GROUP).is_ok()
}

#[test]
fn a_calm_group_converges_whatever_part_of_its_log_a_crash_left() {
    for seed in 0..SEEDS {
        let mut mob = Mob::new(seed);
        (0..MOVES).for_each(|_| mob.make_a_move());
        if seed % 2 == 0 {
            let lost = mob.random.usize(..20);
            mob.stage.log.truncate(mob.stage.log.len().saturating_sub(lost));
            mob.stage.restart();
        }
        mob.readers[0].topics = TOPICS.to_vec();
        mob.calm_down();

        assert_eq!(mob.stage.state(), Some(GroupState::Stable), "seed {seed}");
        mob.assert_no_partition_is_owned_twice(&format!("seed {seed}"));
        let owned: usize = mob.readers.iter().map(|reader| reader.owned.len()).sum();
        let all: u32 = mob.stage.topics.0.values().map(|topic| topic.partitions).sum();
        assert_eq!(owned, all as usize, "seed {seed}");

        mob.stage.wait(REBALANCE);
        mob.stage.compact();
        assert_eq!((mob.stage.state(), mob.stage.log.len()), (None, 0), "seed {seed}");
        assert!(mob.stage.groups.timers.is_empty(), "seed {seed}");
    }
}
