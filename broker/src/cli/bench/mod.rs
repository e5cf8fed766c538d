//! `tierlog bench`, a load generator for any Kafka broker.

mod figures;
mod flags;

use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use tierlog_load::{
    self as load, Consumers, Dialect, Limit, Load, Pace, Producers, Topic, Workers,
};
use tokio::signal::unix::{SignalKind, signal};

use self::figures::{Cpu, Figures};
use self::flags::{MAX_CONNECTIONS, Records, Target, Time};
use super::{Misuse, serve};

/// Each takes up to 48 bytes until the run ends.
const MAX_SAMPLES: u64 = 10_000_000;

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog bench produce --bootstrap 127.0.0.1:9092")]
pub struct Arguments {
    #[command(subcommand)]
    run: Run,
}

#[derive(clap::Subcommand)]
enum Run {
    /// Write as fast as the broker answers
    Produce {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        records: Records,
        #[command(flatten)]
        time: Time,
        /// Stop sooner after this much; at most 1TiB
        #[arg(long, value_name = "SIZE", default_value = "10GiB", value_parser = flags::bytes)]
        bytes: u64,
        /// Unanswered requests on each connection; at most 1,000
        #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..=1000))]
        in_flight: u16,
    },
    /// Fill a topic, then read it once through and check every byte
    Consume {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        records: Records,
        /// The size of the topic; at most 1TiB
        #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = flags::bytes)]
        bytes: u64,
        /// Consumers, each of which reads everything on connections of its own
        #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
        consumers: u16,
    },
    /// Write at a fixed rate, and time each batch from the moment it was due
    Latency {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        records: Records,
        #[command(flatten)]
        time: Time,
        /// Records a second
        #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
        rate: u32,
        /// Consumers that wait for each batch; may be 0
        #[arg(long, default_value_t = 1)]
        consumers: u16,
    },
    /// Commit transactions of one batch each, with a producer for each of --connections
    Transactions {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        records: Records,
        #[command(flatten)]
        time: Time,
        /// Use AddPartitionsToTxn even where the broker has the protocol of KIP-890
        #[arg(long)]
        classic: bool,
    },
    /// Fill a topic, then work it off in a share group, with a worker for each of --connections
    Queue {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        records: Records,
        #[command(flatten)]
        time: Time,
        /// The size of the topic; at most 1TiB
        #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = flags::bytes)]
        bytes: u64,
        /// What a worker asks for at once; at most 10,000
        #[arg(long, value_name = "COUNT", default_value_t = 500, value_parser = value_parser!(u32).range(1..=10_000))]
        records_per_fetch: u32,
    },
    /// Commit offsets, with a group for each of --connections
    Commits {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        time: Time,
        /// Unanswered requests on each connection; at most 1,000
        #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=1000))]
        in_flight: u16,
    },
}

pub fn run(Arguments { run }: Arguments) -> Result<()> {
    match run {
        Run::Produce { target, records, time: Time { duration }, bytes, in_flight } => {
            let (batch, producers) = (records.batch(target.partitions)?, target.clients(in_flight));
            target.with_topic(|topic| {
                // A partition's first write may have files to create, which is not the subject.
                load::fill(topic, &batch, 0)?;
                let limit = Limit { duration, bytes };
                target.measure("batches", load::produce(topic, &batch, producers, limit)?)
            })
        }
        Run::Consume { target, records, bytes, consumers } => {
            let (batch, consumers) = (records.batch(target.partitions)?, target.fan(consumers)?);
            target.with_topic(|topic| {
                load::fill(topic, &batch, bytes)?;
                target.measure("batches", load::consume(topic, &batch, consumers)?)
            })
        }
        Run::Latency { target, records, time: Time { duration }, rate, consumers } => {
            let Consumers { count: consumers, connections } = target.fan(consumers)?;
            let pace = Pace { records_per_second: rate, duration, connections, consumers };
            latency(&target, &records.batch(target.partitions)?, pace)
        }
        Run::Transactions { target, records, time: Time { duration }, classic } => {
            let producers = target.connections as usize;
            let batch = records.batch(target.connections as i32)?;
            let dialect = if classic { Dialect::Classic } else { Dialect::Newest };
            target.with_topic(|topic| {
                let load = load::transact(topic, &batch, producers, dialect, duration)?;
                target.measure("transactions", load)
            })
        }
        Run::Queue { target, records, time: Time { duration }, bytes, records_per_fetch } => {
            let (batch, count) = (records.batch(target.partitions)?, target.connections as usize);
            let workers = Workers { count, records_per_fetch, bytes_per_fetch: None };
            target.with_topic(|topic| {
                load::fill(topic, &batch, bytes)?;
                let mut crew = load::share(topic, &batch, workers, duration)?;
                let figures = target.measure("batches", &mut crew);
                let left = crew.leave();
                figures.and_then(|figures| left.map(|()| figures))
            })
        }
        Run::Commits { target, time: Time { duration }, in_flight } => target.with_topic(|topic| {
            target.measure("commits", load::commit(topic, target.clients(in_flight), duration)?)
        }),
    }
}

fn latency(target: &Target, batch: &load::Batch, pace: Pace) -> Result<()> {
    let samples = pace.batches(batch.records()).saturating_mul(1 + pace.consumers as u64);
    ensure!(
        (1..=MAX_SAMPLES).contains(&samples),
        Misuse(format!(
            "--rate, --duration and --consumers make {samples} timings of batches, and a run takes \
            1 to {MAX_SAMPLES}"
        ))
    );
    ensure!(
        batch.records() / pace.records_per_second < 10,
        Misuse(
            "at this --rate, batches would be 10 s or more apart: lower --records-per-batch".into()
        )
    );
    let in_half_a_minute =
        Pace { duration: Duration::from_secs(30), ..pace }.batches(batch.records());
    ensure!(
        pace.consumers == 0
            || target.connections == 1
            || in_half_a_minute >= target.partitions as u64,
        Misuse("at this --rate, a partition's batches would be over 30 s apart".into())
    );
    target.with_topic(|topic| {
        load::fill(topic, batch, 0)?;
        let (it, cpu) = target.cpu_time(|| load::measure_latency(topic, batch, pace))?;
        let figures = Figures::new("batches", &it.moved, &cpu);
        Ok(figures
            .with_latencies("answer", &it.answer)
            .with_latencies("end_to_end", &it.end_to_end))
    })
}

impl Target {
    fn clients(&self, in_flight: u16) -> Producers {
        Producers { connections: self.connections as usize, in_flight: in_flight.into() }
    }

    fn fan(&self, consumers: u16) -> Result<Consumers> {
        let all = self.connections * u32::from(consumers);
        ensure!(
            all <= MAX_CONNECTIONS,
            Misuse(format!("the consumers would have {all} connections, over {MAX_CONNECTIONS}"))
        );
        Ok(Consumers { count: consumers.into(), connections: self.connections as usize })
    }

    /// Prints what `run` finds on a new topic, and deletes that however the run ends.
    fn with_topic(&self, run: impl FnOnce(&Topic) -> Result<Figures>) -> Result<()> {
        self.broker_time().map_err(|error| Misuse(format!("--pid: {error}")))?;
        let bootstrap = load::locate(self.bootstrap.as_str())
            .with_context(|| format!("no broker at {:?}", self.bootstrap))?;
        serve::raise_descriptor_limit();
        catch_signals()?;
        let (name, settings) = (Topic::fresh_name(), self.topic_setting.iter().cloned().collect());
        let topic = Topic::replicated(bootstrap, &name, self.partitions, self.replicas, &settings)
            .with_context(|| format!("cannot create the topic {name}"))?;
        let outcome = run(&topic);
        let deleted = topic.delete().with_context(|| format!("cannot delete the topic {name}"));
        match (outcome.and_then(|figures| figures.print(self.format)), deleted) {
            (Err(error), Err(_)) => {
                anyhow::bail!("{error:#}. The topic {name} could not be deleted.")
            }
            (outcome, deleted) => outcome.and(deleted),
        }
    }

    fn measure(&self, operations: &str, mut load: impl Load) -> Result<Figures> {
        let (moved, cpu) = self.cpu_time(|| load.run())?;
        load.verify(&moved).map(|()| Figures::new(operations, &moved, &cpu))
    }

    fn cpu_time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Cpu)> {
        let (broker, client) = (self.broker_time()?, load::thread_time());
        let outcome = work()?;
        let broker = self.broker_time()?.zip(broker).map(|(now, then)| now.saturating_sub(then));
        Ok((outcome, Cpu { client: load::thread_time() - client, broker }))
    }

    fn broker_time(&self) -> Result<Option<Duration>> {
        self.pid.map(load::process_time).transpose()
    }
}

/// The first signal ends the run, so that its topic is deleted. A second does not wait for that.
fn catch_signals() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate, mut hangup) = {
        let _runtime = runtime.enter();
        let [a, b, c] = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        (signal(a)?, signal(b)?, signal(c)?)
    };
    let mut next = async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    };
    thread::Builder::new().spawn(move || {
        runtime.block_on(next());
        load::interrupt();
        runtime.block_on(next());
        process::exit(1)
    })?;
    Ok(())
}
