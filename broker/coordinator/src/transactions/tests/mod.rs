//! The transaction coordinator, played as transcripts on a [`Stage`](stage::Stage).

mod ending;
mod fencing;
mod replay;
mod stage;
