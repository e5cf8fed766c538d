//! Reads the meters of the scenario's topics.

use std::time::Duration;

use tierlog_billing::text::HOUR;
use tierlog_cost::Counts;
use tierlog_protocol::Moment;
use tierlog_storage::meter::{Requests, Usage};
use tierlog_storage::{Clock, SystemClock};

use crate::broker::Broker;
use crate::internal;

/// Real time, set back to the last full hour. So no period ends during a calibration, at which the
/// ledger would take from the meters what they had counted.
#[derive(Debug)]
pub struct FromTheHour(SystemClock, Moment);

impl Default for FromTheHour {
    fn default() -> Self {
        let clock = SystemClock::default();
        let hour = clock.wall().floor(HOUR);
        Self(clock, hour)
    }
}

impl Clock for FromTheHour {
    fn wall(&self) -> Moment {
        self.1 + self.uptime()
    }

    fn uptime(&self) -> Duration {
        self.0.uptime()
    }
}

/// Each partition's usage so far.
pub fn read(broker: &Broker) -> Vec<Usage> {
    let (catalog, now) = (broker.partitions.catalog(), broker.storage.time().now());
    let own = catalog.image.topics().filter(|topic| !internal::is_internal(&topic.name));
    let logs = own.filter_map(|topic| catalog.by_id(topic.id).ok()).flat_map(|it| it.logs());
    logs.map(|log| log.meter().read(now).open().usage).collect()
}

pub fn between(before: Vec<Usage>, after: Vec<Usage>) -> Counts {
    macro_rules! gain {
        ($type:ty: $($field:ident).+) => {
            after.iter().map(|it| it.$($field).+).sum::<$type>()
                - before.iter().map(|it| it.$($field).+).sum::<$type>()
        };
    }
    Counts {
        retained_byte_ms: gain!(u128: retained_byte_ms),
        local_byte_ms: gain!(u128: local_byte_ms),
        remote_byte_ms: gain!(u128: remote_byte_ms),
        bytes_in: gain!(u64: bytes_in),
        bytes_out: gain!(u64: bytes_out),
        cold_bytes_out: gain!(u64: cold_bytes_out),
        requests: Requests {
            put: gain!(u64: requests.put),
            get: gain!(u64: requests.get),
            list: gain!(u64: requests.list),
            delete: gain!(u64: requests.delete),
        },
        // A meter does not tell a segment's PUT from a manifest's.
        ..Counts::default()
    }
}
