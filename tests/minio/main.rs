//! Tiering against MinIO, behind a proxy that adds delay and faults.

mod proxy;

use tierlog_tests::proxy::{Counts, Fault, Kind, Moment};
use tierlog_tests::s3::Bucket;
