//! From a client's certificate to its principal, by Kafka's `ssl.principal.mapping.rules`.

use std::sync::LazyLock;

use regex::Regex;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::sasl::Refused;
use crate::{Principal, check_name};

/// The first rule that matches a subject decides.
#[derive(Clone, Debug)]
pub struct Mapping(Vec<Rule>);

#[derive(Clone, Debug)]
enum Rule {
    /// The subject as it is.
    Default,
    Replace {
        pattern: Regex,
        replacement: String,
        fold: fn(&str) -> String,
    },
}

static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let part = r"((?:\\.|[^\\/])*)";
    Regex::new(&format!(r"^\s*(?:DEFAULT|RULE:{part}/{part}/([LU]?))\s*(?:,|$)")).expect("valid")
});
static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)|\$(\d)").expect("valid"));

impl Mapping {
    /// Reads a list of `DEFAULT` and `RULE:pattern/replacement/`, with `L` or `U` to change the case.
    pub fn parse(mut text: &str) -> Result<Self, String> {
        let mut rules = Vec::new();
        while !text.trim().is_empty() {
            let parts = RULE.captures(text).ok_or("a list of DEFAULT and RULE:PATTERN/NAME/")?;
            rules.push(match parts.get(1) {
                None => Rule::Default,
                Some(pattern) => Rule::Replace {
                    pattern: Regex::new(&format!("^(?:{})$", pattern.as_str()))
                        .or(Err("regular expressions without look-around or back-references"))?,
                    replacement: from_java(&parts[2]),
                    fold: match &parts[3] {
                        "L" => str::to_lowercase,
                        "U" => str::to_uppercase,
                        _ => str::to_owned,
                    },
                },
            });
            text = &text[parts[0].len()..];
        }
        Ok(Self(rules))
    }

    /// Of a certificate, in DER, that TLS has already verified.
    pub fn principal(&self, certificate: &[u8]) -> Result<Principal, Refused> {
        let certificate = Certificate::from_der(certificate)
            .or(Err(Refused::because("the certificate's subject cannot be read")))?;
        self.apply(&certificate.tbs_certificate().subject().to_string())
    }

    /// `subject` is a distinguished name, as RFC 4514 writes it.
    pub(crate) fn apply(&self, subject: &str) -> Result<Principal, Refused> {
        let name = self.0.iter().find_map(|rule| match rule {
            Rule::Default => Some(subject.to_owned()),
            Rule::Replace { pattern, replacement, fold } => {
                pattern.is_match(subject).then(|| fold(&pattern.replace(subject, replacement)))
            }
        });
        let name = name.filter(|name| check_name("", name).is_ok());
        let unmapped = || Refused::because("no mapping rule gives the subject a name").of(subject);
        name.map(|name| Principal::user(&name)).ok_or_else(unmapped)
    }
}

/// Java reads `$1x` as a group and a letter, and a backslash as an escape.
fn from_java(replacement: &str) -> String {
    let convert = |found: &regex::Captures<'_>| match found.get(1) {
        Some(escaped) => escaped.as_str().replace('$', "$$"),
        None => format!("${{{}}}", &found[2]),
    };
    GROUP.replace_all(replacement, convert).into_owned()
}
