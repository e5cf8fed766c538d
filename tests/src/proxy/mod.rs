//! An HTTP proxy in front of an S3 server. It counts requests, and delays, spoils or holds them.

mod message;
mod relay;
mod trap;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

pub use self::message::{Kind, Request};
use self::trap::Snare;
pub use self::trap::{Moment, Trap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 500 InternalError. The store never sees the request.
    Error,
    /// 503 SlowDown. The store never sees the request.
    Throttle,
    /// Silence, until the client gives up. The store never sees the request.
    Hang,
    /// The store carries the request out, and the connection closes without its reply.
    LostReply,
    /// The connection closes halfway through the request's body, or if that is empty the reply's.
    CutBody,
}

/// Numbers of requests, in the classes that a bill has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub put: usize,
    pub get: usize,
    pub list: usize,
    pub delete: usize,
}

impl Counts {
    pub fn of<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Self {
        let mut counts = Self::default();
        for request in requests {
            match request.kind {
                Kind::Put => counts.put += 1,
                Kind::Get => counts.get += 1,
                Kind::List => counts.list += 1,
                Kind::Delete => counts.delete += 1,
            }
        }
        counts
    }
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

/// Listens on a loopback port until it is dropped.
pub struct Proxy {
    address: SocketAddr,
    orders: Arc<Mutex<Orders>>,
}

#[derive(Default)]
struct Orders {
    delay: Duration,
    rule: Option<Rule>,
    snare: Option<Snare>,
    seen: Vec<Request>,
    is_closed: bool,
}

/// What becomes of one request.
struct Fate {
    delay: Duration,
    fault: Option<Fault>,
    snare: Option<Snare>,
}

impl Orders {
    fn admit(&mut self, request: &Request) -> Fate {
        self.seen.push(request.clone());
        let snare = self.snare.take_if(|snare| snare.catches(request));
        let fault = self.rule.as_mut().filter(|_| snare.is_none()).and_then(|rule| rule(request));
        Fate { delay: self.delay, fault, snare }
    }
}

impl Proxy {
    pub fn start(store: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), orders: Arc::default() };
        let orders = proxy.orders.clone();
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !orders.lock().unwrap().is_closed) {
                let orders = orders.clone();
                let admit = move |request: &Request| orders.lock().unwrap().admit(request);
                // An error only ends that connection, as it would on a real network.
                thread::spawn(move || relay::serve(client?, store, admit));
            }
        });
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Adds `delay` to each request from now on.
    pub fn delay(&self, delay: Duration) {
        self.orders().delay = delay;
    }

    /// Asks `rule`, in place of any earlier one, what befalls each request from now on.
    pub fn spoil(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.orders().rule = Some(Box::new(rule));
    }

    /// Spoils no further request. One that hangs goes on hanging.
    pub fn heal(&self) {
        self.orders().rule = None;
    }

    /// Holds the first request that `chooses` picks, so that the test can act at that `moment`.
    pub fn trap(
        &self,
        moment: Moment,
        chooses: impl FnMut(&Request) -> bool + Send + 'static,
    ) -> Trap {
        let (trap, snare) = trap::set(moment, chooses);
        self.orders().snare = Some(snare);
        trap
    }

    /// Every request so far, spoilt or not, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.orders().seen.clone()
    }

    /// As [`Self::requests`], and then forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.orders().seen)
    }

    /// The requests so far whose key contains `part`.
    pub fn counts(&self, part: &str) -> Counts {
        Counts::of(self.orders().seen.iter().filter(|request| request.key.contains(part)))
    }

    fn orders(&self) -> MutexGuard<'_, Orders> {
        self.orders.lock().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Ok(mut orders) = self.orders.lock() {
            orders.is_closed = true;
        }
        // Wakes the thread that accepts.
        _ = TcpStream::connect(self.address);
    }
}
