//! A month's close, and what can and cannot happen after it.

use futures::TryStreamExt;
use sha2::{Digest, Sha256};
use tierlog_billing::Filter;
use tierlog_billing::invoice::Status;
use tierlog_settings::{Settings, Sources};

use super::*;

#[derive(Clone, Copy)]
enum Step {
    Append(u64),
    RemoveOldest,
    CrashForThreeHours,
}

/// Sizes are divided by this, and the price of $0.08 is multiplied by it.
const SCALE: u64 = 25_600;

const MONTH: &[(&str, Step)] = &[
    ("11-01T00:00:00", Step::Append(107_374_182_400)),
    ("11-08T00:05:00", Step::RemoveOldest),
    ("11-10T12:30:00", Step::Append(53_687_091_200)),
    ("11-11T06:30:00", Step::RemoveOldest),
    ("11-15T08:00:00.250", Step::Append(150_000_000_000)),
    ("11-15T08:00:00.250", Step::Append(50_000_000_000)),
    ("11-18T08:00:00", Step::RemoveOldest),
    ("11-20T02:00:00", Step::CrashForThreeHours),
    ("11-22T08:05:00", Step::RemoveOldest),
    ("11-29T18:00:00", Step::Append(429_496_729_600)),
    ("12-06T18:05:00", Step::RemoveOldest),
];

#[tokio::test]
async fn real_bytes_give_the_known_answer_on_the_closed_invoice() {
    // Each is a topic, its account and that account's plan.
    let cases = [
        ("calendar", "month = 'calendar'", "24h", "3.36"),
        ("decimal", "unit = 'GB'", "24h", "3.56"),
        ("known", "", "24h", "3.31"),
        ("no-window", "", "0s", "5.22"),
    ];
    let mut rig = Rig::new("11-01T00:00:00").await;
    for (name, rule, window, _) in cases {
        rig.create(name, &[("billing.account", name), ("retention.ms", "-1")]).await;
        let retention =
            format!("stream.retained_gb_hours = {{ window = '{window}', price = 2048 }}");
        rig.apply(&format!("name = '{name}'\n{rule}\n{retention}")).await.unwrap();
        let change = AccountChange { plan: Some(Some(name.into())), ..Default::default() };
        Office::change_account(rig.broker(), &Actor::broker(), &name.parse().unwrap(), &change)
            .await
            .unwrap();
    }
    for &(time, step) in MONTH {
        rig.pass(at(time).since(rig.clock.wall())).await;
        for (name, ..) in cases {
            match step {
                Step::Append(bytes) => rig.append(name, bytes / SCALE).await,
                Step::RemoveOldest => rig.remove_oldest(name).await,
                Step::CrashForThreeHours => {}
            }
        }
        if matches!(step, Step::CrashForThreeHours) {
            rig.crash_for(3 * HOUR).await;
        }
    }

    let bill = rig.close(november()).await.unwrap();
    let totals: Vec<_> =
        bill.invoices.iter().map(|it| (it.account.to_string(), it.total.to_string())).collect();
    assert_eq!(totals, cases.map(|(name, .., total)| (name.into(), total.into())));
    let known = &bill.invoices[2].topics[0];
    assert_eq!(
        [known.retained_byte_ms, known.billable_byte_ms].map(|it| it * u128::from(SCALE)),
        [183_971_638_076_800_000_000, 116_827_067_770_240_000_000]
    );

    // Each half of the month needs the window's rows from before its start.
    let filter = Filter { topic: Some("known".into()), ..Filter::default() };
    let half = |from, to| {
        rig.usage(Query { from: Some(from), to: Some(to), filter: filter.clone(), window: None })
    };
    let middle = at("11-15T20:00:00");
    let halves = [half(november().start(), middle).await, half(middle, november().end()).await];
    assert_eq!(halves.iter().sum::<Totals>().billable_byte_ms, known.billable_byte_ms);
    rig.assert_whole().await;
}

/// A dollar for each hour that `orders` existed, from the last two hours of November on.
async fn two_billed_hours() -> Rig {
    let rig = Rig::with_orders("11-30T22:00:00").await;
    rig.apply("name = 'default'\nstream.partition_seconds = { per = 'hour', price = 1 }")
        .await
        .unwrap();
    rig.append("orders", 1000).await;
    rig.pass(3 * HOUR).await;
    rig
}

async fn adjust(
    rig: &Rig,
    amount: &str,
    month: Option<&str>,
    corrects: Option<&str>,
) -> Result<(), BillingError> {
    let (month, corrects) = (month.map(Into::into), corrects.map(Into::into));
    let (account, reason, id) =
        ("acme".into(), "An outage".into(), Some(format!("ticket {amount}")));
    let asked = Adjusting { account, amount: amount.into(), reason, month, corrects, id };
    Office::adjust(rig.broker(), &Actor::broker(), &asked).await.map(drop)
}

fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, BillingError>, cause: &str) {
    let refusal = outcome.unwrap_err().to_string();
    assert!(refusal.contains(cause), "{refusal}");
}

#[tokio::test]
async fn a_closed_month_never_changes_and_is_corrected_by_new_lines() {
    let mut rig = two_billed_hours().await;
    for _retry in 0..2 {
        adjust(&rig, "0.5", Some("last"), None).await.unwrap();
    }
    assert_refused(adjust(&rig, "1", None, Some("2026-11")).await, "2026-11 is not closed");
    assert_refused(adjust(&rig, "0.001", None, None).await, "up to 2 places");
    assert_refused(rig.close(november().next()).await, "2026-12 is not over until 2027-01-01");
    assert_refused(rig.close("2026-10".parse().unwrap()).await, "no rows for 2026-10");
    let closed = rig.close(november()).await.unwrap();
    assert_eq!(
        (closed.invoices[0].id.as_deref(), closed.invoices[0].total.to_string()),
        (Some("2026-11-0001"), "1.50".into())
    );

    assert_refused(adjust(&rig, "1", Some("2026-11"), None).await, "2026-11 is closed");
    assert_refused(rig.apply("name = 'late'\neffective = 2026-11-01").await, "closed month");
    adjust(&rig, "-0.25", None, Some("2026-11")).await.unwrap();
    let change = AccountChange::default();
    Office::change_account(rig.broker(), &Actor::broker(), &"newcomer".parse().unwrap(), &change)
        .await
        .unwrap();
    rig.crash_for(HOUR).await;
    assert_eq!(rig.close(november()).await.unwrap(), closed);
    let december = rig.books().bill(november().next(), Status::Preview).await.unwrap();
    let lines: Vec<_> = december.invoices[0]
        .lines
        .iter()
        .map(|it| format!("{} {}", it.description, it.amount))
        .collect();
    assert_eq!(lines, ["Partitions 2.00", "Correction of 2026-11: An outage -0.25"]);
    rig.assert_whole().await;
}

#[tokio::test]
async fn a_credit_goes_once_to_an_account_that_exists() {
    let rig = Rig::with_orders("11-30T23:00:00").await;
    rig.apply("name = 'default'").await.unwrap();
    rig.pass(HOUR / 2).await;
    adjust(&rig, "5", None, None).await.unwrap();
    rig.pass(HOUR).await;
    adjust(&rig, "5", None, None).await.unwrap();
    assert_refused(adjust(&rig, "5", Some("this"), None).await, "stands for another adjustment");

    let typo = serde_json::json!({ "account": "Acme", "amount": "5", "reason": "An outage" });
    let typo = serde_json::from_value(typo).unwrap();
    let outcome = Office::adjust(rig.broker(), &Actor::broker(), &typo).await;
    assert_refused(outcome, "there is no account \"Acme\"");
    for (month, total) in [(november(), "-5.00"), (november().next(), "0.00")] {
        let bill = rig.books().bill(month, Status::Preview).await.unwrap();
        let [invoice] = bill.invoices.try_into().unwrap();
        assert_eq!(invoice.total.to_string(), total);
    }
}

#[tokio::test]
async fn a_month_with_unpriced_usage_is_not_closed_by_accident() {
    let rig = Rig::with_orders("11-30T22:00:00").await;
    rig.pass(3 * HOUR).await;
    assert_refused(
        rig.close(november()).await,
        "such as \"acme\", have usage in 2026-11 that no plan prices",
    );
    rig.apply("name = 'default'\neffective = 2026-11-01\nfloor = 7").await.unwrap();
    assert_eq!(rig.close(november()).await.unwrap().invoices[0].total.to_string(), "7.00");
}

#[tokio::test]
async fn the_bucket_alone_shows_explains_exports_and_verifies_a_deleted_topics_month() {
    let mut rig = two_billed_hours().await;
    rig.delete("orders").await;
    let closed = rig.close(november()).await.unwrap();
    rig.running = None;

    let (url, settings) =
        (rig.bucket().parse().unwrap(), Settings::load(&Sources::default()).unwrap().0);
    let archive = Archive::open(&url, &settings, rig.clock.clone()).await.unwrap();
    let books = archive.books.clone();
    assert_eq!(books.bill(november(), Status::Preview).await.unwrap(), closed);
    let verified = books.verify(None).await.unwrap();
    assert_eq!((verified.closed_months, verified.findings), (vec![november()], vec![]));

    let filter = Filter { topic: Some("orders".into()), ..Filter::default() };
    let query = Query { from: Some(at("11-30T23:59:59")), window: Some(HOUR), filter, to: None };
    let [hour] = books.explain(query, None).await.unwrap().try_into().unwrap();
    assert_eq!((hour.oldest_bytes, hour.billable_byte_ms), (1000, 1000 * HOUR_MS));

    // A customer can check the digest on an invoice with nothing but an export.
    let filter = Filter { account: "acme".parse().ok(), ..Filter::default() };
    let query =
        Query { from: Some(november().start()), to: Some(november().end()), filter, window: None };
    let chunks: Vec<_> =
        books.export(query, ExportFormat::Jsonl).await.unwrap().1.try_collect().await.unwrap();
    let digest: String =
        Sha256::digest(chunks.concat()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(digest, closed.invoices[0].seal.as_ref().unwrap().sha256);
}

#[tokio::test]
async fn verify_finds_a_forged_row_and_a_stray_object() {
    let rig = two_billed_hours().await;
    rig.close(november()).await.unwrap();
    let (_, row, _) =
        rig.records().await.into_iter().find(|(_, row, _)| row.account.is_some()).unwrap();
    let forged = Row { partition: 1, ..row };
    let log = rig.log(USAGE);
    let mut appender = own_records::Appender::new(&log, rig.clock.wall());
    appender.push(&forged.key().to_string(), Some(&serde_json::to_vec(&forged).unwrap()), &[]);
    appender.commit().await.unwrap();
    std::fs::write(rig.home.path().join("bucket/stray"), "12345").unwrap();

    let verified = rig.books().verify(None).await.unwrap();
    assert_eq!(verified.listed_bytes - verified.booked_bytes, 5);
    let [late, stray] = verified.findings.try_into().unwrap();
    assert_eq!(
        late,
        "a row for orders-1 at 2026-11-30T22:00:00Z came after that period was complete"
    );
    assert!(stray.contains("booked outside the partitions"), "{stray}");
}

#[tokio::test]
async fn only_rows_in_the_bucket_are_complete_or_exported() {
    let rig = two_billed_hours().await;
    let exported = async || {
        let query = Query { from: Some(november().start()), ..Query::default() };
        let (through, chunks) = rig.books().export(query, ExportFormat::Jsonl).await.unwrap();
        (
            through,
            chunks.try_collect::<Vec<_>>().await.unwrap().concat().split(|&it| it == b'\n').count()
                - 1,
        )
    };
    assert_eq!(exported().await, (None, 0));
    rig.upload(USAGE).await;
    rig.pass(HOUR).await;
    assert_eq!(exported().await, (Some(at("12-01T01:00:00")), 6));
}

#[tokio::test]
async fn a_focus_export_has_no_months_from_before_the_ledger() {
    let rig = Rig::with_orders("11-30T22:00:00").await;
    rig.apply("name = 'old'\neffective = 2026-08-01\nfloor = 1").await.unwrap();
    let change = AccountChange {
        plan: Some(Some("old".into())),
        from: Some(at("08-01T00:00:00")),
        ..Default::default()
    };
    let idle = "idle".parse().unwrap();
    Office::change_account(rig.broker(), &Actor::broker(), &idle, &change).await.unwrap();
    rig.pass(3 * HOUR).await;
    rig.upload(USAGE).await;

    let filter = Filter { account: Some(idle), ..Filter::default() };
    let query = Query { from: Some(Moment::ZERO), filter, ..Query::default() };
    let (_, chunks) = rig.books().export(query, ExportFormat::Focus).await.unwrap();
    let csv = String::from_utf8(chunks.try_collect::<Vec<_>>().await.unwrap().concat()).unwrap();
    let ids: Vec<_> =
        csv.split(',').filter_map(|it| it.strip_suffix("-provisional-idle")).collect();
    assert_eq!(ids, ["2026-11", "2026-12"]);
}
