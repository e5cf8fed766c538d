//! TLS and clients' certificates, from PEM files that change.

use tierlog_tests::client::connection::{self, Connection};
use tierlog_tests::security::Authority;

use super::*;

fn unstarted(authority: &Authority, more: Settings) -> Broker {
    let own: Settings = &[
        ("listeners", "SSL://127.0.0.1:0,OUTSIDE://127.0.0.1:0"),
        ("listener.security.protocol.map", "OUTSIDE:SASL_SSL"),
        ("advertised.listeners", "OUTSIDE://localhost:0"),
        ("ssl.keystore.location", "broker.pem"),
        ("ssl.truststore.location", "ca.pem"),
    ];
    let broker = Broker::unstarted(&[SETTINGS, own, more].concat());
    fs::write(broker.path("broker.pem"), authority.issue("broker").both()).unwrap();
    fs::write(broker.path("ca.pem"), authority.pem()).unwrap();
    broker
}

fn start(authority: &Authority, more: Settings) -> Broker {
    let mut broker = unstarted(authority, more);
    broker.boot();
    broker
}

fn answers(mut connection: Connection) -> bool {
    let hello = connection::encode(&ApiVersionsRequest::default(), 0, 1);
    connection.write_frame(&hello).and_then(|()| connection.read_frame()).is_ok()
}

#[test]
fn each_listener_gives_its_own_address_and_large_responses_arrive_whole() {
    let authority = Authority::named("ca");
    let broker = start(&authority, &[]);
    let [mut inside, mut outside] =
        [0, 1].map(|it| Client::connect_tls(broker.listener(it), authority.client(None)));
    outside.log_in(&Login::admin()).unwrap();
    for (client, host) in [(&mut inside, "127.0.0.1"), (&mut outside, "localhost")] {
        let told = only(client.call(&DescribeClusterRequest::default()).brokers);
        assert!(
            told.host == *host && client.address().ends_with(&format!(":{}", told.port)),
            "{told:?}"
        );
    }
    let (partition, mut rng) = (outside.new_partition(&[]), Rng::with_seed(1));
    let stored = Vec::from_iter(
        (0..8).map(|_| outside.append(&partition, Batch::random(&mut rng, 900_000))),
    );
    assert!(outside.read_from(&partition, 0) == stored);
    assert!(!answers(Connection::open(broker.address())));
}

#[test]
fn a_certificate_names_its_user_and_a_strangers_is_refused() {
    let (authority, rules) = (Authority::named("ca"), "RULE:^CN=(ADMIN),O=Tests$/$1/L,DEFAULT");
    let broker = start(
        &authority,
        &[("ssl.client.auth", "required"), ("ssl.principal.mapping.rules", rules)],
    );
    let connect = |name| {
        Client::connect_tls(broker.address(), authority.client(Some(&authority.issue(name))))
    };
    let (mut admin, mut alice) = (connect("ADMIN"), connect("alice"));
    let topic = admin.new_topic(1, &[]);
    assert_eq!(alice.describe_topic(&topic.name).err(), Some(TopicAuthorizationFailed));
    admin.grant("CN=alice,O=Tests", May::Read, On::Topic, "topic-");
    assert!(alice.describe_topic(&topic.name).is_ok());

    let forged = Authority::named("ca").issue("ADMIN");
    for identity in [None, Some(&forged)] {
        assert!(!answers(Connection::open_tls(broker.address(), authority.client(identity))));
    }
    eventually(
        || column(&ask(&broker, "admin", "audit --type login"), "/data/mechanism"),
        json!(["SSL", "SSL"]),
    );
    // Beside SASL, a certificate is asked for only under the listener's own name.
    assert!(answers(Connection::open_tls(broker.listener(1), authority.client(None))));
}

#[test]
fn new_files_take_effect_without_a_restart_and_a_broken_one_is_passed_over() {
    let (old, new) = (Authority::named("old"), Authority::named("new"));
    let broker = start(&old, &[]);
    let trusts = |authority: &Authority| {
        answers(Connection::open_tls(broker.address(), authority.client(None)))
    };
    let mut connected = Client::connect_tls(broker.address(), old.client(None));

    let (one, other) = (new.issue("broker"), new.issue("broker"));
    fs::write(broker.path("broker.pem"), format!("{}{}", one.certificate, other.key)).unwrap();
    wait_for("the warning", || broker.log().contains("does not fit the first certificate"));
    assert!(trusts(&old));

    fs::write(broker.path("broker.pem"), format!("\u{feff}{}", one.both().replace('\n', " \r\n")))
        .unwrap();
    wait_for("the new certificate", || trusts(&new));
    assert!(!trusts(&old) && is_served(&mut connected));
}

#[test]
fn a_file_that_cannot_serve_stops_the_start_and_is_not_quoted() {
    let authority = Authority::named("ca");
    let identity = authority.issue("broker");
    let cases = [
        (identity.key.clone(), "it holds no certificate"),
        (identity.certificate.clone(), "it holds no private key"),
        (identity.both().replace("PRIVATE KEY", "ENCRYPTED PRIVATE KEY"), "its key is encrypted"),
    ];
    for (text, reason) in cases {
        let mut broker = unstarted(&authority, &[]);
        fs::write(broker.path("broker.pem"), text).unwrap();
        let told = broker.try_boot(&mut broker.command()).unwrap_err().stderr;
        assert!(told.contains(reason) && told.contains("broker.pem"), "{told}");
        assert!(!told.contains(identity.key.lines().nth(1).unwrap()));
    }
}

#[test]
fn commands_reach_http_over_tls_with_a_password_or_a_certificate() {
    let authority = Authority::named("ca");
    let own = [
        ("http.ssl.enable", "true"),
        ("listener.name.http.ssl.client.auth", "requested"),
        ("super.users", "User:admin;User:CN=root,O=Tests"),
    ];
    let broker = start(&authority, &own);
    let line = format!("user list --url https://{} --ca-file ca.pem", broker.http_address());
    assert_eq!(ask(&broker, "admin", &line), json!([]));

    fs::write(broker.path("root.pem"), authority.issue("root").both()).unwrap();
    let code = |more: &[&str]| {
        process::run(
            process::tierlog().current_dir(broker.path("")).args(line.split(' ')).args(more),
        )
        .code
    };
    assert_eq!([code(&["--identity", "root.pem"]), code(&[])], [Some(0), Some(1)]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_silent_connection_is_probed_within_four_minutes() {
    let broker = Broker::start(&[]);
    let _client = broker.connect();
    let port: u16 = broker.address().rsplit(':').next().unwrap().parse().unwrap();
    // The state 01 is established, and the timer 02 is keepalive's, in hundredths of a second.
    let timer = || {
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let mut rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let row = rows.find(|row| row[1].ends_with(&format!(":{port:04X}")) && row[3] == "01")?;
        u64::from_str_radix(row[5].strip_prefix("02:")?, 16).ok()
    };
    wait_for("the timer", || timer().is_some_and(|it| it < 24_000));
}
