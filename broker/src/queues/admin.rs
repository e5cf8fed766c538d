//! Changes that an operator makes to a share group's state, behind its leaders' backs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Queue;
use crate::broker::Broker;
use crate::coordinators::shares::Errand;
use crate::peers::Question;
use crate::refusal::Refusal;

/// For a group that has no members. A leader that misses the news is refused at its next save.
pub async fn rewrite(broker: &Broker, group: &str, errand: Errand) -> Result<(), Refusal> {
    let group = Arc::from(group);
    let outcome = errand.send(broker, &group).await;
    broker.ask_each(Forget(group)).await;
    outcome.map(drop).map_err(Refusal::about_coordinator)
}

/// Deletes a group of any kind, at its coordinator. A share group's state goes first, so that none
/// is left without its group.
pub async fn delete_group(broker: &Broker, group: &str) -> Result<(), Refusal> {
    if broker.groups.ask(group, |groups, _| Ok(groups.require_empty_share(group).is_ok())).await? {
        rewrite(broker, group, Errand::Erase(None)).await?;
    }
    Ok(broker.groups.ask(group, |groups, step| groups.delete(step, group)).await?)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forget(Arc<str>);

impl Question for Forget {
    const NAME: &str = "forget queues";
    type Answer = ();

    async fn answer(self, broker: &Broker) -> Result<(), Refusal> {
        for queue in broker.queues.of_group(&self.0) {
            broker.queues.remove(&queue);
            queue.close(Queue::MOVED);
        }
        Ok(())
    }
}
