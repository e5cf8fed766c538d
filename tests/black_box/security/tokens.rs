//! OAUTHBEARER, against a key set in a file.

use tierlog_tests::security::Issuer;

use super::*;

fn trusting(issuer: &Issuer) -> Broker {
    let mut broker = Broker::unstarted(&[
        ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
        ("sasl.enabled.mechanisms", "OAUTHBEARER"),
        ("sasl.oauthbearer.expected.issuer", Issuer::NAME),
        ("sasl.oauthbearer.expected.audience", "another,the-broker"),
        ("connection.failed.authentication.delay.ms", "0"),
    ]);
    fs::write(broker.path("keys.json"), issuer.key_set()).unwrap();
    broker.args.push(format!(
        "--set=sasl.oauthbearer.jwks.endpoint.url=file://{}",
        broker.path("keys.json").display()
    ));
    broker.boot();
    broker
}

fn offer(broker: &Broker, token: String) -> Answer<i64> {
    broker.connect().log_in(&Login::Token(token))
}

#[test]
fn a_token_must_be_genuine_current_and_meant_for_the_broker() {
    let issuer = Issuer::new("one");
    let (broker, now) = (trusting(&issuer), now_ms() / 1000);
    let lifetime =
        offer(&broker, issuer.token("alice", json!({ "aud": ["x", Issuer::AUDIENCE] }))).unwrap();
    assert!((3_500_000..=3_630_000).contains(&lifetime), "{lifetime}");

    let good = issuer.token("alice", json!({}));
    let claims = good.split('.').nth(1).unwrap();
    let cases = [
        (issuer.token("alice", json!({ "exp": now - 60 })), "the token has expired"),
        (issuer.token("alice", json!({ "exp": null })), "the token has no expiry"),
        (issuer.token("alice", json!({ "nbf": now + 600 })), "the token is not valid yet"),
        (issuer.token("alice", json!({ "aud": "x" })), "the token is for another audience"),
        (issuer.token("alice", json!({ "iss": "x" })), "the token is from another issuer"),
        (issuer.token("alice", json!({ "aud": null })), "the token lacks an audience or an issuer"),
        (issuer.token("", json!({})), "the token names no user"),
        (Issuer::new("one").token("alice", json!({})), "the token's signature is wrong"),
        // With the algorithms `none` and HS256.
        (format!("eyJhbGciOiJub25lIn0.{claims}."), "the token is not a signed JWT"),
        (format!("eyJhbGciOiJIUzI1NiJ9.{claims}.AAAA"), "the token's key is not in the key set"),
    ];
    for (token, reason) in cases {
        let mut client = broker.connect();
        client.call(&request::handshake("OAUTHBEARER"));
        let refused =
            client.call(&request::authenticate(&format!("n,,\x01auth=Bearer {token}\x01\x01")));
        assert_eq!(refused.error_message, Some(text(&format!("Authentication failed: {reason}"))));
    }
    assert!(!broker.log().contains(claims));
}

#[test]
fn a_new_key_is_found_without_a_restart_and_the_old_one_dropped() {
    let (old, new) = (Issuer::new("old"), Issuer::new("new"));
    let broker = trusting(&old);
    fs::write(broker.path("keys.json"), format!("\u{feff}{}\r\n", new.key_set())).unwrap();
    wait_for("the new key", || offer(&broker, new.token("alice", json!({}))).is_ok());
    assert_eq!(offer(&broker, old.token("alice", json!({}))), Err(SaslAuthenticationFailed));
}

#[test]
fn a_token_serves_over_http_too() {
    let issuer = Issuer::new("one");
    let broker = trusting(&issuer);
    let clock = |token: String| {
        let mut command = process::tierlog();
        process::run(
            command
                .args(["usage", "status", "--url", broker.http_address()])
                .env("TIERLOG_TOKEN", token),
        )
        .code
    };
    assert_eq!(
        [clock(issuer.token("alice", json!({}))), clock("forged".into())],
        [Some(0), Some(1)]
    );
}
