//! Both assignors, on seeded groups of every shape.

use fastrand::Rng;
use tierlog_protocol::PartitionId;
use uuid::Uuid;

use super::*;

type Wants = BTreeMap<TopicId, u32>;

fn topics(sizes: impl IntoIterator<Item = u32>) -> Wants {
    (1..).map(|id| TopicId(Uuid::from_u128(id))).zip(sizes).collect()
}

fn all_of(wants: &Wants) -> Partitions {
    let each = |(&topic, &size)| (0..size).map(move |index| PartitionId { topic, index });
    wants.iter().flat_map(each).collect()
}

/// Also checks that each wanted partition goes to exactly one member, who wants it.
fn assign(assignor: Assignor, wants: &[Wants], previous: &[Partitions]) -> Vec<Partitions> {
    let nothing = Partitions::new();
    let claims = wants.iter().zip(previous.iter().chain(std::iter::repeat(&nothing)));
    let claims =
        Vec::from_iter(claims.map(|(it, previous)| Claim { topics: it.clone(), previous }));
    let shares = assignor.assign(&claims);

    let mut given = Vec::from_iter(shares.iter().flatten().copied());
    given.sort();
    assert_eq!(given, Vec::from_iter(wants.iter().flat_map(all_of).collect::<Partitions>()));
    for (share, wants) in shares.iter().zip(wants) {
        assert!(share.iter().all(|it| wants.contains_key(&it.topic)));
    }
    shares
}

fn kept(before: &[Partitions], after: &[Partitions]) -> usize {
    before.iter().zip(after).map(|(before, after)| before.intersection(after).count()).sum()
}

/// Anything at all, even partitions that are gone or that another has too.
fn scraps(random: &mut Rng, members: usize) -> Vec<Partitions> {
    let all = all_of(&topics([12; 6]));
    let some = |_| all.iter().copied().filter(|_| random.u8(..4) == 0).collect();
    (0..members).map(some).collect()
}

#[test]
fn uniform_leaves_no_partition_that_a_much_lighter_member_could_take() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let (all, members) = (topics([(); 5].map(|()| random.u32(1..12))), random.usize(1..8));
        let some = |_| all.clone().into_iter().filter(|_| random.bool()).collect();
        let wants: Vec<Wants> = (0..members).map(some).collect();

        let shares = assign(Assignor::Uniform, &wants, &scraps(&mut random, members));
        for (light, wants) in shares.iter().zip(&wants) {
            let mut heavy = shares.iter().filter(|it| it.len() > light.len() + 1).flatten();
            assert!(heavy.all(|it| !wants.contains_key(&it.topic)), "seed {seed}");
        }
        assert_eq!(assign(Assignor::Uniform, &wants, &shares), shares, "seed {seed}");
    }
}

#[test]
fn uniform_moves_only_what_balance_demands() {
    let few_large = (topics([2000; 5]), [1, 100, 101, 7]);
    let many_small = (topics([1; 5000]), [1, 2, 5, 3]);
    for (all, sizes) in [few_large, many_small, (topics([3, 4]), [2, 9, 4, 1])] {
        let (total, mut before) = (all_of(&all).len(), Vec::new());
        for members in sizes {
            before.truncate(members);
            let after = assign(Assignor::Uniform, &vec![all.clone(); members], &before);

            let (each, spare) = (total / members, total % members);
            assert!(after.iter().all(|it| (each..=each + 1).contains(&it.len())));
            let base: usize = before.iter().map(|it| it.len().min(each)).sum();
            let extra = before.iter().filter(|it| it.len() > each).count().min(spare);
            assert_eq!(kept(&before, &after), base + extra, "{members} members");
            before = after;
        }
    }
}

#[test]
fn range_cuts_topics_of_one_size_alike() {
    let wants = [topics([5, 5, 1]), topics([5, 5, 1]), topics([])];
    let shares = assign(Assignor::Range, &wants, &scraps(&mut Rng::with_seed(0), 3));
    let indexes = shares.iter().map(|share| Vec::from_iter(share.iter().map(|it| it.index)));
    assert_eq!(Vec::from_iter(indexes), [vec![0, 1, 2, 0, 1, 2, 0], vec![3, 4, 3, 4], vec![]]);
}
