//! Turns a bucket's URL and the environment into an object store. No store is built elsewhere.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::Url;

use super::counting::CountingConnector;

/// Why a bucket cannot be used as it was given. Nothing was sent to find this out.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error("the bucket `{0}` is neither s3://name/prefix nor file:///absolute/path")]
    Url(String),
    #[error("an s3:// bucket needs {0} in the environment")]
    MissingKey(&'static str),
    #[error("AWS_ENDPOINT_URL is `{0}`, which is not an http:// or https:// URL")]
    Endpoint(String),
    #[error(
        "AWS_ENDPOINT_URL is `{0}`, which is unencrypted: set AWS_ALLOW_HTTP=true to allow that"
    )]
    Unencrypted(String),
    #[error("cannot use the bucket {url}: {cause}")]
    Store { url: String, cause: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BucketUrl {
    Folder(PathBuf),
    S3 { name: String, prefix: object_store::path::Path },
}

impl FromStr for BucketUrl {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let parse = |url: Url| match url.scheme() {
            _ if url.query().or(url.fragment()).is_some() || !url.username().is_empty() => None,
            "file" => url.to_file_path().ok().map(Self::Folder),
            "s3" if url.port().is_none() => {
                let prefix = object_store::path::Path::from_url_path(url.path()).ok()?;
                Some(Self::S3 { name: url.host_str()?.to_owned(), prefix })
            }
            _ => None,
        };
        // Whatever precedes an `@` may be a secret.
        let shown =
            || text.rsplit_once('@').map_or(text.to_owned(), |(_, rest)| format!("…@{rest}"));
        Url::parse(text.trim()).ok().and_then(parse).ok_or_else(|| SetupError::Url(shown()))
    }
}

impl fmt::Display for BucketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => write!(f, "file://{}", path.display()),
            Self::S3 { name, prefix } => write!(f, "s3://{name}/{prefix}"),
        }
    }
}

impl BucketUrl {
    pub(super) fn connect(
        &self,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Arc<dyn ObjectStore>, SetupError> {
        let failed = |cause: &dyn fmt::Display| SetupError::Store {
            url: self.to_string(),
            cause: cause.to_string(),
        };
        match self {
            Self::Folder(path) => folder(path).map_err(|cause| failed(&cause)),
            Self::S3 { name, prefix } => {
                let builder = s3(name, env)?;
                let store = builder.build().map_err(|cause| failed(&cause))?;
                Ok(Arc::new(PrefixStore::new(store, prefix.clone())))
            }
        }
    }
}

fn folder(path: &Path) -> Result<Arc<dyn ObjectStore>, object_store::Error> {
    Ok(Arc::new(
        LocalFileSystem::new_with_prefix(path)?.with_fsync(true).with_automatic_cleanup(true),
    ))
}

/// Both keys are required, because without them the store would ask the cloud's metadata address.
fn s3(name: &str, env: impl Fn(&str) -> Option<String>) -> Result<AmazonS3Builder, SetupError> {
    let env =
        |key: &str| env(key).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    let required = |key| env(key).ok_or(SetupError::MissingKey(key));
    let allow_http = env("AWS_ALLOW_HTTP")
        .is_some_and(|value| matches!(&*value.to_lowercase(), "true" | "1" | "yes" | "on"));

    // The bucket sets each call's deadline from its size, and its callers retry for as long as needed.
    let client = ClientOptions::new().with_timeout_disabled().with_allow_http(allow_http);
    let retry = RetryConfig {
        max_retries: 2,
        retry_timeout: Duration::from_secs(10),
        ..RetryConfig::default()
    };
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(name)
        .with_access_key_id(required("AWS_ACCESS_KEY_ID")?)
        .with_secret_access_key(required("AWS_SECRET_ACCESS_KEY")?)
        .with_region(
            env("AWS_REGION")
                .or_else(|| env("AWS_DEFAULT_REGION"))
                .unwrap_or_else(|| "us-east-1".into()),
        )
        .with_client_options(client)
        .with_retry(retry)
        // Signing would hash every segment. The footer's checksums protect it instead.
        .with_unsigned_payload(true)
        .with_disable_bulk_delete(true)
        .with_http_connector(CountingConnector);
    if let Some(token) = env("AWS_SESSION_TOKEN") {
        builder = builder.with_token(token);
    }
    let Some(endpoint) = env("AWS_ENDPOINT_URL_S3").or_else(|| env("AWS_ENDPOINT_URL")) else {
        return Ok(builder);
    };
    match Url::parse(&endpoint).as_ref().map(Url::scheme) {
        Ok("http") if !allow_http => Err(SetupError::Unencrypted(endpoint)),
        Ok("http" | "https") => Ok(builder.with_endpoint(endpoint)),
        _ => Err(SetupError::Endpoint(endpoint)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_a_folder_or_an_s3_prefix() {
        let shown = |text: &str| text.parse::<BucketUrl>().map(|url| url.to_string()).ok();
        assert_eq!(shown(" S3://logs/eu/a%20b/ ").as_deref(), Some("s3://logs/eu/a b"));
        assert_eq!(shown("s3://logs").as_deref(), Some("s3://logs/"));
        assert_eq!(shown("file:///mnt/cold data").as_deref(), Some("file:///mnt/cold data"));
        for refused in [
            "logs",
            "s3://",
            "s3://key:secret@logs",
            "s3://host:9000/logs",
            "file://relative/x",
            "ftp://x",
        ] {
            assert_eq!(shown(refused), None, "{refused}");
        }
    }

    /// Only the configuration is made here: no store is built, and nothing is sent.
    #[test]
    fn s3_needs_static_keys_and_consent_to_plain_http() {
        let refusal = |env: &[(&str, &str)]| {
            s3("logs", |key| {
                env.iter().find(|(name, _)| *name == key).map(|(_, value)| value.to_string())
            })
            .err()
        };
        let (id, secret) = (("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret"));
        let endpoint = ("AWS_ENDPOINT_URL", "http://127.0.0.1:1");

        assert_eq!(refusal(&[endpoint]), Some(SetupError::MissingKey(id.0)));
        assert_eq!(
            refusal(&[endpoint, id, (secret.0, " ")]),
            Some(SetupError::MissingKey(secret.0))
        );
        assert_eq!(
            refusal(&[endpoint, id, secret]),
            Some(SetupError::Unencrypted(endpoint.1.into()))
        );
        assert_eq!(refusal(&[endpoint, id, secret, ("AWS_ALLOW_HTTP", "True")]), None);
    }
}
