//! Listing, describing, counting and deleting groups.

use tierlog_protocol::ErrorCode::*;

use super::stage::*;
use crate::groups::{Census, ListFilter};

/// A stable group `g`, an empty group `idle` and a group `new` in its first rebalance.
fn three_groups() -> Stage {
    let mut stage = Stage::new();
    stage.settle([client("a"), client("b")]);
    stage.commit(&Client { group: "idle", ..client("x") }, at("orders", 0, 1)).unwrap();
    stage.join(&Client { group: "new", ..client("y") });
    stage
}

#[test]
fn groups_are_listed_by_state_and_type() {
    let cases: [(&[&str], &[&str], &[&str]); 6] = [
        (&[], &[], &["g", "idle", "new"]),
        (&["Stable"], &[], &["g"]),
        (&[" empty ", "PREPARINGREBALANCE"], &["Classic"], &["idle", "new"]),
        (&["Dead"], &[], &[]),
        (&[], &["consumer"], &[]),
        (&["Stable", "nonsense"], &["consumer", "classic"], &["g"]),
    ];
    let stage = three_groups();
    for (states, types, expected) in cases {
        let listed = stage.groups.list(&ListFilter::new(states, types));
        let names = Vec::from_iter(listed.iter().map(|listing| &*listing.group));
        assert_eq!(names, expected, "{states:?} {types:?}");
    }
}

#[test]
fn the_census_counts_every_group() {
    let mut census = Census::default();
    three_groups().groups.count(&mut census);
    assert_eq!(
        census,
        Census { groups: [1, 1, 0, 1, 0, 0], members: 3, offsets: 1, rebalances: 1 }
    );
}

#[test]
fn a_rebalance_hides_metadata_and_shows_the_last_assignment() {
    let mut stage = Stage::new();
    let [a] = stage.settle([static_client("a")]);
    let stable = stage.groups.describe(GROUP).unwrap();
    let member = &stable.members[0];
    assert_eq!((&*stable.protocol_type, &*stable.protocol), ("consumer", "range"));
    assert_eq!((member.instance.as_deref(), &*member.client_host), (Some("a"), "/127.0.0.1"));
    assert_eq!((&*member.metadata, &*member.assignment), (&*a.metadata, &b"a"[..]));

    stage.join(&client("b"));
    let rebalancing = stage.groups.describe(GROUP).unwrap();
    let member = &rebalancing.members[0];
    assert_eq!((&*rebalancing.protocol_type, &*rebalancing.protocol), ("consumer", ""));
    assert_eq!((member.metadata.len(), &*member.assignment), (0, &b"a"[..]));
}

#[test]
fn only_an_empty_group_can_be_deleted_and_its_offsets_go_with_it() {
    let delete = |stage: &mut Stage| stage.step(|groups, step| groups.delete(step, GROUP));
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    stage.commit(&a, at("orders", 0, 1)).unwrap();
    assert_eq!(delete(&mut stage), Err(NonEmptyGroup));

    stage.leave(&a).unwrap();
    assert_eq!(delete(&mut stage), Ok(()));
    assert_eq!(delete(&mut stage), Err(GroupIdNotFound));
    stage.restart();
    assert_eq!((stage.state(), stage.offset("orders", 0)), (None, None));
}
