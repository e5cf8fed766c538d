//! Idempotent producers and a consumer carry on while the broker is killed again and again.

use std::collections::{BTreeMap, VecDeque};

use tierlog_tests::client::Pending;
use tierlog_tests::prelude::*;

const KILLS: usize = 50;
const PARTITIONS: usize = 4;
const WRITERS: usize = 3;
/// As many batches as a broker remembers, and so as many as a producer may have in flight.
const WINDOW: usize = 5;

/// Batches by partition and base offset.
type Placed = BTreeMap<(usize, i64), Batch>;

/// A producer that pipelines, and after a kill sends again whatever was not acknowledged.
struct Writer {
    topic: Topic,
    client: Client,
    producer: Producer,
    next_sequences: [i32; PARTITIONS],
    in_flight: VecDeque<(Pending<ProduceRequest>, usize, Batch)>,
    acknowledged: Vec<((usize, i64), Batch)>,
}

impl Writer {
    fn new(mut client: Client, topic: &Topic) -> Self {
        Self {
            topic: topic.clone(),
            producer: client.new_producer(),
            client,
            next_sequences: [0; PARTITIONS],
            in_flight: VecDeque::new(),
            acknowledged: vec![],
        }
    }

    fn write(&mut self, rng: &mut Rng) {
        if self.in_flight.len() == WINDOW {
            self.await_oldest();
        }
        let index = rng.usize(..PARTITIONS);
        let bytes = if rng.u8(..20) == 0 { 20_000 } else { rng.usize(8..1000) };
        let records = (0..rng.usize(1..5)).flat_map(|_| Batch::random(rng, bytes).records);
        let batch = Batch::new(records).by(self.producer, self.next_sequences[index]);
        self.next_sequences[index] += batch.record_count;
        self.send(index, batch);
    }

    fn send(&mut self, index: usize, batch: Batch) {
        let request = request::produce(&self.topic.partition(index as i32), batch.encode());
        self.in_flight.push_back((self.client.send(&request), index, batch));
    }

    fn await_oldest(&mut self) {
        let (pending, index, batch) = self.in_flight.pop_front().unwrap();
        let offset = produced(self.client.receive(pending)).unwrap();
        self.acknowledged.push(((index, offset), batch));
    }

    fn retry_on(&mut self, client: Client) {
        self.client = client;
        for (_, index, batch) in std::mem::take(&mut self.in_flight) {
            self.send(index, batch);
        }
    }

    fn drain(&mut self) {
        while !self.in_flight.is_empty() {
            self.await_oldest();
        }
    }
}

fn place(index: usize, batches: Vec<Batch>) -> impl Iterator<Item = ((usize, i64), Batch)> {
    batches.into_iter().map(move |batch| ((index, batch.base_offset), batch))
}

#[test]
fn fifty_kills_lose_reorder_and_duplicate_nothing() {
    let mut rng = Rng::with_seed(4);
    let mut broker = Broker::start(&[("tier.interval.ms", "10")]);
    let mut client = broker.connect();
    let settings = [("segment.bytes", "65536"), ("local.retention.ms", "1")];
    let topic = client.new_topic(PARTITIONS as i32, &settings);
    let partitions: Vec<_> = (0..PARTITIONS as i32).map(|index| topic.partition(index)).collect();
    let mut writers = [(); WRITERS].map(|()| Writer::new(broker.connect(), &topic));
    let mut consumed = vec![];

    for _ in 0..KILLS {
        let watched = rng.usize(..PARTITIONS);
        let tail = client.end_offset(&partitions[watched]);
        for _ in 0..rng.usize(1..150) {
            writers[rng.usize(..WRITERS)].write(&mut rng);
        }
        consumed.extend(place(watched, client.fetch(&partitions[watched], tail).unwrap()));
        // These are somewhere between the socket and the disk when the signal lands.
        writers.iter_mut().for_each(|writer| writer.write(&mut rng));

        client = broker.crash();
        writers.iter_mut().for_each(|writer| writer.retry_on(broker.connect()));
    }
    writers.iter_mut().for_each(Writer::drain);

    let logs = partitions.iter().map(|partition| client.read_from(partition, 0));
    let stored: Placed = logs.enumerate().flat_map(|(index, log)| place(index, log)).collect();
    assert_holds_exactly_what_was_acknowledged(&stored, &writers);
    assert_in_order(&stored);
    assert!(!consumed.is_empty());
    for (place, batch) in consumed {
        assert!(stored.get(&place) == Some(&batch), "a consumer saw another batch at {place:?}");
    }
    for partition in &partitions {
        assert!(0 < client.search(partition, request::EARLIEST_LOCAL).0, "nothing was tiered");
    }
}

fn assert_holds_exactly_what_was_acknowledged(stored: &Placed, writers: &[Writer]) {
    let acknowledged: Vec<_> = writers.iter().flat_map(|writer| &writer.acknowledged).collect();
    for (place, sent) in &acknowledged {
        let found = stored.get(place).map(|batch| &batch.records);
        assert!(found == Some(&sent.records), "the batch acknowledged at {place:?} is lost");
    }
    assert_eq!(stored.len(), acknowledged.len(), "a batch is stored twice");
}

/// Offsets have no gaps, and each producer's batches follow in the order that it sent them.
fn assert_in_order(stored: &Placed) {
    let (mut next_offsets, mut next_sequences) = ([0; PARTITIONS], BTreeMap::new());
    for (&(index, offset), batch) in stored {
        let next_sequence = next_sequences.entry((index, batch.producer.id)).or_insert(0);
        assert_eq!((offset, batch.base_sequence), (next_offsets[index], *next_sequence));
        next_offsets[index] = batch.end_offset();
        *next_sequence += batch.record_count;
    }
}
