//! Turns a bucket's URL and the environment into an object store. No store is built elsewhere.
//!
//! A builder that is given no credentials asks its cloud's metadata address for some. So each cloud's
//! module chooses one source itself, and leaves a builder without only if the operator asked for that.

mod aws;
mod azure;
mod environment;
mod folder;
mod google;
mod profile;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};

use super::counting::CountingConnector;
use super::location::{plain_url, without_secrets};
use super::{BucketUrl, Cloud};
pub use environment::Environment;
use environment::Value;
use folder::Folder;

/// Why a bucket cannot be used as it was given. Nothing was sent to find this out, and no message
/// repeats what could be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error(
        "the bucket `{0}` is not s3://name/prefix, gs://name/prefix, az://container/prefix or \
         file:///absolute/path"
    )]
    Url(String),
    #[error(
        "the bucket needs credentials: set {0}, or set bucket.instance.role.enable=true to use \
         this machine's own"
    )]
    NoCredentials(&'static str),
    #[error("{given} needs {missing} too")]
    Incomplete { given: String, missing: &'static str },
    #[error("{name} is not {expected}")]
    Malformed { name: String, expected: &'static str },
    #[error("{name} is `{url}`, which is not an http:// or https:// URL without a login or query")]
    Endpoint { name: String, url: String },
    #[error("{name} is `{url}`, which is unencrypted: set {consent}=true to allow that")]
    Unencrypted { name: String, url: String, consent: &'static str },
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("AWS_PROFILE is `{0}`, which neither AWS's credentials file nor its config file has")]
    NoProfile(String),
    #[error(
        "{0} is not supported: give keys, as `aws configure export-credentials` prints them, or \
         another AWS_PROFILE"
    )]
    Unsupported(String),
    #[error("cannot use the bucket {url}: {cause}")]
    Store { url: String, cause: String },
}

impl BucketUrl {
    /// Whether it can be used as it was given. Sends nothing.
    pub fn check(&self, env: &Environment) -> Result<(), SetupError> {
        self.connect(env).map(drop)
    }

    pub(super) fn connect(&self, env: &Environment) -> Result<Arc<dyn ObjectStore>, SetupError> {
        let failed = |cause: String| SetupError::Store { url: self.to_string(), cause };
        let (cloud, name, prefix) = match self {
            Self::Cloud { cloud, name, prefix } => (cloud, name, prefix),
            Self::Folder(path) => {
                return Ok(Arc::new(Folder::open(path).map_err(|it| failed(it.to_string()))?));
            }
        };
        // The errors of the last two would quote the key that they could not parse.
        let store: Box<dyn ObjectStore> = match cloud {
            Cloud::Aws => {
                Box::new(aws::builder(name, env)?.build().map_err(|it| failed(it.to_string()))?)
            }
            Cloud::Google => Box::new(
                google::builder(name, env)?.build().map_err(|_| failed(google::BAD_KEY.into()))?,
            ),
            Cloud::Azure => Box::new(
                azure::builder(name, env)?.build().map_err(|_| failed(azure::BAD_KEY.into()))?,
            ),
        };
        Ok(Arc::new(PrefixStore::new(store, prefix.clone())))
    }
}

/// How a cloud is reached.
struct Route {
    /// Without a final slash.
    endpoint: String,
    allows_http: bool,
}

impl Route {
    /// To the endpoint that was `given`, or else to the `usual` one. The variable `consent` allows HTTP.
    fn new(
        env: &Environment,
        given: Option<Value>,
        consent: &'static str,
        usual: &str,
    ) -> Result<Self, SetupError> {
        let allows_http = env.is_on(consent);
        let Some(Value { name, text }) = given else {
            return Ok(Self { endpoint: usual.to_ascii_lowercase(), allows_http });
        };
        match plain_url(&text).filter(|url| matches!(url.scheme(), "http" | "https")) {
            None => Err(SetupError::Endpoint { name, url: without_secrets(&text) }),
            Some(url) if url.scheme() == "http" && !allows_http => {
                Err(SetupError::Unencrypted { name, url: text, consent })
            }
            Some(url) => {
                Ok(Self { endpoint: url.as_str().trim_end_matches('/').into(), allows_http })
            }
        }
    }

    /// The bucket sets each call's deadline from its size.
    fn client(&self) -> ClientOptions {
        ClientOptions::new().with_timeout_disabled().with_allow_http(self.allows_http)
    }

    fn counter(&self) -> CountingConnector {
        CountingConnector { bucket: format!("{}/", self.endpoint).into() }
    }
}

/// Few, because the bucket's callers retry for as long as needed.
fn retries() -> RetryConfig {
    RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() }
}
