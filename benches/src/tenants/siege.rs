//! One tenant ties up all that it can, step by step, while the broker's memory is capped.

use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use tierlog_tests::prelude::{Batch, Client, Codec, Producer, ResponseError, Rng, request};

use super::Estate;
use crate::report::Report;

const CAP_BYTES: u64 = 1 << 30;
const LARGEST_REQUEST_BYTES: usize = 100 << 20;
const WINDOW: Duration = Duration::from_secs(3);

pub fn measure(report: &mut Report) -> Result<()> {
    let _warm = crate::versus::warm_memory()?;
    let cage = Cage::new()?;
    // Long enough that every step's connections are still there at the last.
    let estate = Estate::start(&[("connections.max.stall.ms", "10m")]);
    cage.admit(estate.broker.pid())?;
    let (mut tenant, mut rng) = (estate.tenant(), Rng::with_seed(1));
    let (topic, mut admin) = (tenant.new_topic(100, &[]), estate.admin.another());
    let (partition, own) = (topic.partition(0), admin.new_partition(&[]));
    let large = Batch::random(&mut rng, 900_000);
    let mut check = |step: &str| {
        report.add(&format!("{step}: the good client's p99, ms"), estate.good_client(WINDOW)?);
        admin.produce(&own, &large)?;
        report.add(&format!("{step}: anonymous RSS, MiB"), estate.mib("RssAnon")?);
        anyhow::Ok(())
    };
    check("Alone")?;

    let idle = Vec::from_iter((0..5000).map(|_| Client::connect(estate.broker.address())));
    check("5,000 idle connections")?;

    let half_sent = (0..200).map(|_| half_send(&tenant)).collect::<Result<Vec<_>>>()?;
    check("And 200 half-sent requests")?;

    (0..60).try_for_each(|_| tenant.produce(&partition, &large).map(drop))?;
    let mut deaf = Vec::from_iter((0..200).map(|_| estate.tenant()));
    let mut fetch = request::fetch(&[(&partition, 0)]).with_max_bytes(i32::MAX);
    fetch.topics[0].partitions[0].partition_max_bytes = i32::MAX;
    deaf.iter_mut().for_each(|client| (0..10).for_each(|_| _ = client.send(&fetch)));
    check("And 200 consumers that never read")?;

    for first in (0..1_000_000).step_by(1000) {
        let partitions = Vec::from_iter((0..1000).map(|it| topic.partition(it / 10)));
        let by = |id| Batch::of(&["a"]).by(Producer { id, epoch: 0 }, 0).encode();
        let writes = Vec::from_iter(partitions.iter().zip((first..).map(by)));
        let answers = tenant.call(&request::produce_to_many(&writes)).responses.remove(0);
        ensure!(
            answers.partition_responses.iter().all(|it| it.error_code == 0),
            "a producer was refused"
        );
    }
    check("And a million producer ids")?;

    let bomb = Batch::of(&[&"x".repeat(200 << 20)]).compressed(Codec::Zstd).encode();
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                let mut client = estate.tenant();
                while !is_over.load(Ordering::Relaxed) {
                    assert_eq!(
                        client.produce_bytes(&partition, bomb.clone()),
                        Err(ResponseError::MessageTooLarge)
                    );
                }
            });
        }
        let checked = check("And 32 senders of compression bombs");
        is_over.store(true, Ordering::Relaxed);
        checked
    })?;
    drop((idle, half_sent, deaf));
    Ok(())
}

/// Sends as much of half of the largest request as the broker takes.
fn half_send(client: &Client) -> Result<TcpStream> {
    let mut stream = client.another().connection().socket().try_clone()?;
    stream.set_write_timeout(Some(Duration::from_millis(20)))?;
    stream.write_all(&(LARGEST_REQUEST_BYTES as u32).to_be_bytes())?;
    let part = vec![0; 1 << 20];
    (0..LARGEST_REQUEST_BYTES >> 21).try_for_each(|_| stream.write_all(&part)).ok();
    Ok(stream)
}

/// A control group with a cap on memory, page cache included, beneath this process's own.
struct Cage(PathBuf);

impl Cage {
    fn new() -> Result<Self> {
        let groups = fs::read_to_string("/proc/self/cgroup")?;
        let own = |marker| groups.lines().find_map(|line| line.split_once(marker)).map(|it| it.1);
        let (parent, limit) = match own(":memory:") {
            Some(path) => (format!("/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes"),
            None => (format!("/sys/fs/cgroup{}", own("0::").unwrap_or("/")), "memory.max"),
        };
        let cage = Self(Path::new(&parent).join(format!("tierlog-siege-{}", std::process::id())));
        let made = fs::create_dir(&cage.0)
            .and_then(|()| fs::write(cage.0.join(limit), CAP_BYTES.to_string()));
        made.with_context(|| format!("cannot cap memory with a control group in {parent}"))
            .map(|()| cage)
    }

    fn admit(&self, pid: u32) -> Result<()> {
        Ok(fs::write(self.0.join("cgroup.procs"), pid.to_string())?)
    }
}

impl Drop for Cage {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}
