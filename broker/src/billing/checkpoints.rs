//! `__meter_state`: each meter's latest tally, so that a crash loses seconds and not a period.
//!
//! A round writes the tallies that changed, and then a heartbeat: no other meter had changed by its
//! time. Now and then a round writes every tally, and all before it is deleted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::Record;
use tierlog_protocol::{LeaderEpoch, Moment, NodeId};
use tierlog_storage::format::Format;
use tierlog_storage::meter::Tally;
use tierlog_storage::{Fault, Term};

use super::meters::Subject;
use crate::internal::METER_STATE;
use crate::own_records::{self, Appender};

const FORMAT: Format = Format { magic: *b"TLMS", version: 1 };

/// A full round is due once the topic is this large, and four times the last full round.
const MIN_REWRITE_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
enum Entry {
    Tally(Subject, Box<Tally>),
    Heartbeat(Moment),
}

#[derive(Debug, Default)]
pub struct Recovered {
    pub tallies: BTreeMap<String, (Subject, Tally)>,
    pub heartbeat: Option<Moment>,
}

impl Recovered {
    fn apply(&mut self, record: Record<'_>) -> Result<(), Fault> {
        let key = String::from_utf8_lossy(record.key.unwrap_or_default()).into_owned();
        match record.value.map(|mut value| FORMAT.decode(&mut value, METER_STATE)).transpose()? {
            Some(Entry::Tally(subject, tally)) => drop(self.tallies.insert(key, (subject, *tally))),
            Some(Entry::Heartbeat(at)) => self.heartbeat = Some(at),
            None => drop(self.tallies.remove(&key)),
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct Checkpoints {
    log: Term,
    node: NodeId,
    /// How much may be written before the next full round.
    allowance: usize,
}

impl Checkpoints {
    pub async fn recover(log: Term, node: NodeId) -> Result<(Self, Recovered), Fault> {
        let (mut recovered, watermarks) = (Recovered::default(), log.status()?.watermarks);
        let all = watermarks.start..watermarks.high;
        own_records::for_each(&log, all, |record| recovered.apply(record)).await?;
        Ok((Self { log, node, allowance: 0 }, recovered))
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.log.epoch()
    }

    /// Whether the next round must hold every tally.
    pub fn wants_all(&self) -> bool {
        self.allowance == 0
    }

    /// Writes one round durably. A `None` forgets its subject.
    pub async fn write(
        &mut self,
        now: Moment,
        tallies: impl Iterator<Item = (&Subject, Option<&Tally>)>,
    ) -> anyhow::Result<()> {
        // If this round fails or is cancelled, its changes are unsaved, and the next must hold all.
        let allowance = std::mem::take(&mut self.allowance);
        let mut appender = Appender::new(&self.log, now);
        for (subject, tally) in tallies {
            let value = tally.map(|tally| {
                FORMAT.encode(&Entry::Tally(subject.clone(), Box::new(tally.clone())))
            });
            appender.push(&subject.to_string(), value.as_deref(), &[]);
            appender.pace().await?;
        }
        let heartbeat = FORMAT.encode(&Entry::Heartbeat(now));
        appender.push(&format!("heartbeat/{}", self.node.0), Some(&heartbeat), &[]);
        appender.commit().await?;

        self.allowance = match (allowance, appender.first) {
            (0, Some(first)) => {
                self.log.delete_before(first).await?;
                MIN_REWRITE_BYTES.max(4 * appender.bytes)
            }
            _ => allowance.saturating_sub(appender.bytes),
        };
        Ok(())
    }
}
