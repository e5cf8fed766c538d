//! A write that reaches its segment and not the journal may or may not survive.

use tierlog_tests::prelude::*;
use tierlog_tests::process::with_file_size_limit;

#[test]
fn a_write_whose_sync_fails_times_out_without_an_offset_and_its_retry_is_stored_once() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let (partition, producer) =
        (client.new_partition(&[("segment.bytes", "1048576")]), client.new_producer());
    broker.stop();
    // Segments stay below the limit, and the journal's 8 MiB do not.
    broker.try_boot(&mut with_file_size_limit(&broker.command(), 4 << 20)).unwrap();

    let (mut client, mut rng) = (broker.connect(), Rng::with_seed(17));
    let mut batches = (0..200).map(|it| Batch::random(&mut rng, 50_000).by(producer, it));
    let refused = batches.find_map(|it| Some((client.produce(&partition, &it).err()?, it)));
    let (error, batch) = refused.expect("the journal reaches the limit");
    assert_eq!(error, RequestTimedOut);
    assert_eq!(broker.await_exit().code, Some(1));

    broker.boot();
    let (mut client, offset) = (broker.connect(), i64::from(batch.base_sequence));
    assert_eq!(client.produce(&partition, &batch), Ok(offset));
    assert_eq!(client.end_offset(&partition), offset + 1);
}
