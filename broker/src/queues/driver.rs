//! A queue's task. It loads the queue, saves its changes, lets its locks lapse and has its dead
//! letters written, until the queue is idle or this broker no longer leads.
//!
//! One save is under way at a time, and holds every change before it. So saves grow by themselves
//! under load, as commits do.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tierlog_coordinator::queues::{Claim, Progress};
use tierlog_protocol::{ErrorCode, Offset};
use tierlog_settings::Beginning;
use tierlog_storage::{Fault, Log};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Queue, post, rules, settings};
use crate::broker::Broker;
use crate::coordinators::shares::Errand;
use crate::refusal::Refusal;

const RETRY: Duration = Duration::from_millis(100);
/// How often a queue checks that this broker still leads.
const ROUND: Duration = Duration::from_secs(2);
/// A queue that no fetch has asked for in so many rounds is closed.
const IDLE_ROUNDS: u32 = 30;

struct Driver<'a> {
    broker: &'a Broker,
    queue: &'a Queue,
    claim: Claim,
    /// Told once doomed records are durably so.
    letters_due: Notify,
}

pub async fn drive(broker: Arc<Broker>, queue: Arc<Queue>) {
    let claim = Claim { epoch: queue.log.epoch(), token: fastrand::u64(..) };
    let driver = Driver { broker: &broker, queue: &queue, claim, letters_due: Notify::new() };
    let code = tokio::select! {
        () = queue.closed() => Queue::MOVED,
        () = driver.outlast_its_use() => Queue::MOVED,
        Err(code) = driver.keep() => code,
        never = post::send_letters(&broker, &queue, &driver.letters_due) => match never {},
    };
    broker.queues.remove(&queue);
    queue.close(code);
}

impl Driver<'_> {
    async fn keep(&self) -> Result<Infallible, ErrorCode> {
        let Self { broker, queue, .. } = self;
        let (progress, mut saved) = (self.load().await?, 1);
        self.save(saved, &progress).await?;
        queue.serve(progress);
        self.letters_due.notify_one();
        loop {
            let (now, rules) =
                (broker.storage.time().steady(), rules(&settings(broker, &queue.group)));
            if queue.lock().alarm.take_if(|alarm| *alarm <= now).is_some() {
                queue.change_if(|progress| progress.expire(now, &rules));
            }
            let (alarm, unsaved) = {
                let state = &mut *queue.lock();
                let progress = state.progress.as_ref().ok_or(Queue::MOVED)?;
                state.alarm = progress.next_deadline();
                (
                    state.alarm,
                    (saved < state.revision).then(|| (state.revision, progress.durable())),
                )
            };
            match (unsaved, alarm) {
                (Some((revision, progress)), _) => {
                    self.save(revision, &progress).await?;
                    saved = revision;
                    queue.note_saved(saved);
                    if progress.doomed().next().is_some() {
                        self.letters_due.notify_one();
                    }
                }
                (None, Some(alarm)) => _ = timeout(alarm.since(now), queue.nudge.notified()).await,
                (None, None) => queue.nudge.notified().await,
            }
        }
    }

    async fn load(&self) -> Result<Progress, ErrorCode> {
        let claim = || Errand::Claim(self.queue.log.id(), self.claim);
        let stored = self.insist(claim).await?;
        self.fit_to_log(stored).await.map_err(|fault| {
            self.broker.metrics.report_fault(&fault);
            Refusal::from(fault).code
        })
    }

    async fn fit_to_log(&self, stored: Option<Progress>) -> Result<Progress, Fault> {
        let log = &self.queue.log;
        let mut progress = match stored {
            Some(progress) => progress,
            None => Progress::starting_at(beginning(self.broker, &self.queue.group, log).await?),
        };
        cut_to_log(&mut progress, log)?;
        if progress.doomed().next().is_some() {
            progress.close_letters();
        }
        progress.epoch = Some(log.epoch());
        Ok(progress)
    }

    async fn save(&self, revision: u64, progress: &Progress) -> Result<(), ErrorCode> {
        let save = || Errand::Save(self.queue.log.id(), (self.claim, revision), progress.clone());
        self.insist(save).await.map(drop)
    }

    /// Waits out a coordinator that moves or loads, so that workers keep their locks.
    async fn insist(&self, errand: impl Fn() -> Errand) -> Result<Option<Progress>, ErrorCode> {
        loop {
            match errand().send(self.broker, &self.queue.group).await.map_err(|it| it.code) {
                Ok(mut read) => {
                    let mut state = self.queue.lock();
                    if std::mem::take(&mut state.is_stalled) {
                        state.wake();
                    }
                    return Ok(read.pop().map(|(_, progress)| progress));
                }
                Err(ErrorCode::FencedLeaderEpoch | ErrorCode::FencedStateEpoch) => {
                    return Err(Queue::MOVED);
                }
                // Clients know no better code for a partition, and this one has them try again.
                Err(ErrorCode::GroupIdNotFound) => return Err(ErrorCode::UnknownTopicOrPartition),
                Err(code @ ErrorCode::PolicyViolation) => return Err(code),
                Err(_) => self.queue.lock().is_stalled = true,
            }
            sleep(RETRY).await;
        }
    }

    async fn outlast_its_use(&self) {
        let (log, mut idle) = (&self.queue.log, 0);
        while idle < IDLE_ROUNDS {
            sleep(ROUND).await;
            let catalog = self.broker.partitions.catalog();
            if !catalog.led(log.id()).is_ok_and(|it| it.epoch() == log.epoch()) {
                return;
            }
            let mut state = self.queue.lock();
            let tally = state.progress.as_ref().map(Progress::tally).unwrap_or_default();
            let is_used = std::mem::take(&mut state.is_used) || tally.held + tally.doomed > 0;
            idle = if is_used { 0 } else { idle + 1 };
        }
    }
}

/// Where a group's first fetch from `log` would begin now.
pub async fn beginning(broker: &Broker, group: &str, log: &Arc<Log>) -> Result<Offset, Fault> {
    let watermarks = log.status()?.watermarks;
    Ok(match settings(broker, group).beginning {
        Beginning::Earliest => watermarks.start,
        Beginning::Latest => watermarks.high,
        Beginning::Ago(age) => {
            let found = log.first_at_or_after(broker.storage.time().wall() - age).await?;
            found.map_or(watermarks.high, |it| it.offset)
        }
    })
}

/// A restore, an unclean election or a power cut may have taken the log's tail since the last save.
pub fn cut_to_log(progress: &mut Progress, log: &Log) -> Result<(), Fault> {
    let kept = progress.epoch.map(|epoch| log.end_of_epoch(epoch)).transpose()?.flatten();
    progress.follow_end(kept.map_or(log.status()?.end, |(_, end)| end));
    Ok(())
}
