//! A partition's log, on disk and in the bucket.
