//! Finds the `tierlog` binary and runs it as a child that cannot outlive the test.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::{env, fs, io};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::NamedTempFile;

use crate::time::{PATIENCE, poll};

static BINARY: LazyLock<PathBuf> =
    LazyLock::new(|| env::var_os("TIERLOG_BIN").map_or_else(build, PathBuf::from));

/// Cargo builds a binary only for the tests of its own package, so this asks for it.
fn build() -> PathBuf {
    let test_binary = env::current_exe().unwrap();
    let profile_dir = test_binary.ancestors().nth(2).expect("tests run from PROFILE/deps");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--bins"]);
    cargo.arg("--target-dir").arg(profile_dir.parent().unwrap());
    if !profile_dir.ends_with("debug") {
        cargo.arg("--profile").arg(profile_dir.file_name().unwrap());
    }
    // Some build scripts watch the variables that describe this package, and would run again.
    for (key, _) in env::vars() {
        if key.starts_with("CARGO_PKG_") || key.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(key);
        }
    }
    assert!(cargo.status().unwrap().success(), "cannot build tierlog");
    profile_dir.join("tierlog")
}

/// A `tierlog` command with an empty environment, so that no setting or credential leaks in.
pub fn tierlog() -> Command {
    confined(Command::new(&*BINARY))
}

/// `command`, with every write failing that reaches beyond `bytes` into a file.
pub fn with_file_size_limit(command: &Command, bytes: u64) -> Command {
    let mut shell = confined(Command::new("/bin/sh"));
    // Such a write also raises a signal, which kills unless it is ignored.
    shell.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]);
    shell.arg(command.get_program()).args(command.get_args());
    limit(&mut shell, rustix::process::Resource::Fsize, bytes);
    shell
}

pub fn confined(mut command: Command) -> Command {
    command.env_clear();
    // This covers a test run that is itself killed. Otherwise `Process` cleans up.
    #[cfg(target_os = "linux")]
    before_exec(&mut command, || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
    });
    command
}

/// Makes the child's allocations fail beyond `bytes` of address space.
pub fn limit_address_space(command: &mut Command, bytes: u64) {
    limit(command, rustix::process::Resource::As, bytes);
}

pub fn limit_descriptors(command: &mut Command, count: u64) {
    limit(command, rustix::process::Resource::Nofile, count);
}

fn limit(command: &mut Command, resource: rustix::process::Resource, most: u64) {
    let limit = rustix::process::Rlimit { current: Some(most), maximum: Some(most) };
    before_exec(command, move || rustix::process::setrlimit(resource, limit));
}

#[expect(unsafe_code)]
fn before_exec(
    command: &mut Command,
    system_call: impl Fn() -> rustix::io::Result<()> + Send + Sync + 'static,
) {
    // SAFETY: each caller passes one system call, which neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || system_call().map_err(io::Error::from)) };
}

/// How a command ended.
#[derive(Debug)]
pub struct Exit {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command that should end by itself.
pub fn run(command: &mut Command) -> Exit {
    Process::spawn(command).wait()
}

/// A child whose output goes to files, so that it never blocks on a pipe. Dropping it kills it.
#[derive(Debug)]
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// On Linux the child dies with the calling thread, so call this from the test's own.
    pub fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { child, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        read_text(self.stdout.path())
    }

    pub fn stderr(&self) -> String {
        read_text(self.stderr.path())
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        assert!(!self.has_ended(), "the process ended by itself:\n{}", self.stderr());
        let pid = Pid::from_child(&self.child);
        kill_process(pid, signal).unwrap();
        if signal == Signal::STOP {
            // Its threads run on until each has been told.
            waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED).unwrap();
        }
    }

    pub fn wait(mut self) -> Exit {
        let status = poll(PATIENCE, || self.child.try_wait().unwrap());
        let status = status.unwrap_or_else(|| panic!("still running:\n{}", self.stderr()));
        Exit { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
