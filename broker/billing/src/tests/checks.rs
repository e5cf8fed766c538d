//! What makes the books hold: digests, continuity, and text that stays text.

use super::*;
use crate::invoice::focus;
use crate::row::Kind;

fn priced() -> Terms {
    Terms::only(plan("issuer = '<b>Us</b>'\nstream.retained_gb_hours.price = 1"))
}

#[test]
fn an_edit_to_a_row_or_a_price_shows_in_a_closed_month() {
    let mut rows =
        [hourly("acme", "a", 0..720, holding(1)), hourly("zeta", "z", 0..720, holding(1))].concat();
    let closed = bill(&priced(), &rows, &[]);
    let differences = |terms: &Terms, rows: &[Row]| closed.differences(&bill(terms, rows, &[]));
    assert_eq!(differences(&priced(), &rows), [""; 0]);
    assert_eq!(
        differences(&Terms::only(plan("stream.retained_gb_hours.price = 2")), &rows).len(),
        2
    );

    // Too small to change any amount.
    rows[7].retained_byte_ms += 1;
    assert_eq!(
        differences(&priced(), &rows),
        [
            "2026-11 was closed on 1440 rows, and its 1440 rows now have another digest",
            "the invoice of acme for 2026-11 does not hold: its rows or lines have changed, and its total of 0.99 is now 0.99",
        ]
    );
}

#[test]
fn gaps_and_late_rows_are_found() {
    let (orders, smuggled) =
        (hourly("acme", "orders", 0..6, holding(1)), hourly("acme", "extra", 2..3, holding(1)));
    let mark = |hour| Row {
        kind: Kind::Broker,
        ..Row::blank(NodeId(1), november().start() + HOUR * hour, HOUR)
    };
    let ledger = [
        mark(0),
        orders[1].clone(),
        mark(1),
        mark(2),
        smuggled[0].clone(),
        orders[3].clone(),
        mark(4),
    ];

    let mut continuity = Continuity::default();
    continuity.expect(orders[0].partition_id().unwrap(), "orders".into(), november().start());
    let mut found: Vec<_> = ledger.iter().filter_map(|row| continuity.follow(row)).collect();
    found.extend(continuity.finish());
    assert_eq!(
        found.iter().map(|finding| finding.replace("2026-11-01T", "")).collect::<Vec<_>>(),
        [
            "the ledger has no rows for orders-0 from 00:00:00Z to 01:00:00Z",
            "a row for extra-0 at 02:00:00Z came after that period was complete",
            "the ledger has no rows for orders-0 from 02:00:00Z to 03:00:00Z",
            "the ledger has no rows for broker 1 from 03:00:00Z to 04:00:00Z",
            "the ledger has no rows for orders-0 from 04:00:00Z to 05:00:00Z",
        ]
    );
}

#[test]
fn names_stay_text_in_csv_and_html() {
    let name = "=1+1,\"<script>";
    let (units, month) =
        (priced().last_plan(&account(name), november()).unwrap().units, november());
    let credit = Adjustment {
        id: "1".into(),
        made: Moment::ZERO,
        account: account(name),
        month,
        corrects: None,
        amount: Adjustment::parse_amount("-5", units.currency).unwrap(),
        currency: units.currency,
        issuer: String::new(),
        reason: "<img src=x>".into(),
    };
    let bill = bill(&priced(), &hourly(name, "-A1", 0..720, holding(1)), &[credit]);

    let html = bill.html();
    assert!(
        html.contains("<dd>=1+1,&quot;&lt;script&gt;</dd>") && html.contains("&lt;img src=x&gt;"),
        "{html}"
    );
    assert!(!["<script", "<img", "<b>"].iter().any(|tag| html.contains(tag)), "{html}");

    let csv = String::from_utf8(focus::rows(&bill)).unwrap();
    assert!(csv.contains("\n-5.00,\"'=1+1,\"\"<script>\","), "{csv}");
    let entry = Entry::new(hourly(name, "-A1", 0..1, holding(1)).remove(0), None);
    assert!(
        String::from_utf8(csv::rows(Event::CSV, [&entry]))
            .unwrap()
            .contains(",\"'=1+1,\"\"<script>\",'-A1,")
    );
}
