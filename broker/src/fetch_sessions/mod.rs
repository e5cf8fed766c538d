//! Fetch sessions (KIP-227), in which requests and responses name only the partitions that changed.
//!
//! They wrap the plain fetch: [`FetchSessions::begin`] makes a request whole, and
//! [`FetchSessions::finish`] thins out its response. In between, the request has the session to
//! itself, so the lock that all connections share is never held for a pass over partitions.

mod cache;
mod session;

use kafka_protocol::messages::{FetchRequest, FetchResponse};
use parking_lot::Mutex;
use tierlog_protocol::ErrorCode;
use tokio::time::Instant;

use crate::metadata::controller::MAX_NAME_BYTES;
pub use cache::Census;
use cache::{Cache, SessionId};
use session::Session;

/// The epochs of a whole request, which ends the session that it names.
const OPENING: i32 = 0;
const SESSIONLESS: i32 = -1;

/// The memory for all sessions, which is enough for half a million partitions.
const MAX_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub struct FetchSessions(Mutex<Cache>);

/// One request's part in a session. If it is dropped, that session cannot be continued.
#[derive(Debug)]
pub enum Turn {
    Sessionless,
    Opening(Session),
    Continuing(SessionId, Session),
}

impl FetchSessions {
    pub fn new(slots: usize) -> Self {
        Self(Mutex::new(Cache::new(slots, MAX_BYTES)))
    }

    /// Makes `request` name every partition of its session, in the order in which to read them.
    pub fn begin(
        &self,
        now: Instant,
        request: &mut FetchRequest,
        by_id: bool,
    ) -> Result<Turn, ErrorCode> {
        let (id, epoch) = (SessionId(request.session_id), request.session_epoch);
        let (is_whole, fits) = (matches!(epoch, OPENING | SESSIONLESS), names_fit(request));
        if (is_whole || !fits) && id != SessionId::NONE {
            self.0.lock().close(id);
        }
        let (mut session, forgotten) = match epoch {
            SESSIONLESS => return Ok(Turn::Sessionless),
            OPENING if !fits => return Ok(Turn::Sessionless),
            OPENING => (Session::new(by_id), &[][..]),
            _ => (self.0.lock().lend(now, id, epoch, by_id)?, &request.forgotten_topics_data[..]),
        };
        session.update(&request.topics, forgotten);
        request.topics = session.topics();
        Ok(match epoch {
            OPENING => Turn::Opening(session),
            _ if session.is_empty() => {
                self.0.lock().close(id);
                Turn::Sessionless
            }
            _ => Turn::Continuing(id, session),
        })
    }

    /// Leaves out of `response` what the client knows already, and names the session.
    pub fn finish(&self, now: Instant, turn: Turn, response: &mut FetchResponse) {
        let id = match turn {
            Turn::Sessionless => SessionId::NONE,
            Turn::Opening(mut session) => {
                session.keep_news(&mut response.responses);
                let bytes = session.bytes();
                self.0.lock().open(now, session, bytes).unwrap_or(SessionId::NONE)
            }
            Turn::Continuing(id, mut session) => {
                session.keep_news(&mut response.responses);
                session.rotate();
                let bytes = session.bytes();
                self.0.lock().give_back(now, id, session, bytes);
                id
            }
        };
        response.session_id = id.0;
    }

    pub fn census(&self) -> Census {
        self.0.lock().census()
    }
}

/// A session handles a topic's name once for each partition, so it takes none of unbounded length.
fn names_fit(request: &FetchRequest) -> bool {
    let changed = request.topics.iter().map(|topic| &topic.topic);
    let forgotten = request.forgotten_topics_data.iter().map(|topic| &topic.topic);
    changed.chain(forgotten).all(|name| name.len() <= MAX_NAME_BYTES)
}
