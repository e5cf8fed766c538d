//! The broker for tests that any Kafka-compatible broker should pass.

use std::env;
use std::ops::{Deref, DerefMut};

use crate::broker::Broker;
use crate::client::Client;

/// A client of the broker at `TIERLOG_TEST_BROKER`, or else of a Tierlog that lives as long as it.
#[derive(Debug)]
pub struct Target {
    client: Client,
    _broker: Option<Broker>,
}

impl Target {
    pub fn connect() -> Self {
        if let Ok(address) = env::var("TIERLOG_TEST_BROKER") {
            return Self { client: Client::connect(&address), _broker: None };
        }
        let broker = Broker::start(&[]);
        Self { client: broker.connect(), _broker: Some(broker) }
    }
}

impl Deref for Target {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Target {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
