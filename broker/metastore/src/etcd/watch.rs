//! Follows a prefix through lost connections, lost members and compacted history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::gateway::{Failure, Gateway, Repeat, parse};
use super::wire::{KeyValue, Range, Streamed, WatchEvent, Watched, bytes};
use crate::{Event, Revision, Update};

const KEYS_ON_A_PAGE: usize = 500;
const RETRY_DELAY: Duration = Duration::from_millis(100);

struct Follower {
    gateway: Arc<Gateway>,
    prefix: String,
    /// What has been passed on, so that a new listing can be told as the difference.
    known: BTreeMap<String, Revision>,
    revision: Revision,
    updates: UnboundedSender<Update>,
    has_warned: bool,
}

pub async fn begin(
    gateway: Arc<Gateway>,
    prefix: String,
) -> Result<UnboundedReceiver<Update>, Failure> {
    let ((updates, receiver), (known, revision)) = (unbounded_channel(), Default::default());
    let mut follower = Follower { gateway, prefix, known, revision, updates, has_warned: false };
    follower.list().await?;
    tokio::spawn(follower.run());
    Ok(receiver)
}

impl Follower {
    /// Ends when nobody listens.
    async fn run(mut self) {
        let (updates, mut turns) = (self.updates.clone(), self.gateway.turn.subscribe());
        loop {
            let turn = *turns.borrow_and_update();
            // A member that hangs keeps its connections open, so only other calls find it out.
            let failure = tokio::select! {
                ended = self.follow(turn) => match ended {
                    Ok(()) => continue,
                    Err(failure) => failure,
                },
                _ = turns.changed() => continue,
                () = updates.closed() => return,
            };
            if !self.gateway.forget_token_for(&failure) {
                let failure = self.gateway.give_up(turn, failure);
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!("the metadata is not being followed: {failure}");
                }
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Returns `Ok` after a new listing, from which to go on.
    async fn follow(&mut self, turn: usize) -> Result<(), Failure> {
        let (key, end, from) = (bytes(&self.prefix), self.end(), (self.revision.0 + 1).to_string());
        let request =
            json!({ "create_request": { "key": key, "range_end": end, "start_revision": from } });
        let mut response = self.gateway.in_time(self.gateway.open(turn, "watch", &request)).await?;
        let mut line = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if !line.ends_with(b"\n") {
                    continue;
                }
                match parse::<Streamed<Watched>>(&std::mem::take(&mut line))?.result {
                    Watched { compact_revision, .. } if compact_revision.0 > 0 => {
                        return self.list().await;
                    }
                    Watched { canceled: true, cancel_reason, .. } => {
                        return Err(Failure::new(cancel_reason));
                    }
                    Watched { events, .. } => self.pass_on(events),
                }
            }
        }
        Err(Failure::new("the watch has ended".into()))
    }

    /// etcd may put several transactions in one answer, but never splits one.
    fn pass_on(&mut self, events: Vec<WatchEvent>) {
        let mut updates: Vec<Update> = Vec::new();
        for WatchEvent { kind, kv } in events {
            let event = self.event(kv, kind.as_deref() == Some("DELETE"));
            match updates.last_mut().filter(|it| it.revision == event.revision) {
                Some(update) => update.events.push(event),
                None => updates.push(Update { revision: event.revision, events: vec![event] }),
            }
        }
        self.has_warned &= updates.is_empty();
        updates.into_iter().for_each(|update| self.publish(update));
    }

    /// Reads every page as of the first one's revision.
    async fn list(&mut self) -> Result<(), Failure> {
        let (mut found, mut from, mut revision) =
            (Vec::new(), self.prefix.clone().into_bytes(), Revision(0));
        loop {
            let at = revision.0.to_string();
            let request = json!({ "key": bytes(&from), "range_end": self.end(), "limit": KEYS_ON_A_PAGE, "revision": at });
            let page: Range = self.gateway.call("kv/range", &request, Repeat::Always).await?;
            if revision == Revision(0) {
                revision = page.header.revision.revision();
            }
            from = page.kvs.last().map(|last| [&last.key.0[..], &[0]].concat()).unwrap_or_default();
            found.extend(page.kvs.into_iter().map(|kv| self.event(kv, false)));
            if !page.more {
                break;
            }
        }
        let mut gone = self.known.clone();
        found.retain(|event| gone.remove(&event.key) != Some(event.revision));
        found.extend(gone.into_keys().map(|key| Event { key, revision, value: None }));
        self.publish(Update { revision, events: found });
        Ok(())
    }

    fn publish(&mut self, mut update: Update) {
        update.events.retain(|event| !event.key.is_empty());
        for Event { key, revision, value } in &update.events {
            match value {
                Some(_) => self.known.insert(key.clone(), *revision),
                None => self.known.remove(key),
            };
        }
        self.revision = update.revision;
        self.updates.send(update).ok();
    }

    fn event(&self, KeyValue { key, value, mod_revision }: KeyValue, is_deleted: bool) -> Event {
        let key = String::from_utf8_lossy(key.0.get(self.prefix.len()..).unwrap_or_default());
        Event {
            key: key.into(),
            revision: mod_revision.revision(),
            value: (!is_deleted).then_some(value.0),
        }
    }

    /// The first key after the prefix, since `0` follows `/`.
    fn end(&self) -> String {
        bytes(format!("{}0", &self.prefix[..self.prefix.len() - 1]))
    }
}
