//! DescribeUserScramCredentials and AlterUserScramCredentials manage users. The client hashes the
//! password, and no hash is ever sent back.

use std::collections::BTreeMap;

use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};
use kafka_protocol::protocol::StrBytes;
use tierlog_access::{Credential, Digest, Rejection, User, UserChange};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};
use crate::access;
use crate::broker::Intent;
use crate::refusal::Refusal;

pub async fn describe(
    call: &Call<'_>,
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let (users, mut mentions) = (&call.broker.metadata.image().access.users, BTreeMap::new());
    for user in request.users.iter().flatten() {
        *mentions.entry(user.name.as_str()).or_insert(0) += 1;
    }
    if mentions.is_empty() {
        mentions.extend(users.keys().map(|name| (&**name, 1)));
    }
    let results = mentions.into_iter().map(|(name, count)| {
        let missing = || Refusal::new(ErrorCode::ResourceNotFound, "There is no such user.");
        let user =
            if count > 1 { Err(twice().into()) } else { users.get(name).ok_or_else(missing) };
        let (code, message) = wire::error(&user);
        DescribeUserScramCredentialsResult::default()
            .with_user(wire::text(name))
            .with_error_code(code)
            .with_error_message(message)
            .with_credential_infos(user.map(|user| credentials(user)).unwrap_or_default())
    });
    DescribeUserScramCredentialsResponse::default()
        .with_error_message(None)
        .with_results(results.collect())
}

pub async fn alter(
    call: &Call<'_>,
    request: AlterUserScramCredentialsRequest,
) -> AlterUserScramCredentialsResponse {
    let mut response = AlterUserScramCredentialsResponse::default();
    for (name, change) in changes(&request) {
        let altering = async {
            let change = change?;
            access::change(call.broker, Intent::Apply, &call.actor(), |it| {
                Ok((it.change_user(name, &change)?, ()))
            })
            .await
        };
        let (code, message) = wire::error(&altering.await);
        let result = AlterUserScramCredentialsResult::default().with_user(name.clone());
        response.results.push(result.with_error_code(code).with_error_message(message));
    }
    response
}

/// As in Kafka, a request changes one credential of each user.
fn changes(
    request: &AlterUserScramCredentialsRequest,
) -> BTreeMap<&StrBytes, Result<UserChange, Rejection>> {
    let digest = |code| {
        Digest::from_code(code).ok_or_else(|| {
            Rejection::new(ErrorCode::UnsupportedSaslMechanism, "No such SCRAM mechanism.")
        })
    };
    let deletions =
        request.deletions.iter().map(|it| (&it.name, digest(it.mechanism).map(|it| (it, None))));
    let upsertions = request.upsertions.iter().map(|it| {
        let iterations = it.iterations.try_into().unwrap_or(0);
        let derive = |digest| {
            Ok((
                digest,
                Some(Credential::from_salted(digest, &it.salt, &it.salted_password, iterations)?),
            ))
        };
        (&it.name, digest(it.mechanism).and_then(derive))
    });
    let mut changes = BTreeMap::new();
    for (name, change) in deletions.chain(upsertions) {
        changes
            .entry(name)
            .and_modify(|it| *it = Err(twice()))
            .or_insert(change.map(|it| [it].into()));
    }
    changes
}

fn twice() -> Rejection {
    Rejection::new(ErrorCode::DuplicateResource, "The request names this user twice.")
}

fn credentials(user: &User) -> Vec<CredentialInfo> {
    let info = |(&digest, credential): (&Digest, &Credential)| {
        CredentialInfo::default()
            .with_mechanism(digest as i8)
            .with_iterations(credential.iterations as i32)
    };
    user.credentials.iter().map(info).collect()
}
