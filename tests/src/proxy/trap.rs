//! Holds one request while a test acts.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use super::Request;
use crate::time::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The proxy has the whole request, and the store has not seen it.
    Before,
    /// The store has carried it out, and the client has not been told.
    After,
}

/// The test's end. Dropping it closes the connection of the request that it holds.
#[derive(Debug)]
pub struct Trap {
    sprung: Receiver<()>,
    release: Sender<()>,
}

/// The proxy's end.
pub(super) struct Snare {
    pub moment: Moment,
    chooses: Box<dyn FnMut(&Request) -> bool + Send>,
    sprung: Sender<()>,
    release: Receiver<()>,
}

pub(super) fn set(
    moment: Moment,
    chooses: impl FnMut(&Request) -> bool + Send + 'static,
) -> (Trap, Snare) {
    let (sprung, release) = (channel(), channel());
    let snare = Snare { moment, chooses: Box::new(chooses), sprung: sprung.0, release: release.1 };
    (Trap { sprung: sprung.1, release: release.0 }, snare)
}

impl Trap {
    /// Waits until a request is being held.
    #[track_caller]
    pub fn await_catch(&self) {
        self.await_catch_within(PATIENCE);
    }

    #[track_caller]
    pub fn await_catch_within(&self, limit: Duration) {
        self.sprung.recv_timeout(limit).expect("the chosen request comes");
    }

    /// Lets the request go on, even if its sender has died, and waits until the store has answered.
    #[track_caller]
    pub fn release(self) {
        self.release.send(()).unwrap();
        assert_eq!(self.sprung.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    }
}

impl Snare {
    pub fn catches(&mut self, request: &Request) -> bool {
        (self.chooses)(request)
    }

    /// Fails if the trap is dropped rather than released.
    pub fn hold(&self) -> io::Result<()> {
        _ = self.sprung.send(());
        self.release.recv().map_err(|_| ErrorKind::ConnectionAborted.into())
    }
}
