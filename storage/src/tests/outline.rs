//! What a log foresees under other settings, against what it then does.

use std::sync::Arc;

use tierlog_protocol::batch::BatchBuilder;

use super::rig::{CONFIG, HOUR, Rig, START, TIERED, offset};
use crate::*;

const BY_AN_HOUR: Retention = Retention { age: Some(HOUR), bytes: None };

fn keeping(hours: u32) -> Retention {
    Retention { age: Some(hours * HOUR), bytes: None }
}

/// Six segments of one record each, from six hours old to one. The last is active.
fn hourly(config: &LogConfig) -> Rig {
    let rig = Rig::new(std::slice::from_ref(config));
    for _ in 0..6 {
        rig.produce(10_000, rig.clock.wall());
        rig.tend(0).unwrap();
        rig.clock.advance(HOUR);
    }
    rig
}

impl Rig {
    fn foresee(&self, config: &LogConfig) -> Outline {
        self.runtime.block_on(self.log(0).foresee(config)).unwrap()
    }

    /// Foresees, and then checks that the log loses just that when it is given `config`.
    #[track_caller]
    fn come_true(&mut self, config: LogConfig) -> Loss {
        let Outline { levels: before, loss, .. } = self.foresee(&config);
        self.tend(0).unwrap();
        assert_eq!(self.log(0).meter().levels(), before, "foreseeing changed the log");

        self.specs[0].config = Arc::new(config);
        self.tend(0).unwrap();
        let after = self.log(0).meter().levels();
        let offsets = before.offsets.unwrap().0..after.offsets.unwrap().0;
        let (bytes, local_bytes) = (before.retained - after.retained, before.local - after.local);
        assert_eq!(loss, Loss { offsets, bytes, local_bytes });
        loss
    }
}

#[test]
fn what_is_foreseen_is_what_goes_in_either_tier() {
    let by_size = |bytes| Retention { age: None, bytes: Some(bytes) };
    let cases = [
        // (retention, the records that go)
        (Retention::FOREVER, 0),
        (keeping(7), 0),
        (keeping(4), 3),
        (keeping(2), 5),
        (BY_AN_HOUR, 6),
        (by_size(25_000), 3),
        (by_size(0), 6),
    ];
    for base in [CONFIG, TIERED] {
        for (retention, records) in cases {
            let loss = hourly(&base).come_true(LogConfig { retention, ..base.clone() });
            assert_eq!(loss.offsets, offset(0)..offset(records), "{retention:?}");
        }
    }
}

#[test]
fn a_shorter_local_retention_frees_the_disk_and_loses_nothing() {
    let base = LogConfig { local_retention: Retention::FOREVER, ..TIERED };
    let loss = hourly(&base).come_true(LogConfig { local_retention: keeping(4), ..base });
    assert_eq!((loss.offsets.is_empty(), loss.bytes, loss.local_bytes / 10_000), (true, 0, 3));
}

#[test]
fn an_outline_leaves_out_what_was_deleted() {
    let mut rig = hourly(&TIERED);
    assert_eq!(rig.foresee(&TIERED).oldest, Some(START));
    rig.drive(rig.log(0).delete_before(offset(2))).unwrap();
    rig.tend(0).unwrap();
    let outline = rig.foresee(&TIERED);
    assert_eq!((outline.oldest, outline.records), (Some(START + 2 * HOUR), 4));

    let loss = rig.come_true(LogConfig { retention: BY_AN_HOUR, ..TIERED });
    assert_eq!(loss.offsets, offset(2)..offset(6));
    assert_eq!(rig.foresee(&TIERED).oldest, None);
}

#[test]
fn a_compacted_log_loses_only_the_bytes_that_it_still_has() {
    let compaction = Compaction {
        min_dirty_ratio: 0.0,
        min_lag: std::time::Duration::ZERO,
        max_lag: std::time::Duration::MAX,
        delete_retention: HOUR,
        buffer_bytes: 1 << 16,
    };
    let base = LogConfig { compaction: Some(compaction), ..CONFIG };
    let mut rig = Rig::new(std::slice::from_ref(&base));
    for _ in 0..6 {
        let mut builder = BatchBuilder::new(START);
        builder.push(Some(b"key"), Some(&[0; 10_000]), &[]);
        rig.log(0).term().append(START, builder.finish().unwrap()).unwrap();
        rig.commit_all().unwrap();
    }
    rig.tend(0).unwrap();
    rig.clock.advance(HOUR);

    let outline = rig.foresee(&base);
    assert_eq!([outline.cleaned_bytes, outline.appended_bytes].map(|it| it / 10_000), [1, 6]);
    assert_eq!(rig.come_true(LogConfig { retention: BY_AN_HOUR, ..base }).bytes / 10_000, 2);
}
