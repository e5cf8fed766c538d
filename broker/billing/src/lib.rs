//! Tierlog's billing arithmetic. It does no I/O, and is given the time.
//!
//! ```text
//! Row --Counter--> Entry --+--> Report        usage by topic, account, hour or day
//!          ^               +--> Statement --> Invoice, Margin
//!        Terms             +--> Explained, Continuity, Event
//! ```
//!
//! A [`Row`] holds facts. [`Terms`] say who owned what, and at which prices, at every time.
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

mod account;
mod continuity;
mod counter;
pub mod csv;
mod event;
mod exact;
mod explain;
pub mod fields;
pub mod invoice;
mod margin;
mod month;
pub mod observed;
pub mod plan;
mod report;
pub mod row;
mod sheet;
pub mod terms;
pub mod text;
mod totals;
mod window;

#[cfg(test)]
mod tests;

pub use account::Account;
pub use continuity::Continuity;
pub use counter::{Counter, Entry, Windows};
pub use event::Event;
pub use exact::Exact;
pub use explain::Explained;
pub use fields::parse_number;
pub use margin::{Margin, margins};
pub use month::Month;
pub use observed::Observed;
pub use plan::Plan;
pub use report::{Filter, Grouping, Report, UsageRow};
pub use row::Row;
pub use rust_decimal::Decimal;
pub use sheet::Sheet;
pub use terms::Terms;
pub use totals::Totals;
pub use window::Window;

/// What was asked for cannot be done. The sentence says why, to the person who asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Returns an [`Invalid`], from the arguments of `format!`.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { return Err($crate::Invalid(format!($($message)*)).into()) };
}
