//! A cluster of etcd on a temporary directory and loopback ports.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::http;
use crate::process::{self, Process};
use crate::security::Authority;
use crate::time::wait_for;

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let install = concat!(env!("CARGO_MANIFEST_DIR"), "/interop/tools/install");
    let tool = env::var("ETCD").unwrap_or("etcd-3.4".into());
    let output = Command::new(install).arg(&tool).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "cannot install {tool}");
    String::from_utf8(output.stdout).unwrap().trim().into()
});

pub struct Cluster {
    pub members: Vec<Option<Process>>,
    /// Each member's, for clients and for peers.
    addresses: Vec<[String; 2]>,
    scheme: &'static str,
    flags: Vec<String>,
    home: TempDir,
}

impl Cluster {
    pub fn of(size: usize, flags: &[&str]) -> Self {
        Self::launch(size, "http", flags, TempDir::with_prefix("etcd-").unwrap())
    }

    /// One member, which takes only clients with a certificate from `authority`.
    pub fn with_tls(authority: &Authority) -> Self {
        let (home, identity) = (TempDir::with_prefix("etcd-").unwrap(), authority.issue("etcd"));
        for (name, pem) in
            [("ca", authority.pem()), ("cert", identity.certificate), ("key", identity.key)]
        {
            fs::write(home.path().join(name), pem).unwrap();
        }
        let flags =
            ["--trusted-ca-file=ca", "--cert-file=cert", "--key-file=key", "--client-cert-auth"];
        Self::launch(1, "https", &flags, home)
    }

    fn launch(size: usize, scheme: &'static str, flags: &[&str], home: TempDir) -> Self {
        let free = |_| [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = Vec::from_iter((0..size).map(free)).into_iter();
        let addresses =
            ports.map(|both| both.map(|it| it.local_addr().unwrap().to_string())).collect();
        let flags = flags.iter().map(ToString::to_string).collect();
        let mut cluster = Self { members: Vec::new(), addresses, scheme, flags, home };
        cluster.members = (0..size).map(|member| Some(cluster.spawn(member))).collect();
        (0..size).for_each(|member| cluster.await_ready(member));
        cluster
    }

    pub fn restart(&mut self, member: usize) {
        self.members[member] = None;
        self.members[member] = Some(self.spawn(member));
        self.await_ready(member);
    }

    /// Starts its only member again, with no data.
    pub fn erase(&mut self) {
        self.members[0] = None;
        fs::remove_dir_all(self.home.path().join("0.etcd")).unwrap();
        self.restart(0);
    }

    fn spawn(&self, member: usize) -> Process {
        let [client, peer] = &self.addresses[member];
        let (client, peer) = (format!("{}://{client}", self.scheme), format!("http://{peer}"));
        let all =
            self.addresses.iter().zip(0..).map(|([_, peer], name)| format!("{name}=http://{peer}"));
        let mut command = process::confined(Command::new(&*PROGRAM));
        command.current_dir(self.home.path()).args(&self.flags).args([
            format!("--name={member}"),
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster={}", Vec::from_iter(all).join(",")),
        ]);
        Process::spawn(&mut command)
    }

    fn await_ready(&mut self, member: usize) {
        let process = self.members[member].as_mut().unwrap();
        wait_for("etcd", || {
            assert!(!process.has_ended(), "etcd ended:\n{}", process.stderr());
            process.stderr().contains("serving ")
        });
    }

    pub fn url(&self, member: usize) -> String {
        format!("{}://{}", self.scheme, self.addresses[member][0])
    }

    /// Calls the first member as an operator would.
    pub fn call(&self, path: &str, body: Value) {
        let answer =
            http::send(&self.addresses[0][0], &format!("POST /v3/{path}"), &[], &body.to_string());
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
    }
}
