//! The one etcd of a Tierlog cluster.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tierlog_tests::process::confined;

use crate::versus::contender::Addresses;
use crate::versus::gauge::Gauge;
use crate::versus::programs;
use crate::versus::wait::wait_for;

/// Killed, and its data removed, when dropped.
pub struct Etcd {
    pub url: String,
    child: Child,
    _data: TempDir,
}

impl Etcd {
    /// Its log is left in `folder`.
    pub fn start(folder: &Path, at: Addresses) -> Result<Self> {
        let (data, log) = (TempDir::with_prefix_in("etcd-", folder)?, folder.join("etcd.log"));
        let [url, peer] = [at.kafka, at.other].map(|address| format!("http://{address}"));
        let mut command = confined(Command::new(programs::etcd()?));
        command.arg("--data-dir").arg(data.path()).args([
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ]);
        let output = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let mut etcd = Self { url, child, _data: data };
        wait_for("etcd", || {
            ensure!(etcd.child.try_wait()?.is_none(), "etcd ended; see {}", log.display());
            Ok(fs::read_to_string(&log)?.contains("serving "))
        })?;
        Ok(etcd)
    }

    pub fn gauge(&self) -> Gauge {
        Gauge::new(self.child.id())
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        if let Err(error) = self.child.kill().and_then(|()| self.child.wait()) {
            eprintln!("cannot stop etcd: {error}");
        }
    }
}
