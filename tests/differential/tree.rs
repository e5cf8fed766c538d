//! Any message as a tree of named fields, read from its `Debug` form: the one view that all have.

use std::fmt::Debug;
use std::str::Lines;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Value(String),
    List(Vec<Tree>),
    Fields(Vec<(String, Tree)>),
}

impl Tree {
    pub fn of(message: &impl Debug) -> Self {
        let text = format!("{message:#?}");
        read_entry(&mut text.lines()).expect("a message has a line").1
    }
}

/// Reads one entry with all that it holds, or else the bracket that closes its parent.
fn read_entry(lines: &mut Lines) -> Option<(String, Tree)> {
    let line = lines.next()?.trim();
    if line.starts_with(['}', ']', ')']) {
        return None;
    }
    let is_name = |name: &str| name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let (name, value) = line.split_once(": ").filter(|it| is_name(it.0)).unwrap_or(("", line));
    let mut entries = std::iter::from_fn(|| read_entry(lines));
    let tree = match value.chars().last() {
        Some('{') => Tree::Fields(entries.collect()),
        Some('[') => Tree::List(entries.map(|(_, tree)| tree).collect()),
        Some('(') => match Vec::from_iter(entries.by_ref()) {
            // `Some` and its like add nothing to what they wrap.
            mut wrapped if wrapped.len() == 1 => wrapped.remove(0).1,
            tuple => Tree::Fields(tuple),
        },
        _ if value.trim_end_matches(',') == "[]" => Tree::List(vec![]),
        _ => Tree::Value(value.trim_end_matches(',').into()),
    };
    Some((name.into(), tree))
}
