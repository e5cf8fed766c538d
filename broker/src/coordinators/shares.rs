//! The share coordinator, on `__share_group_state`, and what other brokers ask of it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_coordinator::queues::{Claim, Progress, ShareStates};
use tierlog_protocol::{ErrorCode, Offset, PartitionId, TopicId};
use tierlog_storage::Storage;

use super::{COMMIT_PATIENCE, Context, Coordinator};
use crate::broker::Broker;
use crate::internal::SHARE_GROUP_STATE;
use crate::metadata::Metadata;
use crate::partitions::Catalog;
use crate::peers::Question;
use crate::refusal::Refusal;

/// Pairs of a group and a partition that it reads.
const MAX_STATES_PER_PARTITION: usize = 200_000;

/// Starts to load the states that this broker leads, on the current runtime.
pub fn start(
    storage: Arc<Storage>,
    metadata: &Metadata,
    catalog: &Catalog,
) -> Coordinator<ShareStates> {
    let new_machine = Box::new(|| ShareStates::new(MAX_STATES_PER_PARTITION));
    let context = Context { storage, image: metadata.subscribe(), new_machine };
    let coordinator = Coordinator::new(SHARE_GROUP_STATE, context);
    coordinator.take_office(catalog);
    coordinator
}

/// Each is answered with the progress that it reads, if any.
#[derive(Debug, Serialize, Deserialize)]
pub enum Errand {
    Read,
    Claim(PartitionId, Claim),
    Save(PartitionId, (Claim, u64), Progress),
    Seek(Vec<(PartitionId, Offset)>),
    /// `None` for every topic.
    Erase(Option<Vec<TopicId>>),
}

impl Errand {
    pub async fn send(
        self,
        broker: &Broker,
        group: &Arc<str>,
    ) -> Result<Vec<(PartitionId, Progress)>, Refusal> {
        broker.ask(broker.shares.find(broker, group)?, AboutShare(group.clone(), self)).await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AboutShare(Arc<str>, Errand);

impl Question for AboutShare {
    const NAME: &str = "share state";
    const PATIENCE: Duration = COMMIT_PATIENCE;
    type Answer = Vec<(PartitionId, Progress)>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let (Self(group, errand), shares) = (self, &broker.shares);
        if let Errand::Claim(id, _) = errand
            && !shares.ask(&group, |states, _| Ok(states.has(&group, id))).await?
        {
            // State without a group could be neither listed nor deleted.
            broker.ask(broker.groups.find(broker, &group)?, RequireShare(group.clone())).await?;
        }
        let answer = shares.ask(&group, |states, step| {
            match errand {
                Errand::Read => return Ok(states.read(&group)),
                Errand::Claim(id, claim) => {
                    let progress = states.claim(step, (&group, id), claim)?;
                    return Ok(Vec::from_iter(progress.map(|it| (id, it))));
                }
                Errand::Save(id, right, progress) => {
                    states.save(step, (&group, id), right, progress)?
                }
                Errand::Seek(offsets) => states.seek(step, &group, &offsets)?,
                Errand::Erase(topics) => {
                    states.erase(step, &group, |id| {
                        topics.as_ref().is_none_or(|it| it.contains(&id))
                    });
                }
            }
            Ok(Vec::new())
        });
        Ok(answer.await?)
    }
}

/// For the group coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub struct RequireShare(Arc<str>);

impl Question for RequireShare {
    const NAME: &str = "share group";
    type Answer = ();

    async fn answer(self, broker: &Broker) -> Result<(), Refusal> {
        let exists = broker.groups.ask(&self.0, |groups, _| Ok(groups.is_share(&self.0))).await?;
        Ok(exists.then_some(()).ok_or(ErrorCode::GroupIdNotFound)?)
    }
}
