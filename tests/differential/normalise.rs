//! Removes from an answer what must differ between two brokers, and nothing else.

use tierlog_tests::prelude::*;
use uuid::Uuid;

use crate::tree::Tree;

/// The lengths of a UUID with hyphens and without.
const ID_LENGTHS: [usize; 2] = [36, 32];

/// Lists whose order the protocol defines. Kafka gives many others in the order of a hash table.
const ORDERED: &[&str] = &["batches", "records", "headers", "synonyms", "aborted_transactions"];

/// Fields whose values a broker chooses, or reads from its clock or its machine.
const CHOSEN: &[&str] = &[
    "cluster_id",
    "documentation",
    "log_append_time_ms",
    "log_dir",
    "producer_id",
    "total_bytes",
    "transaction_start_time_ms",
    "usable_bytes",
];

pub struct Normaliser {
    port: String,
    /// The random ids in the request. An answer that repeats one must repeat the right one.
    asked: Vec<String>,
}

impl Normaliser {
    pub fn new(address: &str, request: &str) -> Self {
        let port = address.rsplit(':').next().unwrap().into();
        let mut asked = vec![];
        replace_ids(request, |id| {
            asked.push(id.to_owned());
            String::new()
        });
        Self { port, asked }
    }

    pub fn apply(&self, field: &str, tree: Tree) -> Tree {
        match tree {
            Tree::Value(value) => Tree::Value(self.value(field, &value)),
            Tree::List(items) => {
                let mut items = Vec::from_iter(items.into_iter().map(|it| self.apply(field, it)));
                if !ORDERED.contains(&field) {
                    items.sort();
                }
                Tree::List(items)
            }
            Tree::Fields(fields) => {
                let apply = |(name, tree): (String, _)| (name.clone(), self.apply(&name, tree));
                Tree::Fields(fields.into_iter().map(apply).collect())
            }
        }
    }

    fn value(&self, field: &str, value: &str) -> String {
        let is_given = !["None", "-1", "\"\""].contains(&value);
        match field {
            "error_message" | "batch_index_error_message" | "acknowledge_error_message" => {
                "words".into()
            }
            "port" if value == self.port => "its own".into(),
            "session_id" if value != "0" => "given".into(),
            _ if is_given && CHOSEN.contains(&field) => "given".into(),
            _ if field.ends_with("error_code") => error_name(value.parse().unwrap()),
            _ => replace_ids(value, |id| match self.asked.iter().position(|it| it == id) {
                Some(place) => format!("<id {place}>"),
                None => "<id>".into(),
            }),
        }
    }
}

/// The name in Kafka's documentation, such as `UNKNOWN_TOPIC_ID`.
fn error_name(code: i16) -> String {
    let Err(error) = outcome(code) else { return "NONE".into() };
    let words = format!("{error:?}");
    let letters = words.char_indices().flat_map(|(index, letter)| {
        let gap = (0 < index && letter.is_uppercase()).then_some('_');
        gap.into_iter().chain([letter.to_ascii_uppercase()])
    });
    letters.collect()
}

/// Replaces each random UUID. The nil one means "no id", so it stays.
fn replace_ids(mut text: &str, mut replacement: impl FnMut(&str) -> String) -> String {
    let is_random = |id: &&str| Uuid::try_parse(id).is_ok_and(|id| id.get_version_num() == 4);
    let mut replaced = String::new();
    while let Some(letter) = text.chars().next() {
        let lengths = if letter.is_ascii_hexdigit() { &ID_LENGTHS[..] } else { &[] };
        let id = lengths.iter().filter_map(|&length| text.get(..length)).find(is_random);
        match id {
            Some(id) => replaced.push_str(&replacement(id)),
            None => replaced.push(letter),
        }
        text = &text[id.map_or(letter.len_utf8(), str::len)..];
    }
    replaced
}

#[test]
fn an_id_is_known_by_its_place_in_the_request() {
    let [first, second, fresh] = [(); 3].map(|()| Uuid::new_v4());
    let normaliser = Normaliser::new("host:1", &format!("{first} topic-{}", second.simple()));
    let answer = format!("topic-{} {first} {fresh} {}", second.simple(), Uuid::nil());
    let expected = format!("topic-<id 1> <id 0> <id> {}", Uuid::nil());
    assert_eq!(normaliser.value("name", &answer), expected);
}

#[test]
fn a_mask_hides_no_sentinel_and_no_wrong_port() {
    let normaliser = Normaliser::new("host:9092", "");
    for (field, value, expected) in [
        ("port", "9092", "its own"),
        ("port", "9093", "9093"),
        ("producer_id", "0", "given"),
        ("producer_id", "-1", "-1"),
        ("session_id", "0", "0"),
        ("cluster_id", "None", "None"),
        ("error_code", "100", "UNKNOWN_TOPIC_ID"),
    ] {
        assert_eq!(normaliser.value(field, value), expected);
    }
}
