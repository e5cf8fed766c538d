//! `cargo bench -p tierlog-benches --bench hot_paths`: what a broker does for every batch.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use divan::counter::{BytesCount, ItemsCount};
use divan::{Bencher, black_box};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FetchResponse, ProduceRequest};
use kafka_protocol::protocol::Encodable;
use tierlog_load::{Batch, Codec};
use tierlog_protocol::batch::{Rules, ValidBatch};
use tierlog_protocol::outbox::Outbox;
use tierlog_protocol::{ClusterId, Generation, PartitionId, TopicId, guard};
use tierlog_storage::{
    Bucket, BucketUrl, Clock, LogConfig, LogSpec, Marker, Options, OsDisk, Storage, SystemClock,
    Workers,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The newest that names its topics.
const VERSION: i16 = 12;

fn main() {
    divan::main();
}

fn batch(records: u32) -> Bytes {
    Batch::new(records, 1024).unwrap().encoded()
}

#[divan::bench(args = ["100 B", "1 KiB", "1 KiB alone", "lz4", "zstd"])]
fn check_batch(bencher: Bencher, shape: &str) {
    let batch = match shape {
        "100 B" => Batch::new(2000, 100),
        "1 KiB" => Batch::new(250, 1024),
        "1 KiB alone" => Batch::new(1, 1024),
        "lz4" => Batch::compressed(250, 1024, Codec::Lz4, 4),
        _ => Batch::compressed(250, 1024, Codec::Zstd, 4),
    };
    let batch = batch.unwrap();
    let (bytes, records) = (batch.encoded(), ItemsCount::new(batch.records()));
    let bencher = bencher.counter(BytesCount::new(bytes.len())).counter(records);
    bencher.bench_local(|| ValidBatch::check(black_box(&bytes), &Rules::ANYTHING).unwrap());
}

#[divan::bench(args = [1, 250])]
fn decode_produce(bencher: Bencher, partitions: i32) {
    let data =
        |index| PartitionProduceData::default().with_index(index).with_records(Some(batch(2)));
    let topic =
        TopicProduceData::default().with_partition_data((0..partitions).map(data).collect());
    let mut body = BytesMut::new();
    ProduceRequest::default().with_topic_data(vec![topic]).encode(&mut body, VERSION).unwrap();
    let body = body.freeze();
    bencher.bench_local(|| guard::decode_request::<ProduceRequest>(body.clone(), VERSION).unwrap());
}

#[divan::bench(args = [1, 250])]
fn encode_fetch(bencher: Bencher, partitions: usize) {
    let shared = vec![batch(250); partitions];
    let data = |records: &Bytes| PartitionData::default().with_records(Some(records.clone()));
    let topic =
        FetchableTopicResponse::default().with_partitions(shared.iter().map(data).collect());
    let (response, mut outbox) =
        (FetchResponse::default().with_responses(vec![topic]), Outbox::default());
    bencher.bench_local(|| {
        outbox.push(1, black_box(&response), VERSION, &shared).unwrap();
        outbox.advance(outbox.remaining());
    });
}

/// To the page cache and the journal's queue, without the wait for the commit. The counts are fixed,
/// which bounds the disk that it takes.
#[divan::bench(args = [1, 20], consts = [false, true], sample_count = 100, sample_size = 50)]
fn append<const WRITE_CACHING: bool>(bencher: Bencher, records: u32) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (runtime, clock) =
        (tokio::runtime::Runtime::new().unwrap(), Arc::new(SystemClock::default()));
    let url = BucketUrl::Folder(folder.path().into());
    let marker =
        Marker { cluster: ClusterId::random(), moves: 0, generation: Generation::default() };
    let options = Options {
        dir: folder.path().into(),
        disk: Arc::new(OsDisk),
        clock: clock.clone(),
        bucket: Bucket::open(url, &Default::default(), marker, runtime.handle().clone()).unwrap(),
        budget_bytes: None,
        journal_bytes: 256 << 20,
        cache_bytes: 32 << 20,
        meter_period: Duration::from_hours(1),
        run: 1,
    };
    let storage = Arc::new(Storage::open(options, vec![]).unwrap());
    let (workers, now) = (Workers::spawn(&storage).unwrap(), clock.wall());
    let log = storage.log(LogSpec {
        role: tierlog_storage::Role::ALONE,
        id: PartitionId { topic: TopicId::random(), index: 0 },
        label: "bench".into(),
        config: Arc::new(LogConfig { write_caching: WRITE_CACHING, ..LogConfig::LOCAL }),
        epoch: Generation::default().first_epoch(),
        created: now,
    });
    let bytes = batch(records);
    let valid = ValidBatch::check(&bytes, &Rules::ANYTHING).unwrap();
    let bencher = bencher.counter(BytesCount::new(bytes.len())).with_inputs(|| valid.clone());
    let log = log.term();
    bencher.bench_local_values(|batch| log.append(now, batch).unwrap());
    workers.stop().unwrap();
}
