//! Java's properties format, in the encodings that editors save.

use std::mem;
use std::str::Chars;

#[derive(Debug)]
pub struct Property {
    /// The line on which it starts, from 1.
    pub line: usize,
    pub key: String,
    pub value: String,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub reason: &'static str,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Property>, SyntaxError> {
    let text = read_text(bytes);
    let property = |(line, text): (usize, String)| {
        let (key, value) = split(&text);
        let unescape = |text| unescape(text).map_err(|reason| SyntaxError { line, reason });
        Ok(Property { line, key: unescape(key)?, value: unescape(value)? })
    };
    logical_lines(&text).into_iter().map(property).collect()
}

/// A text file as people save it, without byte order marks and with plain line ends.
pub fn read_text(bytes: &[u8]) -> String {
    decode(bytes).replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n")
}

/// UTF-16 if it looks so, else UTF-8 if it is valid, else Latin-1 as in Java.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        },
    }
}

/// Drops comments and blank lines, and joins each line that ends in a backslash to the next.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut continues = false;
    for (number, line) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        let continued = mem::take(&mut continues);
        if !continued && (line.is_empty() || line.starts_with(['#', '!'])) {
            continue;
        }
        continues = line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        let content = &line[..line.len() - usize::from(continues)];
        match lines.last_mut() {
            Some((_, start)) if continued => start.push_str(content),
            _ => lines.push((number, content.to_owned())),
        }
    }
    lines
}

/// Splits at the first `=`, `:` or space that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|c: char| {
        let literal = escaped;
        escaped = !literal && c == '\\';
        !literal && (c == '=' || c == ':' || c.is_whitespace())
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn unescape(text: &str) -> Result<String, &'static str> {
    // In UTF-16, because two `\u` escapes may make one character.
    let mut units = Vec::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let c = match c {
            '\0' => return Err("expected a text file of KEY=VALUE lines"),
            '\\' => match chars.next() {
                Some('u') => {
                    let unit = code_unit(&mut chars);
                    units
                        .push(unit.ok_or(r"expected four hex digits after \u; a backslash is \\")?);
                    continue;
                }
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some(literal) => literal,
                None => break,
            },
            _ => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Ok(String::from_utf16_lossy(&units))
}

fn code_unit(chars: &mut Chars<'_>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit << 4 | chars.next()?.to_digit(16)? as u16))
}
