//! A broker under a test clock, without sockets or background tasks, for tests and benchmarks.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tierlog_billing::Month;
use tierlog_billing::text::HOUR;
use tierlog_protocol::NodeId;
use tierlog_settings::{Settings, Sources};
use tierlog_storage::meter::Requests;
use tierlog_storage::{Clock, TestClock, Workers};

use crate::audit::Actor;
use crate::billing::Ledger;
use crate::broker::{Broker, Intent};
use crate::data_dir::{DataDir, Origin};
use crate::metadata::{NewTopic, Replicas};
use crate::server::{Start, boot};

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

/// It keeps its books and tiers only when told to. Dropping it is a crash.
pub(crate) struct Rehearsal {
    pub broker: Arc<Broker>,
    _running: (Workers, DataDir),
}

impl Rehearsal {
    pub async fn open(
        path: &Path,
        origin: Origin,
        clock: &Arc<TestClock>,
        flags: Pairs<'_>,
    ) -> Result<Self> {
        let (settings, _) = Settings::load(&Sources { flags: owned(flags), ..Sources::default() })?;
        let (mut dir, runtime) =
            (DataDir::open(path, NodeId(1), origin)?, tokio::runtime::Handle::current());
        let start = Start {
            origin,
            clock: clock.clone(),
            transfers: runtime,
            listeners: Vec::new(),
            peer: None,
        };
        let (broker, workers) = boot(settings, &mut dir, start).await?;
        Ok(Self { broker, _running: (workers, dir) })
    }

    pub async fn create(&self, name: &str, partitions: u32, settings: Pairs<'_>) -> Result<()> {
        let new = NewTopic {
            name: name.into(),
            partitions,
            replicas: Replicas::Factor(1),
            overrides: owned(settings),
        };
        Ok(self.broker.create_topic(Intent::Apply, &Actor::broker(), &new).await.map(drop)?)
    }
}

fn owned<T: FromIterator<(String, String)>>(pairs: Pairs<'_>) -> T {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// Leaves in a new data directory the ledger of a month in which every partition was written, read
/// and tiered in every hour. The meters are driven with sizes, so the topics stay empty.
pub async fn busy_month(path: &Path, month: Month, topics: u32, partitions: u32) -> Result<()> {
    let clock = Arc::new(TestClock::new(month.start()));
    let rehearsal = Rehearsal::open(path, Origin::New, &clock, &[]).await?;
    for number in 0..topics {
        let account = format!("account-{}", number / 4);
        let name = format!("{account}.events-{number}");
        rehearsal.create(&name, partitions, &[("billing.account", &account)]).await?;
    }
    let (broker, mut random) = (&rehearsal.broker, fastrand::Rng::with_seed(1));
    let mut logs = broker.storage.logs();
    logs.retain(|log| !log.to_string().starts_with("__"));
    while clock.wall() < month.end() {
        for meter in logs.iter().map(|log| log.meter()) {
            let (at, bytes) =
                (clock.wall() + HOUR.mul_f64(random.f64()), random.u64(1 << 20..1 << 30));
            meter.update(at, |levels| {
                (levels.appended, levels.local) = (levels.appended + bytes, bytes);
                levels.retained = levels.retained - levels.retained / 168 + bytes;
                levels.remote = levels.retained + levels.retained / 1000;
            });
            meter.served(at, random.u64(bytes..3 * bytes), false, Duration::ZERO);
            meter.requested(Requests {
                put: random.u64(12..40),
                get: random.u64(6..90),
                list: 0,
                delete: 12,
            });
        }
        clock.advance(HOUR);
        Ledger::round(broker).await?;
    }
    Ledger::keep(broker).await;
    Ok(broker.storage.sync()?)
}
