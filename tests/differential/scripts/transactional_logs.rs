//! Produce, Fetch and ListOffsets on logs that hold transactions.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{LATEST, MAX_TIMESTAMP};

use super::writers::{ask_for_the_state, await_markers, impostors, new_writer, producing, write};
use super::{START_MS, batch_at, fetch};
use crate::stage::Stage;

const ISOLATIONS: [(&str, i8); 2] = [("read_uncommitted", 0), ("read_committed", 1)];

pub fn produce(stage: &mut Stage) {
    let (topic, mut writer) = (stage.new_topic(3, &[]), new_writer(stage));
    let [added, other, untouched] = &[0, 1, 2].map(|index| topic.partition(index));
    only(writer.add(&[added])).unwrap();
    for (case, impostor) in impostors(&writer) {
        stage.ask(&format!("a transaction with {case}"), &producing(&impostor, untouched, 0));
    }
    let first = producing(&writer, added, 0);
    stage.vary("a transaction without its id", &first, |it| it.transactional_id = None);
    stage.ask("a transaction that starts in mid-sequence", &producing(&writer, other, 5));
    stage.ask("a partition that was added", &first);
    stage.ask("a gap in a transaction", &producing(&writer, added, 2));
    stage.ask("a partition that was not added", &producing(&writer, other, 0));
    let plain = batch_at(&[0]).by(writer.producer, 1).encode();
    stage.ask("a plain batch in a transaction", &request::produce(added, plain));
    ask_for_the_state(stage, "writes", &mut writer);

    let late = producing(&writer, added, 1);
    stage.call(&writer.end_request(Abort));
    await_markers(&mut writer);
    stage.ask("a write after the abort", &late);
    writer.init().unwrap();
    stage.ask("a write by a fenced producer", &late);

    let mut old = new_writer(stage);
    write(&mut old, untouched, 0);
    old.end(Abort).unwrap();
    stage.ask("a write after an abort in the same epoch", &producing(&old, untouched, 1));
}

/// Offsets 0 to 8: two transactions that overlap and abort, one that commits, a plain record, and
/// one that stays open. Offset 9 is a plain record behind it.
fn mixed_log(stage: &mut Stage) -> Partition {
    let log = stage.new_partition(&[]);
    let [mut long, mut short] = [(); 2].map(|()| new_writer(stage));
    write(&mut long, &log, 0);
    write(&mut short, &log, 0);
    short.end(Abort).unwrap();
    write(&mut long, &log, 1);
    long.end(Abort).unwrap();
    write(&mut short, &log, 1);
    short.end(Commit).unwrap();
    stage.produce(&log, &batch_at(&[1])).unwrap();
    write(&mut long, &log, 2);
    stage.produce(&log, &batch_at(&[1_800_000])).unwrap();
    log
}

pub fn fetch(stage: &mut Stage) {
    let log = mixed_log(stage);
    for (isolation, level) in ISOLATIONS {
        let from = |offset| request::fetch(&[(&log, offset)]).with_isolation_level(level);
        for (place, offset) in [
            ("two aborted transactions", 0),
            ("inside an aborted transaction", 3),
            ("an abort marker", 4),
            ("a committed transaction", 5),
            ("an open transaction", 8),
            ("behind an open transaction", 9),
        ] {
            fetch::ask(stage, &format!("{isolation} from {place}"), &from(offset));
        }
        fetch::ask(stage, &format!("{isolation} of one batch"), &from(0).with_max_bytes(1));
    }
}

pub fn list_offsets(stage: &mut Stage) {
    let log = mixed_log(stage);
    for (isolation, level) in ISOLATIONS {
        for (target, timestamp) in [
            ("the latest", LATEST),
            ("the greatest timestamp", MAX_TIMESTAMP),
            ("a time in an aborted transaction", *START_MS),
            ("a time behind an open transaction", *START_MS + 1_800_000),
        ] {
            let request = request::list_offsets(&log, timestamp).with_isolation_level(level);
            stage.ask(&format!("{target}, {isolation}"), &request);
        }
    }
}
