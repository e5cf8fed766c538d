use bytes::{Buf, Bytes};
use kafka_protocol::messages as theirs;

use super::*;
use crate::guard::decode_request;
use crate::outbox::Outbox;

fn encode(message: &impl Encodable, version: i16) -> Bytes {
    let mut body = Vec::new();
    message.encode(&mut body, version).unwrap();
    assert_eq!(message.compute_size(version).unwrap(), body.len());
    body.into()
}

fn fetch() -> ShareFetchRequest {
    let batch =
        AcknowledgementBatch { first_offset: 7, last_offset: 306, acknowledge_types: vec![2; 300] };
    let partition = SharePartition { partition_index: 3, acknowledgement_batches: vec![batch] };
    ShareFetchRequest {
        group_id: Some("g".repeat(2000).into()),
        max_bytes: i32::MAX,
        topics: vec![ShareTopic { topic_id: Uuid::max(), partitions: vec![partition] }],
        forgotten_topics_data: vec![ForgottenTopic { topic_id: Uuid::max(), partitions: vec![9] }],
        ..Default::default()
    }
}

#[test]
fn the_older_version_is_what_kafka_protocol_reads_and_writes() {
    let ours = encode(&fetch(), 1);
    let read = theirs::ShareFetchRequest::decode(&mut ours.clone(), 1).unwrap();
    assert_eq!(read.topics[0].partitions[0].acknowledgement_batches[0].last_offset, 306);
    assert_eq!(encode(&read, 1), ours);

    let tagged = read.with_unknown_tagged_field(5, Bytes::from_static(b"later"));
    assert_eq!(decode_request(encode(&tagged, 1), 1), Ok(fetch()));
}

#[test]
fn a_request_that_is_cut_short_or_claims_billions_is_refused() {
    let request = ShareFetchRequest { share_acquire_mode: 1, is_renew_ack: true, ..fetch() };
    let whole = encode(&request, 2);
    assert_eq!(decode_request(whole.clone(), 2), Ok(request));
    for length in 0..whole.len() {
        assert!(decode_request::<ShareFetchRequest>(whole.slice(..length), 2).is_err());
    }
    let billions = Bytes::from_static(b"\xff\xff\xff\xff\x07\0");
    assert!(decode_request::<DescribeShareGroupOffsetsRequest>(billions, 1).is_err());
}

#[test]
fn a_response_copies_no_records() {
    let records = Bytes::from(vec![1; 300]);
    let partitions = vec![FetchedPartition { records: records.clone(), ..Default::default() }];
    let responses = vec![FetchedTopic { partitions, ..Default::default() }];
    let mut outbox = Outbox::default();
    outbox.push(1, &ShareFetchResponse { responses, ..Default::default() }, 2, &[records]).unwrap();
    assert_eq!(outbox.remaining() - outbox.encoded_bytes(), 300);
}
