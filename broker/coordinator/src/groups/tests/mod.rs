//! The group coordinator, played as transcripts on a [`Stage`](stage::Stage).

mod admin;
mod consumer;
mod expiry;
mod formats;
mod joining;
mod offsets;
mod replay;
mod sessions;
mod shares;
pub mod stage;
mod static_members;
mod syncing;
mod transactional;
