//! `kill -9` at each step of each kind of work.

use super::work::{Work, assert_restorable};
use super::*;

/// What becomes of the request that is under way when the broker dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Landing {
    Never,
    Unheard,
    /// Only once the next run has finished the work.
    Late,
}

fn check(work: Work) {
    let bucket = Bucket::start();
    let (mut broker, mut scenes) = (bucket.broker(&[]), vec![]);
    for (step, &(kind, key)) in work.steps().iter().enumerate() {
        let landings = match kind {
            Kind::Put | Kind::Delete => &[Landing::Never, Landing::Unheard, Landing::Late][..],
            Kind::Get | Kind::List => &[Landing::Never],
        };
        for &landing in landings {
            println!("{work:?}: {kind:?} {key} lands {landing:?}");
            let moment = if landing == Landing::Unheard { Moment::After } else { Moment::Before };
            let mut scene = work.prepare(&bucket, &broker);
            let trap = scene.trap(&bucket, step, moment);
            scene.begin(&broker);
            trap.await_catch();
            broker.crash();

            scene.assert_intact(&broker);
            wait_for("the work to be finished", || {
                scene.sweep(&broker);
                scene.is_done(&bucket, &broker)
            });
            if landing == Landing::Late {
                trap.release();
                scene.sweep(&broker);
                assert!(scene.is_done(&bucket, &broker), "an orphan is left");
            }
            scenes.push(scene);
        }
    }
    assert_restorable(&bucket, broker, &scenes);
    assert_eq!(bucket.list("metadata").len(), 1);
}

#[test]
fn during_an_upload() {
    check(Work::Upload);
}

#[test]
fn during_a_merge() {
    check(Work::Merge);
}

#[test]
fn during_an_expiry() {
    check(Work::Expiry);
}

#[test]
fn during_a_topics_deletion() {
    check(Work::TopicDeletion);
}
