//! `tierlog user`, `acl` and `quota`, and that what they set is kept.

use super::*;

const FIRST_USER: Settings = &[
    ("sasl.jaas.config", ""),
    ("bootstrap.user.name", "admin"),
    ("bootstrap.user.password.file", "password"),
];

#[test]
fn the_manuals_tenant_survives_a_crash_and_a_restore() {
    let mut old = Broker::unstarted(&[SETTINGS, FIRST_USER].concat());
    old.args.push(format!("--bucket=file://{}", old.path("cold").display()));
    fs::write(old.path("password"), format!("\u{feff}{PASSWORD} \r\n")).unwrap();
    old.boot();
    ask(&old, "admin", "user set alice --password-file password");
    ask(
        &old,
        "admin",
        "acl allow alice --operation all --topic acme.* --group acme.* --transactional-id acme.*",
    );
    ask(&old, "admin", "acl deny User:alice --operation Delete --topic acme.orders");
    ask(&old, "admin", "quota set --user alice --produce 1KiB --partitions 10");
    ask(&old, "admin", "account set acme --prefix acme. --user alice --max-retained 1GiB");
    let listed = |broker: &Broker| {
        ["user", "acl", "quota"].map(|it| ask(broker, "admin", &format!("{it} list")))
    };
    let before = listed(&old);
    assert_eq!(before.each_ref().map(|it| it.as_array().unwrap().len()), [2, 4, 1]);
    create(&mut Client::connect_as(old.listener(1), &Login::user("alice")), "acme.orders");

    let check = |broker: &Broker| {
        assert_eq!(listed(broker), before);
        let mut alice = Client::connect_as(broker.listener(1), &Login::user("alice"));
        let partition = alice.find_topic("acme.orders").partition(0);
        assert_eq!(
            alice.another().delete_topic(&partition.topic.name),
            Err(TopicAuthorizationFailed)
        );
        let response =
            alice.call(&request::produce(&partition, Batch::of(&[&"x".repeat(9000)]).encode()));
        assert!(response.throttle_time_ms > 5000);
    };
    // The file is not needed once the user exists.
    fs::remove_file(old.path("password")).unwrap();
    old.crash();
    check(&old);
    ask(&old, "admin", "tier flush");
    old.kill();
    let mut new = Broker::unstarted(&[]);
    new.args.clone_from(&old.args);
    new.boot_with(|command| _ = command.arg("--restore"));
    check(&new);
}

#[test]
fn each_change_is_audited_under_its_author() {
    let (broker, _) = secured(&[]);
    fs::write(broker.path("password"), "secret").unwrap();
    let lines = [
        "user set bob --password-file password",
        "acl allow bob --operation read --topic *",
        "quota set --user * --client-id app --fetch 1MiB/s",
        "acl remove bob --yes",
        "user delete bob --yes",
    ];
    lines.iter().for_each(|line| _ = ask(&broker, "admin", line));
    let mut events = ask(&broker, "admin", "audit");
    events.as_array_mut().unwrap().retain(|it| it["data"]["who"]["principal"] == "User:admin");
    assert_eq!(
        column(&events, "/type"),
        json!(["user.created", "acl.created", "quota.changed", "acl.deleted", "user.deleted"])
    );
}

#[test]
fn a_list_of_acls_has_those_that_cover_a_name() {
    let (broker, _) = secured(&[]);
    ask(&broker, "admin", "acl allow bob --operation read,write --topic a* --topic b --cluster");
    assert_eq!(column(&ask(&broker, "admin", "acl list --topic ab"), "/name"), json!(["a", "a"]));
    ask(&broker, "admin", "acl remove bob --operation write --topic a* --topic b --yes");
    assert_eq!(
        column(&ask(&broker, "admin", "acl list bob"), "/operation"),
        json!(["Read", "Read", "Read", "Write"])
    );
}

#[test]
fn a_mistake_is_named() {
    let (broker, _) = secured(&[]);
    fs::write(broker.path("two"), "a\nb\n").unwrap();
    fs::write(broker.path("one"), "a\n").unwrap();
    ask(&broker, "admin", "account set acme --user alice");
    let cases = [
        ("user set a:b --password-file one", 2, "have a colon"),
        ("user set * --password-file one", 2, "means everyone"),
        ("user set bob --password-file two", 2, "exactly one line"),
        ("user set bob", 2, "A password has 1 to 1024 bytes"),
        ("user delete bob --yes", 1, "there is no user"),
        ("acl allow bob --operation reed --topic a", 2, "choose from All, Read"),
        ("acl allow bob --operation read", 2, "name a --topic"),
        ("acl allow bob --operation read --topic a --host laptop", 2, "not an IP address"),
        ("acl deny bob --operation read --topic a,b", 2, "once for each name"),
        ("acl remove bob --yes", 1, "there is no such ACL"),
        ("quota set --user bob --produce fast", 2, "a size such as 5MiB"),
        ("quota set --user bob --produce 0", 2, "above 0"),
        ("account set rival --user alice", 2, "belongs to the account \"acme\""),
        ("user list --url http://admin:secret@localhost", 2, "cannot hold a password"),
    ];
    for (line, code, reason) in cases {
        let exit = run(&broker, "admin", line);
        assert!(exit.code == Some(code) && exit.stderr.contains(reason), "{line}: {exit:?}");
    }
    assert!(run(&broker, "stranger", "user list").stderr.contains("is not valid"));

    let open = Broker::start(&[]);
    let exit = process::run(process::tierlog().args(["acl", "list", "--url", open.http_address()]));
    assert!(exit.stderr.contains("authorizer.class.name"), "{exit:?}");
}

#[test]
fn a_broker_that_nobody_could_log_in_to_says_so() {
    let mut broker = Broker::unstarted(&[
        ("listener.security.protocol.map", "PLAINTEXT:SASL_PLAINTEXT"),
        ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
    ]);
    broker.boot();
    assert!(broker.log().contains("nobody can log in"), "{}", broker.log());
    assert!(!secured(&[]).0.log().contains("nobody can log in"));
}
