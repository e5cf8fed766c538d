//! Holds each account to its cap on retained bytes.
//!
//! The room that is left is worked out from the meters each second, and each batch takes from it in
//! between. So an account passes its cap by no more than what it has in flight, and in a
//! cluster by a second of writes to the other brokers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arc_swap::ArcSwap;
use tierlog_billing::Account;
use tierlog_protocol::{ErrorCode, TopicId};

use crate::broker::Broker;
use crate::cluster::Totals;
use crate::internal;
use crate::refusal::Refusal;

#[derive(Debug, Default)]
pub struct Caps(ArcSwap<HashMap<TopicId, Arc<Cap>>>);

#[derive(Debug)]
struct Cap {
    account: Account,
    bytes: u64,
    room: AtomicI64,
}

impl Caps {
    /// Takes room for a batch, unless the topic's account has none left.
    pub fn claim(&self, topic: TopicId, bytes: usize) -> Result<(), Refusal> {
        match self.0.load().get(&topic) {
            Some(cap) if cap.room.fetch_sub(bytes as i64, Ordering::Relaxed) <= 0 => {
                let Cap { account, bytes, .. } = &**cap;
                let message = format!("The account {account} retains its cap of {bytes} bytes.");
                Err(Refusal::new(ErrorCode::PolicyViolation, message))
            }
            _ => Ok(()),
        }
    }

    /// How many accounts have no room left.
    pub fn reached(&self) -> usize {
        let caps = self.0.load();
        let full = caps.values().filter(|cap| cap.room.load(Ordering::Relaxed) <= 0);
        full.map(|cap| &cap.account).collect::<std::collections::BTreeSet<_>>().len()
    }

    pub(super) async fn reckon(&self, broker: &Broker) {
        let catalog = broker.partitions.catalog();
        let (terms, next) = (&catalog.image.terms, broker.calendar().next());
        let new = |account: &Account, bytes: u64| {
            let room = AtomicI64::new(bytes.try_into().unwrap_or(i64::MAX));
            Arc::new(Cap { account: account.clone(), bytes, room })
        };
        let capped = terms
            .accounts()
            .filter_map(|(name, it)| Some((name, new(name, it.max_retained_bytes?))));
        let (caps, mut by_topic) = (BTreeMap::from_iter(capped), HashMap::new());
        let topics = catalog.image.topics().take_while(|_| !caps.is_empty());
        for topic in topics.filter(|topic| !internal::is_internal(&topic.name)) {
            // By the owner to come, so that a cap holds as soon as it is given with its prefixes.
            by_topic.extend(
                caps.get(&terms.owner(topic.id, &topic.name, next))
                    .map(|cap| (topic.id, cap.clone())),
            );
        }
        if !by_topic.is_empty() {
            for (topic, total) in
                Totals(Some(by_topic.keys().copied().collect())).gather(broker).await
            {
                by_topic
                    .get(&topic)
                    .map(|cap| cap.room.fetch_sub(total.levels.retained as i64, Ordering::Relaxed));
            }
        }
        self.0.store(by_topic.into());
    }
}
