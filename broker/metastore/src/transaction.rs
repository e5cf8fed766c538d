//! A change, and the conditions under which it applies.

use crate::{Lease, Revision, StoreError};

/// etcd takes 128 operations and 1.5 MiB, of which the store needs a little for itself.
pub const MAX_KEYS: usize = 127;
pub const MAX_BYTES: usize = 1535 << 10;

/// What a key's prefix and framing may take, each time that a request names it.
const KEY_OVERHEAD_BYTES: usize = 160;

/// It writes no key twice.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    pub fences: Vec<Fence>,
    pub writes: Vec<Write>,
    /// The keys that it puts are deleted when this ends.
    pub lease: Option<Lease>,
}

/// A key that must not have changed, such as the one that made its writer the controller.
#[derive(Clone, Debug)]
pub struct Fence {
    pub key: String,
    pub expected: Revision,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub key: String,
    /// The transaction applies only if this is when the key last changed.
    pub expected: Revision,
    /// `None` deletes the key.
    pub value: Option<Vec<u8>>,
}

impl Write {
    /// Its key is named both to compare it and to change it.
    pub fn size(&self) -> usize {
        2 * (KEY_OVERHEAD_BYTES + self.key.len()) + self.value.as_ref().map_or(0, Vec::len)
    }
}

impl Transaction {
    pub(crate) fn conditions(&self) -> impl Iterator<Item = (&str, Revision)> {
        let fences = self.fences.iter().map(|it| (&*it.key, it.expected));
        fences.chain(self.writes.iter().map(|it| (&*it.key, it.expected)))
    }

    pub(crate) fn require_within_limits(&self) -> Result<(), StoreError> {
        let fences = self.fences.iter().map(|it| KEY_OVERHEAD_BYTES + it.key.len());
        let bytes: usize = fences.chain(self.writes.iter().map(Write::size)).sum();
        let fits = self.conditions().count() <= MAX_KEYS && bytes <= MAX_BYTES;
        fits.then_some(()).ok_or(StoreError::TooLarge)
    }
}

impl From<Vec<Write>> for Transaction {
    fn from(writes: Vec<Write>) -> Self {
        Self { writes, ..Self::default() }
    }
}
