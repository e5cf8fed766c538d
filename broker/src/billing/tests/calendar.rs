//! Clocks and records that are wrong, downtime, and topics that come and go.

use super::*;

const YEAR: Duration = Duration::from_hours(365 * 24);

#[tokio::test]
async fn a_records_own_date_does_not_matter() {
    let rig = Rig::new("11-01T00:00:00").await;
    for (topic, date) in [("from-1970", "1970-01-01"), ("from-2099", "2099-01-01")] {
        rig.create(topic, &[("retention.ms", "-1")]).await;
        rig.append_batch(topic, batch_of(1000, time::parse(date).unwrap())).await;
    }
    rig.pass(3 * HOUR).await;
    let rows = rig.report("topic", Query { window: Some(HOUR), ..Query::default() }).await;
    let figures: Vec<_> =
        rows.iter().map(|it| (it.totals.retained_byte_ms, it.totals.billable_byte_ms)).collect();
    assert_eq!(figures, [(3000 * HOUR_MS, 2000 * HOUR_MS); 2]);
    rig.assert_whole().await;
}

#[tokio::test]
async fn an_hour_that_the_clock_repeats_is_billed_once() {
    for crashes in [false, true] {
        let mut rig = Rig::with_orders("11-01T00:00:00").await;
        rig.append("orders", 1000).await;
        rig.pass(2 * HOUR + HOUR / 2).await;
        rig.clock.step_to(at("11-01T01:30:00"));
        if crashes {
            rig.crash_for(Duration::ZERO).await;
        }
        // It counts from 02:30, which is where the metered time waits.
        rig.append("orders", 200).await;
        rig.pass(HOUR / 2).await;
        rig.pass(2 * HOUR).await;
        assert_eq!(rig.usage(Query::default()).await.retained_byte_ms, (1000 * 4 + 300) * HOUR_MS);
        rig.assert_whole().await;
    }
}

#[tokio::test]
async fn a_year_that_the_clock_skips_is_billed_only_if_it_is_confirmed() {
    for (confirms, hours) in [(false, 3), (true, 3 + 365 * 24)] {
        let rig = Rig::with_orders("11-01T00:00:00").await;
        rig.append("orders", 1000).await;
        rig.pass(2 * HOUR).await;
        rig.clock.step_to(rig.clock.wall() + YEAR);
        rig.pass(HOUR).await;
        assert_eq!(rig.usage(Query::default()).await.retained_byte_ms, 2000 * HOUR_MS);
        assert!(matches!(rig.close(november()).await, Err(BillingError::Premature(_))));

        if confirms {
            rig.broker().storage.time().confirm();
        } else {
            rig.clock.step_to(rig.clock.wall() - YEAR);
        }
        rig.assert_whole().await;
        assert_eq!(rig.usage(Query::default()).await.retained_byte_ms, 1000 * hours * HOUR_MS);
    }
}

#[tokio::test]
async fn downtime_across_a_months_end_is_split_between_the_months() {
    let mut rig = Rig::with_orders("11-30T20:00:00").await;
    rig.apply("name = 'default'\nbroker.node_seconds = { per = 'hour', price = 1 }").await.unwrap();
    rig.append("orders", 1000).await;
    rig.pass(HOUR + HOUR / 2).await;
    rig.crash_for(2 * DAY + HOUR / 2).await;

    // Bytes accrue while the broker is down, and its own time does not.
    let invoice = rig.close(november()).await.unwrap().invoices.remove(0);
    assert_eq!(
        (invoice.topics[0].retained_byte_ms, invoice.total.to_string()),
        (4000 * HOUR_MS, "1.50".into())
    );
    let december = rig.usage(Query { from: Some(november().end()), ..Query::default() }).await;
    assert_eq!(december.retained_byte_ms, 46_000 * HOUR_MS);
    rig.assert_whole().await;
}

#[tokio::test]
async fn a_topic_that_is_deleted_and_made_again_is_two_topics_with_their_own_owners() {
    for crashes in [false, true] {
        let mut rig = Rig::with_orders("11-01T00:00:00").await;
        rig.append("orders", 1000).await;
        rig.pass(HOUR / 2).await;
        rig.delete("orders").await;
        if crashes {
            rig.crash_for(Duration::ZERO).await;
        }
        rig.create("orders", &[("billing.account", "zeta")]).await;
        rig.append("orders", 300).await;
        for _ in 0..3 {
            rig.pass(HOUR).await;
        }

        // The new topic's data gets nothing from the old one's window.
        let rows =
            rig.report("account,topic", Query { window: Some(HOUR), ..Query::default() }).await;
        let figures: Vec<_> = rows
            .iter()
            .map(|it| (it.totals.retained_byte_ms, it.totals.billable_byte_ms))
            .collect();
        assert_eq!(figures, [(500 * HOUR_MS, 0), (900 * HOUR_MS, 600 * HOUR_MS)]);
        assert_eq!(
            rig.books().image.terms.claimed_topics().count(),
            1,
            "the old topic is forgotten"
        );
        rig.assert_whole().await;
    }
}
