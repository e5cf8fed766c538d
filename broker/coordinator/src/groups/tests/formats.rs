//! The records, byte for byte. The hex was written by Apache Kafka 4.4's own serializers.

use tierlog_protocol::{LeaderEpoch, Moment, TopicId};
use uuid::Uuid;

use super::stage::*;
use crate::groups::record::OffsetKey;
use crate::groups::{Committed, GroupRecord};
use crate::{FormatError, Record, Text};

const OFFSET_KEY: &str = "0001 000167 000174 00000003";
const OFFSET_VALUE: &str =
    "0004 000000000000002a 00000007 026d 00000000000003e8 01 0010 0102030405060708090a0b0c0d0e0f10";
const GROUP_KEY: &str = "0002 000167";
const GROUP_VALUE: &str = "0003 0008636f6e73756d6572 00000005 000572616e6765 000161 \
    00000000000003e8 00000001 000161 000169 000163 00022f68 0000ea60 00002710 \
    0000000101 000000020203";

pub fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn an_offset_is_stored_as_kafka_stores_it() {
    let key = OffsetKey { group: Text::clipped("g"), topic: Text::clipped("t"), partition: 3 };
    let committed = Committed {
        offset: 42,
        leader_epoch: LeaderEpoch::new(7),
        metadata: Text::clipped("m"),
        topic_id: TopicId(Uuid::from_u128(0x0102_0304_0506_0708_090a_0b0c_0d0e_0f10)),
        committed_at: Moment::from_millis(1000),
        expires_at: None,
    };
    let record = GroupRecord::Offset(key, Some(committed));
    assert_eq!((record.key(), record.value()), (bytes(OFFSET_KEY), Some(bytes(OFFSET_VALUE))));
}

#[test]
fn a_group_is_stored_as_kafka_stores_it() {
    let (key, value) = (bytes(GROUP_KEY), bytes(GROUP_VALUE));
    let record = GroupRecord::decode(&key, Some(&value)).unwrap();
    assert_eq!((record.key(), record.value()), (key.clone(), Some(value.clone())));

    let mut stage = Stage::new();
    stage.log.push((key, Some(value)));
    stage.restart();
    stage.wait(SESSION - INSTANT);
    let a = Client { id: "a".into(), instance: Some("i"), generation: 5, ..client("c") };
    assert_eq!(*stage.sync(&a, &[]).answer().unwrap().assignment, [2, 3]);
    assert_eq!(stage.members(), ["c"]);
    stage.wait(INSTANT);
    assert!(stage.members().is_empty());
}

#[test]
fn a_truncated_record_is_refused() {
    for (key, value) in [(OFFSET_KEY, OFFSET_VALUE), (GROUP_KEY, GROUP_VALUE)] {
        let (key, value) = (bytes(key), bytes(value));
        for end in 0..key.len() {
            assert_eq!(GroupRecord::decode(&key[..end], None), Err(FormatError::Malformed));
        }
        for end in 0..value.len() {
            assert_eq!(GroupRecord::decode(&key, Some(&value[..end])), Err(FormatError::Malformed));
        }
    }
}

#[test]
fn a_record_from_a_later_release_is_refused_by_name() {
    let cases =
        [("0063", "", "a key"), (OFFSET_KEY, "0063", "an offset"), (GROUP_KEY, "0063", "a group")];
    for (key, value, what) in cases {
        let decoded = GroupRecord::decode(&bytes(key), Some(&bytes(value)));
        assert_eq!(decoded, Err(FormatError::UnknownVersion { what, version: 99 }));
    }
}
