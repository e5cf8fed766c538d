use std::time::{Duration, Instant};

use super::commit;
use crate::Directory;
use crate::quota::{Allowances, Entity, Kind, Name, Quota};

/// `*` is the default, and `-` leaves the part out.
fn set(directory: &mut Directory, [user, client_id]: [&str; 2], rate: Option<f64>) {
    let part = |name| match name {
        "-" => None,
        "*" => Some(Name::Default),
        name => Some(Name::Is(String::from(name))),
    };
    let entity = Entity { user: part(user), client_id: part(client_id) };
    commit(directory, |it| it.change_quotas(&entity, &[(Kind::Produce, rate)].into()).unwrap());
}

fn quota(directory: &Directory, user: &str, client_id: &str) -> Quota {
    directory.quotas.resolve(user, client_id).remove(0)
}

#[test]
fn the_most_specific_quota_applies() {
    let users = ["alice", "*", "-"].into_iter();
    let order: Vec<_> = users.flat_map(|it| ["app", "*", "-"].map(|id| [it, id])).take(8).collect();
    let mut directory = Directory::default();
    (1..).zip(&order).for_each(|(rank, &it)| set(&mut directory, it, Some(f64::from(rank))));
    for (rank, entity) in (1..).zip(order) {
        assert_eq!(quota(&directory, "alice", "app").rate, f64::from(rank), "{entity:?}");
        set(&mut directory, entity, None);
    }
    assert_eq!((directory.quotas.count(), directory.quotas.resolve("alice", "app")), (0, vec![]));
}

#[test]
fn a_users_clients_share_its_quota_and_users_share_no_default() {
    let (mut directory, mut allowances, now) =
        (Directory::default(), Allowances::default(), Instant::now());
    set(&mut directory, ["*", "-"], Some(100.0));
    let mut wait = |user, id| allowances.charge(now, &quota(&directory, user, id), 100.0).as_secs();
    assert_eq!([wait("alice", "a"), wait("alice", "b"), wait("bob", "a")], [0, 1, 0]);
}

#[test]
fn a_client_that_waits_as_told_gets_its_rate_and_a_rest_earns_one_second() {
    let (mut directory, mut allowances) = (Directory::default(), Allowances::default());
    set(&mut directory, ["alice", "-"], Some(1000.0));
    let (quota, mut now) = (quota(&directory, "alice", ""), Instant::now());
    for _ in 0..2 {
        let began = now;
        (0..70).for_each(|_| now += allowances.charge(now, &quota, 300.0));
        assert_eq!((now - began).as_secs_f64().round(), 20.0);
        now += Duration::from_secs(1000);
    }
}

#[test]
fn a_rate_is_positive_and_bytes_are_whole() {
    for rate in [0.0, -1.0, 0.5, f64::NAN, f64::INFINITY] {
        assert!(Kind::Fetch.check(rate).is_err(), "{rate}");
    }
    assert_eq!(Kind::RequestTime.check(0.5), Ok(0.5));
}
