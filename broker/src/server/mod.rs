//! A running broker: its threads, and the order in which it starts and stops.

mod boot;
mod bucket;
mod founding;
mod restore;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tierlog_protocol::NodeId;
use tierlog_settings::{Address, Settings};
use tierlog_storage::{Clock, Fault, Workers, give_way};
use tokio::runtime::{Builder, EnterGuard, Runtime};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::Access;
use crate::audit::Audit;
use crate::billing::{self, Ledger, Webhook};
use crate::broker::Broker;
use crate::data_dir::{DataDir, Origin};
use crate::http::Http;
use crate::lag::Lag;
use crate::net::{Gate, Listener, socket};
use crate::queues::{self, Queues};
use crate::tiering::Publisher;
use crate::{cluster, coordinators, peers, reaper, replication};
pub use boot::{Start, boot};

/// How long requests that are under way get to finish when the broker stops.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
const MAX_BLOCKING_THREADS: usize = 32;
/// Idle threads take work in turn, so with a long wait a trickle keeps all those of a burst alive,
/// each with allocator pages of its own.
const BLOCKING_THREAD_PATIENCE: Duration = Duration::from_millis(250);

pub struct Server {
    pub kafka: Vec<SocketAddr>,
    pub http: Http,
    broker: Arc<Broker>,
    stopping: CancellationToken,
    connections: TaskTracker,
    chores: JoinSet<()>,
    workers: Workers,
    /// Serves Kafka clients, and nothing else.
    requests: Runtime,
    /// Expires, meters and serves HTTP, so that none of these can delay a request.
    background: Runtime,
    /// Talks to the bucket, which may hang, and compacts. It gives way to the other two.
    transfers: Runtime,
    _dir: DataDir,
}

impl Server {
    /// Blocks until the broker serves.
    pub fn start(settings: Settings, origin: Origin, clock: Arc<dyn Clock>) -> Result<Self> {
        let webhook = Webhook::configured(&settings)?;
        let mut dir = DataDir::open(&settings.data_dir, NodeId(settings.node_id), origin)?;
        let requests = runtime(
            "requests",
            std::thread::available_parallelism().map_or(1, usize::from),
            || (),
        )?;
        let background = runtime("background", 2, || ())?;
        let transfers = runtime("transfers", 2, give_way)?;

        // Ports come before recovery: a taken one fails at once, and /healthz answers meanwhile.
        let bind = |listener| requests.block_on(Listener::bind(listener));
        let listeners = settings.listeners.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let http = background.block_on(Http::serve(&settings))?;
        let bind = |it: &tierlog_settings::Cluster| {
            requests.block_on(socket::bind(&it.listen, "other brokers"))
        };
        let peer_socket = settings.cluster.as_ref().map(bind).transpose()?;
        let start = Start {
            origin,
            clock,
            transfers: transfers.handle().clone(),
            listeners: listeners.iter().map(Listener::published).collect(),
            peer: peer_socket
                .as_ref()
                .map(|it| it.local_addr())
                .transpose()?
                .map(|it| peer_address(&settings, it)),
        };
        let (broker, workers) = background.block_on(boot(settings, &mut dir, start))?;

        let mut chores = JoinSet::new();
        chores.spawn_on(
            broker.storage.clone().run_upkeep(broker.settings.tier_interval),
            background.handle(),
        );
        chores.spawn_on(Publisher::run(broker.clone()), background.handle());
        chores.spawn_on(reaper::run(broker.clone()), background.handle());
        chores.spawn_on(coordinators::run(broker.clone()), background.handle());
        chores.spawn_on(Ledger::run(broker.clone()), background.handle());
        chores.spawn_on(Audit::run(broker.clone()), background.handle());
        chores.spawn_on(Access::run(broker.clone()), background.handle());
        chores.spawn_on(Lag::run(broker.clone()), background.handle());
        chores.spawn_on(Queues::run(broker.clone()), requests.handle());
        chores.spawn_on(queues::watch(broker.clone()), background.handle());
        chores.spawn_on(billing::watch(broker.clone()), background.handle());
        if let Some(webhook) = webhook {
            chores.spawn_on(webhook.run(broker.clone()), background.handle());
        }

        let (stopping, connections) = (CancellationToken::new(), TaskTracker::new());
        let gate = Arc::new(Gate::new(broker.clone(), stopping.clone(), connections.clone()));
        let kafka = Vec::from_iter(listeners.iter().map(Listener::address));
        let named = broker.settings.listeners.iter().zip(&kafka);
        let named = named.map(|(listener, address)| format!("{}://{address}", listener.name));
        broker.run.listeners.get_or_init(|| named.collect());
        for (place, listener) in listeners.into_iter().enumerate() {
            requests.spawn(listener.accept(gate.clone(), place));
        }
        if let Some((settings, socket)) = broker.settings.cluster.clone().zip(peer_socket) {
            chores.spawn_on(
                peers::serve(broker.clone(), socket, http.relay(background.handle())),
                requests.handle(),
            );
            chores.spawn_on(replication::follow(broker.clone()), requests.handle());
            chores.spawn_on(cluster::run(broker.clone(), settings), background.handle());
            background.block_on(broker.membership.enter()).context("cannot join the cluster")?;
            chores.spawn_on(broker.membership.clone().attend(), background.handle());
        }
        http.set_ready(Some(broker.clone()));
        tracing::info!(
            node = broker.node.0,
            cluster = %broker.cluster.id,
            data = %dir.path.display(),
            bucket = %broker.storage.bucket().url(),
            "Tierlog {} has started",
            env!("CARGO_PKG_VERSION"),
        );
        Ok(Self {
            kafka,
            http,
            broker,
            stopping,
            connections,
            chores,
            workers,
            requests,
            background,
            transfers,
            _dir: dir,
        })
    }

    pub fn broker(&self) -> Arc<Broker> {
        self.broker.clone()
    }

    /// Runs `prepare`, and then what that returns until the broker stops.
    pub fn add_chore<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        prepare: impl AsyncFnOnce(Arc<Broker>) -> Result<F>,
    ) -> Result<()> {
        let chore = self.background.block_on(prepare(self.broker.clone()))?;
        self.chores.spawn_on(chore, self.background.handle());
        Ok(())
    }

    /// Makes the runtime that [`Self::run_until`] polls its signal on the current one.
    pub fn enter(&self) -> EnterGuard<'_> {
        self.background.enter()
    }

    /// Serves until `signal` resolves or storage fails, and then stops.
    pub fn run_until(mut self, signal: impl Future<Output = ()>) -> Result<()> {
        let served = self.background.block_on(async {
            tokio::select! {
                () = signal => Ok(()),
                fault = self.broker.storage.failed() => match fault {
                    Fault::Deposed => Err(fault).context("stopping"),
                    _ => Err(fault).context("stopping, because the disk failed"),
                },
                fault = self.broker.metadata.failed() => Err(fault).context("stopping"),
                reason = self.broker.membership.failed() => Err(anyhow!("stopping: {reason}")),
            }
        });

        tracing::info!("stopping");
        self.http.set_ready(None);
        if served.is_ok() && self.broker.settings.cluster.as_ref().is_some_and(|it| it.hands_over) {
            self.background.block_on(async {
                self.broker.membership.hand_over().await;
                tokio::time::timeout(STOP_PATIENCE, Ledger::keep(&self.broker)).await.ok();
            });
        }
        self.stopping.cancel();
        self.connections.close();
        self.background.block_on(async {
            tokio::time::timeout(STOP_PATIENCE, self.connections.wait()).await.ok();
            self.chores.shutdown().await;
            if !self.broker.is_lone() {
                self.broker.membership.leave().await;
            } else if served.is_ok() {
                tokio::time::timeout(STOP_PATIENCE, Ledger::keep(&self.broker)).await.ok();
            }
        });
        self.requests.shutdown_timeout(STOP_PATIENCE);
        self.background.shutdown_timeout(STOP_PATIENCE);
        self.transfers.shutdown_timeout(STOP_PATIENCE);
        served?;
        self.workers.stop().context("cannot take the last checkpoint")
    }
}

/// Where other brokers are told to find this one, whose socket for them is at `bound`.
fn peer_address(settings: &Settings, bound: SocketAddr) -> Address {
    let cluster = settings.cluster.iter();
    let own = cluster.flat_map(|it| it.advertise.iter().chain([&it.listen]));
    let for_clients = settings.listeners.iter().flat_map(|it| &it.advertised);
    let host = own
        .chain(for_clients)
        .find(|it| !it.is_wildcard())
        .map_or_else(socket::host_name, |it| it.host.clone());
    let port = settings.cluster.as_ref().and_then(|it| Some(it.advertise.as_ref()?.port));
    Address { host, port: port.filter(|port| *port != 0).unwrap_or(bound.port()) }
}

fn runtime(name: &str, threads: usize, prepare: fn()) -> Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    builder
        .thread_name(name)
        .on_thread_start(prepare)
        .worker_threads(threads)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .thread_keep_alive(BLOCKING_THREAD_PATIENCE)
        .enable_all();
    builder.build().context("cannot start the broker's threads")
}
