//! SASL: both handshakes, passwords, and logins that run out.

use super::*;

fn with_alice(more: Settings) -> (Broker, Client) {
    let (broker, mut admin) = secured(more);
    admin.add_user("alice");
    admin.call(&request::set_password("alice", Scram::Sha512, PASSWORD));
    (broker, admin)
}

fn ways(user: &str, password: &str) -> [Login; 3] {
    let scram = |scram| Login::Scram(scram, user.into(), password.into());
    [Login::Plain(user.into(), password.into()), scram(Scram::Sha256), scram(Scram::Sha512)]
}

#[test]
fn each_mechanism_takes_the_password_and_a_refusal_is_sent_before_the_hang_up() {
    let (broker, _) = with_alice(&[]);
    for login in ways("alice", PASSWORD) {
        let mut client = Client::connect(broker.listener(1));
        assert_eq!(client.log_in(&login), Ok(0), "a login that never runs out says 0");
        assert!(is_served(&mut client));
    }
    for login in [ways("alice", "wrong-guess"), ways("nobody", PASSWORD)].concat() {
        let mut client = Client::connect(broker.listener(1));
        assert_eq!(client.log_in(&login), Err(SaslAuthenticationFailed), "{login:?}");
        assert_eq!(client.connection().read_frame(), Err(Closed));
    }
    let refused = ask(&broker, "admin", "audit --type login");
    assert_eq!(column(&refused, "/data/user"), json!([["alice"; 3], ["nobody"; 3]].concat()));
    let told = format!("{refused}{}", broker.log());
    assert!(!told.contains("wrong-guess") && !told.contains(PASSWORD), "{told}");
}

#[test]
fn after_a_handshake_of_version_0_the_messages_travel_bare() {
    let (broker, _) = with_alice(&[]);
    for (login, is_right) in [(PASSWORD, true), ("wrong", false)]
        .into_iter()
        .flat_map(|(it, is_right)| ways("alice", it).map(|it| (it, is_right)))
    {
        let mut client = Client::connect(broker.listener(1));
        assert_eq!(client.call_at(0, &request::handshake(login.mechanism())).error_code, 0);
        let outcome = login.converse(|message| {
            client.connection().write_frame(message.as_bytes()).unwrap();
            let reply = client.connection().read_frame().or(Err(NetworkException))?;
            Ok(String::from_utf8(reply.into()).unwrap())
        });
        assert_eq!(outcome.is_ok() && is_served(&mut client), is_right, "{login:?}");
    }
}

#[test]
fn a_request_out_of_turn_gets_its_own_error() {
    let (broker, mut admin) = secured(&[]);
    let mut client = Client::connect(broker.listener(1));
    let refused = client.call(&request::handshake("GSSAPI"));
    assert_eq!(outcome(refused.error_code), Err(UnsupportedSaslMechanism));
    assert_eq!(
        refused.mechanisms,
        ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].map(text::<StrBytes>)
    );
    assert_eq!(client.connection().read_frame(), Err(Closed));

    let mut client = Client::connect(broker.listener(1));
    let pending = client.send(&request::authenticate("\0admin\0x"));
    assert_eq!(client.try_receive(pending), Err(Closed));

    let mut client = Client::connect(broker.listener(1));
    client.call(&request::handshake("PLAIN"));
    assert!(!is_served(&mut client));

    assert_eq!(admin.log_in(&Login::admin()), Err(IllegalSaslState));
    assert!(is_served(&mut admin));
}

#[test]
fn scram_needs_its_own_nonce_at_the_end_and_tolerates_extensions() {
    let (broker, _) = with_alice(&[]);
    type Echo = fn(&str) -> String;
    let cases: [(Echo, _); 4] = [
        (|nonce| format!("ours{nonce}"), Ok(())),
        (|nonce| format!("{nonce},colour=red"), Ok(())),
        (|nonce| format!("{nonce}x"), Err(SaslAuthenticationFailed)),
        (|_| "ours".into(), Err(SaslAuthenticationFailed)),
    ];
    for (echo, expected) in cases {
        let mut client = Client::connect(broker.listener(1));
        client.call(&request::handshake("SCRAM-SHA-256"));
        let exchange = |message: &str| {
            let response = client.call(&request::authenticate(message));
            outcome(response.error_code)
                .map(|()| String::from_utf8(response.auth_bytes.into()).unwrap())
        };
        assert_eq!(
            Scram::Sha256.converse("alice", PASSWORD, echo, exchange),
            expected,
            "{}",
            echo("N")
        );
    }
}

#[test]
fn a_login_that_runs_out_can_be_repeated_but_only_by_the_same_user() {
    let (broker, _) = with_alice(&[(
        "listener.name.sasl_plaintext.scram-sha-256.connections.max.reauth.ms",
        "300",
    )]);
    Client::connect_as(broker.listener(1), &Login::admin()).add_user("bob");
    let [mut renewing, mut lapsing, mut changing] =
        [(); 3].map(|()| Client::connect_as(broker.listener(1), &Login::user("alice")));
    wait_until(now_ms() + 350);
    assert_eq!(renewing.log_in(&Login::user("alice")), Ok(300));
    assert!(!is_served(&mut lapsing));
    assert_eq!(changing.log_in(&Login::user("bob")), Err(SaslAuthenticationFailed));
}

#[test]
fn before_a_login_a_request_must_be_small_and_soon() {
    let (broker, _) = secured(&[("connections.max.stall.ms", "1s")]);
    let mut greedy = Client::connect(broker.listener(1));
    greedy.connection().write(&(65_537_u32).to_be_bytes()).unwrap();
    assert_eq!(greedy.connection().read_frame(), Err(Closed));
    wait_for("the reason", || broker.log().contains("sasl.server.max.receive.size"));

    let mut silent = Client::connect(broker.listener(1));
    assert_eq!(silent.connection().read_frame(), Err(Closed));
}

#[test]
fn no_secret_is_described_or_stored() {
    let (mut broker, mut admin) = secured(&[]);
    fs::write(broker.path("password"), "tell-nobody").unwrap();
    ask(&broker, "admin", "user set bob --password-file password");
    let mut request = request::describe_configs(&[&text("1")]).with_include_synonyms(true);
    request.resources[0].resource_type = request::BROKER_RESOURCE;
    let described = only(admin.call(&request).results).configs;
    assert!(described.iter().any(|it| it.name == *"sasl.jaas.config" && it.is_sensitive));
    assert!(!format!("{described:?}").contains(PASSWORD));

    ask(&broker, "admin", "tier flush");
    broker.stop();
    for file in tierlog_tests::files::below(&broker.data_dir()) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("tell-nobody") && !text.contains(PASSWORD), "{file:?}");
    }
}
