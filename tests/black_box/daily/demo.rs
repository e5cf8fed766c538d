//! `tierlog demo`.

use std::path::PathBuf;

use tierlog_tests::broker::Signal;

use super::*;

#[test]
fn the_demo_shows_tiering_lag_and_a_bill_as_sample_data_and_leaves_nothing() {
    let mut demo =
        Process::spawn(&mut command("unused", "demo --listen 127.0.0.1:0 --http 127.0.0.1:0"));
    wait_for("the banner", || demo.stdout().ends_with("preview\n") || demo.has_ended());
    let banner = demo.stdout();
    let after = |word| banner.split(word).nth(1).expect(word).split_whitespace().next().unwrap();
    let (address, bucket) = (after("TIERLOG_URL=http://"), PathBuf::from(after("Bucket")));
    let get = |path| serde_json::from_str::<Value>(&http::get(address, path).body).unwrap();

    wait_for("an upload", || get("/v1/topics")[1]["remote_bytes"] != 0);
    let groups = || fields(&get("/v1/groups"), &["group", "trend", "idle_members"]);
    eventually(
        groups,
        json!([
            ["sample.billing", "keeping_up", 0],
            ["sample.reports", "stalled", 0],
            ["sample.shipping", "falling_behind", 1],
        ]),
    );
    wait_for("a bill", || get("/v1/invoices/this")["invoices"][1]["total"].as_str() > Some("0.00"));
    assert_eq!(get("/v1/cluster")["demo"], true);
    assert_eq!(
        get("/v1/topics/sample.clicks/records")["records"][0]["headers"][0]["key"],
        "sample"
    );

    demo.signal(Signal::INT);
    let exit = demo.wait();
    assert_eq!((exit.code, &*exit.stderr), (Some(0), ""));
    assert!(!bucket.parent().unwrap().exists());
}
