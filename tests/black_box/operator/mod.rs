//! What an operator sees: starting, configuring, watching and stopping.

mod dynamic;
mod endpoints;
mod refusals;
mod settings;
mod stopping;
