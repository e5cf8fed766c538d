//! What every store must do. `suite!` makes a test of each case.

use std::time::Duration;

use tierlog_metastore::*;
use tokio::sync::mpsc::UnboundedReceiver;

/// The shortest that etcd grants by default.
const TERM: Duration = Duration::from_secs(2);

pub trait Site {
    fn start() -> Self;

    /// Any earlier store must have been dropped.
    fn open(&self) -> impl MetadataStore;
}

#[macro_export]
macro_rules! suite {
    ($site:ty) => {
        suite!($site: a_transaction_applies_whole_or_not_at_all_and_outlasts_a_restart);
        suite!($site: a_writer_whose_fence_has_changed_is_refused);
        suite!($site: a_watch_reaches_the_latest_revision_and_outlasts_a_compaction);
        suite!($site: the_largest_transaction_fits_and_a_larger_one_is_refused);
        suite!($site: a_listing_is_whole_however_many_keys_there_are);
        suite!($site: leased_keys_last_while_the_lease_is_renewed_and_go_together);
    };
    ($site:ty: $case:ident) => {
        #[tokio::test]
        async fn $case() {
            suite::$case(<$site as suite::Site>::start()).await;
        }
    };
}

pub fn put(key: &str, expected: Revision) -> Write {
    Write { key: key.into(), expected, value: Some(key.into()) }
}

pub fn new(key: &str) -> Write {
    put(key, Revision::default())
}

pub fn delete(key: &str, expected: Revision) -> Write {
    Write { value: None, ..put(key, expected) }
}

pub async fn applied(store: &impl MetadataStore, transaction: impl Into<Transaction>) -> Revision {
    let outcome = store.commit(transaction.into()).await.unwrap();
    assert!(outcome.applied);
    outcome.revision
}

pub struct Watch(UnboundedReceiver<Update>);

impl Watch {
    pub async fn of(store: &impl MetadataStore) -> Self {
        Self(store.watch().await.unwrap())
    }

    pub async fn update(&mut self) -> Update {
        tokio::time::timeout(Duration::from_secs(60), self.0.recv()).await.unwrap().unwrap()
    }

    /// The next update, as `+put -deleted`.
    pub async fn next(&mut self) -> String {
        let sign = |it: Event| format!("{}{}", if it.value.is_some() { '+' } else { '-' }, it.key);
        let mut events = self.update().await.events;
        events.sort_by(|one, other| one.key.cmp(&other.key));
        Vec::from_iter(events.into_iter().map(sign)).join(" ")
    }
}

pub async fn a_transaction_applies_whole_or_not_at_all_and_outlasts_a_restart(site: impl Site) {
    let store = site.open();
    let mut watch = Watch::of(&store).await;
    let first = applied(&store, vec![new("a/é\0"), new("b")]).await;
    let beaten = store.commit(vec![new("c"), new("b")].into()).await.unwrap();
    assert_eq!(beaten, Outcome { applied: false, revision: first });
    let empty = Write { value: Some(Vec::new()), ..new("empty") };
    let second = applied(&store, vec![delete("b", first), empty]).await;
    let third = applied(&store, vec![delete("absent", Revision(0))]).await;
    assert!(first < second && second < third);

    for expected in ["", "+a/é\0 +b", "-b +empty"] {
        assert_eq!(watch.next().await, expected);
    }
    assert_eq!(watch.update().await, Update { revision: third, events: Vec::new() });

    drop((store, watch));
    let event = |key: &str, revision, value: &str| Event {
        key: key.into(),
        revision,
        value: Some(value.into()),
    };
    let events = vec![event("a/é\0", first, "a/é\0"), event("empty", second, "")];
    assert_eq!(Watch::of(&site.open()).await.update().await, Update { revision: third, events });
}

pub async fn a_writer_whose_fence_has_changed_is_refused(site: impl Site) {
    let store = site.open();
    let elected = applied(&store, vec![new("controller")]).await;
    let fenced = |key| Transaction {
        fences: vec![Fence { key: "controller".into(), expected: elected }],
        ..vec![new(key)].into()
    };
    applied(&store, fenced("a")).await;
    applied(&store, vec![put("controller", elected)]).await;
    assert!(!store.commit(fenced("b")).await.unwrap().applied);
    assert_eq!(Watch::of(&store).await.next().await, "+a +controller");
}

pub async fn a_watch_reaches_the_latest_revision_and_outlasts_a_compaction(site: impl Site) {
    let store = site.open();
    let mut watch = Watch::of(&store).await;
    assert!(store.revision().await.unwrap() <= watch.update().await.revision);
    let first = applied(&store, vec![new("a")]).await;
    assert_eq!((store.revision().await.unwrap(), watch.update().await.revision), (first, first));
    // Two controllers may both do it.
    for _ in 0..2 {
        store.compact(first).await.unwrap();
    }
    applied(&store, vec![new("b")]).await;
    assert_eq!(watch.next().await, "+b");
    assert_eq!(Watch::of(&store).await.next().await, "+a +b");
}

pub async fn the_largest_transaction_fits_and_a_larger_one_is_refused(site: impl Site) {
    let store = site.open();
    let mut writes = Vec::from_iter((0..MAX_KEYS).map(|number| new(&format!("{number:01000}"))));
    let room = MAX_BYTES - writes.iter().map(Write::size).sum::<usize>();
    writes[0].value.as_mut().unwrap().extend(vec![0xff; room]);
    let mut larger = writes.clone();
    larger[1].value.as_mut().unwrap().push(0);
    let more = Vec::from_iter((0..=MAX_KEYS).map(|number| new(&number.to_string())));
    for writes in [larger, more] {
        assert!(matches!(store.commit(writes.into()).await, Err(StoreError::TooLarge)));
    }

    let mut watch = Watch::of(&store).await;
    applied(&store, writes.clone()).await;
    watch.update().await;
    assert!(
        watch
            .update()
            .await
            .events
            .into_iter()
            .map(|it| it.value)
            .eq(writes.into_iter().map(|it| it.value))
    );
}

pub async fn a_listing_is_whole_however_many_keys_there_are(site: impl Site) {
    let (store, keys) =
        (site.open(), Vec::from_iter((0..1200).map(|number| format!("{number:04}"))));
    for keys in keys.chunks(MAX_KEYS) {
        applied(&store, Vec::from_iter(keys.iter().map(|key| new(key)))).await;
    }
    assert!(Watch::of(&store).await.update().await.events.into_iter().map(|it| it.key).eq(keys));
}

pub async fn leased_keys_last_while_the_lease_is_renewed_and_go_together(site: impl Site) {
    let store = site.open();
    let (kept, left) = (store.grant(TERM * 2).await.unwrap(), store.grant(TERM * 3).await.unwrap());
    let under = |lease, writes: Vec<Write>| Transaction { lease: Some(lease), ..writes.into() };
    let first = applied(&store, under(kept, vec![new("kept"), new("freed")])).await;
    applied(&store, vec![put("freed", first)]).await;
    applied(&store, under(left, vec![new("a"), new("b")])).await;
    assert!(!store.commit(vec![new("kept")].into()).await.unwrap().applied);
    let mut watch = Watch::of(&store).await;
    assert_eq!(watch.next().await, "+a +b +freed +kept");

    let renewing = async {
        while store.renew(kept).await.is_ok() {
            tokio::time::sleep(TERM / 10).await;
        }
    };
    tokio::select! {
        gone = watch.next() => assert_eq!(gone, "-a -b"),
        () = renewing => panic!("a lease that was renewed has ended"),
    }
    assert!(matches!(store.renew(left).await, Err(StoreError::LeaseEnded)));
    assert!(matches!(store.commit(under(left, vec![new("a")])).await, Err(StoreError::LeaseEnded)));

    for lease in [left, kept] {
        store.revoke(lease).await.unwrap();
    }
    assert_eq!(watch.next().await, "-kept");
}
