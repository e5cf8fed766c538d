//! Each fault at each step of each kind of work. The work ends unprompted and leaves no orphan.

use std::collections::HashMap;
use std::sync::mpsc::channel;

use super::work::{Scene, Work, assert_restorable};
use super::*;

/// As often as the S3 client tries by itself, so that the broker's own code meets the failure.
const TRIES: usize = 3;
/// A listing is hard work for MinIO, and many brokers are being waited for at once.
const LISTING_INTERVAL: Duration = Duration::from_millis(500);

/// Runs `check` for each case at once, each with a bucket and a broker of its own.
fn side_by_side<C: Send>(cases: impl IntoIterator<Item = C>, check: fn(&Bucket, Broker, C)) {
    thread::scope(|scope| {
        for (case, bucket) in cases.into_iter().map(|case| (case, Bucket::start())) {
            scope.spawn(move || check(&bucket, bucket.broker(&[]), case));
        }
    });
}

fn await_end(scene: &Scene, bucket: &Bucket, broker: &Broker) {
    scene.assert_intact(broker);
    wait_for("the work to be finished", || {
        thread::sleep(LISTING_INTERVAL);
        scene.is_done(bucket, broker)
    });
    scene.assert_intact(broker);
}

fn spoil_every_step(bucket: &Bucket, broker: Broker, (fault, work): (Fault, Work)) {
    let mut scene = work.prepare(bucket, &broker);
    let ((report, spoilt), mut tries) = (channel(), HashMap::new());
    bucket.proxy.spoil(move |request| {
        // A PUT that has failed may be made again under a new name, so those count by folder.
        let subject = match request.key.rsplit_once('/') {
            Some((folder, _)) if request.kind == Kind::Put => folder,
            _ => &request.key,
        };
        let tries = tries.entry((request.kind, subject.to_owned())).or_insert(0);
        *tries += 1;
        (*tries <= TRIES).then(|| report.send(request.clone())).map(|_| fault)
    });
    scene.begin(&broker);
    await_end(&scene, bucket, &broker);

    bucket.proxy.heal();
    let spoilt: Vec<_> = spoilt.iter().collect();
    for &(kind, key) in work.steps() {
        assert!(spoilt.iter().any(|it| it.is(kind, key)), "{work:?} took no {kind:?} of {key}");
    }
    assert_restorable(bucket, broker, &[scene]);
}

fn check(fault: Fault) {
    side_by_side(Work::ALL.map(|work| (fault, work)), spoil_every_step);
}

#[test]
fn errors() {
    check(Fault::Error);
}

#[test]
fn throttling() {
    check(Fault::Throttle);
}

#[test]
fn lost_replies() {
    check(Fault::LostReply);
}

/// MinIO refuses the repeat, and hangs up, long before so large a body has been sent.
#[test]
fn a_large_upload_whose_reply_is_lost_settles() {
    let bucket = Bucket::start();
    let broker = bucket.broker(&[]);
    let (mut client, noise, mut loss) = (broker.connect(), Noise::new(), Some(Fault::LostReply));
    let partition = client.new_partition(&[("segment.bytes", "16500000"), EVICT_AT_ONCE]);
    bucket.proxy.spoil(move |request| loss.take_if(|_| request.is(Kind::Put, "/segments/")));
    let batch = |number| Batch::new([Record::new(noise.value(number, 1_000_000))]);
    let stored: Vec<_> = (0..17).map(|number| client.append(&partition, batch(number))).collect();

    eventually(|| local_start(&mut client, &partition), 16);
    assert_eq!(segment_keys(&bucket, &partition).len(), 1);
    assert_replays(&mut client, &partition, &stored);
}

#[test]
fn cut_bodies() {
    check(Fault::CutBody);
}

#[test]
fn hangs() {
    let steps = |work: Work| (0..work.steps().len()).map(move |step| (work, step));
    side_by_side(Work::ALL.into_iter().flat_map(steps), |bucket, broker, (work, step)| {
        let mut scene = work.prepare(bucket, &broker);
        let never_released = scene.trap(bucket, step, Moment::Before);
        scene.begin(&broker);
        never_released.await_catch();
        await_end(&scene, bucket, &broker);
        tier(&broker, "verify").unwrap();
    });
}
