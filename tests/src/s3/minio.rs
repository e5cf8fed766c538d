//! A MinIO server on a temporary directory and a loopback port.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::http;
use crate::process::{self, Process};
use crate::time::wait_for;

pub const ACCESS_KEY: &str = "testkey";
pub const SECRET_KEY: &str = "testsecret123";
pub const BUCKET: &str = "tests";

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let mut install = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/interop/tools/install"));
    let output = install.arg("minio").stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "cannot install MinIO");
    String::from_utf8(output.stdout).unwrap().trim().into()
});

/// Dropping it kills the server and removes its data.
#[derive(Debug)]
pub struct Minio {
    pub address: SocketAddr,
    pub process: Process,
    _home: TempDir,
    /// A child dies with the thread that spawned it, so that one lasts as long as this.
    _parent: Sender<()>,
}

impl Minio {
    /// The server that other tests are using, or else a new one: a start takes a second of CPU.
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Minio>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        running.upgrade().unwrap_or_else(|| {
            let minio = Self::within(env::temp_dir());
            *running = Arc::downgrade(&minio);
            minio
        })
    }

    /// A server of its own, with its data in `folder`.
    pub fn within(folder: PathBuf) -> Arc<Self> {
        let ((started, minio), (parent, dropped)) = (channel(), channel());
        thread::spawn(move || {
            started.send(Self::start(&folder, parent)).unwrap();
            _ = dropped.recv();
        });
        Arc::new(minio.recv().expect("MinIO starts"))
    }

    fn start(folder: &Path, parent: Sender<()>) -> Self {
        let (home, mut command) = (TempDir::with_prefix_in("minio-", folder).unwrap(), command());
        // MinIO takes each folder in its data directory for a bucket.
        fs::create_dir_all(home.path().join("data").join(BUCKET)).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        command.current_dir(home.path()).env("HOME", home.path());
        let mut process = Process::spawn(command.args(["--address", &address.to_string()]));
        wait_for("MinIO", || {
            assert!(!process.has_ended(), "MinIO ended:\n{}{}", process.stdout(), process.stderr());
            TcpStream::connect(address).is_ok()
                && http::get(&address.to_string(), "/minio/health/cluster").status == 200
        });
        Self { address, process, _home: home, _parent: parent }
    }
}

fn command() -> Command {
    let mut command = process::confined(Command::new(&*PROGRAM));
    command.args(["server", "data", "--certs-dir", "certs", "--quiet"]).envs([
        ("MINIO_ROOT_USER", ACCESS_KEY),
        ("MINIO_ROOT_PASSWORD", SECRET_KEY),
        ("MINIO_BROWSER", "off"),
        ("MINIO_CALLHOME_ENABLE", "off"),
        ("MINIO_UPDATE", "off"),
    ]);
    command
}
