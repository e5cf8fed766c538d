//! A request's header, and the guard around the decoding of its body.

use std::fmt::Debug;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
use tierlog_protocol::frame::{self, Heading, PREFIX_BYTES};
use tierlog_protocol::guard::decode_request;

struct Api {
    key: i16,
    read: fn(Bytes, i16) -> bool,
    blanks: fn() -> Vec<Vec<u8>>,
}

const fn api<R: Request + Debug + Default>() -> Api {
    Api { key: R::KEY, read: read::<R>, blanks: blanks::<R> }
}

/// The guard is the same for all. These have every kind of field between them.
const APIS: &[Api] = &[
    api::<ProduceRequest>(),
    api::<FetchRequest>(),
    api::<MetadataRequest>(),
    api::<OffsetCommitRequest>(),
    api::<OffsetFetchRequest>(),
    api::<JoinGroupRequest>(),
    api::<ApiVersionsRequest>(),
    api::<CreateTopicsRequest>(),
    api::<AddPartitionsToTxnRequest>(),
    api::<SaslAuthenticateRequest>(),
    api::<AlterClientQuotasRequest>(),
    api::<ConsumerGroupHeartbeatRequest>(),
];

pub fn run(input: &[u8]) -> bool {
    let Ok(Some(length)) = frame::length(input, input.len()) else { return false };
    let Some(frame) = input[PREFIX_BYTES..].get(..length) else { return false };
    let mut frame = Bytes::copy_from_slice(frame);
    let Ok(Heading { api_key, version, .. }) = Heading::take(&mut frame) else { return false };
    APIS.iter().any(|api| api.key == api_key && (api.read)(frame.clone(), version))
}

pub fn seeds() -> Vec<Vec<u8>> {
    APIS.iter().flat_map(|api| (api.blanks)()).collect()
}

/// What passes the guard must be what the decoder would have made of it alone.
fn read<R: Request + Debug>(mut frame: Bytes, version: i16) -> bool {
    if !(R::VERSIONS.min..=R::VERSIONS.max).contains(&version)
        || frame::take_client_id(&mut frame, R::header_version(version) >= 2).is_err()
    {
        return false;
    }
    let Ok(guarded) = decode_request::<R>(frame.clone(), version) else { return false };
    let unguarded = R::decode(&mut frame, version).expect("the guard passed it");
    // As text, since a rate may be NaN.
    assert_eq!(format!("{guarded:?}"), format!("{unguarded:?}"));
    true
}

fn blanks<R: Request + Default>() -> Vec<Vec<u8>> {
    let blank = |version: i16| {
        let mut frame = [R::KEY, version, 0, 1, -1].map(i16::to_be_bytes).concat();
        frame.put_bytes(0, usize::from(R::header_version(version) >= 2));
        R::default().encode(&mut frame, version).ok()?;
        // Room for a mutant to grow into.
        frame.put_bytes(0, 64);
        Some([&(frame.len() as u32).to_be_bytes(), &frame[..]].concat())
    };
    (R::VERSIONS.min..=R::VERSIONS.max).filter_map(blank).collect()
}
