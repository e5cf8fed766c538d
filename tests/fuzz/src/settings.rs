//! A properties file, and each of its lines as a setting that a client might send.

use tierlog_settings::{
    Overrides, Settings, Sources, check_dynamic_setting, check_group_setting, check_topic_setting,
};

const SEEDS: &[&str] = &[
    "\u{feff}log.retention.hours = 12\r\n# A comment\r\nlog.segment.bytes: 1\\\r\n  0MiB\r\n",
    "listeners=A://[::1]:1,SSL://:2\nlistener.security.protocol.map=A:SASL_SSL\n\
     advertised.listeners=A://h\\u006fst:1\nssl.keystore.location=a.pem\nssl.client.auth=required\n\
     ssl.truststore.location=b.pem\nssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/L,DEFAULT\n\
     listener.name.a.sasl.enabled.mechanisms=PLAIN\n\
     listener.name.a.plain.sasl.jaas.config=PlainLoginModule required user_a=\"b\";\n\
     authorizer.class.name=StandardAuthorizer\nsuper.users=User:a;User:b",
    "retention.ms=7d\ncleanup.policy=compact,delete\nmin.cleanable.dirty.ratio=0.5\n\
     retention.bytes=1.5GiB\nconsumer.session.timeout.ms=45s\nlog.retention.ms=-1",
];

pub fn run(input: &[u8]) -> bool {
    let sources = Sources { file: Some(("fuzz".into(), input.into())), ..Sources::default() };
    let Ok((settings, _)) = Settings::load(&sources) else { return false };
    settings.describe();

    let mut overrides = Overrides::new();
    for (key, value) in String::from_utf8_lossy(input).lines().filter_map(|it| it.split_once('=')) {
        for check in [check_topic_setting, check_group_setting, check_dynamic_setting] {
            // What is stored is checked again at each change.
            if let Ok(canonical) = check(key, value) {
                assert_eq!(check(key, &canonical).ok(), Some(canonical), "{key}={value}");
            }
        }
        overrides.extend(check_topic_setting(key, value).map(|it| (key.to_owned(), it)));
    }
    settings.topic(&overrides);
    settings.describe_topic(&overrides);
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    SEEDS.iter().map(|seed| seed.as_bytes().into()).collect()
}
