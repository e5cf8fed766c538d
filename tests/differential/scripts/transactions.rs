//! InitProducerId with a transactional id, AddPartitionsToTxn and EndTxn.

use tierlog_tests::prelude::*;

use super::absent_partitions;
use super::writers::{ask_for_the_state, await_markers, impostors, new_writer, write};
use crate::stage::Stage;

pub fn init(stage: &mut Stage) {
    let (log, mut writer) = (stage.new_partition(&[]), new_writer(stage));
    let init = writer.init_request();
    stage.vary("a new transactional id", &init, |it| {
        it.transactional_id = Some(unique("txn").into());
    });
    for (case, timeout) in [
        ("no transaction timeout", 0),
        ("a negative transaction timeout", -1),
        ("too long a transaction timeout", 900_001),
        ("the longest transaction timeout", 900_000),
    ] {
        stage.vary(case, &init, |it| it.transaction_timeout_ms = timeout);
    }
    writer.init().unwrap();
    write(&mut writer, &log, 0);
    stage.ask("an open transaction", &init);
    ask_for_the_state(stage, "an open transaction", &mut writer);
    stage.ask("a transaction that was aborted", &init);
}

/// A producer that names its id and epoch, to go on after an error.
pub fn resume(stage: &mut Stage) {
    let (log, mut writer) = (stage.new_partition(&[]), new_writer(stage));
    for (case, impostor) in impostors(&writer) {
        stage.ask(&format!("resuming with {case}"), &impostor.recover_request());
    }
    stage.ask("resuming", &writer.recover_request());
    stage.ask("resuming again", &writer.recover_request());

    writer.init().unwrap();
    write(&mut writer, &log, 0);
    stage.ask("resuming in a transaction", &writer.recover_request());
    ask_for_the_state(stage, "resuming in a transaction", &mut writer);
    stage.ask("resuming after the abort", &writer.recover_request());
}

pub fn add_partitions(stage: &mut Stage) {
    let (topic, mut writer) = (stage.new_topic(3, &[]), new_writer(stage));
    let ([a, b, c], version) = (&[0, 1, 2].map(|index| topic.partition(index)), stage.version);
    let twin = writer.twin();
    let add = |partitions: &[&Partition]| twin.add_request(partitions, version);
    for (case, impostor) in impostors(&writer) {
        stage.ask(case, &impostor.add_request(&[a], version));
    }
    for (case, absent) in absent_partitions(&topic) {
        stage.ask(case, &add(&[a, &absent]));
    }
    ask_for_the_state(stage, "refusals", &mut writer);
    stage.ask("a first partition", &add(&[a]));
    stage.ask("the same partition", &add(&[a]));
    stage.ask("a partition twice", &add(&[b, b]));
    stage.ask("no partitions", &add(&[]));
    if version >= 4 {
        for (case, partitions) in [("what was added", [a, b]), ("what was not added", [a, c])] {
            stage.vary(&format!("verifying {case}"), &add(&partitions), |it| {
                it.transactions[0].verify_only = true;
            });
        }
        let other = new_writer(stage).add_request(&[c], version).transactions;
        stage.vary("two transactions", &add(&[a]), |it| it.transactions.extend(other));
    }
    ask_for_the_state(stage, "additions", &mut writer);
    writer.end(Commit).unwrap();
    stage.ask("the next transaction", &add(&[c]));
    ask_for_the_state(stage, "the next transaction", &mut writer);
}

pub fn end(stage: &mut Stage) {
    let log = stage.new_partition(&[]);
    for (end, ending, opposite) in [("a commit", Commit, Abort), ("an abort", Abort, Commit)] {
        let mut idle = new_writer(stage);
        stage.ask(&format!("{end} of nothing"), &idle.end_request(ending));
        ask_for_the_state(stage, &format!("{end} of nothing"), &mut idle);

        let mut writer = new_writer(stage);
        write(&mut writer, &log, 0);
        for (case, impostor) in impostors(&writer) {
            stage.ask(&format!("{end} with {case}"), &impostor.end_request(ending));
        }
        stage.ask(end, &writer.end_request(ending));
        ask_for_the_state(stage, end, &mut writer);
        stage.ask(&format!("{end} again"), &writer.end_request(ending));
        stage.ask(&format!("the opposite of {end}"), &writer.end_request(opposite));

        let fenced = writer.twin();
        writer.init().unwrap();
        stage.ask(&format!("{end} by a fenced producer"), &fenced.end_request(ending));
    }
}

/// From v5 each end raises the epoch, which tells a retry from the end of an empty transaction.
pub fn end_with_a_new_epoch(stage: &mut Stage) {
    let log = stage.new_partition(&[]);
    for (first, first_ending) in [("a commit", Commit), ("an abort", Abort)] {
        for (second, second_ending) in [("commit", Commit), ("abort", Abort)] {
            let mut writer = new_writer(stage);
            write(&mut writer, &log, 0);
            writer.producer.epoch = stage.call(&writer.end_request(first_ending)).producer_epoch;
            await_markers(&mut writer);
            let case = format!("an empty {second} after {first}");
            stage.ask(&case, &writer.end_request(second_ending));
            ask_for_the_state(stage, &case, &mut writer);
        }
    }
}
