//! A graceful stop.

use tierlog_tests::broker::Signal;
use tierlog_tests::prelude::*;

#[test]
fn either_signal_ends_the_broker_cleanly_with_only_the_ready_line_on_stdout() {
    let mut broker = Broker::unstarted(&[]);
    for signal in [Signal::TERM, Signal::INT] {
        broker.boot();
        let exit = broker.end(signal);
        assert_eq!((exit.code, exit.stdout.lines().count()), (Some(0), 1), "{exit:?}");
        assert!(!exit.stderr.contains("ERROR"), "{exit:?}");
    }
}

#[test]
fn a_stop_waits_for_no_long_poll_parked_join_or_half_sent_request() {
    let mut broker = Broker::start(&[]);
    let (mut polling, mut stalled) = (broker.connect(), broker.connect());
    let (partition, mut group) = (polling.new_partition(&[]), Group::new(&polling));
    let _waiting = polling.send(&request::long_poll(&partition, 0));
    stalled.connection().write(&[0, 0, 0, 99, 0]).unwrap();
    let (_leader, mut newcomer) = (group.with_one_member(), group.member());
    let _joining = newcomer.begin_join();
    group.await_state("PreparingRebalance");

    assert_eq!(broker.end(Signal::TERM).code, Some(0));
}

#[test]
fn a_stop_keeps_every_write_that_it_acknowledged() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("write.caching", "true")]);
    let request = request::produce(&partition, Batch::of(&["a"]).encode()).with_acks(1);
    let mut pending = Vec::from_iter((0..200).map(|_| client.send(&request))).into_iter();
    produced(client.receive(pending.next().unwrap())).unwrap();

    let mut restarted = broker.restart();
    let answers = pending.map_while(|pending| client.try_receive(pending).ok());
    let last_acknowledged = answers.flat_map(produced).last().unwrap_or(0);
    assert!(last_acknowledged < restarted.end_offset(&partition));
}
