//! From the logs' meters to the ledger, and from the ledger to reports.

mod appender;
mod checkpoints;
mod ledger;
mod meters;
mod report;
mod row;
mod text;
mod window;

#[cfg(test)]
mod tests;

pub use ledger::Ledger;
pub use meters::Meters;
pub use report::{Query, QueryError, TopicUsage};
pub use text::time::format as format_time;
