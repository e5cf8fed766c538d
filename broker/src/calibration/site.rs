//! Where the throwaway broker keeps its data: a temporary folder, and a new prefix in the bucket.

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tierlog_billing::{Invalid, invalid};
use tierlog_cost::scenario::settings::BROKER_KEYS;
use tierlog_cost::{Scenario, spell};
use tierlog_settings::{Settings, Sources};
use tierlog_storage::{BucketUrl, Environment};

const OWN: [(&str, &str); 5] = [
    ("listeners", "PLAINTEXT://127.0.0.1:0"),
    ("http.listen", "127.0.0.1:0"),
    ("journal.bytes", "32MiB"),
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
];
/// The one setting that is taken from the environment, since it chooses the credentials.
const INSTANCE_ROLE: &str = "_BUCKET_INSTANCE_ROLE_ENABLE";
/// With less to spare, the disk budget would seal and evict early.
const SPARE_BYTES: u64 = 256 << 20;

#[derive(Debug)]
pub struct Site {
    pub settings: Settings,
    /// `None` is a folder in `dir`.
    prefix: Option<BucketUrl>,
    dir: TempDir,
}

impl Site {
    /// Sends nothing. `written` is how many bytes the scenario writes.
    pub fn new(
        scenario: &Scenario,
        bucket: Option<&str>,
        mut env: Vec<(String, String)>,
        written: u64,
    ) -> Result<Self> {
        let url = bucket.map(new_prefix).transpose()?;
        let prefix = url.as_deref().map(str::parse).transpose()?;
        let dir = TempDir::with_prefix("tierlog-").context("cannot make a temporary directory")?;
        require_room(&dir, 2 * written + SPARE_BYTES)?;

        let mut flags: Vec<_> = scenario.settings.clone().into_iter().collect();
        flags.retain(|(key, _)| BROKER_KEYS.contains(&key.as_str()));
        flags.extend(OWN.map(|(key, value)| (key.into(), value.into())));
        flags.extend(url.map(|url| ("bucket.url".into(), url)));
        env.retain(|(key, _)| key.ends_with(INSTANCE_ROLE));
        let (mut settings, _) = Settings::load(&Sources { file: None, env, flags })?;
        settings.data_dir = dir.path().into();

        let site = Self { settings, prefix, dir };
        if let Some(prefix @ BucketUrl::Cloud { .. }) = &site.prefix {
            prefix.check(&site.environment()).map_err(|error| Invalid(error.to_string()))?;
        }
        Ok(site)
    }

    /// Call once the broker has stopped.
    pub async fn clear(self) -> Result<()> {
        if let Some(prefix) = &self.prefix {
            let erased = prefix.erase(&self.environment()).await;
            erased.with_context(|| format!("objects may be left in {prefix}"))?;
        }
        self.dir.close().context("cannot remove the temporary directory")
    }

    fn environment(&self) -> Environment {
        Environment::of_process(self.settings.instance_role)
    }
}

fn new_prefix(bucket: &str) -> Result<String, Invalid> {
    match bucket.parse() {
        Err(error) => invalid!("{error}"),
        Ok(BucketUrl::Folder(path)) if !path.is_dir() => {
            invalid!("there is no folder {}: make it, or leave --bucket out", path.display())
        }
        Ok(_) => {}
    }
    let parent = bucket.trim().strip_suffix('/').unwrap_or(bucket.trim());
    Ok(format!("{parent}/tierlog-calibration-{}", uuid::Uuid::new_v4().simple()))
}

fn require_room(dir: &TempDir, needed: u64) -> Result<()> {
    let disk = rustix::fs::statvfs(dir.path())?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    ensure!(
        needed <= free,
        "the calibration needs {} in the temporary folder, which has {}: set TMPDIR to another",
        spell::bytes(needed),
        spell::bytes(free)
    );
    Ok(())
}
