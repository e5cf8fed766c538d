//! Flags, the environment and the file, flattened into one list of entries.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use crate::error::{Excerpt, SettingsError};
use crate::{kafka, properties, table};

/// Everything that an operator said, as the caller found it.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// A properties file: its path, for messages, and its contents.
    pub file: Option<(PathBuf, Vec<u8>)>,
    /// The whole environment. Only `TIERLOG_*` and `KAFKA_*` are read.
    pub env: Vec<(String, String)>,
    /// Keys and values from the command line. Later ones win.
    pub flags: Vec<(String, String)>,
}

impl Sources {
    /// Every entry, weakest first.
    pub(crate) fn entries(&self) -> Result<Vec<Entry>, SettingsError> {
        let mut entries = match &self.file {
            Some((path, bytes)) => file_entries(path, bytes)?,
            None => Vec::new(),
        };
        entries.extend(self.env_entries("KAFKA_", Layer::KafkaEnv));
        entries.extend(self.env_entries("TIERLOG_", Layer::TierlogEnv));
        entries.extend((self.flags.iter()).map(|(key, value)| {
            Entry::new(key, value, Layer::Flags, "the command line".to_owned())
        }));
        Ok(entries)
    }

    fn env_entries(&self, prefix: &str, layer: Layer) -> impl Iterator<Item = Entry> {
        self.env.iter().filter_map(move |(name, value)| {
            let words = name.strip_prefix(prefix)?;
            let key = words.replace("___", "-").replace("__", "\0").replace('_', ".");
            let entry = Entry::new(&key.replace('\0', "_"), value, layer, format!("${name}"));
            let known =
                table::by_broker_key(&entry.key).is_some() || kafka::is_broker_key(&entry.key);
            (known || !has_another_purpose(words)).then_some(entry)
        })
    }
}

fn file_entries(path: &Path, bytes: &[u8]) -> Result<Vec<Entry>, SettingsError> {
    let place = |line| format!("{}:{line}", path.display());
    let properties = properties::parse(bytes)
        .map_err(|error| SettingsError::new(Excerpt(&place(error.line)), error.reason))?;
    // The lines that follow would pass for keys, and a warning about those would print the secret.
    let is_torn = |it: &&properties::Property| {
        let is_open = it.value.contains("-----BEGIN") && !it.value.contains("-----END");
        is_open || it.key.contains("-----") || it.key.starts_with("user_")
    };
    if let Some(torn) = properties.iter().find(is_torn) {
        let reason = "in a PEM text or a JAAS entry, each line but the last must end in \\";
        return Err(SettingsError::new(Excerpt(&place(torn.line)), reason));
    }
    Ok(properties
        .iter()
        .map(|p| Entry::new(&p.key, &p.value, Layer::File, place(p.line)))
        .collect())
}

/// Whether a variable, less its prefix, is meant for Tierlog's command line or Kafka's scripts, or
/// is one that Kubernetes sets for a service with a name like `kafka`.
fn has_another_purpose(name: &str) -> bool {
    const OURS: &[&str] =
        &["URL", "LOGIN", "PASSWORD", "TOKEN", "CA_FILE", "IDENTITY", "LOG", "BIN"];
    const KAFKAS: &[&str] = &["HOME", "VERSION", "DEBUG", "CLUSTER_ID"];
    const WORDS: &[&str] = &["OPTS", "LOG4J", "JMX", "PORT", "SERVICE"];
    OURS.contains(&name)
        || KAFKAS.contains(&name)
        || name.split('_').any(|word| WORDS.contains(&word))
}

/// The kinds of source, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    File,
    KafkaEnv,
    TierlogEnv,
    Flags,
}

/// One key and value, and where they came from.
#[derive(Clone)]
pub struct Entry {
    /// In lower case.
    pub key: String,
    pub value: String,
    pub layer: Layer,
    pub place: String,
}

impl Entry {
    fn new(key: &str, value: &str, layer: Layer, place: String) -> Self {
        Self { key: key.trim().to_lowercase(), value: unquote(value).to_owned(), layer, place }
    }

    pub fn refuse(&self, reason: impl Display) -> SettingsError {
        SettingsError::new(self, reason)
    }

    pub fn is_url_with_login(&self) -> bool {
        let authority = self.value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        authority.is_some_and(|it| it.contains('@'))
    }

    fn is_secret(&self) -> bool {
        const WORDS: &[&str] =
            &["password", "passphrase", "secret", "key", "jaas", "chain", "certificates"];
        let is_path = self.key.ends_with(".file") || self.key.ends_with(".location");
        // A PEM text or a JAAS entry is a secret under a misspelt key too.
        let is_telling = ["PRIVATE KEY", "LoginModule"].iter().any(|it| self.value.contains(it))
            || self.is_url_with_login();
        is_telling || !is_path && self.key.split(['.', '_', '-']).any(|word| WORDS.contains(&word))
    }
}

/// Drops the quotes that a shell would have, but that properties and Docker's env files keep.
fn unquote(value: &str) -> &str {
    let value = value.trim();
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).map_or(value, str::trim)
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = if self.is_secret() { "[hidden]" } else { &self.value };
        write!(f, "{}={} (from {})", Excerpt(&self.key), Excerpt(value), Excerpt(&self.place))
    }
}
