//! One profile of AWS's shared `credentials` and `config` files.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use configparser::ini::Ini;

use super::SetupError;
use super::environment::{Environment, Value, open, unreadable};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Profile {
    name: String,
    /// By key, in lower case.
    values: HashMap<String, String>,
}

impl Profile {
    /// The one that `AWS_PROFILE` names, or else the default one, which need not exist.
    pub fn load(env: &Environment) -> Result<Self, SetupError> {
        let asked = env.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]).map(|value| value.text);
        let name = asked.clone().unwrap_or("default".into());
        // The later file wins.
        let files = [
            env.file("AWS_CONFIG_FILE", ".aws/config"),
            env.file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
        ];
        let mut sections = Vec::new();
        for path in files.iter().flatten() {
            sections.extend(read(path)?.get_map().into_iter().flatten());
        }
        sections.retain(|(header, _)| name_in(header).eq_ignore_ascii_case(&name));
        // Letter case counts only where it tells two profiles apart.
        if sections.iter().any(|(header, _)| name_in(header) == name) {
            sections.retain(|(header, _)| name_in(header) == name);
        }
        if sections.is_empty() && asked.is_some() {
            return Err(SetupError::NoProfile(name));
        }
        let entries = sections.into_iter().flat_map(|(_, entries)| entries);
        let values = entries.filter_map(|(key, value)| Some((key.to_lowercase(), value?)));
        Ok(Self { name, values: values.collect() })
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        let text = without_comment(self.values.get(key)?);
        Value::new(format!("{key} in the AWS profile `{}`", self.name), unquoted(text))
    }
}

/// Its errors give a line's number, and never its text.
fn read(path: &Path) -> Result<Ini, SetupError> {
    let mut bytes = Vec::new();
    let size = open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
    if size.map_err(|error| unreadable(path, error))? as u64 > MAX_FILE_BYTES {
        return Err(unreadable(path, format!("it is larger than {MAX_FILE_BYTES} bytes")));
    }
    let mut ini = Ini::new_cs();
    // A secret may hold a `#` or a `;`.
    ini.set_inline_comment_symbols(Some(&[]));
    ini.read(encoding_rs::UTF_8.decode(&bytes).0.into()).map_err(|it| unreadable(path, it))?;
    Ok(ini)
}

/// The config file has `[profile name]` where the other has `[name]`, and people mix them up.
fn name_in(header: &str) -> &str {
    match header.split_once(char::is_whitespace) {
        Some((word, name)) if word.eq_ignore_ascii_case("profile") => unquoted(name),
        _ => header,
    }
}

/// As in AWS's SDKs, a comment after a value begins with white space.
fn without_comment(value: &str) -> &str {
    let mut starts = value.match_indices(['#', ';']).map(|(at, _)| &value[..at]);
    starts.find(|start| start.ends_with(char::is_whitespace)).unwrap_or(value)
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).unwrap_or(text)
}
