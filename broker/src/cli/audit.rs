//! `tierlog audit`.

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;
use tierlog_billing::text::time;

use super::client::Place;
use super::output::{self, Column, Format};
use crate::audit::Event;
use crate::http::AuditParameters;

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog audit --topic orders --type topic.retention_changed")]
pub struct Arguments {
    #[command(flatten)]
    parameters: AuditParameters,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    place: Place,
}

/// The other columns say these, or only a program would want them.
const NOT_IN_TABLE: [&str; 6] = ["who", "topic", "topic_id", "id", "made", "issuer"];

const TABLE: &[Column<Event>] = &[
    ("time", |it| time::format(it.time)),
    ("type", |it| it.kind.clone()),
    ("subject", |it| it.subject.clone()),
    ("who", who),
    ("details", details),
];

const CSV: &[Column<Event>] = &[
    ("id", |it| it.id.clone()),
    TABLE[0],
    TABLE[1],
    TABLE[2],
    TABLE[3],
    ("data", |it| it.data.to_string()),
];

pub fn run(Arguments { parameters, format, place }: Arguments) -> Result<()> {
    let events: Value = place.connect(format)?.call(Method::GET, "/v1/audit", &parameters)?;
    match format {
        Format::Json => output::json(&events),
        Format::Csv => output::csv(CSV, &serde_json::from_value::<Vec<_>>(events)?),
        Format::Table => output::table(TABLE, &serde_json::from_value::<Vec<_>>(events)?),
    }
}

fn who(event: &Event) -> String {
    let parts = ["principal", "address", "client"].map(|key| event.data["who"][key].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn details(Event { data, .. }: &Event) -> String {
    let mut parts = Vec::new();
    changes("", &data["from"], &data["to"], &mut parts);
    let rest = data.as_object().into_iter().flatten();
    let is_shown = |key: &str| !NOT_IN_TABLE.contains(&key) && key != "from" && key != "to";
    rest.filter(|(key, _)| is_shown(key)).for_each(|(key, value)| pairs(key, value, &mut parts));
    parts.join(", ")
}

fn changes(path: &str, from: &Value, to: &Value, parts: &mut Vec<String>) {
    match (from.as_object(), to.as_object()) {
        _ if from == to => {}
        (Some(one), Some(other)) => {
            let keys: std::collections::BTreeSet<_> = one.keys().chain(other.keys()).collect();
            keys.into_iter()
                .for_each(|key| changes(&format!("{path}{key} "), &from[key], &to[key], parts));
        }
        (None, Some(_)) => parts.push(format!("{path}new")),
        _ => parts.push(format!("{path}{} → {}", plain(from), plain(to))),
    }
}

fn pairs(key: &str, value: &Value, parts: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| pairs(key, value, parts)),
        _ => parts.push(format!("{key}={}", plain(value))),
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
