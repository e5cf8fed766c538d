//! Listeners, their protocols and their advertised addresses.

use tierlog_settings::{Listener, Sources};

use crate::{env, file, load, refusal};

fn listeners(sources: &Sources) -> Vec<String> {
    let show = |Listener { name, bind, advertised, .. }| match advertised {
        Some(advertised) => format!("{name} {bind} as {advertised}"),
        None => format!("{name} {bind}"),
    };
    load(sources).listeners.into_iter().map(show).collect()
}

#[test]
fn the_usual_compose_set_up_works() {
    let sources = env(&[
        "KAFKA_LISTENERS=CONTROLLER://:29093,PLAINTEXT_HOST://0.0.0.0:9092, PLAINTEXT://:19092",
        "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://broker:19092,PLAINTEXT_HOST://localhost:9092",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:SSL,PLAINTEXT_HOST:PLAINTEXT",
        "KAFKA_CONTROLLER_LISTENER_NAMES=controller",
    ]);
    assert_eq!(
        listeners(&sources),
        ["PLAINTEXT_HOST 0.0.0.0:9092 as localhost:9092", "PLAINTEXT :19092 as broker:19092"]
    );
}

#[test]
fn addresses_take_every_form() {
    let cases = [
        ("", "PLAINTEXT 127.0.0.1:9092"),
        ("listeners=plaintext://[::1]:0", "PLAINTEXT [::1]:0"),
        ("advertised.listeners=PLAINTEXT://:9092", "PLAINTEXT 127.0.0.1:9092"),
        ("advertised.listeners=PLAINTEXT://a.b:1", "PLAINTEXT 127.0.0.1:9092 as a.b:1"),
    ];
    for (text, expected) in cases {
        assert_eq!(listeners(&file(text)), [expected]);
    }
    assert_eq!(load(&file("http.listen=[::1]:80")).http.host, "::1");
}

#[test]
fn a_listener_that_cannot_work_is_refused() {
    let cases = [
        ("listeners=", "expected a list of NAME://HOST:PORT"),
        ("listeners=localhost:9092", "not localhost:9092"),
        ("listeners=PLAINTEXT://::1:9092", "not PLAINTEXT://::1:9092"),
        ("listeners=PLAINTEXT://:65536", "not PLAINTEXT://:65536"),
        ("listeners=PLAINTEXT://:1,plaintext://:2", "expected PLAINTEXT only once"),
        ("listeners=PLAINTEXT://:1,SASL_SSL://:2", "expected a PEM file with a certificate"),
        ("listeners=INSIDE://:1", "add INSIDE:PLAINTEXT to listener.security.protocol.map"),
        ("listener.security.protocol.map=PLAINTEXT:SSL", "expected a PEM file with a certificate"),
        ("listener.security.protocol.map=INSIDE:TLS", "expected a list of NAME:PROTOCOL"),
        ("controller.listener.names=PLAINTEXT", "controller.listener.names does not name"),
        ("advertised.listeners=OUTSIDE://a:1", "OUTSIDE is not"),
        ("advertised.listeners=PLAINTEXT://0.0.0.0:9092", "a host that clients can connect to"),
        ("advertised.listeners=PLAINTEXT://:1", "a host that clients can connect to"),
    ];
    for (text, reason) in cases {
        let refusal = refusal(&file(text));
        assert!(refusal.contains(reason), "{refusal}");
    }
}
