//! A request to join, before and after it is checked against the limits.

use std::time::Duration;

use bytes::Bytes;
use tierlog_protocol::ErrorCode;

use super::members::{Caller, Member, Profile, Protocol};
use crate::Text;
use crate::groups::MemberId;
use crate::groups::config::{MAX_MEMBER_METADATA_BYTES, MAX_PROTOCOLS};

#[derive(Clone, Debug)]
pub struct JoinRequest<'a> {
    pub group: &'a str,
    pub caller: Caller<'a>,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocol_type: &'a str,
    /// Names with their metadata, best liked first.
    pub protocols: Vec<(&'a str, &'a [u8])>,
    /// The client understands MEMBER_ID_REQUIRED (KIP-394).
    pub accepts_invitation: bool,
    /// The client can lead without assigning (KIP-814).
    pub can_skip_assignment: bool,
}

/// A request that is within the limits, with its own copy of all that a group would keep.
pub struct Applicant<'a> {
    pub request: &'a JoinRequest<'a>,
    /// The caller's id, or a new one if it has none.
    pub id: MemberId,
    pub member: Member,
    pub protocol_type: Text,
}

impl<'a> Applicant<'a> {
    pub fn vet(request: &'a JoinRequest<'a>, id: MemberId) -> Result<Self, ErrorCode> {
        if request.protocol_type.is_empty() || request.protocols.is_empty() {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        let metadata_bytes: usize = request.protocols.iter().map(|(_, it)| it.len()).sum();
        if request.protocols.len() > MAX_PROTOCOLS || metadata_bytes > MAX_MEMBER_METADATA_BYTES {
            return Err(ErrorCode::InvalidRequest);
        }

        let keep = |text| Text::new(text).ok_or(ErrorCode::InvalidRequest);
        let mut protocols = Vec::<Protocol>::new();
        for &(name, metadata) in &request.protocols {
            if protocols.iter().all(|earlier| *earlier.name != *name) {
                let metadata = Bytes::copy_from_slice(metadata);
                protocols.push(Protocol { name: keep(name)?, metadata });
            }
        }
        let profile = Profile {
            instance: request.caller.instance.map(keep).transpose()?,
            client_id: Text::clipped(request.client_id),
            client_host: Text::clipped(request.client_host),
            rebalance_timeout: request.rebalance_timeout,
            session_timeout: request.session_timeout,
        };
        let protocol_type = keep(request.protocol_type)?;
        Ok(Self { request, id, member: Member { profile, protocols }, protocol_type })
    }
}
