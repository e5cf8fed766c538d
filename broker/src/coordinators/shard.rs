//! One machine and its log.
//!
//! A step, its append and its `apply` happen under one lock, so the machine always equals a replay
//! of the log up to its end. That end may not be durable yet, so every answer first waits for it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tierlog_coordinator::transactions::Producer;
use tierlog_coordinator::{Effects, Machine, Reply, Step, Waiter};
use tierlog_protocol::batch::{Marker, ProducerStamp, Sequence};
use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, Offset};
use tierlog_storage::{AppendError, Fault, Term};
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use super::Context;
use super::records::{self, ReplayError, Within};
use crate::refusal::Refusal;

/// The pause before the log is read again. It doubles while reading fails.
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(60);

pub struct Shard<M> {
    log: Term,
    context: Arc<Context<M>>,
    state: Mutex<State<M>>,
    /// Tells the driver that its alarm is too late, or that the machine is gone.
    nudge: Notify,
}

enum State<M> {
    Loading,
    Serving(Serving<M>),
    /// The log could not be read or written. The driver will load it again.
    Failed,
    /// This broker no longer leads the partition. Final.
    Closed,
}

struct Serving<M> {
    machine: M,
    /// The end of the records that the machine has applied.
    applied: Offset,
    /// When the driver will next wake by itself.
    alarm: Option<Moment>,
}

impl<M> State<M> {
    fn serving(&mut self) -> Result<&mut Serving<M>, ErrorCode> {
        match self {
            Self::Serving(serving) => Ok(serving),
            Self::Loading => Err(ErrorCode::CoordinatorLoadInProgress),
            Self::Failed => Err(ErrorCode::CoordinatorNotAvailable),
            Self::Closed => Err(ErrorCode::NotCoordinator),
        }
    }

    fn enter(&mut self, next: Self) {
        if !matches!(self, Self::Closed) {
            *self = next;
        }
    }
}

impl<M: Machine> Shard<M> {
    /// An empty log is served at once. Any other waits for [`Self::drive`] to load it.
    pub fn new(log: Term, context: Arc<Context<M>>) -> Arc<Self> {
        let is_empty = log.status().is_ok_and(|status| status.end == Offset::ZERO);
        let shard = Self { log, context, state: Mutex::new(State::Loading), nudge: Notify::new() };
        if is_empty {
            shard.install((shard.context.new_machine)(), Offset::ZERO);
        }
        Arc::new(shard)
    }

    pub async fn ask<T>(
        &self,
        act: impl FnOnce(&mut M, &mut Step<M::Record>) -> T,
    ) -> Result<T, ErrorCode> {
        self.ask_within(None, act).await
    }

    pub async fn ask_within<T>(
        &self,
        within: Option<Within>,
        act: impl FnOnce(&mut M, &mut Step<M::Record>) -> T,
    ) -> Result<T, ErrorCode> {
        let (answer, applied) = self.step_within(&mut self.state.lock(), within, act)?;
        self.log.committed(applied).await.map_err(|fault| match fault {
            Fault::NotLeader => ErrorCode::NotCoordinator,
            _ => ErrorCode::CoordinatorNotAvailable,
        })?;
        Ok(answer)
    }

    pub async fn park<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut M, &mut Step<M::Record>, Waiter<T>) -> Result<(), ErrorCode>,
    ) -> Result<T, ErrorCode> {
        let (sender, receiver) = oneshot::channel();
        let waiter = Waiter::new(|answer| _ = sender.send(answer));
        self.ask(|machine, step| act(machine, step, waiter)).await??;
        let answer = receiver.await.map_err(|_| ErrorCode::NotCoordinator)?;
        // An empty step waits for whatever the step that answered has written.
        self.ask(|_, _| answer).await?
    }

    pub fn enter(&self, producer: Producer) -> Within {
        let (Producer { id, epoch }, none) = (producer, Sequence(-1));
        let ticket = self.log.ticket(ProducerStamp { id, epoch, first: none, last: none });
        Within { producer, ticket }
    }

    /// Ends a transaction in the log and in the machine. Returns the marker's end.
    pub fn mark(
        &self,
        marker: Marker,
        bumps_epoch: bool,
        epoch: LeaderEpoch,
    ) -> Result<Offset, Refusal> {
        (epoch == self.log.epoch()).then_some(()).ok_or(ErrorCode::NotLeaderOrFollower)?;
        let mut state = self.state.lock();
        let serving = state.serving()?;
        match self.log.append_marker(self.context.storage.time().now(), marker, bumps_epoch) {
            Ok(appended) => serving.applied = appended.end,
            Err(error) => return Err(self.refused(&mut state, error).into()),
        }
        serving.machine.apply_marker(marker.producer, marker.outcome);
        Ok(serving.applied)
    }

    pub fn inspect(&self, look: impl FnOnce(&M)) -> Result<(), ErrorCode> {
        self.state.lock().serving().map(|serving| look(&serving.machine))
    }

    /// A shard that is not serving will do this when it has loaded.
    pub fn forget_deleted_topics(&self) {
        self.step(&mut self.state.lock(), M::forget_deleted_topics).ok();
    }

    pub fn close(&self) {
        self.state.lock().enter(State::Closed);
    }

    fn step<T>(
        &self,
        state: &mut State<M>,
        act: impl FnOnce(&mut M, &mut Step<M::Record>) -> T,
    ) -> Result<(T, Offset), ErrorCode> {
        self.step_within(state, None, act)
    }

    /// Returns what `act` did, and the offset that must be durable before anyone is told.
    fn step_within<T>(
        &self,
        state: &mut State<M>,
        within: Option<Within>,
        act: impl FnOnce(&mut M, &mut Step<M::Record>) -> T,
    ) -> Result<(T, Offset), ErrorCode> {
        let serving = state.serving()?;
        // The image is taken under the lock, so that no step sees an older one than the last did.
        let (time, image) = (self.context.storage.time(), self.context.image.borrow().clone());
        let mut step = Step::new(time.steady(), image);
        let outcome = act(&mut serving.machine, &mut step);
        let Effects { records, replies } = step.finish();

        match records::append(&self.log, time, within, &records) {
            Ok(end) => serving.applied = end.unwrap_or(serving.applied),
            Err(error) => return Err(self.refused(state, error)),
        }
        let producer = within.map(|within| within.producer.id);
        records.into_iter().for_each(|it| records::apply(&mut serving.machine, producer, it));
        replies.into_iter().for_each(Reply::send);

        let deadline = serving.machine.next_deadline();
        if deadline.unwrap_or(Moment::MAX) < serving.alarm.unwrap_or(Moment::MAX) {
            serving.alarm = deadline;
            self.nudge.notify_one();
        }
        Ok((outcome, serving.applied))
    }

    fn refused(&self, state: &mut State<M>, error: AppendError) -> ErrorCode {
        // Only a transaction's writes are refused this way, and before any of them is appended.
        if matches!(error, AppendError::Sequence(_)) {
            return Refusal::from(error).code;
        }
        if matches!(error, AppendError::Fault(Fault::NotLeader)) {
            state.enter(State::Failed);
            self.nudge.notify_one();
            return ErrorCode::NotCoordinator;
        }
        // The soft state has run ahead of the log, and only a replay brings them together.
        tracing::error!(partition = %self.log.log(), "a coordinator cannot write: {error}");
        state.enter(State::Failed);
        self.nudge.notify_one();
        ErrorCode::CoordinatorNotAvailable
    }

    /// Loads the machine whenever there is none, and runs its timers. It never returns.
    pub async fn drive(self: Arc<Self>) {
        loop {
            if self.inspect(|_| ()).is_err() {
                self.load().await;
            }
            while let Ok(alarm) = self.ring() {
                tokio::select! {
                    () = self.sleep_until(alarm) => {}
                    () = self.nudge.notified() => {}
                }
            }
            sleep(FIRST_RETRY).await;
        }
    }

    async fn load(&self) {
        let mut pause = FIRST_RETRY;
        loop {
            match records::replay(&self.log, (self.context.new_machine)()).await {
                Ok((machine, end)) => return self.install(machine, end),
                Err(ReplayError::Fault(Fault::NotLeader)) => {}
                Err(error) => {
                    tracing::error!(partition = %self.log.log(), "a coordinator cannot load: {error}")
                }
            }
            self.state.lock().enter(State::Failed);
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    fn install(&self, machine: M, applied: Offset) {
        let mut state = self.state.lock();
        state.enter(State::Serving(Serving { machine, applied, alarm: None }));
        // A failure leaves the shard in a state from which the driver carries on.
        self.step(&mut state, M::resume)
            .and_then(|_| self.step(&mut state, M::forget_deleted_topics))
            .ok();
    }

    /// Acts on the deadlines that have passed, and sets the alarm for the next.
    fn ring(&self) -> Result<Option<Moment>, ErrorCode> {
        let mut state = self.state.lock();
        self.step(&mut state, M::expire)?;
        let serving = state.serving()?;
        serving.alarm = serving.machine.next_deadline();
        Ok(serving.alarm)
    }

    async fn sleep_until(&self, alarm: Option<Moment>) {
        match alarm {
            Some(alarm) => sleep(alarm.since(self.context.storage.time().steady())).await,
            None => pending().await,
        }
    }
}
