//! The shapes that a value can have. Numbers have a module of their own.

/// A setting's type, as DescribeConfigs names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    String,
    Int,
    Short,
    Long,
    Double,
    List,
    Password,
}

/// A setting's type, default and range.
///
/// Methods take the key in use because it names the unit: `1` is an hour under
/// `log.retention.hours` and a millisecond under `log.retention.ms`.
pub trait Shape {
    fn kind(&self, key: &str) -> Kind;

    /// The canonical default, if there is one.
    fn default(&self) -> Option<String>;

    /// The one spelling of `text` that is stored, or `None` if it is not acceptable.
    fn canonical(&self, key: &str, text: &str) -> Option<String>;

    /// What is acceptable, worded to follow "expected".
    fn expected(&self, key: &str) -> String;

    /// A canonical value as Kafka prints it under `key`, unless that key cannot express it.
    fn print(&self, _key: &str, canonical: &str) -> Option<String> {
        Some(canonical.to_owned())
    }
}

/// True or false.
pub struct Switch {
    pub default: bool,
}

impl Shape for Switch {
    fn kind(&self, _key: &str) -> Kind {
        Kind::Boolean
    }

    fn default(&self) -> Option<String> {
        Some(self.default.to_string())
    }

    fn canonical(&self, _key: &str, text: &str) -> Option<String> {
        Some(text.to_ascii_lowercase()).filter(|word| word.parse::<bool>().is_ok())
    }

    fn expected(&self, _key: &str) -> String {
        "true or false".to_owned()
    }
}

/// A share, from 0 to 1.
pub struct Ratio {
    pub default: f64,
}

impl Shape for Ratio {
    fn kind(&self, _key: &str) -> Kind {
        Kind::Double
    }

    fn default(&self) -> Option<String> {
        Some(format!("{:?}", self.default))
    }

    fn canonical(&self, _key: &str, text: &str) -> Option<String> {
        text.parse()
            .ok()
            .filter(|ratio| (0.0..=1.0).contains(ratio))
            .map(|ratio: f64| format!("{ratio:?}"))
    }

    fn expected(&self, _key: &str) -> String {
        "a number from 0 to 1".to_owned()
    }
}

/// One of a few words. The first is the default.
pub struct Choice {
    kind: Kind,
    words: &'static [&'static str],
    /// The feature behind the words that Kafka takes and Tierlog does not.
    lacking: Option<&'static str>,
}

impl Choice {
    pub const fn of(kind: Kind, words: &'static [&'static str]) -> Self {
        Self { kind, words, lacking: None }
    }

    pub const fn lacking(self, feature: &'static str) -> Self {
        Self { lacking: Some(feature), ..self }
    }
}

impl Shape for Choice {
    fn kind(&self, _key: &str) -> Kind {
        self.kind
    }

    fn default(&self) -> Option<String> {
        self.words.first().map(ToString::to_string)
    }

    fn canonical(&self, _key: &str, text: &str) -> Option<String> {
        let word = |text: &str| self.words.iter().find(|word| word.eq_ignore_ascii_case(text));
        if self.kind != Kind::List {
            return word(text).map(ToString::to_string);
        }
        let mut chosen = Vec::new();
        for item in items(text) {
            let word = *word(item)?;
            if !chosen.contains(&word) {
                chosen.push(word);
            }
        }
        Some(chosen.join(","))
    }

    fn expected(&self, _key: &str) -> String {
        let words = self.words.join(" or ");
        match self.lacking {
            Some(feature) => format!("{words} ({feature} is not supported)"),
            None => words,
        }
    }
}

/// Text, or a list of it, whose grammar is checked by the code that reads it.
pub struct Text {
    kind: Kind,
    default: Option<&'static str>,
    form: &'static str,
    max_chars: usize,
    may_be_empty: bool,
}

impl Text {
    pub const fn string(form: &'static str) -> Self {
        Self { kind: Kind::String, default: None, form, max_chars: usize::MAX, may_be_empty: true }
    }

    pub const fn list(form: &'static str) -> Self {
        Self { kind: Kind::List, default: None, form, max_chars: usize::MAX, may_be_empty: true }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), may_be_empty: false, ..self }
    }

    /// Lets an empty value stand in place of the default.
    pub const fn or_nothing(self) -> Self {
        Self { may_be_empty: true, ..self }
    }

    pub const fn at_most(self, max_chars: usize) -> Self {
        Self { max_chars, ..self }
    }
}

impl Shape for Text {
    fn kind(&self, _key: &str) -> Kind {
        self.kind
    }

    fn default(&self) -> Option<String> {
        self.default.map(str::to_owned)
    }

    /// An empty value unsets a setting that has no default.
    fn canonical(&self, _key: &str, text: &str) -> Option<String> {
        let text = match self.kind {
            Kind::List => items(text).collect::<Vec<_>>().join(","),
            _ => text.to_owned(),
        };
        let missing = text.is_empty() && !self.may_be_empty;
        let fits = text.chars().count() <= self.max_chars;
        (!missing && fits && !text.contains(char::is_control)).then_some(text)
    }

    fn expected(&self, _key: &str) -> String {
        self.form.to_owned()
    }
}

/// Text, of this form, that is never printed.
pub struct Hidden(pub &'static str);

impl Shape for Hidden {
    fn kind(&self, _key: &str) -> Kind {
        Kind::Password
    }

    fn default(&self) -> Option<String> {
        None
    }

    fn canonical(&self, _key: &str, text: &str) -> Option<String> {
        Some(text.to_owned())
    }

    fn expected(&self, _key: &str) -> String {
        self.0.to_owned()
    }

    fn print(&self, _key: &str, _canonical: &str) -> Option<String> {
        None
    }
}

/// The items of a comma-separated list.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
