//! Reads a TOML file that a person wrote: keys in any case, and errors that name the key.

use std::collections::BTreeMap;
use std::fmt::Display;

use rust_decimal::Decimal;
use toml::{Table, Value};

use crate::{Invalid, invalid};

pub const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_NUMBER: i64 = 1_000_000_000_000;
const MAX_PLACES: u32 = 15;

/// A table whose keys are taken one by one, so that those left over can be refused.
pub struct Fields {
    path: String,
    left: BTreeMap<String, Value>,
    asked: Vec<&'static str>,
}

impl Fields {
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        if bytes.len() > MAX_FILE_BYTES {
            invalid!("the file has over {MAX_FILE_BYTES} bytes");
        }
        // Text that was pasted from a page has spaces that do not break.
        let text = tierlog_settings::read_text(bytes).replace('\u{a0}', " ");
        let table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            let number = before.matches('\n').count();
            let line = text.lines().nth(number).unwrap_or_default().trim();
            Invalid(format!("line {} is not TOML: {}: {line:.80}", number + 1, error.message()))
        })?;
        Self::new(String::new(), table)
    }

    fn new(path: String, table: Table) -> Result<Self, Invalid> {
        let mut left = BTreeMap::new();
        for (key, value) in table {
            if left.insert(key.trim().to_lowercase(), value).is_some() {
                invalid!("{path}{} is given twice", key.to_lowercase());
            }
        }
        Ok(Self { path, left, asked: Vec::new() })
    }

    pub fn refuse(&self, key: &str, reason: impl Display) -> Invalid {
        Invalid(format!("{}{key} {reason}", self.path))
    }

    /// For a key that must be there. A misspelling of it is the better thing to report.
    pub fn require<T>(&self, key: &str, value: Option<T>, form: &str) -> Result<T, Invalid> {
        value.ok_or_else(|| match self.left.keys().find(|other| is_near(other, key)) {
            Some(other) => self.refuse(other, format_args!("means nothing here: is it {key}?")),
            None => self.refuse(key, format_args!("is missing: give {form}")),
        })
    }

    /// A single value of any type, which `parse` gets as trimmed text.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        form: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Invalid> {
        let text = match self.take(key) {
            None => return Ok(None),
            Some(Value::String(text)) => text,
            Some(Value::Integer(number)) => number.to_string(),
            // The shortest digits that give this float, which are those that were typed.
            Some(Value::Float(number)) => number.to_string(),
            Some(Value::Datetime(time)) => time.to_string(),
            Some(other) => {
                return Err(self.refuse(key, format!("is a {}: give {form}", other.type_str())));
            }
        };
        let refusal = || self.refuse(key, format!("is {text:?}, which is not {form}"));
        parse(text.trim()).map(Some).ok_or_else(refusal)
    }

    /// As [`Self::get`], for a key that must be there.
    pub fn need<T>(
        &mut self,
        key: &'static str,
        form: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Invalid> {
        let value = self.get(key, form, parse)?;
        self.require(key, value, form)
    }

    pub fn number(&mut self, key: &'static str) -> Result<Option<Decimal>, Invalid> {
        self.get(key, NUMBER, parse_number)
    }

    pub fn table(&mut self, key: &'static str) -> Result<Option<Self>, Invalid> {
        self.take(key).map(|value| self.nested(key, value)).transpose()
    }

    pub fn tables(&mut self, key: &'static str) -> Result<Option<Vec<Self>>, Invalid> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let Value::Array(items) = value else { return Err(self.refuse(key, "must be a list")) };
        let nested = |(place, item)| self.nested(&format!("{key}[{place}]"), item);
        (1..).zip(items).map(nested).collect::<Result<_, _>>().map(Some)
    }

    /// Refuses any key that nobody asked for.
    pub fn finish(self) -> Result<(), Invalid> {
        let Some(stray) = self.left.keys().next() else { return Ok(()) };
        let advice = match self.asked.iter().find(|key| is_near(stray, key)) {
            Some(meant) => format!("is it {meant}?"),
            None => format!("the keys are {}", self.asked.join(", ")),
        };
        Err(self.refuse(stray, format_args!("means nothing here: {advice}")))
    }

    fn take(&mut self, key: &'static str) -> Option<Value> {
        self.asked.push(key);
        self.left.remove(key)
    }

    fn nested(&self, key: &str, value: Value) -> Result<Self, Invalid> {
        match value {
            Value::Table(table) => Self::new(format!("{}{key}.", self.path), table),
            _ => Err(self.refuse(key, "must be a table")),
        }
    }
}

pub const NUMBER: &str = "a number from 0 to 10^12 with up to 15 places, such as 0.08";

pub fn parse_number(text: &str) -> Option<Decimal> {
    let number = Decimal::from_str_exact(text).ok()?.normalize();
    let fits = (Decimal::ZERO..=MAX_NUMBER.into()).contains(&number);
    (fits && number.scale() <= MAX_PLACES).then_some(number)
}

fn is_near(typed: &str, key: &str) -> bool {
    strsim::damerau_levenshtein(typed, key) <= key.len().div_ceil(4)
}
