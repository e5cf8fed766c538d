//! Asking another broker something. Any number of questions share one connection to it.
//!
//! ```text
//! question: id: u64 | the name's length: u8 | name | JSON        answer: id: u64 | JSON
//! ```

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::*;
use bytes::{Buf, Bytes};
use futures::future::join_all;
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tierlog_protocol::{ErrorCode, NodeId};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{Frames, Purpose, SILENCE, Stream, connect, send};
use crate::broker::Broker;
use crate::refusal::Refusal;

/// Each kind also has a row in the table of answers.
pub trait Question: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &str;
    /// How long another broker has to answer.
    const PATIENCE: Duration = SILENCE;
    type Answer: Serialize + DeserializeOwned + Send;

    fn answer(self, broker: &Broker) -> impl Future<Output = Result<Self::Answer, Refusal>> + Send;
}

/// An answer as it travels.
pub(super) type Told<T> = Result<T, (i16, Option<String>)>;

/// Bytes within JSON.
#[derive(Clone, Debug)]
pub struct Blob(pub Bytes);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)?;
        Ok(Self(bytes.into()))
    }
}

type Asked = (Vec<u8>, oneshot::Sender<Bytes>);
type Line = mpsc::UnboundedSender<Asked>;
/// Locked while it is being connected.
type Socket = tokio::sync::Mutex<Option<(u64, Line)>>;

/// The connections on which this broker asks, each with the run of the broker that it leads to.
#[derive(Debug, Default)]
pub struct Lines(Mutex<HashMap<NodeId, Arc<Socket>>>);

impl Broker {
    /// `node` may be this broker. After an error, the question may or may not have been acted on.
    pub async fn ask<Q: Question>(&self, node: NodeId, question: Q) -> Result<Q::Answer, Refusal> {
        if node == self.node {
            return question.answer(self).await;
        }
        let unanswered = |cause: &dyn std::fmt::Display| {
            Refusal::new(
                ErrorCode::BrokerNotAvailable,
                format!("Broker {} does not answer: {cause}.", node.0),
            )
        };
        let mut images = self.metadata.subscribe();
        let run = images.borrow().presence(node).ok_or_else(|| unanswered(&"it is down"))?.run;
        let has_gone = async {
            images.wait_for(|it| it.presence(node).is_none_or(|it| it.run != run)).await.map(drop)
        };
        let told = tokio::select! {
            told = timeout(Q::PATIENCE, self.exchange(node, run, &question)) => told,
            _ = has_gone => return Err(unanswered(&"it is down")),
        };
        let told = told.map_err(|_| unanswered(&format!("{:?} have passed", Q::PATIENCE)))?;
        told.map_err(|error| unanswered(&format!("{error:#}")))?.map_err(|(code, message)| {
            Refusal {
                code: ErrorCode::try_from_code(code).unwrap_or(ErrorCode::UnknownServerError),
                message,
            }
        })
    }

    /// Asks this broker and every other that is up, in order of id.
    pub async fn ask_each<Q: Question + Clone>(
        &self,
        question: Q,
    ) -> Vec<(NodeId, Result<Q::Answer, Refusal>)> {
        let mut nodes = std::collections::BTreeSet::from_iter(self.metadata.image().present());
        nodes.insert(self.node);
        let ask = |(node, question)| async move { (node, self.ask(node, question).await) };
        join_all(nodes.into_iter().map(|node| (node, question.clone())).map(ask)).await
    }

    /// As [`Self::ask_each`], for when every answer is needed.
    pub async fn ask_all<Q: Question + Clone>(
        &self,
        question: Q,
    ) -> Result<Vec<Q::Answer>, Refusal> {
        self.ask_each(question).await.into_iter().map(|(_, answer)| answer).collect()
    }

    async fn exchange<Q: Question>(
        &self,
        node: NodeId,
        run: u64,
        question: &Q,
    ) -> Result<Told<Q::Answer>> {
        let mut message = [&[Q::NAME.len() as u8], Q::NAME.as_bytes()].concat();
        serde_json::to_writer(&mut message, question)?;
        let (sender, answer) = oneshot::channel();
        self.line(node, run).await?.send((message, sender)).ok();
        let answer = answer.await.map_err(|_| anyhow::anyhow!("the connection was lost"))?;
        Ok(serde_json::from_slice(&answer)?)
    }

    async fn line(&self, node: NodeId, run: u64) -> Result<Line> {
        let slot = self.lines.0.lock().entry(node).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some((_, line)) = slot.as_ref().filter(|(to, line)| *to == run && !line.is_closed())
        {
            return Ok(line.clone());
        }
        let (stream, (line, asked)) =
            (connect(self, node, Purpose::Ask).await?, mpsc::unbounded_channel());
        tokio::spawn(operate(stream, asked));
        Ok(slot.insert((run, line)).1.clone())
    }
}

/// Ends with the connection, which fails all that waits on it.
async fn operate(stream: Stream, mut asked: mpsc::UnboundedReceiver<Asked>) -> Result<()> {
    let ((reader, mut writer), waiting) = (tokio::io::split(stream), Mutex::new(HashMap::new()));
    let asking = async {
        for id in 0u64.. {
            let Some((message, sender)) = asked.recv().await else { break };
            if !sender.is_closed() {
                waiting.lock().insert(id, sender);
                send(&mut writer, &id.to_be_bytes(), &message).await?;
            }
        }
        Ok(())
    };
    let listening = async {
        let mut frames = Frames::new(reader, Duration::MAX);
        loop {
            let mut answer = frames.next().await?;
            let sender: Option<oneshot::Sender<_>> = waiting.lock().remove(&answer.try_get_u64()?);
            sender.map(|sender| sender.send(answer));
        }
    };
    tokio::select! { ended = asking => ended, ended = listening => ended }
}
