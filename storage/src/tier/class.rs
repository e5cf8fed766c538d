//! The storage classes that each cloud offers for segments.

use super::{BucketUrl, Cloud};

/// Leaves the class to the bucket.
const DEFAULT: &str = "default";

/// A class that can be read at once, spelled as its cloud spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StorageClass(pub(crate) &'static str);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClassError {
    #[error("the bucket is a folder, which has no storage classes: expected {DEFAULT}")]
    Folder,
    #[error("consumers could not read that class, which takes hours to retrieve: expected {0}")]
    Offline(String),
    #[error("{scheme}:// buckets have no such class: expected {expected}")]
    Unknown { scheme: &'static str, expected: String },
}

impl Cloud {
    /// The class that `name` means in this cloud, or `None` for a bucket's default.
    pub fn class(self, name: &str) -> Result<Option<StorageClass>, ClassError> {
        let name = name.replace('-', "_");
        let is_meant = |class: &&str| class.eq_ignore_ascii_case(&name);
        let (online, offline) = self.classes();
        let expected = || format!("{DEFAULT} or {}", online.join(" or "));
        match online.iter().copied().find(is_meant) {
            Some(class) => Ok(Some(StorageClass(class))),
            None if is_meant(&DEFAULT) => Ok(None),
            None if offline.iter().any(is_meant) => Err(ClassError::Offline(expected())),
            None => Err(ClassError::Unknown { scheme: self.scheme(), expected: expected() }),
        }
    }

    /// The default of a new bucket.
    pub fn usual_class(self) -> StorageClass {
        StorageClass(self.classes().0[0])
    }
    /// Those that can be read at once, and those that cannot.
    fn classes(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Aws => (
                &["STANDARD", "INTELLIGENT_TIERING", "STANDARD_IA", "ONEZONE_IA", "GLACIER_IR"],
                &["GLACIER", "DEEP_ARCHIVE"],
            ),
            Self::Google => (&["STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE"], &[]),
            Self::Azure => (&["Hot", "Cool", "Cold"], &["Archive"]),
        }
    }
}

impl StorageClass {
    pub fn name(self) -> &'static str {
        self.0
    }
}

impl BucketUrl {
    /// The class that `name` means in this bucket, or `None` for the bucket's default.
    pub fn class(&self, name: &str) -> Result<Option<StorageClass>, ClassError> {
        match self {
            Self::Cloud { cloud, .. } => cloud.class(name),
            Self::Folder(_) if name.eq_ignore_ascii_case(DEFAULT) => Ok(None),
            Self::Folder(_) => Err(ClassError::Folder),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_takes_the_classes_of_its_cloud_that_can_be_read_at_once() {
        let cases = [
            ("file:///cold", "Default", Ok(None)),
            ("file:///cold", "STANDARD_IA", Err("a folder")),
            ("s3://logs", "standard-ia", Ok(Some("STANDARD_IA"))),
            ("s3://logs", "GLACIER_IR", Ok(Some("GLACIER_IR"))),
            ("s3://logs", "GLACIER", Err("takes hours")),
            ("s3://logs", "DEEP_ARCHIVE", Err("takes hours")),
            ("s3://logs", "NEARLINE", Err("no such class: expected default or STANDARD or")),
            ("gs://logs", "archive", Ok(Some("ARCHIVE"))),
            ("az://logs", "archive", Err("takes hours")),
            ("az://logs", "COOL", Ok(Some("Cool"))),
        ];
        for (url, name, expected) in cases {
            match (url.parse::<BucketUrl>().unwrap().class(name), expected) {
                (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{error}"),
                (class, _) => assert_eq!(class.ok(), expected.ok().map(|it| it.map(StorageClass))),
            }
        }
    }
}
