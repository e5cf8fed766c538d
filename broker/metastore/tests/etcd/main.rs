//! The suite on etcd, and what only a server can do to a client.

#[path = "../suite/mod.rs"]
mod suite;

use std::time::Duration;

use base64::prelude::*;
use serde_json::json;
use suite::{Site, Watch, applied, delete, new, put};
use tierlog_access::Secret;
use tierlog_metastore::etcd::Options;
use tierlog_metastore::{Etcd, MetadataStore, Revision, StoreError};
use tierlog_tests::broker::Signal;
use tierlog_tests::etcd::Cluster;
use tierlog_tests::security::Authority;

impl Site for Cluster {
    fn start() -> Self {
        Self::of(1, &[])
    }

    fn open(&self) -> impl MetadataStore {
        Etcd::new(self.options(&[0])).unwrap()
    }
}

suite!(Cluster);

async fn refusal(options: Options) -> String {
    Etcd::new(options).unwrap().watch().await.unwrap_err().to_string()
}

/// Through an election, in which a transaction's outcome may be unknown.
async fn insist(store: &Etcd, key: &str) {
    for _ in 0..100 {
        match store.commit(vec![new(key)].into()).await {
            Ok(_) => return,
            Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
    panic!("etcd did not take {key}");
}

#[tokio::test]
async fn two_clusters_share_one_etcd_and_see_nothing_of_each_other() {
    let etcd = Cluster::start();
    let under =
        |prefix: &str| Etcd::new(Options { prefix: prefix.into(), ..etcd.options(&[0]) }).unwrap();
    let (one, other) = (under("a/"), under("a/inner/"));
    let mut watch = Watch::of(&one).await;
    let own = applied(&one, vec![new("key")]).await;
    applied(&other, vec![new("key"), new("more")]).await;
    assert_eq!(one.commit(vec![new("key")].into()).await.unwrap().revision, own);
    applied(&one, vec![new("last")]).await;
    assert_eq!([watch.next().await, watch.next().await, watch.next().await], ["", "+key", "+last"]);
}

#[tokio::test]
async fn a_store_that_etcd_has_forgotten_writes_nothing_more() {
    let mut etcd = Cluster::start();
    let store = Etcd::new(etcd.options(&[0])).unwrap();
    applied(&store, vec![new("a")]).await;
    etcd.erase();
    // The first call may find only that its connection has closed.
    store.compact(Revision(1)).await.ok();
    assert!(matches!(store.commit(vec![new("b")].into()).await, Err(StoreError::WentBack)));
    assert!(matches!(store.revision().await, Err(StoreError::WentBack)));
    assert_eq!(Watch::of(&etcd.open()).await.next().await, "");
}

#[tokio::test]
async fn a_watch_misses_and_repeats_nothing_when_members_die_or_hang() {
    let mut etcd = Cluster::of(3, &[]);
    let store = Etcd::new(Options { patience: Duration::from_secs(2), ..etcd.options(&[0, 1, 2]) })
        .unwrap();
    let mut watch = Watch::of(&store).await;
    insist(&store, "a").await;
    etcd.members[0] = None;
    insist(&store, "b").await;
    etcd.restart(0);
    for (member, key) in [(1, "c"), (2, "d"), (0, "e")] {
        etcd.members[member].as_mut().unwrap().signal(Signal::STOP);
        insist(&store, key).await;
        if member == 1 {
            assert_eq!(
                [watch.next().await, watch.next().await, watch.next().await],
                ["", "+a", "+b"]
            );
        }
        assert_eq!(watch.next().await, format!("+{key}"));
        etcd.members[member].as_mut().unwrap().signal(Signal::CONT);
    }
}

/// The watch's task shares the test's thread, so it cannot look while the test does not wait.
#[tokio::test]
async fn a_watch_whose_history_was_compacted_away_is_told_the_difference() {
    let mut etcd = Cluster::start();
    let store = Etcd::new(etcd.options(&[0])).unwrap();
    let first = applied(&store, vec![new("changed"), new("deleted"), new("same")]).await;
    let mut watch = Watch::of(&store).await;
    watch.next().await;

    etcd.restart(0);
    let other = Etcd::new(etcd.options(&[0])).unwrap();
    let meanwhile = async move {
        let brief = applied(&other, vec![put("changed", first), new("brief")]).await;
        applied(&other, vec![delete("deleted", first), delete("brief", brief)]).await;
        applied(&other, vec![new("new")]).await
    };
    let elsewhere =
        std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(meanwhile));
    let Revision(last) = elsewhere.join().unwrap();
    etcd.call("kv/compaction", json!({ "revision": last, "physical": true }));

    assert_eq!(watch.next().await, "+changed -deleted +new");
    insist(&store, "later").await;
    assert_eq!(watch.next().await, "+later");
}

#[tokio::test]
async fn a_user_with_only_its_prefix_logs_in_and_again_when_its_token_is_gone() {
    let mut etcd = Cluster::of(1, &["--bcrypt-cost=4"]);
    let [key, end] = ["own/", "own0"].map(|it| BASE64_STANDARD.encode(it));
    for name in ["root", "tierlog"] {
        etcd.call("auth/user/add", json!({ "name": name, "password": "secret" }));
        etcd.call("auth/role/add", json!({ "name": name }));
        etcd.call("auth/user/grant", json!({ "user": name, "role": name }));
    }
    let leave = json!({ "permType": "READWRITE", "key": key, "range_end": end });
    etcd.call("auth/role/grant", json!({ "name": "tierlog", "perm": leave }));
    etcd.call("auth/enable", json!({}));

    let base = etcd.options(&[0]);
    let with = |prefix: &str, password: &str| Options {
        prefix: prefix.into(),
        login: Some(("tierlog".into(), Secret(password.into()))),
        ..base.clone()
    };
    assert!(refusal(base.clone()).await.contains("user name is empty"));
    assert!(refusal(with("own/", "guess")).await.contains("authentication failed"));
    assert!(refusal(with("other/", "secret")).await.contains("permission denied"));

    let store = Etcd::new(with("own/", "secret")).unwrap();
    let (mut watch, lease) =
        (Watch::of(&store).await, store.grant(Duration::from_secs(60)).await.unwrap());
    applied(&store, vec![new("a")]).await;
    etcd.restart(0);
    insist(&store, "b").await;
    store.renew(lease).await.unwrap();
    assert_eq!([watch.next().await, watch.next().await, watch.next().await], ["", "+a", "+b"]);
}

#[tokio::test]
async fn with_tls_each_side_must_know_the_other() {
    let (authority, stranger) = (Authority::named("own"), Authority::named("stranger"));
    let etcd = Cluster::with_tls(&authority);
    let with = |trusted: &Authority, issuer: &Authority| Options {
        authorities: Some(trusted.pem()),
        identity: Some(Secret(issuer.issue("tierlog").both())),
        ..etcd.options(&[0])
    };
    assert!(refusal(with(&stranger, &authority)).await.contains("certificate"));
    assert!(refusal(with(&authority, &stranger)).await.contains("etcd at https://"));

    let store = Etcd::new(with(&authority, &authority)).unwrap();
    let mut watch = Watch::of(&store).await;
    applied(&store, vec![new("a")]).await;
    assert_eq!([watch.next().await, watch.next().await], ["", "+a"]);
}

trait Reachable {
    fn options(&self, members: &[usize]) -> Options;
}

impl Reachable for Cluster {
    fn options(&self, members: &[usize]) -> Options {
        Options {
            endpoints: members.iter().map(|&member| self.url(member).parse().unwrap()).collect(),
            prefix: format!("{:/<100}", "tierlog"),
            login: None,
            authorities: None,
            identity: None,
            patience: Duration::from_secs(5),
        }
    }
}
