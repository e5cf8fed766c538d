//! A contender's running process, and the clean state that each trial starts from.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tierlog_load::{self as load, Topic};
use tierlog_tests::client::Client;
use tierlog_tests::http;
use tierlog_tests::s3::Bucket;

use super::contender::{Addresses, Contender};
use super::gauge::Gauge;
use super::programs;
use super::wait::{wait_for, watch_for};

/// What a trial loads: one broker, or a cluster.
pub trait Rig {
    fn gauge(&self) -> Gauge;

    /// Waits until it is idle and the disk has taken every dirty page.
    fn settle(&self) -> Result<()>;
}

/// Killed, and its data removed, when dropped.
pub struct Broker {
    pub contender: Contender,
    pub addresses: Addresses,
    /// From the start of its program to its first answer.
    pub start_up: Duration,
    pub bucket: Option<Bucket>,
    command: Command,
    child: Child,
    spawned: Instant,
    log: PathBuf,
    data: TempDir,
}

impl Broker {
    /// On a new directory. The broker's log is left in `folder`; its data is not.
    pub fn start(contender: Contender, folder: &Path, settings: &[&str]) -> Result<Self> {
        let [addresses] = Addresses::free()?;
        let mut broker = Self::spawn(contender, folder, addresses, settings, &[])?;
        broker.await_ready().map(|()| broker)
    }

    /// As [`Self::start`], without the wait, and with more `arguments` for its program.
    pub fn spawn(
        contender: Contender,
        folder: &Path,
        addresses: Addresses,
        settings: &[&str],
        arguments: &[&str],
    ) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let data = TempDir::with_prefix_in("data-", folder)?;
        let log = folder.join(format!("{contender:?}.log").to_lowercase());
        let mut command = contender.command(data.path(), addresses, settings)?;
        command.args(arguments);
        let bucket = (contender == Contender::Minio).then(bucket_aside).transpose()?;
        if let Some(bucket) = &bucket {
            command.args(["--bucket", &bucket.url()]).envs(bucket.direct_env());
        }
        let output = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let (spawned, start_up) = (Instant::now(), Duration::ZERO);
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        Ok(Self { contender, addresses, start_up, bucket, command, child, spawned, log, data })
    }

    pub fn await_ready(&mut self) -> Result<()> {
        self.watch_start().with_context(|| {
            format!("{} did not start; see {}", self.contender, self.log.display())
        })
    }

    fn watch_start(&mut self) -> Result<()> {
        let mut began = self.spawned;
        if self.contender.is_kafka() {
            // The script formats the directory first, which is left off the clock.
            let path = format!("/proc/{}/cmdline", self.child.id());
            let is_server = || fs::read_to_string(&path).is_ok_and(|it| it.contains("kafka.Kafka"));
            watch_for("the JVM", || self.require_running().map(|()| is_server()))?;
            began = Instant::now();
        }
        let address = self.addresses.kafka;
        watch_for("an answer", || self.require_running().map(|()| load::ping(address).is_ok()))?;
        self.start_up = began.elapsed();
        wait_for("it to say that it is ready", || {
            self.require_running()?;
            Ok(fs::read_to_string(&self.log)?.contains(self.contender.ready_message()))
        })
    }

    /// Ends it with `kill -9` and starts it again. Returns the moment of that, without waiting.
    pub fn crash(&mut self) -> Result<Instant> {
        self.kill()?;
        let began = Instant::now();
        self.child = self.command.spawn()?;
        Ok(began)
    }

    /// Returns once `kill -9` has ended it.
    pub fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().and_then(|()| self.child.wait()).map(drop)?)
    }

    pub fn require_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(()),
        }
    }

    pub fn create(&self, partitions: i32, settings: &[(&str, &str)]) -> Result<Topic> {
        let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Topic::create_as(self.addresses.kafka, &Topic::fresh_name(), partitions, &settings)
    }

    /// Returns when the topic has left the disk.
    pub fn delete(&self, topic: Topic) -> Result<()> {
        delete_from(slice::from_ref(self), topic)?;
        self.settle()
    }

    /// Lends `trial` a new topic.
    pub fn with_topic<T>(
        &self,
        partitions: i32,
        settings: &[(&str, &str)],
        trial: impl FnOnce(&Topic) -> Result<T>,
    ) -> Result<T> {
        let topic = self.create(partitions, settings)?;
        let outcome = trial(&topic)?;
        self.delete(topic).map(|()| outcome)
    }

    pub fn bucket_gauge(&self) -> Option<Gauge> {
        self.bucket.as_ref().map(|bucket| Gauge::new(bucket.server_pid()))
    }
}

impl Rig for Broker {
    fn gauge(&self) -> Gauge {
        Gauge::new(self.child.id())
    }

    fn settle(&self) -> Result<()> {
        for gauge in [self.gauge()].into_iter().chain(self.bucket_gauge()) {
            wait_for("the broker to fall idle", || gauge.is_idle())?;
        }
        rustix::fs::sync();
        Ok(())
    }
}

/// Deletes a topic, and returns when it has left the disks of all the cluster's `brokers`.
pub fn delete_from(brokers: &[Broker], topic: Topic) -> Result<()> {
    // Kafka names a partition's folder after its topic, and Tierlog after the topic's id.
    let name = topic.name().to_string();
    let id =
        Client::connect(&brokers[0].addresses.kafka.to_string()).find_topic(&name).printed_id();
    topic.delete()?;
    let is_its = |folder: fs::DirEntry| {
        folder.file_name().to_str().is_some_and(|it| it.starts_with(&name) || it.starts_with(&id))
    };
    brokers.iter().try_for_each(|broker| {
        let logs = broker.data.path().join("logs");
        wait_for("the topic's files to go", || Ok(!fs::read_dir(&logs)?.flatten().any(is_its)))
    })
}

/// A real store is on other machines. This one at least stays off the broker's disk, and takes only
/// the CPU time that nobody else wants.
fn bucket_aside() -> Result<Bucket> {
    let bucket = Bucket::in_memory();
    let pid = bucket.server_pid().to_string();
    programs::stdout_of(Command::new("chrt").args(["--idle", "--all-tasks", "--pid", "0", &pid]))?;
    Ok(bucket)
}

impl Addresses {
    /// One of Tierlog's metrics, summed over its labels.
    pub fn metric(self, name: &str) -> Result<f64> {
        let page = http::get(&self.other.to_string(), "/metrics").body;
        let lines = page.lines().filter(|line| line.split([' ', '{']).next() == Some(name));
        let values = lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        values.reduce(|sum, value| sum + value).with_context(|| format!("no metric {name}"))
    }

    /// Returns once all that Tierlog holds is in its bucket.
    pub fn flush(self) -> Result<()> {
        let mut command = Command::new(programs::tierlog()?);
        command.env_clear().args([
            "tier",
            "flush",
            "--timeout=5m",
            "--url",
            &self.other.to_string(),
        ]);
        programs::stdout_of(&mut command).map(drop)
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("cannot stop {}: {error}", self.contender);
        }
    }
}
