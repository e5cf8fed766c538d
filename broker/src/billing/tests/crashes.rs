//! What a crash does to the meters and the ledger, and how the open period is reported.

use super::*;

#[tokio::test]
async fn a_crash_between_checkpoints_errs_only_in_the_tenants_favour() {
    let mut rig = Rig::with_orders("11-01T00:59:50").await;
    rig.append("orders", 1000).await;
    rig.pass(Duration::from_secs(8)).await;
    rig.clock.advance(Duration::from_secs(1));
    rig.append("orders", 500).await;
    rig.clock.advance(Duration::from_secs(2));
    rig.remove_oldest("orders").await;
    rig.crash_for(3 * HOUR).await;

    // The append is timed exactly. The removal is dated back from 11 s to the checkpoint at 8 s.
    let usage = rig.usage(Query::default()).await;
    assert_eq!(
        (usage.retained_byte_ms, usage.bytes_in),
        (1000 * 8000 + 500 * (2000 + 3 * HOUR_MS), 1500)
    );
}

#[tokio::test]
async fn a_row_that_a_crash_repeats_has_the_same_id_and_bytes() {
    let mut rig = Rig::with_orders("11-01T00:00:00").await;
    rig.append("orders", 1000).await;
    rig.clock.advance(HOUR);
    Ledger::round(rig.broker()).await.unwrap();
    rig.set("orders", "billing.account", "zeta").await;
    let first = rig.records().await;

    rig.crash_for(Duration::ZERO).await;
    rig.keep().await;
    assert_eq!(rig.records().await, [first.clone(), first].concat());
    assert_eq!(rig.usage(Query::default()).await.retained_byte_ms, 1000 * HOUR_MS);
}

#[tokio::test]
async fn the_open_period_is_reported_up_to_now_with_its_share_of_the_window() {
    let rig = Rig::with_orders("11-01T00:00:00").await;
    rig.append("orders", 1000).await;
    rig.clock.advance(2 * HOUR + HOUR / 4);
    rig.append("orders", 200).await;
    rig.clock.advance(HOUR / 4);

    let query = Query { window: Some(2 * HOUR), ..Query::default() };
    let [UsageRow { from, to, provisional, totals, .. }] =
        rig.report("topic", query).await.try_into().unwrap();
    assert_eq!(
        (totals.retained_byte_ms, totals.billable_byte_ms),
        (1000 * 9_000_000 + 200 * 900_000, 1000 * 1_800_000)
    );
    assert_eq!((from, to, provisional), (at("11-01T00:00:00"), at("11-01T02:30:00"), true));
}
