//! Tests of the `tierlog` binary from outside. They are one program, so that they link once.

mod bench;
mod billing;
mod calibration;
mod cost;
mod daily;
mod durability;
mod expiry;
mod fixtures;
mod hostile;
mod metering;
mod operator;
mod queues;
mod rules;
mod security;
mod tiering;
mod wire;
