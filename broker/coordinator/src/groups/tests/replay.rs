//! Seeded mobs of clients, against which two properties must hold: the log always rebuilds the
//! live state, and no request stays parked for ever.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use tierlog_protocol::{ErrorCode, LeaderEpoch};

use super::stage::*;
use crate::groups::classic::Roster;
use crate::groups::offsets::Offsets;
use crate::groups::*;

const SEEDS: u64 = 100;
const MOVES: usize = 400;
const TOPICS: [&str; 2] = ["orders", "payments"];

struct Actor {
    client: Client,
    join: Option<Call<JoinOutcome>>,
    sync: Option<Call<Synced>>,
}

struct Mob {
    stage: Stage,
    actors: Vec<Actor>,
    random: Rng,
}

impl Mob {
    fn new(seed: u64) -> Self {
        let clients = ["g", "h"].into_iter().flat_map(|group| {
            let invited = Client { join_version: 9, ..client("b") };
            let clients = [client("a"), invited, static_client("c"), static_client("c")];
            clients.map(|client| Client { group, ..client })
        });
        Self {
            stage: Stage::with(|config| {
                config.offsets_retention = Duration::from_secs(40);
                config.retention_check_interval = Duration::from_secs(7);
            }),
            actors: clients.map(|client| Actor { client, join: None, sync: None }).collect(),
            random: Rng::with_seed(seed),
        }
    }

    fn make_a_move(&mut self) {
        let Self { stage, actors, random } = self;
        actors.iter_mut().for_each(Actor::read_answers);
        let actor = random.choice(actors).unwrap();
        let (client, topic) = (&actor.client, random.choice(TOPICS).unwrap());
        let (group, partition) = (client.group, random.i32(0..4));
        match random.u8(0..100) {
            0..22 => actor.join = Some(stage.join(client)),
            22..47 => actor.sync = Some(stage.sync(client, &[(client, topic)])),
            47..55 => _ = stage.heartbeat(client),
            55..75 => {
                let mut request = client.commit_request(&[PartitionCommit {
                    leader_epoch: LeaderEpoch::new(random.i32(-1..3)),
                    metadata: random.choice(["", "note"]).unwrap(),
                    ..at(topic, partition, random.i64(..))
                }]);
                request.retention = random.bool().then_some(SESSION);
                stage.send_commit(&request);
            }
            75..88 => stage.wait(Duration::from_millis(random.u64(0..5000))),
            88..92 => _ = stage.leave(client),
            92..95 => {
                _ = stage.step(|it, step| it.delete_offsets(step, group, &[(topic, partition)]))
            }
            95..97 => _ = stage.step(|groups, step| groups.delete(step, group)),
            97..98 => {
                stage.create_topic(topic);
                stage.step(Groups::forget_deleted_topics);
            }
            98..99 => stage.compact(),
            _ => {
                stage.restart();
                self.actors.iter_mut().for_each(|actor| (actor.join, actor.sync) = (None, None));
            }
        }
    }
}

impl Actor {
    fn read_answers(&mut self) {
        if self.sync.as_ref().and_then(Call::poll).is_some() {
            self.sync = None;
        }
        let Some(answer) = self.join.as_ref().and_then(Call::poll) else { return };
        self.join = None;
        (self.client.id, self.client.generation) = match answer {
            Ok(JoinOutcome::Joined(joined)) => (joined.member.to_string(), joined.generation),
            Ok(JoinOutcome::Invited(id)) => (id.to_string(), -1),
            Err(ErrorCode::RebalanceInProgress) => return,
            Err(_) => (String::new(), -1),
        };
    }
}

fn durable(groups: &Groups) -> BTreeMap<&GroupId, (Option<&Roster>, &Offsets)> {
    let state = groups.groups.iter().map(|(id, it)| (id, (it.classic.roster(), &it.offsets)));
    state.filter(|(_, (roster, offsets))| roster.is_some() || offsets.len() > 0).collect()
}

#[test]
fn replaying_the_log_compacted_or_not_rebuilds_the_live_state() {
    let mut stable_groups_compared = 0;
    for seed in 0..SEEDS {
        let mut mob = Mob::new(seed);
        for turn in 0..MOVES {
            mob.make_a_move();
            let mut replayed = mob.stage.replay();
            let live = &mob.stage.groups;
            assert_eq!(durable(&replayed), durable(live), "seed {seed}, move {turn}");

            replayed.resume(&mut Step::new(mob.stage.now, std::sync::Arc::new(Catalog::default())));
            for Listing { group, .. } in live.list(&ListFilter::new(&["Stable"], &[])) {
                assert_eq!(replayed.describe(&group), live.describe(&group), "seed {seed}");
                stable_groups_compared += 1;
            }
        }
    }
    assert!(stable_groups_compared > 1000, "the mobs settled only {stable_groups_compared} times");
}

#[test]
fn when_clients_fall_silent_every_request_is_answered_and_every_group_forgotten() {
    for seed in 0..SEEDS {
        let mut mob = Mob::new(seed);
        (0..MOVES).for_each(|_| mob.make_a_move());
        mob.stage.wait(REBALANCE * 5);

        mob.actors.iter_mut().for_each(Actor::read_answers);
        assert!(mob.actors.iter().all(|it| it.join.is_none() && it.sync.is_none()), "seed {seed}");
        assert!(mob.stage.groups.groups.is_empty(), "seed {seed}");
        assert!(mob.stage.groups.timers.is_empty(), "seed {seed}");
    }
}
