//! Allowances, tiers, floors, rounding, forecasts and margins.

use super::*;
use crate::row::Kind;
use crate::text::DAY;

const TIERED: &str = "month = 'calendar'
    [stream.retained_gb_hours]
    free = 10
    tiers = [{ up_to = 100, price = 0.10 }, { price = 0.05 }]";

fn default_plan(rest: &str) -> Terms {
    let mut terms = Terms::default();
    terms.put_plan("11-01T00:00", rest, None).unwrap();
    terms
}

/// The manual works through this month.
#[test]
fn the_example_plan_gives_the_worked_bill() {
    let terms = Terms::only(Plan::parse(crate::plan::EXAMPLE.as_bytes()).unwrap().0);
    let partition = |_| {
        // The window needs October's last day.
        let mut rows = hourly("acme", "orders", 0..744, |row| {
            row.period_start = row.period_start - DAY;
            (row.bytes_in, row.partition_ms) = (GIB as u64, 3_600_000);
            row.fresh_byte_ms = GIB * 1_800_000;
            holding(168)(row);
        });
        let read =
            |row: &Row| Row { kind: Kind::Replica, bytes_out: 2 * GIB as u64, ..row.clone() };
        rows.extend(rows.iter().map(read).collect::<Vec<_>>());
        rows
    };
    assert_eq!(
        lines(&bill(&terms, &(0..12).flat_map(partition).collect::<Vec<_>>(), &[])),
        [
            "Retention beyond 24h, free allowance: 10.000000 GiB-month x 0 = 0.00",
            "Retention beyond 24h, 10 to 1000 GiB-months: 990.000000 GiB-month x 0.08 = 79.20",
            "Retention beyond 24h, over 1000 GiB-months: 704.328767 GiB-month x 0.05 = 35.22",
            "Bytes in: 8640.000000 GiB x 0.02 = 172.80",
            "Bytes out: 17280.000000 GiB x 0.01 = 172.80",
            "Partitions, free allowance: 7300.000000 partition-hour x 0 = 0.00",
            "Partitions, over 7300 partition-hours: 1340.000000 partition-hour x 0.0015 = 2.01",
            "462.03 USD",
        ]
    );
}

#[test]
fn new_prices_go_on_from_where_the_old_stopped() {
    let (mut terms, rows) = (default_plan(TIERED), hourly("acme", "orders", 0..720, holding(160)));
    let first_half = lines(&bill(&terms, &rows[..360], &[]));
    terms.put_plan("11-15T23:30", &TIERED.replace("0.10", "0.20"), None).unwrap();
    let whole = lines(&bill(&terms, &rows, &[]));
    assert_eq!(whole[..2], first_half[..2]);
    assert_eq!(
        whole[1..],
        [
            "Retention, 10 to 100 GiB-months: 70.000000 GiB-month x 0.1 = 7.00",
            "Retention, 10 to 100 GiB-months: 20.000000 GiB-month x 0.2 = 4.00",
            "Retention, over 100 GiB-months: 60.000000 GiB-month x 0.05 = 3.00",
            "14.00 USD",
        ]
    );
}

#[test]
fn a_floor_counts_for_its_share_of_the_month_even_without_usage() {
    let mut terms = Terms::default();
    terms.put_plan("11-01T00:00", "name = 'small'\nfloor = 30", None).unwrap();
    let change = AccountChange {
        plan: Some(Some("small".into())),
        from: Some(at("11-21T00:00")),
        ..Default::default()
    };
    terms.put_account("11-02T00:00", "acme", change).unwrap();
    assert_eq!(
        lines(&bill(&terms, &[], &[])),
        ["Up to the monthly minimum of 10.00:  = 10.00", "10.00 USD"]
    );
    assert_eq!(
        bill(&terms, &hourly("acme", "orders", 0..720, holding(1)), &[]).unpriced,
        [account("acme")]
    );
}

#[test]
fn an_amount_is_rounded_half_up_once_and_to_the_currencys_coin() {
    // A third of a GiB-month, which no decimal holds.
    let rows = hourly("acme", "orders", 0..240, holding(1));
    for (currency, price, total) in [
        ("USD", "0.015", "0.01"),
        ("USD", "0.014999", "0.00"),
        ("JPY", "4.5", "2"),
        ("KWD", "1", "0.333"),
    ] {
        let terms = default_plan(&format!(
            "currency = '{currency}'\nmonth = 720\nstream.retained_gb_hours.price = {price}"
        ));
        assert_eq!(
            bill(&terms, &rows, &[]).invoices[0].total.to_string(),
            total,
            "{price} {currency}"
        );
    }
}

#[test]
fn a_compacted_topic_has_no_window_unless_the_plan_gives_it_one() {
    let rows = hourly("acme", "state", 0..1, |row| {
        holding(1)(row);
        (row.compacted, row.bytes_in, row.fresh_byte_ms) = (true, GIB as u64, row.retained_byte_ms);
    });
    for (key, billable) in [("window", rows[0].retained_byte_ms), ("compacted_window", 0)] {
        let terms =
            default_plan(&format!("stream.retained_gb_hours = {{ {key} = '1h', price = 1 }}"));
        assert_eq!(
            bill(&terms, &rows, &[]).invoices[0].topics[0].billable_byte_ms,
            billable,
            "{key}"
        );
    }
}

#[test]
fn capacity_brokers_and_queue_requests_have_prices_too() {
    let terms = default_plan(
        "stream.capacity_unit_seconds = { per = 'hour', price = 0.03 }
        broker.node_seconds = { per = 'second', price = 0.0001 }
        queue.requests = { per = 1_000_000, free = 1, price = 0.40 }",
    );
    let mut rows = hourly("acme", "jobs", 0..720, |it| {
        (it.kind, it.queue_requests) = (Kind::Replica, 125_000)
    });
    for hour in 0..720 {
        let blank = Row::blank(NodeId(1), november().start() + HOUR * hour, HOUR);
        let (kind, account) = (Kind::Account, Some(account("acme")));
        rows.push(Row { kind, account, capacity_unit_ms: 7_200_000, ..blank.clone() });
        rows.push(Row { kind: Kind::Broker, node_ms: 3_600_000, ..blank });
    }
    let bill = bill(&terms, &rows, &[]);
    assert_eq!(bill.invoices[0].topics.iter().map(|it| it.queue_requests).max(), Some(90_000_000));
    assert_eq!(
        lines(&bill),
        [
            "Produce capacity: 1440.000000 unit-hour x 0.03 = 43.20",
            "Brokers: 2592000.000000 node-second x 0.0001 = 259.20",
            "Queue requests, free allowance: 1.000000 million requests x 0 = 0.00",
            "Queue requests, over 1 million requests: 89.000000 million requests x 0.4 = 35.60",
            "338.00 USD",
        ]
    );
}

#[test]
fn a_forecast_repeats_the_last_day_at_the_prices_to_come() {
    let mut terms = default_plan("month = 'calendar'\nstream.retained_gb_hours.price = 1");
    terms
        .put_plan(
            "11-02T00:00",
            "month = 'calendar'\nstream.retained_gb_hours.price = 2",
            Some("11-21T00:00"),
        )
        .unwrap();
    let rows =
        [hourly("acme", "old", 0..216, holding(10)), hourly("acme", "new", 216..240, holding(30))]
            .concat();
    let statement = fill(Statement::new(november(), at("11-11T00:00"), terms.into()), &rows);
    let invoice = &statement.bill(Status::Preview, &[]).invoices[0];
    assert_eq!(
        [invoice.total, invoice.forecast.unwrap()].map(|it| it.to_string()),
        ["4.00", "34.00"]
    );
}

#[test]
fn revenue_is_shared_among_topics_and_cost_comes_from_the_stored_book() {
    let terms =
        default_plan("floor = 50\nmonth = 'calendar'\nstream.retained_gb_hours.price = 0.1");
    let stored = hourly("acme", "big", 0..1, |row| {
        (row.kind, row.cold_bytes_out) = (Kind::Replica, 5 * GIB as u64);
        (row.remote_byte_ms, row.local_byte_ms) =
            (300 * 730 * GIB * 3_600_000, 10 * 730 * GIB * 3_600_000);
        (row.requests.put, row.requests.get) = (2000, 10_000);
    });
    let rows = [
        hourly("acme", "big", 0..720, holding(300)),
        hourly("acme", "small", 0..720, holding(100)),
        stored,
    ]
    .concat();
    let statement = fill(Statement::sealed(november(), terms.into()), &rows);
    let sheet = Sheet::parse(Sheet::built_in("s3-standard-ia").unwrap().as_bytes()).unwrap();
    let margins = margins(&statement, &statement.bill(Status::Closed, &[]), &sheet).unwrap();
    let figures = |it: &Margin| {
        let amounts = [it.revenue, it.bucket_cost, it.disk_cost, it.request_cost, it.margin];
        format!("{} {:?}", it.topic, amounts.map(|amount| amount.normalize()))
    };
    assert_eq!(
        margins[1..].iter().map(figures).collect::<Vec<_>>(),
        [
            "(no topic) [10, 0, 0, 0, 10]",
            "big [30, 3.75, 0.8, 0.08, 25.37]",
            "small [10, 0, 0, 0, 10]"
        ]
    );
}

#[test]
fn a_forecast_in_a_months_first_minute_rests_on_the_day_before() {
    let terms = default_plan("floor = 1\nstream.throughput_bytes.in.price = 1");
    let a_gib_an_hour = |row: &mut Row| {
        (row.period_start, row.bytes_in) = (row.period_start - DAY, GIB as u64);
    };
    let rows =
        [hourly("acme", "orders", 0..25, a_gib_an_hour), hourly("left", "x", 0..24, a_gib_an_hour)];
    let statement = Statement::new(november(), at("11-01T00:01"), terms.into());
    let bill = fill(statement, &rows.concat()).bill(Status::Preview, &[]);
    let [invoice] = bill.invoices.try_into().unwrap();
    // The periods that began within the last day had 24 GiB in 23 hours and a minute.
    assert_eq!(
        [invoice.total, invoice.forecast.unwrap()].map(|it| it.to_string()),
        ["1.00", "751.74"]
    );
}

#[test]
fn an_account_has_no_invoice_for_a_month_before_it_was_made() {
    let mut terms = default_plan("floor = 30");
    terms.put_account("11-30T23:59", "early", AccountChange::default()).unwrap();
    terms.put_account("12-01T00:00", "late", AccountChange::default()).unwrap();
    let [invoice] = bill(&terms, &[], &[]).invoices.try_into().unwrap();
    assert_eq!(invoice.account, account("early"));
}
