//! Makes batches of an exact size, each with its own time and keys.

use anyhow::{Context, Result};
use bytes::Bytes;

use super::Batch;
use super::batch::{HEADER_BYTES, noise, record};

const KEY_BYTES: usize = size_of::<u64>();

#[derive(Clone, Debug)]
pub struct Mould {
    values: Vec<Bytes>,
    keys: Option<u64>,
}

impl Mould {
    /// With `keys`, each record has one of that many, at random.
    pub fn new(batch_bytes: usize, records: u32, keys: Option<u64>) -> Result<Self> {
        let key_bytes = if keys.is_some() { KEY_BYTES } else { 0 };
        // A length that takes another byte makes a record skip a size. Its neighbour can make up.
        let sizes = (0..4).find_map(|spare| value_sizes(batch_bytes, records, key_bytes, spare));
        let sizes = sizes.with_context(|| {
            format!("{records} records cannot make a batch of exactly {batch_bytes} bytes")
        })?;
        let mut noise = noise(batch_bytes);
        Ok(Self { values: sizes.into_iter().map(|size| noise.split_to(size)).collect(), keys })
    }

    pub fn cast(&self, timestamp_ms: i64, random: &mut fastrand::Rng) -> Result<Batch> {
        let mut key = |keys: u64| Bytes::copy_from_slice(&random.u64(..keys.max(1)).to_be_bytes());
        let records = (0..).zip(&self.values).map(|(index, value)| {
            record(index, timestamp_ms, self.keys.map(&mut key), value.clone())
        });
        Batch::of(&records.collect::<Vec<_>>())
    }
}

/// Shares the bytes out evenly, but for `spare` that the last record takes from the one before it.
fn value_sizes(bytes: usize, records: u32, key_bytes: usize, spare: usize) -> Option<Vec<usize>> {
    let (mut rest, records) = (bytes.checked_sub(HEADER_BYTES)?, records as usize);
    let sizes = (0..records).map(|index| {
        let left = records - index;
        let share = (rest / left).checked_sub(if left == 2 { spare } else { 0 })?;
        let value = (0..=share).rfind(|&value| record_bytes(index, key_bytes, value) <= share)?;
        rest -= record_bytes(index, key_bytes, value);
        Some(value)
    });
    sizes.collect::<Option<_>>().filter(|_| rest == 0 && records > 0)
}

fn record_bytes(index: usize, key_bytes: usize, value_bytes: usize) -> usize {
    let varint = |number: usize| (2 * number).max(1).ilog2() as usize / 7 + 1;
    // The attributes, the time, the key's length and the number of headers take a byte each.
    let body = 4 + varint(index) + key_bytes + varint(value_bytes) + value_bytes;
    varint(body) + body
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use kafka_protocol::records::RecordBatchDecoder;

    use super::*;

    #[test]
    fn a_batch_has_exactly_the_size_that_was_asked_for() {
        let random = &mut fastrand::Rng::with_seed(1);
        for (records, keys) in [(2, None), (3, Some(5)), (70, None)] {
            for bytes in (200..400).chain(16_400..16_500).filter(|&it| it > 20 * records + 61) {
                let batch = Mould::new(bytes, records as u32, keys).unwrap().cast(7, random);
                assert_eq!(batch.unwrap().size(), bytes, "{records} records");
            }
        }
        for (bytes, records) in [(60, 1), (61, 0), (100, 6), (126, 1)] {
            assert!(Mould::new(bytes, records, None).is_err(), "{records} in {bytes}");
        }
    }

    #[test]
    fn records_have_the_time_and_one_of_the_keys() {
        let batch =
            Mould::new(4000, 100, Some(3)).unwrap().cast(7, &mut fastrand::Rng::with_seed(1));
        let records = RecordBatchDecoder::decode(&mut batch.unwrap().encoded()).unwrap().records;
        let seen: HashSet<_> = records.iter().map(|it| (it.timestamp, it.key.clone())).collect();
        assert_eq!((records.len(), seen.len(), records[0].timestamp), (100, 3, 7));
    }
}
