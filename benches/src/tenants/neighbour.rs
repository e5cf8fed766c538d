//! A tenant that is held to 5 MiB/s and heeds no throttle time, beside a steady client.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tierlog_tests::prelude::{Batch, Rng, produced, request};

use super::Estate;
use crate::report::Report;

const QUOTA_BYTES: f64 = (5 << 20) as f64;
const FLOODERS: usize = 8;
const BATCH_BYTES: usize = 64 << 10;
const WINDOW: Duration = Duration::from_secs(10);
/// The second's worth that a rest saves up is spent by then.
const LEAD_IN: Duration = Duration::from_secs(1);

pub fn measure(rounds: u32, report: &mut Report) -> Result<()> {
    let _warm = crate::versus::warm_memory()?;
    let mut estate = Estate::start(&[]);
    estate.admin.set_quota("tenant", "producer_byte_rate", QUOTA_BYTES);
    let partition = estate.tenant().new_partition(&[]);
    let batch = Batch::random(&mut Rng::with_seed(1), BATCH_BYTES).encode();
    let (size, request) = (batch.len() as u64, request::produce(&partition, batch));
    for _ in 0..rounds {
        let quiet = estate.good_client(WINDOW)?;
        let (is_over, written) = (AtomicBool::new(false), AtomicU64::new(0));
        let (flooded, rate) = thread::scope(|scope| {
            for _ in 0..FLOODERS {
                scope.spawn(|| {
                    let mut client = estate.tenant();
                    while !is_over.load(Ordering::Relaxed)
                        && produced(client.call(&request)).is_ok()
                    {
                        written.fetch_add(size, Ordering::Relaxed);
                    }
                });
            }
            thread::sleep(LEAD_IN);
            let (began, before) = (Instant::now(), written.load(Ordering::Relaxed));
            let p99 = estate.good_client(WINDOW);
            let rate =
                (written.load(Ordering::Relaxed) - before) as f64 / began.elapsed().as_secs_f64();
            is_over.store(true, Ordering::Relaxed);
            p99.map(|p99| (p99, rate))
        })?;
        report.add("What the tenant writes, % of its quota", 100.0 * rate / QUOTA_BYTES);
        report.add("The neighbour's p99 alone, ms", quiet);
        report.add("The same during the flood, ms", flooded);
        report.add("The second over the first", flooded / quiet);
    }
    Ok(())
}
