//! Strings that a machine keeps.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// A string that is short enough for any record, and cheap to clone.
///
/// It owns its bytes, so keeping one never pins the frame or the segment that it came from.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<str>);

impl Text {
    /// Records give a string's length as an `i16`.
    pub const MAX_BYTES: usize = i16::MAX as usize;

    /// `None` if `text` is longer than [`Self::MAX_BYTES`].
    pub fn new(text: &str) -> Option<Self> {
        (text.len() <= Self::MAX_BYTES).then(|| Self::clipped(text))
    }

    /// As much of `text` as fits.
    pub fn clipped(text: &str) -> Self {
        match &text[..text.floor_char_boundary(Self::MAX_BYTES)] {
            // Most offsets carry empty metadata, and the default allocates nothing.
            "" => Self::default(),
            text => Self(text.into()),
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
