use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, Offset, PartitionId, TopicId};
use uuid::Uuid;

use super::*;
use crate::groups::tests::stage::Catalog;
use crate::{Machine, Record, Step, Text};

const RULES: Rules = Rules {
    lock: Duration::from_millis(30),
    attempts: 3,
    max_locks: 20,
    renews: true,
    has_dead_letters: true,
};
const PARTITION: PartitionId = PartitionId { topic: TopicId(Uuid::max()), index: 0 };

fn at(offset: u32) -> Offset {
    Offset::ZERO + offset
}

fn each(offsets: &Range<Offset>) -> Range<i64> {
    offsets.start.get()..offsets.end.get()
}

/// Batches of up to six offsets. Some are markers, and compaction has left gaps between some.
fn random_log(random: &mut fastrand::Rng) -> Vec<Stretch> {
    let mut end = 0;
    let batch = |_| {
        let start = end + if random.u8(..8) == 0 { random.u32(1..4) } else { 0 };
        end = start + random.u32(1..7);
        Stretch { offsets: at(start)..at(end), is_work: random.u8(..6) > 0 }
    };
    (0..60).map(batch).collect()
}

/// What the workers know of one record.
#[derive(Debug, Default)]
struct Fate {
    deliveries: u16,
    holder: Option<(usize, Moment)>,
    is_finished: bool,
}

#[test]
fn whatever_workers_do_each_record_has_one_holder_and_ends_accepted_or_doomed() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (log, members) = (random_log(&mut random), ["a", "b", "c"].map(Text::clipped));
        let work = log.iter().filter(|it| it.is_work).flat_map(|it| each(&it.offsets));
        let mut fates = BTreeMap::from_iter(work.map(|offset| (offset, Fate::default())));
        let (mut progress, mut now, mut stale) = (Progress::default(), Moment::ZERO, Offset::ZERO);

        for round in 0.. {
            assert!(round < 20_000, "seed {seed} does not end");
            let (worker, end) = (random.usize(..3), log[log.len() - 1].offsets.end);
            let member = &members[worker];
            match random.u8(..20) {
                0..8 => {
                    let Some(first) = progress.first_waiting(&RULES) else { continue };
                    // Another worker may have come between the read and the locking.
                    let from =
                        if random.bool() { std::mem::replace(&mut stale, first) } else { first };
                    let read =
                        log.iter().filter(|it| from < it.offsets.end).take(random.usize(1..6));
                    let (records, is_exact) = (random.u64(1..9), random.bool());
                    let appetite = Appetite { member, records, is_exact, is_empty_handed: true };
                    let acquired = progress.acquire((now, &RULES), appetite, from, read.cloned());
                    let count: u64 = acquired.iter().map(Acquired::count).sum();
                    assert!(!is_exact || count <= records, "seed {seed}");
                    for it in &acquired {
                        assert!(
                            it.deliveries < 3 || count == 1,
                            "seed {seed}: a last attempt in company"
                        );
                        for offset in each(&it.offsets) {
                            let fate = fates.get_mut(&offset).expect("only work is handed out");
                            assert!(!fate.is_finished && fate.holder.is_none(), "seed {seed}");
                            (fate.deliveries, fate.holder) =
                                (fate.deliveries + 1, Some((worker, now)));
                            assert_eq!(it.deliveries, fate.deliveries, "seed {seed}");
                        }
                    }
                }
                8..17 => {
                    let held = fates
                        .iter_mut()
                        .filter(|(_, it)| it.holder.is_some_and(|it| it.0 == worker));
                    for (&offset, fate) in held.take(random.usize(1..6)) {
                        let verdicts = [Verdict::Accept, Verdict::Release, Verdict::Release];
                        let (verdict, offset) =
                            (random.choice(verdicts).unwrap(), at(offset as u32));
                        let verdicts = [(offset..offset + 1, verdict)];
                        let other = &members[(worker + 1) % 3];
                        assert!(progress.acknowledge((now, &RULES), other, &verdicts).is_err());
                        progress.acknowledge((now, &RULES), member, &verdicts).unwrap();
                        (fate.holder, fate.is_finished) = (None, verdict == Verdict::Accept);
                    }
                }
                17 => {
                    now = now + Duration::from_millis(10);
                    progress.expire(now, &RULES);
                    fates
                        .values_mut()
                        .for_each(|it| _ = it.holder.take_if(|it| it.1 + RULES.lock <= now));
                }
                18 => {
                    // The leader dies, and its successor reads what was saved.
                    let saved = postcard::to_stdvec(&progress.durable()).unwrap();
                    progress = postcard::from_bytes(&saved).unwrap();
                    fates
                        .values_mut()
                        .for_each(|it| it.deliveries -= u16::from(it.holder.take().is_some()));
                }
                _ => {
                    let doomed = Vec::from_iter(progress.doomed());
                    for it in &doomed {
                        let fate = fates.get_mut(&it.offset.get()).unwrap();
                        assert_eq!(
                            (it.deliveries, fate.deliveries, fate.is_finished),
                            (3, 3, false)
                        );
                        fate.is_finished = true;
                    }
                    progress.bury(&doomed, None);
                }
            }
            if progress.start() == end {
                break;
            }
        }
        assert!(fates.values().all(|it| it.is_finished), "seed {seed}: {fates:?}");
    }
}

#[test]
fn a_page_of_a_redrive_takes_effect_once() {
    let letters = |offsets, count| Letters::new(PARTITION, offsets, count);
    let mut progress = Progress::starting_at(at(10));
    progress.bury(&[], Some(letters(at(0)..at(3), 3)));
    let page = letters(at(0)..at(1), 1);
    assert_eq!(progress.redrive(&page, &[at(4)]), Some(0));
    assert_eq!(progress.redrive(&page, &[at(4)]), None);
    assert_eq!(progress.redrive(&letters(at(1)..at(3), 1), &[at(12)]), Some(1));
    assert_eq!(
        (progress.start(), progress.tally().waiting, progress.letters()),
        (at(4), 1, &[][..])
    );
}

#[test]
fn a_place_holds_neither_unnoted_letters_nor_those_of_two_logs() {
    let mut progress = Progress::starting_at(at(10));
    let write = |progress: &mut Progress, offset| {
        progress.bury(&[], Some(Letters::new(PARTITION, at(offset)..at(offset + 1), 1)));
        let place = |it: &Letters| (it.offsets.clone(), it.count, it.cut);
        Vec::from_iter(progress.letters().iter().map(place))
    };
    write(&mut progress, 0);
    assert_eq!(write(&mut progress, 2), [(at(0)..at(3), 2, None)]);
    assert!(progress.close_letters() && !progress.close_letters());
    write(&mut progress, 5);
    progress.follow_end(at(8));
    let cut = Some(at(8));
    assert_eq!(
        write(&mut progress, 6),
        [(at(0)..at(3), 2, cut), (at(5)..at(6), 1, cut), (at(6)..at(7), 1, None)]
    );
    // The letters from offset 2 on are gone, and stay on the count until a redrive finds that.
    assert_eq!(write(&mut progress, 2), [(at(0)..at(2), 2, cut), (at(2)..at(3), 3, None)]);
}

/// Every record goes through its format.
fn step<T>(
    states: &mut ShareStates,
    act: impl FnOnce(&ShareStates, &mut Step<StateRecord>) -> T,
) -> T {
    let mut step = Step::new(Moment::ZERO, Arc::new(Catalog::default()));
    let outcome = act(states, &mut step);
    for record in step.finish().records {
        states.apply(StateRecord::decode(&record.key(), record.value().as_deref()).unwrap());
    }
    outcome
}

#[test]
fn only_the_latest_claim_saves_and_never_backwards() {
    let (mut states, key) = (ShareStates::new(1), ("g", PARTITION));
    let [old, new] = [1, 2].map(|it| Claim { epoch: LeaderEpoch::new(it).unwrap(), token: 7 });
    let claim = |states: &mut _, claim| {
        step(states, |it, step| it.claim(step, key, claim)).map(|it| it.map(|it| it.start()))
    };
    let save = |states: &mut _, right, offset| {
        step(states, |it, step| it.save(step, key, right, Progress::starting_at(at(offset))))
    };
    assert_eq!(claim(&mut states, old), Ok(None));
    assert_eq!(save(&mut states, (old, 5), 50).and(save(&mut states, (old, 4), 40)), Ok(()));
    assert_eq!(claim(&mut states, new), Ok(Some(at(50))));
    assert_eq!(save(&mut states, (old, 6), 60), Err(ErrorCode::FencedStateEpoch));
    assert_eq!(claim(&mut states, old), Err(ErrorCode::FencedLeaderEpoch));

    step(&mut states, |it, step| it.seek(step, "g", &[(PARTITION, at(3))])).unwrap();
    assert_eq!(save(&mut states, (new, 9), 90), Err(ErrorCode::FencedStateEpoch));
    assert_eq!(claim(&mut states, new), Ok(Some(at(3))));
    let another = step(&mut states, |it, step| it.claim(step, ("h", PARTITION), new));
    assert_eq!(another, Err(ErrorCode::PolicyViolation));

    let mut deletion = Step::new(Moment::ZERO, Arc::new(Catalog::default()));
    states.forget_deleted_topics(&mut deletion);
    deletion.finish().records.into_iter().for_each(|it| states.apply(it));
    assert_eq!(states.read("g"), []);
}

#[test]
fn a_removal_would_miss_unfinished_records_and_letters() {
    let (mut states, key) = (ShareStates::new(1), ("g", PARTITION));
    let (claim, target) = (
        Claim { epoch: LeaderEpoch::new(1).unwrap(), token: 7 },
        PartitionId { index: 9, ..PARTITION },
    );
    let mut progress = Progress::starting_at(at(10));
    progress.bury(&[], Some(Letters::new(target, at(4)..at(9), 3)));
    step(&mut states, |it, step| it.claim(step, key, claim)).unwrap();
    step(&mut states, |it, step| it.save(step, key, (claim, 1), progress)).unwrap();
    for (id, end, missed) in
        [(PARTITION, 10, 0), (PARTITION, 12, 2), (target, 4, 0), (target, 20, 3)]
    {
        let going = [(id, at(0)..at(end))].into();
        assert_eq!(states.would_miss(&going).map(|(_, it)| it).sum::<u64>(), missed);
    }
}
