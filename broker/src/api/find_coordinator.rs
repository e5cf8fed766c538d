//! FindCoordinator names the broker that holds a key. v1 adds kinds of key other than groups, and
//! v4 asks for several keys at once.

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;
use tierlog_protocol::ErrorCode;

use super::brokers::{self, Whereabouts};
use super::{Call, wire};
use crate::refusal::Refusal;

pub const GROUP: i8 = 0;
pub const TRANSACTION: i8 = 1;
const SHARE: i8 = 2;

pub async fn handle(call: &Call<'_>, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
    let answer = |key| answer(call, request.key_type, key);
    if call.version >= 4 {
        let coordinators = request.coordinator_keys.into_iter().map(answer).collect();
        return FindCoordinatorResponse::default().with_coordinators(coordinators);
    }
    let found = answer(request.key);
    FindCoordinatorResponse::default()
        .with_error_code(found.error_code)
        .with_error_message(found.error_message)
        .with_node_id(found.node_id)
        .with_host(found.host)
        .with_port(found.port)
}

fn answer(call: &Call<'_>, key_type: i8, key: StrBytes) -> Coordinator {
    let held = find(call, key_type, &key);
    let (code, message) = wire::error(&held);
    let answer =
        Coordinator::default().with_key(key).with_error_code(code).with_error_message(message);
    match held {
        Ok(it) => answer.with_node_id(it.id).with_host(it.host).with_port(it.port),
        Err(_) => answer.with_node_id(BrokerId(-1)).with_port(-1),
    }
}

fn find(call: &Call<'_>, key_type: i8, key: &str) -> Result<Whereabouts, Refusal> {
    let (broker, lacking) =
        (call.broker, |what| Err(Refusal::new(ErrorCode::InvalidRequest, what)));
    let node = match key_type {
        GROUP => broker.groups.find(broker, key)?,
        TRANSACTION => broker.transactions.find(broker, key)?,
        SHARE => match key.rsplitn(3, ':').collect::<Vec<_>>()[..] {
            [index, _, group] if index.parse::<i32>().is_ok() => {
                broker.shares.find(broker, group)?
            }
            _ => return lacking("A share coordinator's key is GROUP:TOPIC_ID:PARTITION."),
        },
        _ => return lacking("The key's type is unknown."),
    };
    let found = brokers::find(call, &call.catalog.image, node).filter(|it| it.is_up);
    Ok(found.ok_or(ErrorCode::CoordinatorNotAvailable)?)
}
