//! The suite, on the embedded store.

mod suite;

use tempfile::TempDir;
use tierlog_metastore::{Embedded, MetadataStore};

impl suite::Site for TempDir {
    fn start() -> Self {
        Self::new().unwrap()
    }

    fn open(&self) -> impl MetadataStore {
        Embedded::open(&self.path().join("store")).unwrap()
    }
}

suite!(TempDir);
