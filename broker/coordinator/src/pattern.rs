//! Regular expressions as Kafka takes them: in RE2's syntax, and matching the whole of a name.
//!
//! The `regex` crate descends from RE2, so a pattern needs only a few spellings changed.

use regex::bytes::{Regex, RegexBuilder};

/// The longest pattern, and the most memory that one may compile to.
const MAX_BYTES: usize = 8 << 10;
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Names are ASCII, where these Unicode classes have a POSIX twin.
const UNICODE_CLASSES: [(&str, &str); 7] = [
    ("L", "alpha"),
    ("{L}", "alpha"),
    ("{Lu}", "upper"),
    ("{Ll}", "lower"),
    ("N", "digit"),
    ("{N}", "digit"),
    ("{Nd}", "digit"),
];

#[derive(Debug)]
pub struct Pattern(Regex);

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("The pattern is longer than {MAX_BYTES} bytes.")]
    TooLong,
    #[error(transparent)]
    Invalid(#[from] regex::Error),
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, PatternError> {
        if source.len() > MAX_BYTES {
            return Err(PatternError::TooLong);
        }
        let build =
            |it: &str| RegexBuilder::new(it).unicode(false).size_limit(MAX_COMPILED_BYTES).build();
        let respelled = Respelling { rest: source, out: String::new() }.finish();
        // Alone first, or `a)|(b` would pass by pairing with the brackets around it.
        build(&respelled)?;
        Ok(Self(build(&format!("^(?:{respelled})$"))?))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }
}

/// It passes mistakes on, for the compiler to name.
struct Respelling<'a> {
    rest: &'a str,
    out: String,
}

impl Respelling<'_> {
    fn finish(mut self) -> String {
        while !self.rest.is_empty() {
            if self.skip(r"\Q") {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.out += &regex::escape(quoted);
                self.rest = rest;
            } else if self.skip(r"\") {
                self.escape();
            } else if self.copy("[") {
                self.class();
            } else if let Some(other) = self.next() {
                self.out.push(other);
            }
        }
        self.out
    }

    /// RE2 has no nested classes or set operations, so their signs stand for themselves.
    fn class(&mut self) {
        self.copy("^");
        loop {
            if self.item() && !self.rest.starts_with("-]") && self.copy("-") {
                self.item();
            }
            if self.rest.is_empty() || self.copy("]") {
                return;
            }
        }
    }

    /// Returns whether it was one character, which can start a range.
    fn item(&mut self) -> bool {
        let rest = self.rest;
        if rest.starts_with("[:")
            && let Some(end) = rest.find(":]")
        {
            return !self.copy(&rest[..end + 2]);
        }
        if self.skip(r"\") {
            return self.escape();
        }
        let literal = String::from_iter(self.next());
        self.out += &regex::escape(&literal);
        true
    }

    /// What follows a backslash. Returns whether it was one character.
    fn escape(&mut self) -> bool {
        let letter = self.next();
        if let Some(sign @ ('p' | 'P')) = letter
            && let Some((_, twin)) = UNICODE_CLASSES.iter().find(|(name, _)| self.skip(name))
        {
            self.out += &format!("[[:{}{twin}:]]", if sign == 'P' { "^" } else { "" });
            return false;
        }
        // To the crate, `\<` and `\>` are the edges of a word.
        self.out.extend((!matches!(letter, Some('<' | '>'))).then_some('\\'));
        self.out.extend(letter);
        !letter.is_some_and(|it| "dDsSwW".contains(it))
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn copy(&mut self, prefix: &str) -> bool {
        self.skip(prefix).then(|| self.out += prefix).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_means_what_it_does_in_re2() {
        let cases = [
            // (pattern, a match, a miss)
            ("orders", "orders", "orders-eu"),
            ("a|ab", "ab", "abc"),
            ("(^a.*)|(^b)", "a1", "b1"),
            ("(?i)Orders-(?P<zone>..)", "orders-EU", "orders"),
            (r"\Qa.b\E-\d+", "a.b-12", "axb-12"),
            (r"\Qa.b", "a.b", "axb"),
            (r"[\w-.]{1,249}", "a-b.c", "a+b"),
            (r"[^]a-c-]", "d", "-"),
            (r"[a&&b[]+", "ab", "c"),
            (r"[[:upper:]\pN]\p{Ll}\PL", "1a-", "1aa"),
            (r"a\>?", "a", "b"),
        ];
        for (source, hit, miss) in cases {
            let pattern = Pattern::new(source).unwrap();
            assert!(pattern.matches(hit) && !pattern.matches(miss), "{source}");
        }
    }

    #[test]
    fn a_pattern_that_is_wrong_or_too_large_is_refused() {
        let long = "a".repeat(MAX_BYTES + 1);
        let only_in_re2 = [r"\101", "a{", "[é]", r"\p{Greek}"];
        assert!(only_in_re2.iter().all(|source| Pattern::new(source).is_err()));
        for source in
            ["(", "a)|(b", "[a", "[", "*", r"a\", r"(a)\1", "(?=a)", "(a{999}){999}", &long]
        {
            assert!(Pattern::new(source).is_err(), "{source:.20}");
        }
    }
}
