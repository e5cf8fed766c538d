//! From topics to a preview, and the ways to look at it.

use super::*;

/// `acme` has 3 KiB by a prefix, `=1+1` has 5 KiB by its setting, and 7 KiB have no owner.
fn three_tenants() -> Broker {
    let broker = Broker::start(SHORT_PERIODS);
    apply(&broker, PLAN);
    print(&broker, "account set acme --prefix acme.*");
    let mut client = broker.connect();
    topic_of(&mut client, "acme.orders", &[], 3);
    topic_of(&mut client, "acme.lent", &[("billing.account", " =1+1 ")], 5);
    topic_of(&mut client, "stray", &[], 7);
    broker
}

#[test]
fn topics_belong_to_accounts_whose_usage_is_priced() {
    let broker = three_tenants();
    let usage = ask(&broker, "usage --by account");
    assert_eq!(column(&usage, "account"), ["=1+1", "acme", "unassigned"]);
    assert_eq!(column(&usage, "bytes_in"), [5120, 3072, 7168]);
    let owned = [json!(["acme.lent"]), json!(["acme.orders"]), json!(["stray"])];
    assert_eq!(column(&ask(&broker, "account list"), "topics"), owned.each_ref());

    print(&broker, "invoice credit acme 0.5 --reason Welcome~aboard");
    let bill = ask(&broker, "invoice preview");
    assert_eq!(column(&bill["invoices"], "total"), ["5.00", "2.50"]);
    assert_eq!(bill["unpriced"], json!(["unassigned"]));
    assert!(print(&broker, "invoice preview --account acme").contains("Credit: Welcome aboard"));

    std::fs::write(broker.path("dear.toml"), PLAN.replace("1048576", "2097152")).unwrap();
    let tried = ask(&broker, "invoice preview --plan dear.toml");
    assert_eq!(column(&tried["invoices"], "total"), ["10.00", "6.00", "14.00"]);
    let margins = ask(&broker, "invoice margin --account =1+1 --sheet azure-hot");
    assert_eq!(column(&margins, "revenue"), ["5.000000"]);
}

#[test]
fn a_name_stays_text_in_every_csv_and_page() {
    let broker = three_tenants();
    complete(&broker);
    let commands = [
        "usage --by account",
        "usage export",
        "usage explain acme.lent",
        "account list",
        "invoice preview",
        "invoice margin",
    ];
    let lines = commands.map(|command| format!("{command} --format csv"));
    for line in lines.iter().map(String::as_str).chain(["usage export --format focus"]) {
        let csv = print(&broker, line);
        assert!(csv.contains("'=1+1"), "{line}: {csv}");
        assert!(
            !csv.lines().flat_map(|row| row.split(',')).any(|it| it.starts_with('=')),
            "{line}: {csv}"
        );
    }
    print(&broker, "invoice credit =1+1 1 --reason <script>alert(1)</script>");
    let page = broker.get("/v1/invoices/this?format=html&account=%3D1%2B1");
    assert_eq!(page.content_type.as_deref(), Some("text/html; charset=utf-8"));
    assert!(page.body.contains("<dd>=1+1</dd>") && !page.body.contains("<script"), "{}", page.body);
}

#[test]
fn the_bucket_alone_answers_as_the_broker_did_and_is_left_untouched() {
    let mut broker = three_tenants();
    broker.connect().delete_topic(&TopicName(text("stray"))).unwrap();
    complete(&broker);
    let through = ask(&broker, "usage status")["complete_through"].as_str().unwrap().to_owned();
    let lines =
        ["usage export --format jsonl", "usage export --format cloudevents", "audit --type topic"];
    let lines = lines.map(|line| format!("{line} --to {through}"));
    let answers = lines.each_ref().map(|line| print(&broker, line));
    assert_eq!(ask(&broker, "usage verify")["findings"], json!([]));
    broker.kill();

    let objects = tierlog_tests::files::fingerprint(&broker.bucket());
    let offline = |line: &str| {
        let bucket = format!("--bucket=file://{}", broker.bucket().display());
        process::run(process::tierlog().args(line.split(' ')).arg(bucket))
    };
    assert_eq!(lines.each_ref().map(|line| offline(line).stdout), answers);
    assert!(offline("usage explain stray").stdout.contains("7168 bytes came in"));
    assert!(offline("invoice preview --account acme").stdout.contains("Total: 3.00 USD"));
    assert!(offline("invoice close last").stderr.contains("needs a running broker"));
    assert_eq!(tierlog_tests::files::fingerprint(&broker.bucket()), objects);

    let segment = objects.keys().find(|path| path.parent().unwrap().ends_with("segments")).unwrap();
    std::fs::remove_file(segment).unwrap();
    let exit = offline("usage verify");
    let key = segment.strip_prefix(broker.bucket()).unwrap().to_str().unwrap();
    assert!(exit.code == Some(1) && exit.stderr.contains(key), "{exit:?}");
}

#[test]
fn a_forecast_above_the_budget_raises_one_event_and_a_metric() {
    let broker = Broker::start(SHORT_PERIODS);
    apply(&broker, PLAN);
    let name = "say~\"hi\"\\";
    print(&broker, &format!("account set {name} --budget 2 --prefix orders"));
    let is_over = |value| {
        let line =
            format!("tierlog_account_over_budget{{account=\"say \\\"hi\\\"\\\\\"}} {value}\n");
        broker.get("/metrics").body.contains(&line)
    };
    wait_for("the metric", || is_over(0));
    topic_of(&mut broker.connect(), "orders", &[], 3);
    wait_for("the metric to rise", || is_over(1));
    complete(&broker);
    let events = ask(&broker, "audit --type budget.exceeded");
    assert_eq!(column(&events, "subject"), ["say \"hi\"\\"]);
}

#[test]
fn a_mistake_gets_one_line_that_names_it() {
    let broker = three_tenants();
    std::fs::write(broker.path("typo.toml"), PLAN.replace("price", "prize")).unwrap();
    let priced = &ask(&broker, "plan list")[0]["effective"];
    std::fs::write(broker.path("past.toml"), format!("effective = {priced}\nfloor = 1\n{PLAN}"))
        .unwrap();
    let cases = [
        ("plan apply absent.toml", 2, "cannot read absent.toml"),
        ("plan apply typo.toml", 2, "typo.toml: line 3: stream.throughput_bytes.in.prize"),
        ("plan apply past.toml", 2, "would reprice the past"),
        ("account set acme --plan gold", 2, "there is no plan \"gold\""),
        ("account set acme --budget 1,5", 2, "budget is \"1,5\""),
        ("account set acme --prefix a/b", 2, "no topic's name can begin with \"a/b\""),
        ("account set acme --remove-prefix zeta.", 2, "has no prefix \"zeta.\""),
        ("invoice credit acme -1 --reason x", 2, "without a sign"),
        ("invoice credit acme 1 --reason ~", 2, "the reason must have 1 to"),
        ("invoice margin --sheet s4", 2, "there is no price sheet \"s4\""),
        ("usage --by hour,day", 2, "--by is"),
        ("usage --from 2026-01-01 verify", 2, "go after it"),
        ("audit --limit 0", 2, "limit must be"),
        ("invoice close this", 1, "is not over until"),
        ("invoice show this", 1, "is not closed"),
        ("invoice preview --account nobody", 1, "\"nobody\" has no invoice"),
        ("usage explain absent", 1, "\"absent\" has no usage in the hour"),
        ("usage verify --bucket file:///", 1, "holds no Tierlog cluster"),
    ];
    for (line, code, cause) in cases {
        let exit = run(&broker, line);
        let is_clear = exit.stderr.lines().count() == 1 && exit.stderr.contains(cause);
        assert!(exit.code == Some(code) && is_clear, "{line}: {exit:?}");
    }
}
