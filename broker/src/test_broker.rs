//! A throwaway broker inside another program's test.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, anyhow};
use tempfile::TempDir;
use tierlog_settings::{Settings, Sources};
use tierlog_storage::SystemClock;
use tokio_util::sync::CancellationToken;

use crate::data_dir::Origin;
use crate::server::Server;

/// What suits a test better than a server's defaults.
const DEFAULTS: [(&str, &str); 6] = [
    ("listeners", "PLAINTEXT://127.0.0.1:0"),
    ("http.listen", "127.0.0.1:0"),
    ("journal.bytes", "8MiB"),
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
    ("group.initial.rebalance.delay.ms", "0"),
];

/// A whole broker, in a temporary directory and on free loopback ports, until it is dropped.
///
/// It runs on threads of its own, so it needs no async runtime and works inside any. It reads no
/// `TIERLOG_*` or `KAFKA_*` variables, and any number can run at once.
///
/// ```
/// use std::net::TcpStream;
/// use tierlog::TestBroker;
///
/// let broker = TestBroker::start_with([("num.partitions", "3")])?;
///
/// // Any Kafka client takes this as `bootstrap.servers`.
/// let servers = broker.bootstrap_servers();
/// assert!(TcpStream::connect(&servers).is_ok());
///
/// drop(broker);
/// assert!(TcpStream::connect(&servers).is_err());
/// # Ok::<(), tierlog::StartError>(())
/// ```
#[derive(Debug)]
#[must_use = "the broker stops when this is dropped"]
pub struct TestBroker {
    kafka: SocketAddr,
    http: SocketAddr,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
    _dir: TempDir,
}

/// Why a [`TestBroker`] did not start, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct StartError(anyhow::Error);

impl TestBroker {
    /// Starts a broker, and blocks until it serves.
    pub fn start() -> Result<Self, StartError> {
        Self::launch(Vec::new()).map_err(StartError)
    }

    /// As [`Self::start`], with keys and values as `tierlog serve --set` takes them.
    pub fn start_with(
        settings: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) -> Result<Self, StartError> {
        Self::launch(settings.into_iter().map(flag).collect()).map_err(StartError)
    }

    /// The value for a Kafka client's `bootstrap.servers`.
    pub fn bootstrap_servers(&self) -> String {
        self.kafka.to_string()
    }

    /// Where Kafka clients connect: the first listener, if there are several.
    pub fn kafka_address(&self) -> SocketAddr {
        self.kafka
    }

    /// Where the HTTP API and the metrics are served.
    pub fn http_address(&self) -> SocketAddr {
        self.http
    }

    fn launch(chosen: Vec<(String, String)>) -> anyhow::Result<Self> {
        let dir = TempDir::with_prefix("tierlog-").context("cannot make a temporary directory")?;
        // `log.dir` is the weaker of the setting's keys, so a test can override it with either.
        let own = DEFAULTS.into_iter().map(flag).chain([flag(("log.dir", dir.path().display()))]);
        let sources = Sources { flags: own.chain(chosen).collect(), ..Sources::default() };
        let (settings, warnings) = Settings::load(&sources)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

        // A server blocks on its runtimes, which tokio forbids on a thread that runs async code.
        let (stop, (started, addresses)) = (CancellationToken::new(), mpsc::channel());
        let stopped = stop.clone();
        let thread = thread::Builder::new()
            .name("tierlog".into())
            .spawn(move || serve(settings, &started, &stopped))
            .context("cannot start the broker's threads")?;
        let (kafka, http) = addresses.recv().map_err(|_| anyhow!("the broker panicked"))??;
        Ok(Self { kafka, http, stop, thread: Some(thread), _dir: dir })
    }
}

/// Blocks until the broker has stopped, and then removes the temporary directory.
impl Drop for TestBroker {
    fn drop(&mut self) {
        self.stop.cancel();
        self.thread.take().map(JoinHandle::join);
    }
}

fn flag((key, value): (impl Display, impl Display)) -> (String, String) {
    (key.to_string(), value.to_string())
}

/// Sends the addresses for Kafka and HTTP once they are served.
fn serve(
    settings: Settings,
    started: &mpsc::Sender<anyhow::Result<(SocketAddr, SocketAddr)>>,
    stop: &CancellationToken,
) {
    let server = match Server::start(settings, Origin::New, Arc::new(SystemClock::default())) {
        Ok(server) => server,
        Err(error) => return drop(started.send(Err(error))),
    };
    started.send(Ok((server.kafka[0], server.http.address))).ok();
    if let Err(error) = server.run_until(stop.cancelled()) {
        tracing::error!("{error:#}");
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    fn get(broker: &TestBroker, path: &str) -> String {
        let (mut http, mut answer) =
            (TcpStream::connect(broker.http_address()).unwrap(), String::new());
        write!(http, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        http.read_to_string(&mut answer).unwrap();
        answer
    }

    #[test]
    fn brokers_run_side_by_side_and_leave_nothing_behind() {
        let brokers = [(); 2].map(|()| TestBroker::start().unwrap());
        for broker in brokers {
            assert!(get(&broker, "/readyz").ends_with("ready\n"));
            let mut client = TcpStream::connect(broker.kafka_address()).unwrap();
            // ApiVersions v0, with the correlation id 7.
            client.write_all(&[0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 7, 0, 0]).unwrap();
            let mut answer = [0; 10];
            client.read_exact(&mut answer).unwrap();
            assert_eq!(answer[4..], [0, 0, 0, 7, 0, 0]);

            let dir = broker._dir.path().to_owned();
            assert!(dir.join("identity").exists());
            drop(broker);
            assert!(!dir.exists());
        }
    }

    #[tokio::test]
    async fn a_broker_starts_and_stops_inside_a_runtime() {
        assert!(get(&TestBroker::start().unwrap(), "/readyz").ends_with("ready\n"));
    }

    #[test]
    fn a_directory_of_the_tests_own_serves_one_broker_after_another() {
        let dir = TempDir::new().unwrap();
        let start = || TestBroker::start_with([("log.dirs", dir.path().display())]);
        let first = start().unwrap();
        assert!(start().unwrap_err().to_string().contains("in use by another broker"));
        drop(first);
        assert!(dir.path().join("identity").exists());
        drop(start().unwrap());
    }

    #[test]
    fn a_bad_setting_is_an_error() {
        let error = TestBroker::start_with([("num.partition", 3)]).unwrap_err().to_string();
        assert!(error.contains("did you mean num.partitions?"), "{error}");
    }
}
