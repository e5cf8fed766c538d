//! The flags and the table for the settings of a topic or a group.

use anyhow::Result;

use super::Misuse;
use super::output::{self, Column};
use crate::http::{Changes, SettingValue, SettingView};

#[derive(clap::Args)]
pub struct Edits {
    /// Such as retention.ms=7d; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Go back to a setting's default; may be repeated
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

pub const COLUMNS: &[Column<SettingView>] = &[
    ("setting", |it| it.key.clone()),
    ("value", |it| it.spelled.clone()),
    ("from", |it| if it.own { "own" } else { "default" }.into()),
];

impl Edits {
    /// With the settings that other flags stand for.
    pub fn and(mut self, more: impl Iterator<Item = (String, String)>) -> Self {
        self.set.extend(more);
        self
    }

    pub fn changes(self) -> Result<Changes, Misuse> {
        changes(self.set, self.unset)
    }
}

pub fn changes(set: Vec<(String, String)>, unset: Vec<String>) -> Result<Changes, Misuse> {
    let set = set.into_iter().map(|(key, value)| (key, Some(SettingValue::Text(value))));
    let mut changes = Changes::new();
    for (key, value) in set.chain(unset.into_iter().map(|key| (key, None))) {
        let key = key.trim().to_ascii_lowercase();
        if changes.insert(key.clone(), value).is_some() {
            return Err(Misuse(format!("{key} is given twice")));
        }
    }
    Ok(changes)
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it has no =")?;
    Ok((key.into(), value.into()))
}

/// Prints those that are not defaults, or else all.
pub fn print(settings: Option<Vec<SettingView>>, all: bool) -> Result<()> {
    let shown = Vec::from_iter(settings.into_iter().flatten().filter(|it| all || it.own));
    output::section(COLUMNS, &shown)
}
