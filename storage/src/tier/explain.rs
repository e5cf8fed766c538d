//! Reduces an object store's error, often a page of XML, to the line that names its cause.

use std::error::Error;

use crate::fault::Fault;

const MAX_CAUSE_BYTES: usize = 300;

pub fn failed(action: &'static str, key: &str, error: &object_store::Error) -> Fault {
    fault(action, key, cause(error))
}

pub fn fault(action: &'static str, key: &str, cause: impl ToString) -> Fault {
    Fault::Bucket { action, key: key.into(), cause: cause.to_string().into() }
}

/// Whether a GET's range begins beyond the object. `object_store` has no variant for that, so this
/// goes by the code that every cloud gives, and by a folder's words.
pub fn is_past_the_end(error: &object_store::Error) -> bool {
    let cause = cause(error);
    cause.starts_with("InvalidRange:") || cause.starts_with("Wanted range starting at")
}

fn cause(error: &dyn Error) -> String {
    let (whole, mut root) = (error.to_string(), error);
    while let Some(source) = root.source() {
        root = source;
    }
    let cause = match (element(&whole, "Code"), element(&whole, "Message")) {
        (Some(code), Some(message)) => format!("{code}: {}", with_quotes(message)),
        _ => root.to_string(),
    };
    let line = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    line[..line.floor_char_boundary(MAX_CAUSE_BYTES)].to_owned()
}

fn with_quotes(xml: &str) -> String {
    let entities = ["&#34;", "&#39;", "&apos;", "&quot;"];
    entities.iter().fold(xml.into(), |text, entity| text.replace(entity, "'"))
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_the_stores_own_words_or_the_innermost_error() {
        let explained =
            |text: &str| cause(&object_store::Error::Generic { store: "S3", source: text.into() });
        let xml = "404: <?xml?>\n<Error><Code>NoSuchBucket</Code><Message>&#39;a&#39; does\n not exist</Message></Error>";
        assert_eq!(explained(xml), "NoSuchBucket: 'a' does not exist");
        assert_eq!(explained("Connection refused"), "Connection refused");
    }
}
