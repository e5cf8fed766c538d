//! Malformed input gets an error or a closed connection, and the broker keeps serving.

mod batches;
mod frames;
mod hoarding;
mod mutation;

use tierlog_tests::prelude::*;
use tierlog_tests::process::limit_address_space;

/// Any allocation from an unchecked length exceeds this, and aborts the broker.
const ADDRESS_SPACE_BYTES: u64 = 2 << 30;

/// A broker short of address space, and a client that has nothing to do with the test.
struct Confined {
    broker: Broker,
    bystander: Client,
    partition: Partition,
    written: i64,
}

impl Confined {
    fn start() -> Self {
        let mut broker = Broker::unstarted(&[]);
        broker.boot_with(|command| limit_address_space(command, ADDRESS_SPACE_BYTES));
        let mut bystander = broker.connect();
        Self { partition: bystander.new_partition(&[]), bystander, broker, written: 0 }
    }

    fn assert_still_serving(&mut self) {
        let stored = self.bystander.append(&self.partition, Batch::of(&["still here"]));
        assert_eq!(self.bystander.fetch(&self.partition, self.written), Ok(vec![stored]));
        self.written += 1;
    }

    /// Nothing that the broker accepted keeps it from starting again.
    fn assert_restarts(mut self) {
        self.broker.kill();
        self.broker.boot_with(|command| limit_address_space(command, ADDRESS_SPACE_BYTES));
        self.bystander = self.broker.connect();
        self.assert_still_serving();
    }
}
