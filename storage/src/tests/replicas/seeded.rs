//! Seeded runs of writes, elections that brokers hear of late, power cuts, wiped disks and upkeep.
//! At the end each replica leads in turn, and must have all that was ever committed.

use std::collections::BTreeMap;

use fastrand::Rng;
use tierlog_protocol::Offset;
use tierlog_protocol::batch::BatchBuilder;

use super::super::keyed::{RULES, with_records};
use super::super::rig::{CONFIG, START, TIERED};
use super::Trio;
use crate::log::Flush;
use crate::{LogConfig, Retention, Standing, Term};

const SEEDS: u64 = 300;
const STEPS: usize = 400;
const PLAIN: LogConfig = LogConfig { segment_bytes: 2 << 10, ..CONFIG };
const EVICTING: LogConfig = LogConfig {
    segment_bytes: 2 << 10,
    local_retention: Retention { age: None, bytes: Some(3 << 10) },
    merges: true,
    ..TIERED
};
const CONFIGS: [LogConfig; 5] = [
    PLAIN,
    EVICTING,
    LogConfig { compaction: Some(RULES), ..PLAIN },
    LogConfig { compaction: Some(RULES), ..EVICTING },
    LogConfig { compaction: Some(RULES), tiered: true, standing: Standing::Broker, ..PLAIN },
];

struct Run {
    /// Each with the end that commits it, its offset, and its record.
    waiting: Vec<(Term, Offset, Offset, String)>,
    committed: BTreeMap<Offset, String>,
    trio: Trio,
    random: Rng,
}

impl Run {
    fn step(&mut self, step: usize) {
        let (node, leader) = (self.random.usize(..3), self.trio.leader);
        let (trio, is_in_sync) = (&mut self.trio, |trio: &Trio| trio.in_sync.contains(&node));
        match self.random.u32(..100) {
            0..25 => self.write(step),
            25..50 => drop(trio.ship(node)),
            50..60 => trio.rigs[node].commit_all().unwrap(),
            60..68 => trio.report(node),
            68..74 => trio.inform(node),
            74..77 if is_in_sync(trio) => trio.elect(node),
            77..79 if node != leader => drop(trio.in_sync.remove(&node)),
            79 if node != leader => trio.wipe(node),
            80..83 => trio.admit(),
            83..90 => self.tend(node),
            90..92 => trio.log(node).seal().unwrap(),
            92 => trio.rigs[node].storage().checkpoint(Flush::Everything).unwrap(),
            93..96 => self.cut_power(node),
            96.. => trio.settle(),
            _ => {}
        }
        for (_, _, offset, record) in
            self.waiting.extract_if(.., |(term, end, ..)| term.has_committed(*end))
        {
            assert_eq!(self.committed.insert(offset, record), None, "two records at {offset}");
        }
    }

    /// On any broker that takes itself for the leader.
    fn write(&mut self, step: usize) {
        let term = self.trio.log(self.trio.believed_leaders[self.random.usize(..3)]).term();
        let record =
            format!("{}={step}{}", self.random.u8(..8), "v".repeat(self.random.usize(..600)));
        if let Ok(appended) = term.append(START, with_records(BatchBuilder::new(START), &record)) {
            self.waiting.push((term, appended.end, appended.base, record));
        }
    }

    fn tend(&mut self, node: usize) {
        let tended = self.trio.rigs[node].tend(0);
        let is_deposed = self.trio.rigs[node].specs[0].epoch != self.trio.epoch();
        assert!(is_deposed || matches!(tended, Ok(())), "{tended:?}");
    }

    /// The power fails part of the way through whatever the broker does next.
    fn cut_power(&mut self, node: usize) {
        let trio = &mut self.trio;
        trio.rigs[node].disk.machine().fuse = Some(self.random.u32(..30));
        trio.inform(node);
        (0..4).for_each(|_| drop(trio.ship(node)));
        trio.rigs[node].disk.cut_power(&mut self.random);
        self.waiting.retain(|(term, ..)| !std::sync::Arc::ptr_eq(term, &trio.log(node)));
        trio.start(node);
        if node == trio.leader {
            trio.elect(node);
        }
        // Only a replica that has fallen behind may need to be copied afresh.
        if trio.log(node).status().is_err() {
            assert!(!trio.in_sync.contains(&node), "{:?}", trio.log(node).status());
            trio.rigs[node].drive(trio.rigs[node].storage().discard(&trio.log(node))).unwrap();
        }
    }

    fn check(&mut self, is_compacted: bool) {
        for node in 0..3 {
            self.trio.settle();
            self.trio.elect(node);
            self.trio.settle();
            self.tend(node);
            let records =
                self.trio.rigs[node].committed(0).unwrap().into_iter().map(|it| it.offset);
            let read = BTreeMap::from_iter(records.zip(self.trio.values(node)));
            let key = |record: &str| record.split('=').next().unwrap().to_owned();
            let latest =
                BTreeMap::from_iter(read.iter().map(|(offset, record)| (key(record), *offset)));
            for (offset, record) in &self.committed {
                let is_superseded =
                    is_compacted && latest.get(&key(record)).is_some_and(|it| offset < it);
                assert!(
                    read.get(offset).map_or(is_superseded, |it| it == record),
                    "broker {node} lacks {offset}"
                );
            }
            self.trio.rigs[node].require_tidy_bucket(0).unwrap();
        }
    }
}

#[test]
fn no_committed_record_is_lost_whichever_replica_comes_to_lead() {
    let seeds = std::env::var("SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let mut committed = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let config = CONFIGS[seed as usize % CONFIGS.len()].clone();
        let is_compacted = config.compaction.is_some();
        let (trio, random) = (Trio::new(config), Rng::with_seed(seed));
        let mut run = Run { waiting: Vec::new(), committed: BTreeMap::new(), trio, random };
        (0..STEPS).for_each(|step| run.step(step));
        run.check(is_compacted);
        committed += run.committed.len() as u64;
    }
    assert!(committed > 20 * seeds, "only {committed} records were committed");
}
