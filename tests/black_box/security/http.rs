//! Every route as an anonymous, a denied and an allowed caller, and what a tenant sees there.

use std::collections::BTreeSet;

use tierlog_tests::http::{Response, basic, send};

use super::*;

/// The manual's table is printed from the broker's own routes.
const MANUAL: &str = include_str!("../../../docs/security.md");

/// Who, beside a super user, gets past each route's guard.
const ROUTES: &[(&str, &[&str])] = &[
    ("GET /healthz", &["", "nobody", "tenant", "describer", "alterer", "tuner"]),
    ("GET /readyz", &["", "nobody", "tenant", "describer", "alterer", "tuner"]),
    ("GET /v1/openapi.json", &["", "nobody", "tenant", "describer", "alterer", "tuner"]),
    ("GET /v1/tier/status", USERS),
    ("GET /v1/topics", USERS),
    ("GET /v1/groups", USERS),
    ("GET /v1/queues", USERS),
    ("GET /v1/queues/describe", READERS),
    ("GET /v1/topics/{topic}", READERS),
    ("GET /v1/groups/describe", READERS),
    ("GET /v1/cluster", READERS),
    ("GET /v1/cost/what-if", READERS),
    ("GET /v1/usage", TENANTS),
    ("GET /v1/usage/status", TENANTS),
    ("GET /v1/usage/explain", TENANTS),
    ("GET /v1/usage/export", TENANTS),
    ("GET /v1/plans", TENANTS),
    ("GET /v1/accounts", TENANTS),
    ("GET /v1/invoices", TENANTS),
    ("GET /v1/invoices/{month}", TENANTS),
    ("GET /v1/audit", TENANTS),
    ("GET /metrics", READERS),
    ("POST /v1/usage/verify", READERS),
    ("POST /v1/invoices/{month}/try", READERS),
    ("GET /v1/invoices/{month}/margin", READERS),
    ("POST /v1/invoices/{month}/margin", READERS),
    ("GET /v1/cost/observed", READERS),
    ("GET /v1/clock", READERS),
    ("GET /v1/users", READERS),
    ("GET /v1/acls", READERS),
    ("POST /v1/plans", WRITERS),
    ("POST /v1/accounts", WRITERS),
    ("POST /v1/invoices/{month}/close", WRITERS),
    ("POST /v1/adjustments", WRITERS),
    ("POST /v1/cluster/brokers", WRITERS),
    ("POST /v1/cluster/rebalance", WRITERS),
    ("POST /v1/tier/flush", WRITERS),
    ("POST /v1/tier/verify", WRITERS),
    ("POST /v1/tier/sweep", WRITERS),
    ("POST /v1/clock/confirm", WRITERS),
    ("POST /v1/users", WRITERS),
    ("DELETE /v1/users", WRITERS),
    ("POST /v1/acls", WRITERS),
    ("DELETE /v1/acls", WRITERS),
    ("GET /v1/quotas", &["tuner"]),
    ("POST /v1/quotas", &["tuner"]),
];

/// The routes that act as Kafka's requests: a body, and the ACLs that each takes, on `t`, `g` or `q`.
/// Describe on the cluster does for none of them.
const ACTIONS: &[(&str, &str, Acls)] = &[
    ("POST /v1/topics", r#"{"topic": "t2"}"#, &[(May::Create, On::Topic)]),
    ("PATCH /v1/topics/{topic}", r#"{"partitions": 2}"#, &[(May::Alter, On::Topic)]),
    (
        "PATCH /v1/topics/{topic}",
        r#"{"settings": {"segment.ms": "1d"}}"#,
        &[(May::AlterConfigs, On::Topic)],
    ),
    (
        "POST /v1/topics/{topic}/records",
        r#"{"records": [{"value": "a"}]}"#,
        &[(May::Write, On::Topic)],
    ),
    ("GET /v1/topics/{topic}/records", "", &[(May::Read, On::Topic)]),
    (
        "POST /v1/groups/seek",
        r#"{"group": "g", "to": "end", "topics": ["t"]}"#,
        &[(May::Read, On::Group), (May::Read, On::Topic)],
    ),
    (
        "POST /v1/groups/settings",
        r#"{"group": "g", "settings": {"lag.max.ms": 1}}"#,
        &[(May::AlterConfigs, On::Group)],
    ),
    ("POST /v1/queues/redrive", r#"{"group": "q"}"#, &[(May::Read, On::Group)]),
    ("DELETE /v1/groups", "", &[(May::Delete, On::Group)]),
    ("DELETE /v1/topics/{topic}", "", &[(May::Delete, On::Topic)]),
];
type Acls = &'static [(May, On)];
const TAIL: &str = "GET /v1/topics/{topic}/tail";

const USERS: &[&str] = &["nobody", "tenant", "describer", "alterer", "tuner"];
const TENANTS: &[&str] = &["tenant", "describer", "alterer"];
const READERS: &[&str] = &["describer", "alterer"];
const WRITERS: &[&str] = &["alterer"];

fn call(broker: &Broker, user: &str, route: &str) -> Response {
    call_with(broker, user, route, "")
}

fn call_with(broker: &Broker, user: &str, route: &str, body: &str) -> Response {
    let login = Vec::from_iter((!user.is_empty()).then(|| basic(user, PASSWORD)));
    let names_group = route.ends_with("/describe") || route == "DELETE /v1/groups";
    let route = route.replace("{month}", "this").replace("{topic}", "t");
    send(broker.http_address(), &(route + if names_group { "?group=g" } else { "" }), &login, body)
}

#[test]
fn every_action_takes_the_acls_that_kafkas_request_does() {
    let (broker, mut admin) = secured(&[]);
    let partition = create(&mut admin, "t");
    Group::named(text("q"), &admin).share_from(&partition, 0);
    for (number, &(route, body, needs)) in ACTIONS.iter().enumerate() {
        let user = &format!("user{number}");
        admin.add_user(user);
        admin.grant(user, May::Describe, On::Cluster, "");
        assert_eq!(call_with(&broker, "", route, body).status, 401, "{route}");
        for &(may, on) in needs {
            assert_eq!(
                call_with(&broker, user, route, body).status,
                403,
                "{route} without {may:?}"
            );
            let group = if route.contains("queues") { "q" } else { "g" };
            admin.grant(user, may, on, if on == On::Group { group } else { "t" });
        }
        let Response { status, body, .. } = call_with(&broker, user, route, body);
        assert_eq!(status, 200, "{route}: {body}");
    }
}

#[test]
fn a_tail_takes_read_and_ends_when_that_is_taken_away() {
    let (broker, mut admin) = secured(&[]);
    let partition = create(&mut admin, "t");
    admin.add_user("alice");
    admin.grant("alice", May::Describe, On::Topic, "t");
    assert_eq!(["", "alice"].map(|user| call(&broker, user, TAIL).status), [401, 403]);

    admin.grant("alice", May::Read, On::Topic, "t");
    admin.append(&partition, Batch::of(&["public"]));
    let tailed = std::thread::scope(|scope| {
        let tail = scope.spawn(|| call(&broker, "alice", &format!("{TAIL}?from=0")).body);
        wait_for("a read", || {
            !call(&broker, "admin", "GET /metrics").body.contains("fetched_bytes_total 0")
        });
        admin.call(&request::delete_acls(&request::describe_acls("alice")));
        admin.append(&partition, Batch::of(&["secret"]));
        tail.join().unwrap()
    });
    assert!(
        tailed.contains("public") && tailed.contains("you need Read") && !tailed.contains("secret"),
        "{tailed}"
    );
}

#[test]
fn every_route_admits_whom_its_row_says() {
    let (_, table) = MANUAL.split_once("| Route | The caller needs |").unwrap();
    let served = BTreeSet::from_iter(table.lines().filter_map(|line| line.split('`').nth(1)));
    let rows = ROUTES.iter().map(|it| it.0).chain(ACTIONS.iter().map(|it| it.0)).chain([TAIL]);
    assert_eq!(served, rows.collect(), "each route needs a row");

    let (broker, mut admin) = secured(&[]);
    let users = ["nobody", "tenant", "describer", "alterer", "tuner"];
    users.iter().for_each(|user| admin.add_user(user));
    for (user, may) in
        [("describer", May::Describe), ("alterer", May::Alter), ("tuner", May::AlterConfigs)]
    {
        admin.grant(user, may, On::Cluster, "");
    }
    ask(&broker, "admin", "account set acme --user tenant");
    for (route, admitted) in ROUTES {
        for user in users.into_iter().chain(["", "admin"]) {
            let Response { status, body, .. } = call(&broker, user, route);
            match user {
                _ if user == "admin" || admitted.contains(&user) => {
                    assert!(
                        [200, 400, 404, 409].contains(&status),
                        "{route} by {user}: {status} {body}"
                    );
                    assert!(!body.contains("nothing is at"), "{route}");
                }
                "" => assert_eq!(status, 401, "{route}"),
                _ => assert_eq!(status, 403, "{route} by {user}"),
            }
        }
    }
    let wrong = send(broker.http_address(), "GET /v1/clock", &[basic("admin", "guess")], "");
    assert_eq!(wrong.status, 401);
}

#[test]
fn a_tenant_sees_its_own_books_and_nothing_of_anothers() {
    let (broker, mut admin) = secured(&[("meter.period.ms", "200")]);
    for (user, account) in [("alice", "acme"), ("bob", "rival")] {
        let plan = format!(
            "name = '{account}-plan'\ncurrency = 'USD'\nstream.throughput_bytes.in.price = 1"
        );
        fs::write(broker.path("plan.toml"), plan).unwrap();
        ask(&broker, "admin", "plan apply plan.toml");
        ask(
            &broker,
            "admin",
            &format!(
                "account set {account} --plan {account}-plan --prefix {account}. --user {user}"
            ),
        );
        wait_until(now_ms() + 200);
        let mut client = tenant(&mut admin, user, account);
        let partition = create(&mut client, &format!("{account}.orders"));
        client.append(&partition, Batch::of(&["a"]));
        let mut group = Group::named(GroupId(text(&format!("{account}.readers"))), &client);
        group.commit(&partition, &Committed::at(0)).unwrap();
    }
    wait_until(now_ms() + 200);
    ask(&broker, "admin", "tier flush");
    ask(&broker, "admin", "audit");

    let paths = [
        "usage?by=topic,account&internal=true",
        "usage/export?internal=true",
        "usage/export?format=focus",
        "plans",
        "accounts",
        "invoices/this",
        "invoices/this?format=html",
        "audit",
        "tier/status",
        "topics?internal=true",
        "groups",
    ];
    for path in paths {
        let [all, own] =
            ["admin", "alice"].map(|user| call(&broker, user, &format!("GET /v1/{path}")).body);
        let [all, own] = [all, own].map(|body| body.replace("arrival", ""));
        assert!(all.contains("rival"), "{path}: {all}");
        assert!(
            own.contains("acme") && !own.contains("rival") && !own.contains("__usage"),
            "{path}: {own}"
        );
    }
    let status = |path| call(&broker, "alice", &format!("GET /v1/{path}")).status;
    let prying =
        ["usage?account=rival", "invoices/this?account=rival", "tier/status?topic=rival.orders"];
    assert_eq!(prying.map(status), [403; 3]);
    assert_eq!(
        ["usage/explain?topic=acme.orders", "usage/explain?topic=rival.orders"].map(status),
        [200, 404]
    );
}

#[test]
fn a_page_of_another_site_cannot_use_the_api() {
    let broker = Broker::start(&[("http.allowed.hosts", "Books.example.com")]);
    let cases: &[(&[&str], u16)] = &[
        (&["Host: localhost:9644"], 200),
        (&["Host: [::1]:9644"], 200),
        (&["Host: tierlog"], 200),
        (&["Host: books.example.com", "Origin: https://books.example.com"], 200),
        (&["Host: rebound.example.com:9644"], 403),
        (&["Host: rebound.example.com", "Origin: http://rebound.example.com"], 403),
        (&["Origin: https://elsewhere.example.com"], 403),
        (&["Origin: null"], 403),
        (&["Sec-Fetch-Site: cross-site"], 403),
    ];
    for &(headers, status) in cases {
        let headers = Vec::from_iter(headers.iter().map(ToString::to_string));
        assert_eq!(
            send(broker.http_address(), "POST /v1/clock/confirm", &headers, "").status,
            status,
            "{headers:?}"
        );
    }
}
