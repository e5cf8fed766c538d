//! An object store on loopback that speaks just enough of S3, GCS and Azure, and notes what it hears.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

pub const BUCKET: &str = "logs";
/// Where a container's agent hands out credentials, which have always just expired.
pub const CREDENTIALS_PATH: &str = "/credentials";
const CREDENTIALS: &str = r#"{"AccessKeyId":"pod-id","SecretAccessKey":"hush","Token":"hush",
    "Expiration":"2000-01-01T00:00:00Z"}"#;
const MODIFIED: &str = "Sat, 01 Jan 2000 00:00:00 GMT";

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    objects: BTreeMap<String, Vec<u8>>,
    pub heard: Vec<Heard>,
    /// A storage class that this store does not have.
    pub lacks: Option<&'static str>,
}

pub struct Heard {
    /// `put`, `get`, `list`, `delete` or `credentials`.
    pub kind: &'static str,
    pub key: String,
    pub class: Option<String>,
    pub authorization: String,
}

struct Request {
    method: String,
    target: String,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

/// A status, further header lines and a body.
type Response = (u16, String, Vec<u8>);

impl Mock {
    pub fn start() -> Self {
        Self::serve(Arc::default())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The same store on another port.
    pub fn alias(&self) -> Self {
        Self::serve(self.state.clone())
    }

    fn serve(state: Arc<Mutex<State>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), state.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || converse(&stream, &state));
            }
        });
        Self { url, state }
    }
}

fn converse(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let request = Request::read(&mut reader)?;
        let (status, headers, body) = state.lock().unwrap().answer(request);
        let head = format!(
            "HTTP/1.1 {status} -\r\ncontent-length: {}\r\netag: 1\r\nlast-modified: {MODIFIED}\r\n\
             {headers}\r\n",
            body.len()
        );
        stream.write_all(&[head.into_bytes(), body].concat()).ok()?;
    }
}

impl Request {
    fn read(reader: &mut BufReader<&TcpStream>) -> Option<Self> {
        let mut lines = reader.lines().map_while(io::Result::ok).take_while(|it| !it.is_empty());
        let first = lines.next()?;
        let (method, target) = first.rsplit_once(' ')?.0.split_once(' ')?;
        let header = |line: String| line.split_once(": ").map(|(a, b)| (a.into(), b.into()));
        let headers: HashMap<String, String> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Self { method: method.into(), target: decoded(target), headers, body })
    }
}

impl State {
    fn answer(&mut self, Request { method, target, headers, body }: Request) -> Response {
        let header = |names: &[&str]| names.iter().find_map(|name| headers.get(*name)).cloned();
        let class = header(&["x-amz-storage-class", "x-goog-storage-class", "x-ms-access-tier"]);
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let prefix = query.split('&').find_map(|parameter| parameter.strip_prefix("prefix="));
        let key = match (&*method, prefix) {
            ("POST", _) => key_in(&batched_path(&body)),
            (_, Some(prefix)) => prefix.into(),
            _ => key_in(path),
        };
        let (kind, response) = match &*method {
            "GET" if path == CREDENTIALS_PATH => ("credentials", plain(200, CREDENTIALS)),
            "GET" if prefix.is_some() => ("list", self.list(&key, query.contains("comp=list"))),
            "GET" => ("get", self.get(&key, header(&["range"]))),
            "PUT" if class.is_some() && class.as_deref() == self.lacks => {
                ("put", plain(400, "<Code>InvalidStorageClass</Code><Message>No</Message>"))
            }
            "PUT" if self.objects.contains_key(&key) => ("put", plain(412, "")),
            "PUT" => {
                self.objects.insert(key.clone(), body);
                ("put", plain(200, ""))
            }
            _ => ("delete", self.delete(&key)),
        };
        let authorization = header(&["authorization"]).unwrap_or_default();
        self.heard.push(Heard { kind, key, class, authorization });
        response
    }

    fn get(&self, key: &str, range: Option<String>) -> Response {
        let Some(object) = self.objects.get(key) else { return plain(404, "") };
        let Some(range) = range else { return (200, String::new(), object.clone()) };
        let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
        let header = format!("content-range: bytes {first}-{last}/{}\r\n", object.len());
        (206, header, object[first.parse().unwrap()..=last.parse().unwrap()].into())
    }

    fn list(&self, prefix: &str, as_azure: bool) -> Response {
        let entry = |(key, object): (&String, &Vec<u8>)| match object.len() {
            size if as_azure => format!(
                "<Blob><Name>{key}</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified>\
                 <Content-Length>{size}</Content-Length><Content-Type/></Properties></Blob>"
            ),
            size => format!(
                "<Contents><Key>{key}</Key><Size>{size}</Size>\
                 <LastModified>2000-01-01T00:00:00Z</LastModified></Contents>"
            ),
        };
        let all: String =
            self.objects.iter().filter(|it| it.0.starts_with(prefix)).map(entry).collect();
        let all = if as_azure { format!("<Blobs>{all}</Blobs>") } else { all };
        plain(200, &format!("<List>{all}</List>"))
    }

    /// Answers as Azure does for a batch. The others read only the status.
    fn delete(&mut self, key: &str) -> Response {
        self.objects.remove(key);
        let body = "--b\r\nContent-ID: 0\r\n\r\nHTTP/1.1 202 Accepted\r\na: b\r\n\r\n\r\n--b--\r\n";
        (202, "content-type: multipart/mixed; boundary=b\r\n".into(), body.into())
    }
}

fn plain(status: u16, body: &str) -> Response {
    (status, String::new(), body.into())
}

fn key_in(path: &str) -> String {
    path.strip_prefix(&format!("/{BUCKET}/")).unwrap_or_default().into()
}

/// The path of the one DELETE in a batch.
fn batched_path(body: &[u8]) -> String {
    let request = str::from_utf8(body).unwrap().split_once("DELETE ").unwrap().1;
    decoded(request.split([' ', '?']).next().unwrap())
}

fn decoded(text: &str) -> String {
    text.replace("%2F", "/").replace("%2D", "-").replace("%5F", "_")
}
