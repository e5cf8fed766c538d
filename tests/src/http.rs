//! Just enough HTTP for a GET. Version 1.0 rules out chunks, and the body ends with the connection.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::time::PATIENCE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: String,
}

pub fn get(address: &str, path: &str) -> Response {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).unwrap();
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
