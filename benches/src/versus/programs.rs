//! Builds or fetches the brokers' programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// `$TIERLOG_BIN`, or else a release build of this checkout.
pub fn tierlog() -> Result<PathBuf> {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    once(&FOUND, build)
}

fn build() -> Result<PathBuf> {
    if let Some(binary) = env::var_os("TIERLOG_BIN") {
        // Cargo runs benchmarks in their package's folder, but people type paths from the root.
        return Ok(Path::new(WORKSPACE).join(binary));
    }
    let build =
        ["build", "--release", "--package=tierlog", "--message-format=json-render-diagnostics"];
    let messages = stdout_of(Command::new(env!("CARGO")).args(build).current_dir(WORKSPACE))?;
    serde_json::Deserializer::from_slice(&messages)
        .into_iter::<Value>()
        .find_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
        .context("Cargo built no executable")
}

/// The script that the interop tests also use to start Kafka.
pub fn kafka_server() -> Result<PathBuf> {
    // The script would install Kafka itself, but within the wait for it to start.
    kafka_jars().map(|_| tool("kafka-server"))
}

/// One of Kafka's tools, with the heap and the collector that its script gives it.
pub fn kafka_tool(class: &str) -> Result<Command> {
    let mut java = Command::new("java");
    java.args(["-Xmx512M", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-cp"]);
    java.arg(kafka_jars()?.join("*"));
    java.arg(format!("-Dlog4j2.configurationFile={}", tool("log4j2.properties").display()));
    java.arg(format!("org.apache.kafka.tools.{class}"));
    Ok(java)
}

fn kafka_jars() -> Result<PathBuf> {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    once(&FOUND, || install("kafka"))
}

pub fn etcd() -> Result<PathBuf> {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    once(&FOUND, || install("etcd-3.4"))
}

fn install(name: &str) -> Result<PathBuf> {
    let printed = stdout_of(Command::new(tool("install")).arg(name))?;
    Ok(String::from_utf8(printed)?.trim_end().into())
}

fn tool(name: &str) -> PathBuf {
    Path::new(WORKSPACE).join("tests/interop/tools").join(name)
}

fn once(found: &OnceLock<PathBuf>, find: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    let path = found.get().cloned().map_or_else(find, Ok)?;
    Ok(found.get_or_init(|| path).clone())
}

pub fn stdout_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(output.stdout)
}
