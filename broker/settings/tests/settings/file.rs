//! Properties files, as Kafka ships them and as editors save them.

use std::path::Path;

use crate::{file, load, refusal, reported, warnings};

const KRAFT: &str = include_str!("server.properties");

#[test]
fn a_kraft_file_loads_with_one_warning() {
    let sources = file(KRAFT);
    let settings = load(&sources);
    assert_eq!((settings.node_id, settings.num_partitions), (7, 3));
    assert_eq!(settings.data_dir, Path::new("/tmp/kraft-combined-logs"));
    assert_eq!(settings.listeners.len(), 1);
    assert_eq!(reported(&sources, "log.retention.ms").unwrap(), "259200000");

    let [warning] = &warnings(&sources)[..] else { panic!("expected one warning") };
    assert!(warning.contains("num.io.threads, num.network.threads"), "{warning}");
    assert!(!warning.contains("log.dirs"), "{warning}");
}

#[test]
fn a_zookeeper_file_loads() {
    let sources = file("broker.id=0\nzookeeper.connect=localhost:2181\nlog.cleanup.policy=delete");
    assert_eq!(load(&sources).node_id, 0);
    assert_eq!(
        warnings(&sources),
        ["ignoring settings that have no meaning in Tierlog: zookeeper.connect"]
    );
}

#[test]
fn java_syntax_is_read() {
    let cases = [
        ("broker.rack:a", "a"),
        ("broker.rack a b", "a b"),
        ("\t broker.rack \t= \ta \t", "a"),
        ("broker.rack\u{a0}=\u{a0}a\u{a0}", "a"),
        ("broker.rack=\"a b\"", "a b"),
        ("broker.rack='a'", "a"),
        ("broker.rack=\"", "\""),
        ("Broker.RACK=Mixed", "Mixed"),
        ("broker.rack==a:b#c", "=a:b#c"),
        ("broker.rack=a\nbroker.rack=b", "b"),
        ("broker.rack=a\n#broker.rack=b\n  !broker.rack=c", "a"),
        ("# no continuation \\\nbroker.rack=a", "a"),
        ("broker.rack=a,\\\n    b,\\  \n  #c", "a,b,#c"),
        ("broker.\\\n  rack=a\\", "a"),
        ("broker.rack=a\\\n\nnode.id=2", "a"),
        ("broker.rack=a\\\\\nnode.id=2", "a\\"),
        (r"broker\.rack=\u00e9\ud83d\ude00\:\q", "é😀:q"),
    ];
    for (text, rack) in cases {
        assert_eq!(load(&file(text)).rack.as_deref(), Some(rack), "{text:?}");
    }
}

#[test]
fn every_encoding_reads_alike() {
    let text = "broker.rack=Zü\\\n rich\nnode.id=2\n";
    let marked = format!("\u{feff}{text}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let cases: [(&str, Vec<u8>); 8] = [
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("Latin-1", text.chars().map(|c| c as u8).collect()),
        ("UTF-8 with a mark", marked.clone().into()),
        ("UTF-16LE", utf16(text, u16::to_le_bytes)),
        ("UTF-16BE", utf16(text, u16::to_be_bytes)),
        ("UTF-16LE with a mark", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16BE with a mark", utf16(&marked, u16::to_be_bytes)),
    ];
    for (case, bytes) in cases {
        let settings = load(&file(bytes));
        assert_eq!((settings.rack.as_deref(), settings.node_id), (Some("Zürich"), 2), "{case}");
    }
}

#[test]
fn a_broken_file_is_refused_by_line() {
    assert_eq!(
        refusal(&file("# Windows\r\n\r\nlog.dirs=C:\\users\\me")),
        r"server.properties:3: expected four hex digits after \u; a backslash is \\"
    );
    assert_eq!(
        refusal(&file(b"\x7fELF\x02\0\0\0")),
        "server.properties:1: expected a text file of KEY=VALUE lines"
    );
}
