//! Tierlog's settings: one table, and the ways to set them.
