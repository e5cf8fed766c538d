//! `tierlog demo`.

use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tierlog_settings::{Settings, Sources};
use tierlog_storage::SystemClock;

use super::{Misuse, output, serve};
use crate::data_dir::Origin;
use crate::demo;
use crate::server::Server;

const USUAL_HTTP: &str = "127.0.0.1:9644";

#[derive(clap::Args)]
#[command(
    after_help = "It reads no settings, keeps under 1 GiB in a temporary folder, and removes \
    that when it stops.

Example: tierlog demo --listen 127.0.0.1:19092 --http 127.0.0.1:19644"
)]
pub struct Arguments {
    /// The address for Kafka clients
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9092")]
    listen: String,
    /// The address for the console and the HTTP API
    #[arg(long, value_name = "HOST:PORT", default_value = USUAL_HTTP)]
    http: String,
}

pub fn run(Arguments { listen, http }: Arguments) -> Result<()> {
    let dir = TempDir::with_prefix("tierlog-demo-").context("cannot make a temporary folder")?;
    let own = [
        ("log.dirs", dir.path().display().to_string()),
        ("listeners", serve::listener("listen", &listen)?),
        ("http.listen", http),
    ];
    let fixed = demo::SETTINGS.iter().map(|&(key, value)| (key, value.to_owned()));
    let flags = fixed.chain(own).map(|(key, value)| (key.into(), value)).collect();
    let sources = Sources { flags, ..Sources::default() };
    let (settings, _) = Settings::load(&sources).map_err(|it| Misuse(it.to_string()))?;
    serve::start_logging("warn")?;

    let mut server = Server::start(settings, Origin::New, Arc::new(SystemClock::default()))?;
    let stop = serve::stop_signal(&server)?;
    server.add_chore(demo::set_up).context("cannot set the demo up")?;
    let (kafka, http) = (server.kafka[0], server.http.address);
    let export = match http.to_string().as_str() {
        USUAL_HTTP => String::new(),
        _ => format!("  export TIERLOG_URL=http://{http}\n"),
    };
    output::line(format_args!(
        "Tierlog is running with sample data. All of it is made up, and Ctrl-C removes it.

  Console  http://{http}/
  Kafka    {kafka}
  Bucket   {}

In another terminal, try:

{export}  tierlog topic list
  tierlog topic consume sample.orders --from -2
  echo hello | tierlog topic produce sample.orders
  tierlog group describe sample.shipping
  tierlog invoice preview",
        dir.path().join("bucket").display()
    ))?;
    server.run_until(stop)
}
