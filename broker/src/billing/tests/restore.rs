//! A restore carries the ledger on, whichever of it and the checkpoints reached the bucket last.

use super::*;

impl Rig {
    async fn lose_disk_for(&mut self, downtime: Duration) {
        self.running = None;
        std::fs::remove_dir_all(self.home.path().join("data")).unwrap();
        self.clock.advance(downtime);
        self.start(Origin::Restore).await;
    }
}

#[tokio::test]
async fn a_restore_leaves_no_gap_and_bills_nothing_twice() {
    let cases: [(&str, &[&str]); 4] = [
        ("both are current", &[USAGE, METER_STATE]),
        ("the checkpoints are older than the ledger", &[USAGE]),
        ("the ledger lacks periods that the checkpoints have let go of", &[METER_STATE]),
        ("both are old", &[]),
    ];
    for (case, current) in cases {
        let mut rig = Rig::with_orders("11-01T00:00:00").await;
        rig.append("orders", 1000).await;
        rig.pass(HOUR + HOUR / 2).await;
        rig.flush().await;
        rig.pass(HOUR).await;
        rig.append("orders", 200).await;
        rig.create("later", &[]).await;
        rig.pass(2 * HOUR).await;
        for topic in ["orders"].iter().chain(current) {
            rig.upload(topic).await;
        }

        rig.lose_disk_for(2 * HOUR).await;
        // What the restore worked out must not be lost to a crash either.
        rig.crash_for(HOUR / 2).await;
        rig.keep().await;
        let [later, orders] = rig.report("topic", Query::default()).await.try_into().unwrap();
        let (later, orders) = (later.totals, orders.totals);
        assert_eq!(
            (orders.retained_byte_ms, orders.bytes_in),
            ((1000 * 7 + 900) * HOUR_MS, 1200),
            "{case}"
        );
        assert_eq!(
            [orders.partition_ms, later.partition_ms],
            [14 * 1_800_000, 9 * 1_800_000],
            "{case}"
        );
        Publisher::publish(rig.broker()).await.unwrap();
        assert_eq!(rig.books().verify(None).await.unwrap().findings, [""; 0], "{case}");
    }
}

#[tokio::test]
async fn a_restore_keeps_a_closed_month_and_stops_billing_a_lost_tail() {
    let mut rig = Rig::with_orders("11-30T22:00:00").await;
    rig.apply("name = 'default'\nfloor = 30").await.unwrap();
    rig.append("orders", 1000).await;
    rig.pass(2 * HOUR).await;
    let closed = rig.close(november()).await.unwrap();
    rig.append("orders", 500).await;
    rig.pass(HOUR).await;
    rig.upload(USAGE).await;

    rig.lose_disk_for(HOUR).await;
    assert_eq!(rig.close(november()).await.unwrap(), closed);
    let december = rig.usage(Query { from: Some(november().end()), ..Query::default() }).await;
    assert_eq!(december.retained_byte_ms, (1500 + 1000) * HOUR_MS);
    rig.assert_whole().await;
}
