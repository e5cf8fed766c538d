//! Small JSON values that parts of the broker keep in the metadata, and decode when they need them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tierlog_storage::Fault;

use super::image::{DOCUMENTS, decode};
use super::{Image, Write};

#[derive(Clone, Copy, Debug)]
pub enum Document<'a> {
    /// Audit events that are on their way to the topic, under an id.
    Notice(&'a str),
    /// As it was last seen, so that a change to it can be told.
    DefaultRetention,
    WebhookCursor,
}

impl Document<'_> {
    fn key(self) -> String {
        match self {
            Self::Notice(id) => format!("{DOCUMENTS}/notices/{id}"),
            Self::DefaultRetention => format!("{DOCUMENTS}/default-retention"),
            Self::WebhookCursor => format!("{DOCUMENTS}/webhook-cursor"),
        }
    }
}

impl Image {
    pub fn document<T: DeserializeOwned>(
        &self,
        document: Document<'_>,
    ) -> Result<Option<T>, Fault> {
        let key = document.key();
        let Some(stored) = self.get(&key) else { return Ok(None) };
        let json: String = decode(&key, stored)?;
        serde_json::from_str(&json).map(Some).map_err(|cause| Fault::damaged(key, cause))
    }

    /// The ids of the notices, oldest first.
    pub fn notices(&self) -> Vec<&str> {
        let prefix = Document::Notice("").key();
        let mut notices =
            Vec::from_iter(self.under(&prefix).map(|(id, revision, _)| (revision, id)));
        notices.sort_unstable();
        notices.into_iter().map(|(_, id)| id).collect()
    }

    pub fn write_document(&self, document: Document<'_>, value: Option<&impl Serialize>) -> Write {
        self.write(document.key(), value.map(|value| serde_json::json!(value).to_string()).as_ref())
    }
}
