//! `disk.budget.bytes`.

use super::*;

const BUDGET: u64 = 16 << 20;
const SETTINGS: Settings = &[("disk.budget.bytes", "16MiB"), ("tier.interval.ms", "1000")];

#[track_caller]
fn assert_within_budget(broker: &Broker) {
    let files = files::below(&broker.data_dir());
    let own = files.iter().filter(|file| !file.starts_with(broker.bucket()));
    let taken: u64 = own.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    assert!(taken <= BUDGET, "{taken}");
}

#[test]
fn four_times_the_budget_passes_through_it_and_reads_back() {
    let broker = Broker::start(SETTINGS);
    let (mut client, mut rng) = (broker.connect(), Rng::with_seed(1));
    let (topic, mut stored) = (client.new_topic(8, &[]), vec![vec![]; 8]);
    for index in (0..8).cycle().take(256) {
        let (partition, batch) =
            (topic.partition(index as i32), Batch::random(&mut rng, 256 << 10));
        wait_for("room", || client.produce(&partition, &batch).is_ok());
        stored[index].push(batch.records);
        assert_within_budget(&broker);
    }
    for (index, stored) in (0..).zip(stored) {
        let read = client.read_from(&topic.partition(index), 0);
        assert!(read.into_iter().map(|batch| batch.records).eq(stored));
    }
}

#[test]
fn an_outage_stops_producers_but_not_consumers_and_its_end_frees_them() {
    let mut broker = Broker::start(SETTINGS);
    let mut client = broker.connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let batch = Batch::random(&mut Rng::with_seed(2), 500_000);
    during_outage(&mut broker, |broker| {
        let refusal =
            std::iter::repeat_with(|| client.produce(&partition, &batch)).find_map(Result::err);
        assert_eq!(refusal, Some(KafkaStorageError));
        assert_within_budget(broker);
        assert!(client.read_from(&partition, 0).len() > 15);
        group.commit(&partition, &Committed::at(15)).unwrap();
    });
    for _ in 0..20 {
        wait_for("room", || client.produce(&partition, &batch).is_ok());
    }
}
