//! Where a script plays: a client of one broker, which keeps the answer to each named case.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::{Deref, DerefMut};

use tierlog_tests::prelude::*;

use crate::normalise::Normaliser;
use crate::tree::Tree;

/// The answer to each case.
pub type Transcript = BTreeMap<String, Tree>;

pub struct Stage {
    /// The version at which the script's own API is sent.
    pub version: i16,
    client: Client,
    transcript: Transcript,
}

impl Stage {
    /// Other APIs than `key` are sent at the newest version that `tierlog` has.
    pub fn new(broker: &Client, tierlog: &Client, key: i16, version: i16) -> Self {
        let mut client = broker.another();
        for (&key, versions) in tierlog.advertised() {
            client.pin_key(key, *versions.end());
        }
        client.pin_key(key, version);
        Self { version, client, transcript: BTreeMap::new() }
    }

    pub fn ask<R: Request<Response: Debug> + Debug>(&mut self, case: &str, request: &R) {
        self.ask_for(case, request, |response| response);
    }

    /// Asks a copy of `request`, as `edit` leaves it.
    pub fn vary<R>(&mut self, case: &str, request: &R, edit: impl FnOnce(&mut R))
    where
        R: Request<Response: Debug> + Debug + Clone,
    {
        self.ask(case, &edited(request, edit));
    }

    /// Compares only the part of the answer that `view` picks. Closing the connection is an answer.
    pub fn ask_for<R: Request + Debug, V: Debug>(
        &mut self,
        case: &str,
        request: &R,
        view: impl FnOnce(R::Response) -> V,
    ) {
        let pending = self.client.send(request);
        match self.client.try_receive(pending) {
            Ok(response) => self.note(case, request, &view(response)),
            Err(closed) => {
                self.note(case, request, &closed);
                self.reconnect();
            }
        }
    }

    /// Keeps an answer that the script got in some other way.
    pub fn note(&mut self, case: &str, request: &impl Debug, answer: &impl Debug) {
        let normaliser = Normaliser::new(self.client.address(), &format!("{request:?}"));
        let earlier = self.transcript.insert(case.into(), normaliser.apply("", Tree::of(answer)));
        assert!(earlier.is_none(), "two cases are named {case:?}");
    }

    pub fn reconnect(&mut self) {
        self.client = self.client.another();
    }

    /// Waits until every change of metadata so far is served. Kafka applies them in order, and
    /// after it has answered.
    pub fn settle(&mut self) {
        self.client.new_topic(1, &[]);
    }

    pub fn into_transcript(self) -> Transcript {
        self.transcript
    }
}

pub fn edited<T: Clone>(original: &T, edit: impl FnOnce(&mut T)) -> T {
    let mut copy = original.clone();
    edit(&mut copy);
    copy
}

/// Requests made straight on the client set the scene, and are not compared.
impl Deref for Stage {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Stage {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
