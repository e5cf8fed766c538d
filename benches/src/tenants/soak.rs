//! Rounds of mixed traffic that leave nothing behind, so that whatever the broker keeps is a leak.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use tierlog_tests::prelude::{
    Batch, Client, Codec, Commit, Committed, Dialect, Group, Rng, Transactor, request,
};
use tierlog_tests::request::{May, On};
use tierlog_tests::security::Login;
use tierlog_tests::tiering::local_start;
use tierlog_tests::time::wait_for;

use super::Estate;
use crate::report::Report;

const PARTS: u32 = 6;

pub fn measure(duration: Duration, report: &mut Report) -> Result<()> {
    // What is kept on purpose for days is kept for seconds, or in a small cache.
    let mut estate = Estate::start(&[
        ("meter.period.ms", "10s"),
        ("transactional.id.expiration.ms", "10s"),
        ("remote.cache.bytes", "32MiB"),
        ("offsets.topic.segment.bytes", "1MiB"),
        ("transaction.state.log.segment.bytes", "1MiB"),
    ]);
    estate.admin.set_quota("tenant", "producer_byte_rate", f64::from(20 << 20));
    let (began, mut rng, process) =
        (Instant::now(), Rng::with_seed(1), format!("/proc/{}", estate.broker.pid()));
    for part in 1..=PARTS {
        let mut samples = Vec::new();
        while began.elapsed() < duration * part / PARTS {
            round(&mut estate, &mut rng)?;
            let (files, maps) = (
                fs::read_dir(format!("{process}/fd"))?,
                fs::read_to_string(format!("{process}/maps"))?,
            );
            samples.push([
                estate.mib("RssAnon")?,
                files.count() as f64,
                maps.lines().count() as f64,
            ]);
        }
        for (place, name) in ["Anonymous RSS, MiB", "Descriptors", "Maps"].into_iter().enumerate() {
            samples
                .iter()
                .for_each(|it| report.add(&format!("{name}, part {part} of {PARTS}"), it[place]));
        }
    }
    Ok(())
}

fn round(estate: &mut Estate, rng: &mut Rng) -> Result<()> {
    estate.good_client(Duration::from_secs(1))?;
    let mut tenant = estate.tenant();
    let topic = tenant.new_topic(4, &[("segment.bytes", "262144"), ("local.retention.ms", "1")]);
    let (partition, producer) = (topic.partition(0), tenant.new_producer());
    for codec in [Codec::None, Codec::Lz4, Codec::Zstd].repeat(20) {
        tenant.produce(&partition, &Batch::random(rng, 50_000).compressed(codec))?;
    }
    tenant.produce(&topic.partition(1), &Batch::of(&["a"]).by(producer, 0))?;
    wait_for("eviction", || local_start(&mut tenant, &partition) > 0);
    tenant.read_from(&partition, 0);
    tenant.call(&request::fetch(&[(&partition, 0)]).with_session_epoch(0));

    let mut transactor = Transactor::new(&tenant, Dialect::Bumping);
    transactor.write(&topic.partition(2), "a");
    transactor.end(Commit)?;
    let mut group = Group::new(&tenant);
    group.with_one_member().leave()?;
    group.commit(&partition, &Committed::at(1))?;
    group.delete()?;

    Client::connect(tenant.address()).log_in(&Login::user("nobody")).ok();
    estate.admin.grant("passing", May::Read, On::Topic, &topic.name);
    estate.admin.call(&request::delete_acls(&request::describe_acls("passing")));
    Ok(tenant.delete_topic(&topic.name)?)
}
