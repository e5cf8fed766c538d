//! Holds the simulator against the real thing: plays a scenario on a throwaway broker, in real time
//! and over the Kafka protocol, and reads that broker's meters.

mod limits;
mod measure;
mod pace;
mod site;
mod traffic;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tierlog_cost::script::Script;
use tierlog_cost::{Counts, ORIGIN, Scenario, Simulation, spell};
use tierlog_load::{Topic, join};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::broker::Broker;
use crate::data_dir::Origin;
use crate::progress;
use crate::server::Server;
use measure::FromTheHour;
use pace::Pace;
use site::Site;
use traffic::Traffic;

/// How long the bucket may take to learn of the topics.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);
/// A client that is later than this has spoilt the measurement.
const TOLERATED_DELAY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Calibration {
    pub predicted: Counts,
    pub measured: Counts,
    /// The most that anything was behind its schedule.
    pub behind: Duration,
    /// Why the measurement may not be that of the scenario.
    pub warnings: Vec<String>,
}

/// Uses a new prefix within `bucket`, or else a temporary folder, and removes it however it ends.
pub fn run(
    scenario: Scenario,
    bucket: Option<&str>,
    env: Vec<(String, String)>,
) -> Result<Calibration> {
    limits::check_scenario(&scenario)?;
    let simulation = Simulation::new(scenario)?;
    let script = &simulation.script;
    let written = limits::check_script(script)?;
    let (moulds, predicted) = (traffic::moulds(script)?, simulation.run(&|_| {}).counts);

    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let interrupted = catch_signals(&runtime)?;
    let site = Site::new(&script.scenario, bucket, env, written)?;
    let played = serve(&site, &interrupted.child_token(), |broker, address, pace| {
        let topics = create_topics(script, broker, address, pace)?;
        let pace = pace.starting_on_a_tick(script);
        let traffic = Traffic { script, address, topics, moulds, pace };
        let (measured, mut warnings) = perform(&traffic, broker)?;
        warnings.extend(troubles(broker, traffic.pace.behind()));
        Ok(Calibration { predicted, measured, behind: traffic.pace.behind(), warnings })
    });
    let played = if interrupted.is_cancelled() { Err(anyhow!("interrupted")) } else { played };
    match (played, runtime.block_on(site.clear())) {
        (played, Ok(())) => played,
        (Err(error), Err(left)) => Err(anyhow!("{error:#}; and {left:#}")),
        (Ok(mut calibration), Err(left)) => {
            calibration.warnings.push(format!("{left:#}"));
            Ok(calibration)
        }
    }
}

fn catch_signals(runtime: &Runtime) -> Result<CancellationToken> {
    let (_within, interrupted) = (runtime.enter(), CancellationToken::new());
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, interrupted) = (signal(kind)?, interrupted.clone());
        runtime.spawn(async move { signals.recv().await.inspect(|()| interrupted.cancel()) });
    }
    Ok(interrupted)
}

/// Runs a broker for as long as `work` takes. If either fails, `stop` ends the other.
fn serve<T: Send>(
    site: &Site,
    stop: &CancellationToken,
    work: impl FnOnce(&Broker, SocketAddr, &Pace) -> Result<T> + Send,
) -> Result<T> {
    let server =
        Server::start(site.settings.clone(), Origin::New, Arc::new(FromTheHour::default()))?;
    let (pace, broker, address) = (Pace::new(stop.clone()), server.broker(), server.kafka[0]);
    let done = CancellationToken::new();
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let _done = done.drop_guard_ref();
            work(&broker, address, &pace)
        });
        let served = server.run_until(async {
            tokio::select! {
                () = done.cancelled() => {}
                () = stop.cancelled() => {}
            }
        });
        stop.cancel();
        let worked = join(worker);
        served.and(worked)
    })
}

/// Returns once they may be uploaded.
fn create_topics(
    script: &Script,
    broker: &Broker,
    address: SocketAddr,
    pace: &Pace,
) -> Result<Vec<Topic>> {
    let topics = script.scenario.topics.iter().zip(&script.parts).map(|(topic, part)| {
        let (name, partitions) = (&topic.name, topic.shares.len().try_into()?);
        Topic::create_as(address, name, partitions, &part.stages[0].overrides)
            .with_context(|| format!("cannot create the topic {name}"))
    });
    let topics = topics.collect::<Result<_>>()?;
    let (revision, deadline) = (broker.metadata.image().revision, pace.now() + PATIENCE);
    while !broker.publisher.has(revision) {
        let cause = broker.publisher.trouble().map_or("no answer".into(), |it| it.to_string());
        ensure!(pace.now() < deadline && pace.pause(POLL), "cannot use the bucket: {cause}");
    }
    Ok(topics)
}

/// Returns what the meters gained from the warm-up's end to the scenario's, and any warnings.
fn perform(traffic: &Traffic<'_>, broker: &Broker) -> Result<(Counts, Vec<String>)> {
    let (pace, timeline) = (&traffic.pace, traffic.script.timeline);
    let bar = progress::seconds("Playing", timeline.end.since(timeline.start).as_secs());
    let read_at = |at| {
        pace.wait_until(at).then(|| {
            pace.note_done(at);
            measure::read(broker)
        })
    };
    thread::scope(|scope| {
        let clients = traffic.spawn(scope, broker.storage.time());
        scope.spawn(|| {
            while pace.pause(Duration::from_millis(200)) {
                bar.set_position(pace.now().since(timeline.start).as_secs());
            }
        });
        let readings = read_at(ORIGIN).zip(read_at(timeline.end));
        pace.stop();
        let warnings = clients.into_iter().map(join).collect::<Result<Vec<_>>>()?;
        let (before, after) = readings.context("the broker stopped before the end")?;
        Ok((measure::between(before, after), warnings.into_iter().flatten().collect()))
    })
}

fn troubles(broker: &Broker, behind: Duration) -> impl Iterator<Item = String> {
    let late = (behind > TOLERATED_DELAY).then(|| {
        format!(
            "this machine or the bucket could not keep up, and fell {} behind the schedule: \
             lower the rates, or try again when it is idle",
            spell::span(behind)
        )
    });
    let failures = broker.storage.stats().bucket_failures.get();
    let failed = (failures > 0)
        .then(|| format!("work in the bucket failed {failures} times, which the prediction omits"));
    late.into_iter().chain(failed)
}
