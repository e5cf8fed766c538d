//! The variables that say how to reach a bucket, and the checks on their values.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::SetupError;
use crate::tier::location::is_label;

/// It holds secrets, so neither it nor a [`Value`] can be printed.
#[derive(Default)]
pub struct Environment {
    pub variables: HashMap<String, String>,
    /// Whether the machine's own identity may be fetched from its cloud's metadata address.
    pub instance_role: bool,
}

impl Environment {
    pub fn of_process(instance_role: bool) -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
        Self { variables: variables.collect(), instance_role }
    }

    /// A blank variable counts as unset.
    pub(super) fn get(&self, name: &str) -> Option<Value> {
        Value::new(name.into(), self.variables.get(name)?)
    }

    pub(super) fn first(&self, names: &[&str]) -> Option<Value> {
        names.iter().find_map(|name| self.get(name))
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        let text = self.get(name).map(|value| value.text.to_lowercase());
        matches!(text.as_deref(), Some("true" | "1" | "yes" | "on"))
    }

    /// The file that `variable` names, or else the one at `usual` in the home folder, if it is there.
    pub(super) fn file(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let at_home = |path: &str| Some(Path::new(&self.get("HOME")?.text).join(path));
        match self.get(variable) {
            Some(Value { text, .. }) => {
                text.strip_prefix("~/").and_then(at_home).or_else(|| Some(text.into()))
            }
            None => at_home(usual).filter(|path| path.is_file()),
        }
    }

    /// The last resort. `others` says what else the operator could set.
    pub(super) fn require_instance_role(&self, others: &'static str) -> Result<(), SetupError> {
        self.instance_role.then_some(()).ok_or(SetupError::NoCredentials(others))
    }
}

/// What a variable or a profile's key was set to.
pub struct Value {
    /// Says where, for messages.
    pub name: String,
    pub text: String,
}

impl Value {
    pub fn new(name: String, text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Self { name, text: text.trim().into() })
    }

    /// The `other` value, without which this one is of no use.
    pub fn needs(&self, other: Option<Self>, missing: &'static str) -> Result<Self, SetupError> {
        other.ok_or_else(|| SetupError::Incomplete { given: self.name.clone(), missing })
    }

    /// Text that goes in a header. The store would panic on any other.
    pub fn word(self) -> Result<String, SetupError> {
        let is_word = |text: &str| text.chars().all(|c| c.is_ascii_graphic());
        self.checked(is_word, "one word of ASCII characters")
    }

    /// Text that goes in a host's name or a path.
    pub fn label(self) -> Result<String, SetupError> {
        self.checked(is_label, "a name of letters, digits and hyphens")
    }

    /// The path of a file that is read later, and again whenever its token has expired.
    pub fn readable(self) -> Result<String, SetupError> {
        open(Path::new(&self.text)).map(|_| self.text)
    }

    pub fn checked(
        self,
        is_valid: impl Fn(&str) -> bool,
        expected: &'static str,
    ) -> Result<String, SetupError> {
        let Self { name, text } = self;
        is_valid(&text).then_some(text).ok_or(SetupError::Malformed { name, expected })
    }
}

pub fn open(path: &Path) -> Result<File, SetupError> {
    File::open(path).map_err(|error| unreadable(path, error))
}

pub fn unreadable(path: &Path, cause: impl ToString) -> SetupError {
    // A variable for a key's path is sometimes given the key itself.
    let is_key = path.to_string_lossy().contains(['{', '\n']) || path.as_os_str().len() > 255;
    let path = if is_key { "a key that was given in place of its path".as_ref() } else { path };
    SetupError::File { path: path.into(), cause: cause.to_string() }
}
