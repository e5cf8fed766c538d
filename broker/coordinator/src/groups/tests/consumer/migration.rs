//! A group changes protocol under its members.

use ErrorCode::*;
use bytes::BufMut;

use super::*;
use crate::Text;
use crate::wire::Writer;

/// Some partitions of `orders`, as both embedded formats list them.
fn put_orders(out: &mut Vec<u8>, indexes: &[u32]) {
    out.put_count(1);
    out.put_text(&Text::clipped("orders"));
    out.put_count(indexes.len());
    indexes.iter().for_each(|&index| out.put_u32(index));
}

pub fn assignment(indexes: &[u32]) -> Vec<u8> {
    let mut out = vec![0, 0];
    put_orders(&mut out, indexes);
    out.put_i32(-1);
    out
}

/// A subscription to `orders` from a consumer that still has `owned`.
pub fn owning(owned: &[u32]) -> Vec<u8> {
    let mut out = subscription(&["orders"]);
    out[1] = 1;
    put_orders(&mut out, owned);
    out
}

/// The one member of a stable classic group, with `share`.
fn veteran(stage: &mut Stage, client: Client, share: &[u8]) -> Client {
    let [client] = stage.gather([Client { metadata: owning(&[]), ..client }]);
    let assignments = [(&*client.id, share)].into();
    stage.send_sync(&SyncRequest { assignments, ..client.sync_request(&[]) }).answer().unwrap();
    client
}

fn rejoin(stage: &mut Stage, client: &mut Client, owned: &[u32]) -> Vec<u8> {
    client.metadata = owning(owned);
    let join = stage.join(client);
    assert!(client.learn(join).peers.is_empty());
    stage.sync(client, &[]).answer().unwrap().assignment.to_vec()
}

#[test]
fn a_cooperative_classic_member_goes_up_and_back_down_with_its_offsets() {
    let mut stage = Stage::new();
    let mut old = veteran(&mut stage, client("old"), &assignment(&[0, 1, 2, 3]));
    let mut new = reader("new");
    stage.beat(&mut new).unwrap();
    assert_eq!(stage.groups.describe(GROUP), Err(GroupIdNotFound));
    assert_eq!(stage.commit(&old, at("orders", 3, 9)), Ok(()));

    stage.restart();
    assert_eq!(stage.heartbeat(&old), Err(RebalanceInProgress));
    assert_eq!(rejoin(&mut stage, &mut old, &[0, 1, 2, 3]), assignment(&[0, 1]));
    stage.beat(&mut new).unwrap();
    assert!(new.owned.is_empty());
    assert_eq!(rejoin(&mut stage, &mut old, &[0, 1]), assignment(&[0, 1]));
    let [new] = stage.converge([new]);
    assert_eq!((new.indexes(), stage.heartbeat(&old)), (vec![2, 3], Ok(())));

    stage.quit(&new, -1).unwrap();
    stage.compact();
    stage.restart();
    assert_eq!(stage.heartbeat(&old), Err(RebalanceInProgress));
    let join = stage.join(&old);
    assert_eq!(old.learn(join).peers.len(), 1);
    assert_eq!((stage.members(), stage.offset("orders", 3)), (vec!["old".into()], Some(9)));
}

#[test]
fn a_static_member_changes_protocol_by_restarting() {
    let mut stage = Stage::new();
    let old = veteran(&mut stage, static_client("i"), &assignment(&[0, 1, 2, 3]));
    let [new] = stage.converge([Reader { instance: Some("i"), ..reader("new") }]);
    assert_eq!((new.owned.len(), stage.heartbeat(&old)), (4, Err(FencedInstanceId)));

    stage.quit(&new, -2).unwrap();
    let mut back = Client { metadata: owning(&[]), ..static_client("i") };
    let join = stage.join(&back);
    back.learn(join);
    assert_eq!(stage.members(), ["i"]);
    assert_eq!(stage.heartbeat(&back), Err(RebalanceInProgress));
}

#[test]
fn a_classic_group_that_cannot_be_upgraded_is_left_alone() {
    let with_user_data = [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 42];
    let cases: [(bool, &str, &[u8]); 3] = [
        (false, "consumer", &assignment(&[0])),
        (true, "connect", &assignment(&[0])),
        (true, "consumer", &with_user_data),
    ];
    for (upgrades, protocol_type, share) in cases {
        let mut stage = Stage::with(|config| config.consumer.upgrades = upgrades);
        let old = veteran(&mut stage, Client { protocol_type, ..client("old") }, share);
        assert_eq!(stage.beat(&mut reader("new")), Err(GroupIdNotFound));
        assert_eq!((stage.heartbeat(&old), stage.leave(&old)), (Ok(()), Ok(())));
        assert_eq!(stage.beat(&mut reader("new")), Ok(()));
    }
}

#[test]
fn without_downgrades_the_broker_goes_on_assigning_for_classic_members() {
    let mut stage = Stage::with(|config| config.consumer.downgrades = false);
    let mut old = veteran(&mut stage, client("old"), &assignment(&[0, 1]));
    let mut new = reader("new");
    stage.beat(&mut new).unwrap();
    stage.quit(&new, -1).unwrap();
    assert_eq!(rejoin(&mut stage, &mut old, &[]), assignment(&[0, 1, 2, 3]));
    assert!(stage.consumers().members[0].is_classic);
}

#[test]
fn a_join_that_is_parked_during_an_upgrade_is_told_to_try_again() {
    let mut stage = Stage::new();
    veteran(&mut stage, client("old"), &assignment(&[0]));
    let parked = stage.join(&Client { metadata: owning(&[]), ..client("late") });
    stage.beat(&mut reader("new")).unwrap();
    assert_eq!(parked.answer(), Err(RebalanceInProgress));
}
