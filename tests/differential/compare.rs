//! Finds the fields in which two answers differ.

use std::fmt;

use crate::tree::Tree;

#[derive(Debug, PartialEq, Eq)]
pub struct Difference {
    /// The names that lead to the field, each after a dot.
    pub path: String,
    pub kafka: String,
    pub tierlog: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, kafka, tierlog } = self;
        write!(f, "answer{path} is {kafka:.200} in Kafka and {tierlog:.200} in Tierlog")
    }
}

pub fn compare(kafka: &Tree, tierlog: &Tree) -> Vec<Difference> {
    compare_at("", kafka, tierlog)
}

fn compare_at(path: &str, kafka: &Tree, tierlog: &Tree) -> Vec<Difference> {
    match (kafka, tierlog) {
        _ if kafka == tierlog => vec![],
        (Tree::List(kafka), Tree::List(tierlog)) if kafka.len() == tierlog.len() => {
            kafka.iter().zip(tierlog).flat_map(|(a, b)| compare_at(path, a, b)).collect()
        }
        (Tree::Fields(kafka), Tree::Fields(tierlog)) if kafka.len() == tierlog.len() => {
            let differing = Vec::from_iter(kafka.iter().zip(tierlog).filter(|(a, b)| a != b));
            // Where the outcome differs, the fields beside it differ as a matter of course.
            let outcome = differing.iter().find(|((name, _), _)| name == "error_code");
            let fields = outcome.map_or(&differing[..], std::slice::from_ref).iter();
            fields.flat_map(|(a, b)| compare_at(&format!("{path}.{}", a.0), &a.1, &b.1)).collect()
        }
        _ => vec![Difference { path: path.into(), kafka: brief(kafka), tierlog: brief(tierlog) }],
    }
}

fn brief(tree: &Tree) -> String {
    match tree {
        Tree::Value(value) => value.replace("None", "null"),
        Tree::List(items) => format!("{} listed", items.len()),
        Tree::Fields(_) => "an answer".into(),
    }
}

#[test]
fn a_difference_is_found_at_any_depth() {
    use kafka_protocol::messages::metadata_response::{MetadataResponse, MetadataResponseTopic};
    let answer = |topics| Tree::of(&MetadataResponse::default().with_topics(topics));
    let topic = MetadataResponseTopic::default;
    let named = |name| topic().with_name(Some(tierlog_tests::request::text(name)));
    let cases: [(_, &[_]); 5] = [
        (vec![topic()], &[]),
        (vec![], &[(".topics", "1 listed", "0 listed")]),
        (vec![named("a: [")], &[(".topics.name", "\"\"", "\"a: [\"")]),
        (vec![named("a").with_error_code(3)], &[(".topics.error_code", "0", "3")]),
        (
            vec![topic().with_name(None).with_is_internal(true)],
            &[(".topics.name", "\"\"", "null"), (".topics.is_internal", "false", "true")],
        ),
    ];
    for (topics, expected) in cases {
        let found = compare(&answer(vec![topic()]), &answer(topics));
        let found = Vec::from_iter(found.iter().map(|it| (&*it.path, &*it.kafka, &*it.tierlog)));
        assert_eq!(found, expected);
    }
}
