//! `tierlog usage` and `GET /v1/usage`: formats, ranges and mistakes.

use tierlog_tests::process::{self, Exit};

use super::*;

fn tierlog_usage(broker: &Broker, args: &[&str]) -> Exit {
    let url = format!("http://{}", broker.http_address());
    process::run(process::tierlog().args(["usage", "--url", &url]).args(args))
}

#[test]
fn the_command_prints_the_apis_rows_in_each_format() {
    let broker = Broker::start(SHORT_PERIODS);
    let (Partition { topic, .. }, _) = known_size(&mut broker.connect());
    let from = next_boundary();
    let query = range(from, from + PERIOD_MS);
    wait_until(from + PERIOD_MS);
    eventually(|| usage(&broker, &topic, &query)["provisional"].clone(), false);
    let row = usage(&broker, &topic, &query);
    let print = |format| {
        let (from, to) = (rfc3339(from), rfc3339(from + PERIOD_MS));
        let args = ["--from", &from, "--to", &to, "--by", "topic", "--format", format];
        let exit = tierlog_usage(&broker, &args);
        assert_eq!((exit.code, &*exit.stderr), (Some(0), ""));
        exit.stdout
    };

    assert_eq!(row_of(&topic, &print("json")), row);

    let table = print("table");
    assert!(table.contains("GiB") && table.contains(topic.name.as_str()), "{table}");

    let csv = print("csv");
    let line = csv.lines().find(|line| line.contains(topic.name.as_str())).unwrap();
    let mut cells = csv.lines().next().unwrap().split(',').zip(line.split(','));
    let retained = cells.find_map(|(column, cell)| (column == "retained_byte_ms").then_some(cell));
    assert_eq!(retained, row["retained_byte_ms"].as_str());
}

#[test]
fn by_default_a_row_covers_this_month_so_far_and_has_every_field() {
    let broker = Broker::start(&[]);
    let (Partition { topic, .. }, _) = known_size(&mut broker.connect());
    let url = format!("http://{}", broker.http_address());
    let exit =
        process::run(process::tierlog().args(["usage", "--format=json"]).env("TIERLOG_URL", url));

    let row = row_of(&topic, &exit.stdout);
    assert_eq!(row["from"], format!("{:.7}-01T00:00:00.000Z", rfc3339(now_ms())));
    assert_eq!(row["provisional"], true);
    for field in ["retained_byte_ms", "billable_byte_ms", "local_byte_ms", "remote_byte_ms"] {
        assert!(0 <= byte_ms(&row, field));
    }
    let requests = ["put", "get", "list", "delete"].map(|kind| &row["requests"][kind]);
    let mut counts = requests.into_iter().chain([&row["bytes_in"], &row["bytes_out"]]);
    assert!(counts.all(Value::is_u64), "{row}");
}

#[test]
fn a_range_widens_to_whole_periods() {
    let broker = Broker::start(SHORT_PERIODS);
    let (Partition { topic, .. }, size) = known_size(&mut broker.connect());
    let from = next_boundary();
    let to = from + 2 * PERIOD_MS;
    wait_until(to);

    let row = usage(&broker, &topic, &range(from + 1, to - 1));
    assert_eq!([&row["from"], &row["to"]], [&*rfc3339(from), &*rfc3339(to)]);
    assert_eq!(byte_ms(&row, "retained_byte_ms"), size * (to - from));
}

#[test]
fn the_api_explains_a_bad_query() {
    let broker = Broker::start(&[]);
    let backwards = range(now_ms(), now_ms() - 3 * HOUR_MS);
    for query in ["from=yesterday", "to=2026-13-01T00:00:00Z", "by=colour", "window=x", &backwards]
    {
        let response = broker.get(&format!("/v1/usage?{query}"));
        assert!(response.status == 400 && !response.body.is_empty(), "{query}: {response:?}");
    }
}

#[test]
fn the_command_exits_2_on_a_bad_argument() {
    let broker = Broker::start(&[]);
    for argument in ["--from=yesterday", "--by=colour", "--window=x", "--format=xml", "--frm"] {
        let exit = tierlog_usage(&broker, &[argument]);
        assert_eq!((exit.code, &*exit.stdout), (Some(2), ""), "{argument}");
        assert!(exit.stderr.starts_with("error: "), "{exit:?}");
    }
}

#[test]
fn the_command_exits_1_when_the_address_is_not_the_api() {
    let broker = Broker::start(&[]);
    let url = format!("http://{}", broker.address());
    let exit = process::run(process::tierlog().args(["usage", "--url", &url]));
    assert_eq!((exit.code, exit.stderr.lines().count()), (Some(1), 1), "{exit:?}");
    assert!(exit.stderr.starts_with("error: ") && exit.stderr.contains(&url), "{exit:?}");
}
