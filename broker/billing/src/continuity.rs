//! Finds the periods that the ledger lacks, and the rows that were slipped into it.
//!
//! A partition has a row for each period of its life. So has a broker, even while it is down, and
//! its row comes last.

use std::collections::HashMap;
use std::sync::Arc;

use tierlog_protocol::{Moment, PartitionId};

use crate::Row;
use crate::row::{Key, Kind};
use crate::text::time;

#[derive(Debug, Default)]
pub struct Continuity {
    /// The period that each subject's next row should be for.
    due: HashMap<Key, Moment>,
    living: Vec<(PartitionId, Arc<str>)>,
    complete_through: Option<Moment>,
}

impl Continuity {
    /// A partition that exists, and so has rows from `first` to the ledger's end.
    pub fn expect(&mut self, id: PartitionId, topic: Arc<str>, first: Moment) {
        self.due.insert(Key::Partition(id), first);
        self.living.push((id, topic));
    }

    /// Takes the rows that count, in the ledger's order. Returns what is wrong at this one.
    pub fn follow(&mut self, row: &Row) -> Option<String> {
        let subject = || match &row.topic {
            Some(topic) => format!("{topic}-{}", row.partition),
            None => format!("broker {}", row.node),
        };
        if Some(row.period_end()) <= self.complete_through {
            let start = time::brief(row.period_start);
            return Some(format!(
                "a row for {} at {start} came after that period was complete",
                subject()
            ));
        }
        match row.kind {
            Kind::Broker if row.closes_period() => {
                let due = self.complete_through.replace(row.period_end())?;
                return (due < row.period_start).then(|| gap(&subject(), due, row.period_start));
            }
            Kind::Partition => {}
            Kind::Broker | Kind::Replica | Kind::Account => return None,
        }
        let due = self.due.insert(row.key(), row.period_end())?;
        (due < row.period_start).then(|| gap(&subject(), due, row.period_start))
    }

    /// The gaps at the ledger's end.
    pub fn finish(self) -> impl Iterator<Item = String> {
        self.living.into_iter().filter_map(move |(id, topic)| {
            let (due, end) = (*self.due.get(&Key::Partition(id))?, self.complete_through?);
            (due < end).then(|| gap(&format!("{topic}-{}", id.index), due, end))
        })
    }
}

fn gap(subject: &str, from: Moment, to: Moment) -> String {
    format!(
        "the ledger has no rows for {subject} from {} to {}",
        time::brief(from),
        time::brief(to)
    )
}
