//! Reads a TOML file that a person wrote: keys in any case, and errors that name the line and key.

use std::collections::BTreeMap;
use std::fmt::Display;

use rust_decimal::Decimal;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Invalid, invalid};

pub const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_NUMBER: i64 = 1_000_000_000_000;
const MAX_PLACES: u32 = 15;

/// A table whose keys are taken one by one, so that those left over can be refused.
#[derive(Default)]
pub struct Fields {
    path: String,
    /// Where the table begins, unless it is the whole file.
    line: Option<usize>,
    lines: BTreeMap<String, usize>,
    left: BTreeMap<String, Value>,
    asked: Vec<&'static str>,
}

enum Value {
    /// Trimmed, whatever its type in TOML.
    Text(String),
    List(Vec<Value>),
    Table(Fields),
}

/// Where each line of a file begins.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, position: usize) -> usize {
        self.0.partition_point(|&start| start <= position)
    }

    fn table(&self, mut into: Fields, table: DeTable<'_>) -> Result<Fields, Invalid> {
        for (key, value) in table {
            let (line, key) = (self.at(key.span().start), key.get_ref().trim().to_lowercase());
            let value = self.value(format!("{}{key}", into.path), value)?;
            let latest = into.lines.entry(key.clone()).or_default();
            *latest = line.max(*latest);
            if into.left.insert(key.clone(), value).is_some() {
                return Err(into.refuse(&key, "is given twice"));
            }
        }
        Ok(into)
    }

    fn value(&self, path: String, value: Spanned<DeValue<'_>>) -> Result<Value, Invalid> {
        let line = Some(self.at(value.span().start));
        let text = match value.into_inner() {
            DeValue::String(text) => text.trim().to_owned(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            // The shortest digits that give this float, which are those that were typed.
            DeValue::Float(number) => number.as_str().parse().unwrap_or(f64::NAN).to_string(),
            DeValue::Boolean(switch) => switch.to_string(),
            DeValue::Datetime(time) => time.to_string(),
            DeValue::Array(items) => {
                let item = |(place, item)| self.value(format!("{path}[{place}]"), item);
                return (1..).zip(items).map(item).collect::<Result<_, _>>().map(Value::List);
            }
            DeValue::Table(table) => {
                let empty = Fields { path: path + ".", line, ..Fields::default() };
                return self.table(empty, table).map(Value::Table);
            }
        };
        Ok(Value::Text(text))
    }
}

impl Fields {
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        Self::parse_within(bytes, MAX_FILE_BYTES)
    }

    pub fn parse_within(bytes: &[u8], max_bytes: usize) -> Result<Self, Invalid> {
        if bytes.len() > max_bytes {
            invalid!("the file has over {max_bytes} bytes");
        }
        // Text that was pasted from a page has spaces that do not break.
        let text = tierlog_settings::read_text(bytes).replace('\u{a0}', " ");
        let ends = text.match_indices('\n').map(|(position, _)| position + 1);
        let lines = Lines([0].into_iter().chain(ends).collect());
        let table = DeTable::parse(&text).map_err(|error| {
            let number = lines.at(error.span().map_or(0, |span| span.start));
            let line = text.lines().nth(number - 1).unwrap_or_default().trim();
            Invalid(format!("line {number} is not TOML: {}: {line:.80}", error.message()))
        })?;
        lines.table(Self::default(), table.into_inner())
    }

    /// Names the line of `key`, or else that of this table.
    pub fn place(&self, key: &str, reason: impl Display) -> Invalid {
        match self.lines.get(key).copied().or(self.line) {
            Some(line) => Invalid(format!("line {line}: {reason}")),
            None => Invalid(reason.to_string()),
        }
    }

    pub fn refuse(&self, key: &str, reason: impl Display) -> Invalid {
        self.place(
            key,
            format_args!("{}{:.80} {reason}", self.path, key.escape_debug().to_string()),
        )
    }

    /// For a key that must be there. A misspelling of it is the better thing to report.
    pub fn require<T>(&self, key: &str, value: Option<T>, form: &str) -> Result<T, Invalid> {
        value.ok_or_else(|| match nearest(key, self.left.keys().map(String::as_str)) {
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
        self.take(key).map(|value| self.single(key, value, form, parse)).transpose()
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

    pub fn has(&self, key: &str) -> bool {
        self.left.contains_key(key)
    }

    pub fn number(&mut self, key: &'static str) -> Result<Option<Decimal>, Invalid> {
        self.get(key, NUMBER, parse_number)
    }

    pub fn switch(&mut self, key: &'static str) -> Result<bool, Invalid> {
        let parse = |text: &str| text.to_ascii_lowercase().parse().ok();
        self.get(key, "true or false", parse).map(Option::unwrap_or_default)
    }

    /// `form` describes one item.
    pub fn list<T>(
        &mut self,
        key: &'static str,
        form: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<Vec<T>>, Invalid> {
        let items = self.items(key);
        let parse = |item| self.single(key, item, form, &parse);
        items.map(|items| items.into_iter().map(parse).collect()).transpose()
    }

    pub fn table(&mut self, key: &'static str) -> Result<Option<Self>, Invalid> {
        self.take(key).map(|value| self.nested(key, value)).transpose()
    }

    pub fn tables(&mut self, key: &'static str) -> Result<Option<Vec<Self>>, Invalid> {
        let items = self.items(key);
        items.map(|items| items.into_iter().map(|it| self.nested(key, it)).collect()).transpose()
    }

    /// Takes all that is left, under keys with dots, whether those were quoted or not. The items of
    /// a list are joined with commas.
    pub fn flatten(&mut self) -> Result<BTreeMap<String, String>, Invalid> {
        let mut pairs = BTreeMap::new();
        for (key, value) in std::mem::take(&mut self.left) {
            let text = |value| self.single(&key, value, "text", |text| Some(text.to_owned()));
            let found = match value {
                Value::Text(text) => vec![(key, text)],
                Value::List(items) => {
                    let items: Vec<_> = items.into_iter().map(text).collect::<Result<_, _>>()?;
                    vec![(key, items.join(","))]
                }
                Value::Table(mut inner) => {
                    let (found, dotted) = (inner.flatten()?, |rest| format!("{key}.{rest}"));
                    self.lines.extend(inner.lines.into_iter().map(|(it, line)| (dotted(it), line)));
                    found.into_iter().map(|(rest, text)| (dotted(rest), text)).collect()
                }
            };
            for (key, text) in found {
                if pairs.insert(key.clone(), text).is_some() {
                    return Err(self.refuse(&key, "is given twice"));
                }
            }
        }
        Ok(pairs)
    }

    /// Refuses any key that nobody asked for.
    pub fn finish(self) -> Result<(), Invalid> {
        let Some(stray) = self.left.keys().next() else { return Ok(()) };
        let advice = match nearest(stray, self.asked.iter().copied()) {
            Some(meant) => format!("is it {meant}?"),
            None => format!("the keys are {}", self.asked.join(", ")),
        };
        Err(self.refuse(stray, format_args!("means nothing here: {advice}")))
    }

    fn take(&mut self, key: &'static str) -> Option<Value> {
        self.asked.push(key);
        self.left.remove(key)
    }

    /// A value by itself is a list of one.
    fn items(&mut self, key: &'static str) -> Option<Vec<Value>> {
        self.take(key).map(|value| if let Value::List(items) = value { items } else { vec![value] })
    }

    fn single<T>(
        &self,
        key: &str,
        value: Value,
        form: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Invalid> {
        let reason = match value {
            Value::Text(text) => match parse(&text) {
                Some(parsed) => return Ok(parsed),
                None => format!("is {:?}, which is not {form}", format!("{text:.200}")),
            },
            Value::List(_) => format!("is a list: give {form}"),
            Value::Table(_) => format!("is a table: give {form}"),
        };
        Err(self.refuse(key, reason))
    }

    fn nested(&self, key: &str, value: Value) -> Result<Self, Invalid> {
        match value {
            Value::Table(table) => Ok(table),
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

/// The closest of `others` to `word`, if that is only a slip away.
pub fn nearest<'a>(word: &str, others: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distances = others.into_iter().map(|it| (strsim::damerau_levenshtein(word, it), it));
    let is_near =
        |(edits, other): &(usize, &str)| *edits <= word.len().max(other.len()).div_ceil(4);
    distances.filter(is_near).min().map(|(_, other)| other)
}
