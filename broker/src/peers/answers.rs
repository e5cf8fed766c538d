//! The one table of the questions that a broker answers for others.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};
use futures::future::BoxFuture;
use tierlog_protocol::ErrorCode;
use tokio::sync::mpsc;

use super::questions::Told;
use super::{Frames, Question, Stream, send};
use crate::broker::Broker;
use crate::refusal::Refusal;
use crate::{api, audit, billing, cluster, coordinators, http, lag, queues, tiering};

type Answerer = for<'a> fn(&'a Broker, Bytes) -> BoxFuture<'a, Vec<u8>>;

static ANSWERS: &[(&str, Answerer)] = &[
    row::<api::Enlist>(),
    row::<api::Relayed>(),
    row::<audit::Append>(),
    row::<audit::Find>(),
    row::<billing::Foresee>(),
    row::<billing::KeepBooks>(),
    row::<billing::ReadMeters>(),
    row::<billing::TakeStock>(),
    row::<billing::WhoWouldMiss>(),
    row::<cluster::Totals>(),
    row::<cluster::Reaches>(),
    row::<coordinators::markers::Mark>(),
    row::<coordinators::shares::AboutShare>(),
    row::<coordinators::shares::RequireShare>(),
    row::<http::CommittedOffsets>(),
    row::<http::OwnHealth>(),
    row::<lag::Probe>(),
    row::<lag::Stand>(),
    row::<queues::Forget>(),
    row::<queues::Gauge>(),
    row::<queues::Post>(),
    row::<queues::Revive>(),
    row::<queues::Survey>(),
    row::<tiering::Flush>(),
    row::<tiering::Statuses>(),
    row::<tiering::Sweep>(),
    row::<tiering::Verify>(),
];

const fn row<Q: Question>() -> (&'static str, Answerer) {
    (Q::NAME, |broker, json| {
        Box::pin(async move {
            encode(match serde_json::from_slice::<Q>(&json) {
                Ok(question) => question.answer(broker).await,
                Err(error) => Err(Refusal::new(ErrorCode::UnsupportedVersion, error)),
            })
        })
    })
}

fn encode<T: serde::Serialize>(answer: Result<T, Refusal>) -> Vec<u8> {
    let told: Told<T> = answer.map_err(|Refusal { code, message }| (code.code(), message));
    serde_json::to_vec(&told).unwrap_or_default()
}

/// Each question has a task, and so runs to its end even if the connection does not.
pub async fn serve(broker: &Arc<Broker>, stream: Stream) -> Result<()> {
    let ((reader, mut writer), (answers, mut ready)) =
        (tokio::io::split(stream), mpsc::unbounded_channel());
    let listening = async {
        let mut frames = Frames::new(reader, Duration::MAX);
        loop {
            let mut json = frames.next().await?;
            let (id, length) = (json.try_get_u64()?, json.try_get_u8()?.into());
            ensure!(length <= json.len(), "a question is cut short");
            let (name, broker, answers) = (json.split_to(length), broker.clone(), answers.clone());
            tokio::spawn(async move {
                let answer = match ANSWERS.iter().find(|(known, _)| known.as_bytes() == name) {
                    Some((_, answer)) => answer(&broker, json).await,
                    None => encode::<()>(Err(ErrorCode::UnsupportedVersion.into())),
                };
                answers.send((id, answer)).ok();
            });
        }
    };
    let answering = async {
        while let Some((id, answer)) = ready.recv().await {
            send(&mut writer, &u64::to_be_bytes(id), &answer).await?;
        }
        Ok(())
    };
    tokio::select! { ended = listening => ended, ended = answering => ended }
}
