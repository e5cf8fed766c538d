//! Cuts each topic into one run of partitions for each member that wants it.
//!
//! Topics of one size with the same readers are cut alike, so that a member can join them by key.

use tierlog_protocol::PartitionId;

use super::{Claim, Demand, Partitions, demands};

pub fn assign(claims: &[Claim]) -> Vec<Partitions> {
    let mut shares = vec![Partitions::new(); claims.len()];
    for Demand { topic, partitions, members } in demands(claims) {
        let (each, spare) =
            (partitions as usize / members.len(), partitions as usize % members.len());
        let mut rest = (0..partitions).map(|index| PartitionId { topic, index });
        for (rank, member) in members.into_iter().enumerate() {
            shares[member].extend(rest.by_ref().take(each + usize::from(rank < spare)));
        }
    }
    shares
}
