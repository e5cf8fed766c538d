//! Compaction of a topic that does not fit on the disk.

use tierlog_tests::time::poll;

use super::gauge::{budgeted_broker, within_budget};
use super::*;

const VALUE_BYTES: usize = 16 << 10;
const BATCH_RECORDS: usize = 16;
const PATIENCE: Duration = Duration::from_mins(15);

fn remote_bytes(broker: &Broker, partition: &Partition) -> usize {
    let status = broker.get(&format!("/v1/tier/status?topic={}", partition.topic.name.as_str()));
    let rows: serde_json::Value = serde_json::from_str(&status.body).unwrap();
    rows[0]["remote_bytes"].as_u64().unwrap() as usize
}

#[test]
fn a_compacted_topic_four_times_the_budget_converges_to_one_record_per_key() {
    let bucket = Bucket::start();
    let broker = budgeted_broker(&bucket);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("cleanup.policy", "compact")]);
    // Even what is left in the end is four times the budget. Every other key is written twice.
    let (keys, noise) = (4 * budget() / VALUE_BYTES, Noise::new());
    let key_at = |offset: usize| if offset < keys { offset } else { (offset - keys) * 2 };
    let record_at = |offset| {
        let key = Some(key_at(offset).to_string().into());
        Record { key, ..Record::new(noise.value(offset, VALUE_BYTES)) }
    };
    let offsets = 0..keys + keys / 2;
    let survivors = offsets.clone().filter(|offset| keys <= *offset || offset % 2 == 1);

    make_unreliable(&bucket, 50);
    bucket.proxy.delay(ROUND_TRIP / 10);
    let began = Instant::now();
    let peak = within_budget(&broker.data_dir(), || {
        for base in offsets.clone().step_by(BATCH_RECORDS) {
            let batch = Batch::new((base..base + BATCH_RECORDS).map(record_at));
            assert_eq!(produce_patiently(&mut client, &partition, &batch), base as i64);
        }
        tier(&broker, "flush").unwrap();
        let ratio = "min.cleanable.dirty.ratio";
        client.alter_setting(&partition.topic, request::SET, ratio, "0").unwrap();
        let is_small = || remote_bytes(&broker, &partition) < keys * (VALUE_BYTES + 100);
        poll(PATIENCE, || is_small().then_some(())).expect("the bucket's share shrinks");
    });
    let took = began.elapsed();

    let expected = || survivors.clone().map(|offset| (offset, record_at(offset)));
    wait_for("one record per key", || {
        let records = replay(&mut client, &partition, 0).flat_map(|batch| {
            let offset = move |record: &Record| batch.base_offset + i64::from(record.offset_delta);
            batch.records.into_iter().map(move |it| (offset(&it) as usize, it.key, it.value))
        });
        records.eq(expected().map(|(offset, record)| (offset, record.key, record.value)))
    });
    println!(
        "{} MiB became {keys} records and {} MiB in {took:.1?}. The directory peaked at {} MiB.",
        offsets.len() * VALUE_BYTES / MIB,
        bucket.list(&folder(&partition)).values().sum::<u64>() as usize / MIB,
        peak / MIB
    );
}
