//! TLS, logins and the authorizer.

use tierlog_settings::{Mechanism, Pem, Sources};

use crate::{env, file, load, pairs, refusal, reported, warnings};

const TWO_LISTENERS: &str = r#"
listeners=SSL://:1,OUT://:2
listener.security.protocol.map=OUT:SASL_SSL
ssl.keystore.location=all.pem
ssl.truststore.certificates=hunter2
ssl.client.auth=required
listener.name.out.ssl.keystore.location=out.pem
listener.name.out.sasl.enabled.mechanisms=plain, SCRAM-SHA-512
listener.name.out.scram-sha-512.connections.max.reauth.ms=1h
listener.name.out.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
    required username="ada" password=x user_ada = "hunter2; =" user_bo='b';
"#;

#[test]
fn a_setting_under_a_listeners_or_a_mechanisms_name_holds_only_there() {
    let (settings, warnings) = (load(&file(TWO_LISTENERS)), warnings(&file(TWO_LISTENERS)));
    assert_eq!(warnings, [""; 0]);
    let [inner, outer] = [0, 1].map(|place| settings.listeners[place].tls.clone().unwrap());
    assert!(matches!(inner.key, Pem::File(path) if path.ends_with("all.pem")));
    assert!(matches!(outer.key, Pem::File(path) if path.ends_with("out.pem")));
    assert!(inner.clients.unwrap().are_required && outer.clients.is_none());

    let [plain, scram] = &settings.listeners[1].sasl[..] else { panic!() };
    assert_eq!((plain.max_session, scram.max_session.unwrap().as_secs()), (None, 3600));
    let Mechanism::Plain(users) = &plain.mechanism else { panic!() };
    let users = Vec::from_iter(users.iter().map(|(name, password)| (&**name, &*password.0)));
    assert_eq!(users, [("ada", "hunter2; ="), ("bo", "b")]);
}

#[test]
fn a_secret_is_neither_described_nor_printed() {
    let settings = load(&file(TWO_LISTENERS));
    assert!(!format!("{settings:?} {:?}", settings.describe()).contains("hunter2"));
    assert_eq!(reported(&file(TWO_LISTENERS), "ssl.truststore.certificates"), None);
}

#[test]
fn security_that_cannot_be_honoured_stops_the_start() {
    let cases = [
        ("authorizer.class.name=com.example.Authorizer", "expected org.apache.kafka.metadata"),
        ("authoriser.class.name=StandardAuthorizer", "did you mean authorizer.class.name"),
        ("authorizer.class.name=StandardAuthorizer\nsuper.users=User:a,User:b", "semicolons"),
        ("create.topic.policy.class.name=a.B", "cannot honour"),
        ("ssl.keystore.type=JKS", "expected PEM"),
        ("ssl.keystore.password=hunter2", "only PEM files without a password"),
        ("ssl.cipher.suites=TLS_AES_256_GCM_SHA384", "cannot honour"),
        ("listener.name.inside.ssl.client.auth=required", "no listener or mechanism of that name"),
        ("listener.name.sasl_plaintext.ssl.client.auth=required", "of that name uses it"),
        ("listener.name.sasl_plaintext.plain.ssl.client.auth=required", "of that name uses it"),
        ("listener.name.http.ssl.client.auth=required", "of that name uses it"),
        ("listener.name.http.sasl.enabled.mechanisms=PLAIN", "of that name uses it"),
        (
            "ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
            "end in",
        ),
        ("ssl.keystore.key=\n-----BEGIN PRIVATE KEY-----\nhunter2", "end in"),
        ("sasl.jaas.config=PlainLoginModule required\nuser_a=hunter2;", "end in"),
        ("sasl.oauthbearer.jwks.endpoint.url=https://a:hunter2@b/c", "cannot hold a password"),
        ("listener.name.sasl_plaintext.super.users=User:a", "cannot be set for one listener"),
        ("sasl.enabled.mechanisms=GSSAPI", "expected a list of PLAIN"),
        ("sasl.enabled.mechanisms=OAUTHBEARER", "tokens must be signed"),
        (
            "sasl.enabled.mechanisms=OAUTHBEARER\nsasl.oauthbearer.jwks.endpoint.url=file:///k",
            "issuer",
        ),
        (
            "sasl.enabled.mechanisms=PLAIN\nsasl.jaas.config=PlainLoginModule required a=\"hunter2",
            "user_NAME",
        ),
        ("sasl.jass.config=PlainLoginModule required user_a=hunter2;", "did you mean sasl.jaas"),
        ("bootstrap.user.name=admin", "it needs bootstrap.user.password.file"),
        (
            "http.ssl.enable=true\nssl.keystore.location=a\nlistener.name.http.ssl.client.auth=required",
            "truststore",
        ),
    ];
    for (lines, reason) in cases {
        let refusal = refusal(&file(format!("listeners=SASL_PLAINTEXT://:1\n{lines}")));
        assert!(refusal.contains(reason) && !refusal.contains("hunter2"), "{refusal}");
    }
    assert!(refusal(&env(&["KAFKA_SASL_KERBEROS_SERVICE_NAME=k"])).contains("$KAFKA_SASL_KERB"));
}

#[test]
fn security_settings_that_ask_for_nothing_are_ignored() {
    let sources = Sources {
        env: pairs(&["KAFKA_SASL_USERNAME=meant-for-a-client", "TIERLOG_PASSWORD=for-a-command"]),
        ..file(
            "authorizer.class.name=\nssl.client.auth=none\nssl.protocol=TLSv1.3\n\
             security.inter.broker.protocol=SASL_SSL\ncontroller.listener.names=C\n\
             listener.name.c.ssl.keystore.password=x",
        )
    };
    assert_eq!(warnings(&sources).len(), 1);
}

#[test]
fn protection_that_nothing_uses_is_pointed_out() {
    assert_eq!(
        warnings(&file("super.users=User:ada")),
        ["super.users has no effect: authorizer.class.name is not set"]
    );
    let secured = "listeners=SASL_SSL://:1\nssl.keystore.location=a\n";
    for line in [
        "ssl.client.auth=required",
        "sasl.jaas.config=PlainLoginModule required user_a=b;",
        "sasl.oauthbearer.jwks.endpoint.url=file:///k",
    ] {
        let (key, warnings) =
            (line.split('=').next().unwrap(), warnings(&file(format!("{secured}{line}"))));
        assert!(warnings.concat().starts_with(&format!("{key} has no effect")), "{warnings:?}");
    }
}
