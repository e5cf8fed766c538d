//! Where a bucket is, as its URL says.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use url::Url;

use super::SetupError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BucketUrl {
    Folder(PathBuf),
    Cloud { cloud: Cloud, name: String, prefix: object_store::path::Path },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

impl Cloud {
    const ALL: [Self; 3] = [Self::Aws, Self::Google, Self::Azure];

    pub fn of_scheme(scheme: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|cloud| cloud.scheme().eq_ignore_ascii_case(scheme))
    }

    pub fn scheme(self) -> &'static str {
        match self {
            Self::Aws => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }
}

impl FromStr for BucketUrl {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let parse = |url: Url| match url.scheme() {
            "file" => url.to_file_path().ok().map(Self::Folder),
            scheme if url.port().is_none() => Some(Self::Cloud {
                cloud: Cloud::of_scheme(scheme)?,
                name: url.host_str().filter(|name| is_label(name))?.to_owned(),
                prefix: object_store::path::Path::from_url_path(url.path()).ok()?,
            }),
            _ => None,
        };
        plain_url(text).and_then(parse).ok_or_else(|| SetupError::Url(without_secrets(text)))
    }
}

impl fmt::Display for BucketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => write!(f, "file://{}", path.display()),
            Self::Cloud { cloud, name, prefix } => {
                write!(f, "{}://{name}/{prefix}", cloud.scheme())
            }
        }
    }
}

/// Whether `text` can be part of a host's name or of a path as it is.
pub(super) fn is_label(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

/// A URL without a login, a query or a fragment.
pub(super) fn plain_url(text: &str) -> Option<Url> {
    let has_login = |url: &Url| !url.username().is_empty() || url.password().is_some();
    let url = Url::parse(text.trim()).ok()?;
    (!has_login(&url) && url.query().or(url.fragment()).is_none()).then_some(url)
}

/// A refused URL as a message may repeat it. A login or a query, such as a SAS token, may be secret.
pub(super) fn without_secrets(url: &str) -> String {
    match (url.rsplit_once('@'), url.split_once('?')) {
        (Some(_), Some(_)) => "…@…?…".into(),
        (Some((_, rest)), None) => format!("…@{rest}"),
        (None, Some((start, _))) => format!("{start}?…"),
        (None, None) => url.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_a_folder_or_a_prefix_in_a_cloud() {
        let shown = |text: &str| text.parse::<BucketUrl>().map(|url| url.to_string()).ok();
        assert_eq!(shown(" S3://logs/eu/a%20b/ ").as_deref(), Some("s3://logs/eu/a b"));
        assert_eq!(shown("s3://logs").as_deref(), Some("s3://logs/"));
        for same in ["gs://my_logs/eu", "az://logs/eu", "file:///mnt/cold data"] {
            assert_eq!(shown(same).as_deref(), Some(same));
        }
        for refused in
            ["logs", "s3://", "gs://lögs", "s3://host:9000/logs", "file://relative/x", "ftp://x"]
        {
            assert_eq!(shown(refused), None, "{refused}");
        }
    }

    #[test]
    fn a_url_with_a_secret_is_refused_without_repeating_it() {
        for text in [
            "s3://key:secret@logs",
            "s3://:secret@logs",
            "s3://key:secret?@logs",
            "az://logs/eu?sv=1&sig=secret",
        ] {
            let refusal = text.parse::<BucketUrl>().unwrap_err().to_string();
            assert!(!refusal.contains("secret"), "{refusal}");
        }
    }
}
