//! The crate's public API, used as the broker uses it.

mod access;
mod broker;
mod file;
mod listeners;
mod sources;
mod topic;

use tierlog_settings::{Settings, Sources};

fn pairs<C: FromIterator<(String, String)>>(lines: &[&str]) -> C {
    let pair = |line: &&str| line.split_once('=').map(|(k, v)| (k.to_owned(), v.to_owned()));
    lines.iter().map(|line| pair(line).unwrap()).collect()
}

fn file(contents: impl AsRef<[u8]>) -> Sources {
    let file = Some(("server.properties".into(), contents.as_ref().to_vec()));
    Sources { file, ..Sources::default() }
}

fn env(variables: &[&str]) -> Sources {
    Sources { env: pairs(variables), ..Sources::default() }
}

fn flags(flags: &[&str]) -> Sources {
    Sources { flags: pairs(flags), ..Sources::default() }
}

#[track_caller]
fn load(sources: &Sources) -> Settings {
    Settings::load(sources).unwrap().0
}

#[track_caller]
fn warnings(sources: &Sources) -> Vec<String> {
    Settings::load(sources).unwrap().1
}

#[track_caller]
fn refusal(sources: &Sources) -> String {
    Settings::load(sources).unwrap_err().to_string()
}

/// The value that DescribeConfigs reports for a broker key.
#[track_caller]
fn reported(sources: &Sources, key: &str) -> Option<String> {
    load(sources).describe().into_iter().find(|entry| entry.name == key).unwrap().value
}
