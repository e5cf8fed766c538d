//! Builds or fetches the brokers' programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// `$TIERLOG_BIN`, or else a release build of this checkout.
pub fn tierlog() -> Result<PathBuf> {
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
    let tools = Path::new(WORKSPACE).join("tests/interop/tools");
    // The script would install Kafka itself, but on the clock for starting up.
    stdout_of(Command::new(tools.join("install")).arg("kafka"))?;
    Ok(tools.join("kafka-server"))
}

fn stdout_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(output.stdout)
}
