//! The heads of HTTP messages, and what an S3 request asks for.

use std::io::{self, BufRead, ErrorKind};

use url::form_urlencoded;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// POST too.
    Put,
    /// HEAD too.
    Get,
    List,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub kind: Kind,
    /// The object's key in its bucket, or the prefix of a listing.
    pub key: String,
    pub body_bytes: u64,
}

impl Request {
    pub fn is(&self, kind: Kind, part_of_key: &str) -> bool {
        self.kind == kind && self.key.contains(part_of_key)
    }

    pub(super) fn of(head: &Head) -> Self {
        let mut words = head.first_line.split(' ');
        let (method, target) = words.next().zip(words.next()).expect("a request line");
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let parameter = |wanted: &str| {
            let mut parameters = form_urlencoded::parse(query.as_bytes());
            parameters.find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
        };
        let kind = match method {
            "GET" if parameter("list-type").is_some() => Kind::List,
            "GET" | "HEAD" => Kind::Get,
            "DELETE" => Kind::Delete,
            _ => Kind::Put,
        };
        assert!(head.header("transfer-encoding").is_none(), "a request's body has no length");
        let in_path = || path.splitn(3, '/').nth(2).unwrap_or_default().to_owned();
        let key = parameter("prefix").unwrap_or_else(in_path);
        Self { kind, key, body_bytes: head.body_bytes().unwrap_or(0) }
    }
}

/// All that precedes a body, but for the `Connection` header, which each hop has for itself.
pub(super) struct Head {
    first_line: String,
    headers: Vec<(String, String)>,
}

impl Head {
    pub fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = from.lines();
        let mut next_line = || lines.next().ok_or(ErrorKind::UnexpectedEof)?;
        let mut head = Self { first_line: next_line()?, headers: vec![] };
        while let Some((name, value)) = next_line()?.split_once(':') {
            if !name.eq_ignore_ascii_case("connection") {
                head.headers.push((name.to_ascii_lowercase(), value.trim().into()));
            }
        }
        Ok(head)
    }

    pub fn body_bytes(&self) -> Option<u64> {
        self.header("content-length").map(|length| length.parse().expect("a length"))
    }

    pub fn encode(&self, connection: &str) -> String {
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let headers: String = headers.collect();
        format!("{}\r\n{headers}connection: {connection}\r\n\r\n", self.first_line)
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}
