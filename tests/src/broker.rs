//! A `tierlog serve` process on a temporary directory, which a test can stop, kill and start again.

use std::path::PathBuf;
use std::process::Command;
use std::thread;

pub use rustix::process::Signal;
use tempfile::TempDir;

use crate::client::Client;
use crate::process::{self, Exit, Process};
use crate::request::Settings;
use crate::time::wait_for;
use crate::topic::{Partition, Topic};
use crate::{files, http};

/// Settings that keep tests light and quick.
const BASE_SETTINGS: Settings = &[
    ("journal.bytes", "8MiB"),
    ("tier.interval.ms", "50"),
    ("log.retention.check.interval.ms", "100"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "100"),
];

const ANY_PORT: &str = "127.0.0.1:0";
const LOG_LINES_SHOWN: usize = 40;

/// Dropping a broker kills it, and fails the test if it ever logged a panic.
#[derive(Debug)]
pub struct Broker {
    pub listen: String,
    pub listen_http: String,
    /// Further arguments of `tierlog serve`.
    pub args: Vec<String>,
    /// The whole of its environment.
    pub env: Vec<(&'static str, String)>,
    running: Option<Running>,
    earlier_logs: String,
    home: TempDir,
}

#[derive(Debug)]
struct Running {
    process: Process,
    kafka: String,
    http: String,
}

impl Broker {
    /// A broker that is ready for clients.
    pub fn start(settings: Settings) -> Self {
        let mut broker = Self::unstarted(settings);
        broker.boot();
        broker
    }

    pub fn unstarted(settings: Settings) -> Self {
        let overridden = |key| settings.iter().any(|&(given, _)| given == key);
        let settings = BASE_SETTINGS.iter().filter(|&&(key, _)| !overridden(key)).chain(settings);
        Self {
            listen: ANY_PORT.into(),
            listen_http: ANY_PORT.into(),
            args: settings.map(|(key, value)| format!("--set={key}={value}")).collect(),
            env: vec![],
            running: None,
            earlier_logs: String::new(),
            home: TempDir::with_prefix("tierlog-").unwrap(),
        }
    }

    /// The command line that starts this broker.
    pub fn command(&self) -> Command {
        let mut command = process::tierlog();
        command.current_dir(self.home.path()).arg("serve").args(&self.args);
        command.arg("--data-dir").arg(self.data_dir()).envs(self.env.iter().cloned());
        command.args(["--listen", &self.listen, "--http", &self.listen_http]);
        command
    }

    /// Starts the process and waits until it is ready. The ports are new each time.
    pub fn boot(&mut self) {
        self.boot_with(|_| {});
    }

    pub fn boot_with(&mut self, adjust: impl FnOnce(&mut Command)) {
        let mut command = self.command();
        adjust(&mut command);
        self.try_boot(&mut command).expect("the broker starts");
    }

    /// Runs `command`, which comes from [`Self::command`], until it is ready or has ended.
    pub fn try_boot(&mut self, command: &mut Command) -> Result<(), Exit> {
        assert!(self.running.is_none(), "the broker is already running");
        let mut process = Process::spawn(command);
        wait_for("the ready line", || process.stdout().ends_with('\n') || process.has_ended());

        let stdout = process.stdout();
        let addresses = stdout.trim_end().strip_prefix("Tierlog is ready: kafka=");
        let Some((kafka, http)) = addresses.and_then(|rest| rest.split_once(" http=")) else {
            return Err(process.wait());
        };
        self.running = Some(Running { process, kafka: kafka.into(), http: http.into() });
        Ok(())
    }

    pub fn signal(&mut self, signal: Signal) {
        self.running.as_mut().expect("the broker is not running").process.signal(signal);
    }

    /// Sends `signal` and waits for the process to end.
    pub fn end(&mut self, signal: Signal) -> Exit {
        self.signal(signal);
        self.await_exit()
    }

    pub fn await_exit(&mut self) -> Exit {
        let exit = self.running.take().expect("the broker is not running").process.wait();
        self.earlier_logs.push_str(&exit.stderr);
        exit
    }

    pub fn stop(&mut self) {
        assert_eq!(self.end(Signal::TERM).code, Some(0), "a graceful stop");
    }

    pub fn kill(&mut self) {
        self.end(Signal::KILL);
    }

    /// Stops gracefully, starts again and connects.
    pub fn restart(&mut self) -> Client {
        self.stop();
        self.boot();
        self.connect()
    }

    /// Dies by `kill -9`, starts again and connects.
    pub fn crash(&mut self) -> Client {
        self.kill();
        self.boot();
        self.connect()
    }

    pub fn connect(&self) -> Client {
        Client::connect(self.address())
    }

    pub fn get(&self, path: &str) -> http::Response {
        http::get(self.http_address(), path)
    }

    pub fn pid(&self) -> u32 {
        self.running().process.id()
    }

    pub fn address(&self) -> &str {
        self.listener(0)
    }

    pub fn listener(&self, place: usize) -> &str {
        self.running().kafka.split(',').nth(place).expect("so many listeners")
    }

    pub fn http_address(&self) -> &str {
        &self.running().http
    }

    /// What every run so far wrote to standard error.
    pub fn log(&self) -> String {
        let current = self.running.as_ref().map(|running| running.process.stderr());
        self.earlier_logs.clone() + &current.unwrap_or_default()
    }

    /// A path beside the data directory, removed with it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    /// The folder that serves as the bucket by default.
    pub fn bucket(&self) -> PathBuf {
        self.data_dir().join("bucket")
    }

    pub fn log_dir(&self, partition: &Partition) -> PathBuf {
        let name = format!("{}-{}", partition.topic.printed_id(), partition.index);
        self.data_dir().join("logs").join(name)
    }

    /// The partition's local segments, oldest first.
    pub fn segments(&self, partition: &Partition) -> Vec<PathBuf> {
        files::with_extension(&self.log_dir(partition), "log")
    }

    /// Where the topic's objects lie in the default bucket.
    pub fn prefix(&self, topic: &Topic) -> PathBuf {
        self.bucket().join("topics").join(topic.printed_id())
    }

    fn running(&self) -> &Running {
        self.running.as_ref().expect("the broker is not running")
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let log = self.log();
        if thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("The broker's log ends:\n{}", tail.join("\n"));
        } else if let Some(at) = log.find("panicked") {
            panic!("the broker {:.2000}", &log[at..]);
        }
    }
}
