//! What survives a stop, a `kill -9`, and damage to the files.

mod damage;
mod groups;
mod kills;
mod restart;
mod transactions;
mod unknown_outcome;

use tierlog_tests::prelude::*;

/// Runs `check` once with a graceful restart and once with a crash.
fn across_stop_and_crash(check: impl Fn(&mut Broker, fn(&mut Broker) -> Client)) {
    println!("across a stop");
    check(&mut Broker::start(&[]), Broker::restart);
    println!("across a crash");
    check(&mut Broker::start(&[]), Broker::crash);
}
