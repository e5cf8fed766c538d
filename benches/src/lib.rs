//! Tierlog's benchmarks.
