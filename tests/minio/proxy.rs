//! The proxy does what the other tests rely on.

use std::thread;

use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};

use super::*;

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// The client tries again by itself, and the test sees the store as that second try finds it.
#[test]
fn only_a_put_whose_reply_is_lost_reaches_the_store() {
    let bucket = Bucket::start();
    for fault in [Fault::Error, Fault::Throttle, Fault::CutBody, Fault::LostReply] {
        let (client, folder, mut tries) = (bucket.proxied_client(), format!("{fault:?}"), 0);
        bucket.proxy.spoil(move |_| Some(fault));
        let second_try = bucket.proxy.trap(Moment::Before, move |_| {
            tries += 1;
            tries == 2
        });
        let key = format!("{folder}/key").into();
        let put = thread::spawn(move || block_on(client.put(&key, "body".into())));
        second_try.await_catch();
        assert_eq!(bucket.list(&folder).len(), usize::from(fault == Fault::LostReply), "{fault:?}");
        second_try.release();
        put.join().unwrap().unwrap();
        assert_eq!(bucket.get(&format!("{folder}/key")), "body");
    }
}

#[test]
fn requests_are_counted_by_kind_and_key() {
    let bucket = Bucket::start();
    let (client, key) = (bucket.proxied_client(), "a/b".into());
    block_on(async {
        client.put(&key, "body".into()).await.unwrap();
        client.head(&key).await.unwrap();
        assert_eq!(client.get_range(&key, 1..3).await.unwrap(), "od");
        assert_eq!(client.list(Some(&"a".into())).try_collect::<Vec<_>>().await.unwrap().len(), 1);
    });
    assert_eq!(bucket.proxy.counts("/a/"), Counts { put: 1, get: 2, list: 1, delete: 0 });
    assert_eq!(bucket.proxy.counts("/c"), Counts::default());
    assert!(bucket.proxy.requests()[0].is(Kind::Put, "a/b"));
}
