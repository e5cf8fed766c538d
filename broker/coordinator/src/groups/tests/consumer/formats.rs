//! The five records, byte for byte. The hex was written by Apache Kafka 4.4's own serializers.

use super::*;
use crate::groups::tests::formats::bytes;
use crate::{FormatError, Record};

const RECORDS: [(&str, &str); 5] = [
    ("0003 000167", "0000 00000005 01 0008 0000000000000009"),
    (
        "0005 000167 000161",
        "0000 0269 0272 0263 032f68 020274 0270 0000ea60 0672616e6765 \
         01 000c 01 00002710 02 026e 0201 00 00",
    ),
    ("0006 000167", "0000 00000005 01 0008 00000000000003e8"),
    ("0007 000167 000161", "0000 02 0102030405060708090a0b0c0d0e0f10 03 00000000 00000001 00 00"),
    (
        "0008 000167 000161",
        "0000 00000004 00000003 01 \
         02 0102030405060708090a0b0c0d0e0f10 02 00000000 01 0005 02 00000003 \
         02 0102030405060708090a0b0c0d0e0f10 02 00000002 01 0005 02 00000004 00",
    ),
];

#[test]
fn a_group_is_stored_as_kafka_stores_it() {
    let mut stage = Stage::with(|config| config.consumer.downgrades = false);
    for (key, value) in RECORDS.map(|(key, value)| (bytes(key), Some(bytes(value)))) {
        let record = GroupRecord::decode(&key, value.as_deref()).unwrap();
        assert_eq!((&record.key(), &record.value()), (&key, &value));
        stage.log.push((key, value));
    }
    stage.restart();

    let ConsumerDescription { state, epoch, target_epoch, assignor, members } = stage.consumers();
    assert_eq!((state, assignor), (GroupState::Reconciling, Assignor::Range));
    let [a] = &members[..] else { panic!("{members:?}") };
    assert_eq!((epoch, target_epoch, a.epoch, a.assignment.len(), a.target.len()), (5, 5, 4, 2, 2));
    let texts = [a.instance.as_ref(), a.rack.as_ref(), Some(&a.client_id), Some(&a.pattern)];
    assert_eq!((texts.map(|it| &**it.unwrap()), a.is_classic), (["i", "r", "c", "p"], true));
}

#[test]
fn a_record_that_is_cut_in_half_is_refused() {
    for (key, value) in RECORDS.map(|(key, value)| (bytes(key), bytes(value))) {
        for end in 0..=value.len() / 2 {
            assert_eq!(GroupRecord::decode(&key, Some(&value[..end])), Err(FormatError::Malformed));
        }
    }
}
