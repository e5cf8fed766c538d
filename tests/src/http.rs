//! Just enough HTTP. Version 1.0 rules out chunks, and the body ends with the connection.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::*;

use crate::time::PATIENCE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: String,
}

pub fn get(address: &str, path: &str) -> Response {
    send(address, &format!("GET {path}"), &[], "")
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// `route` is a method and a path. `headers` are whole lines, and may replace the host.
pub fn send(address: &str, route: &str, headers: &[String], body: &str) -> Response {
    let host =
        (!headers.iter().any(|it| it.starts_with("Host:"))).then(|| format!("Host: {address}"));
    let headers = String::from_iter(headers.iter().chain(&host).map(|line| format!("{line}\r\n")));
    let request =
        format!("{route} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();

    let (head, body) = response.split_once("\r\n\r\n").expect("an HTTP response");
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    let content_type = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    Response {
        status: head.split(' ').nth(1).and_then(|code| code.parse().ok()).expect("a status code"),
        content_type: content_type.map(|(_, value)| value.into()),
        body: body.into(),
    }
}
