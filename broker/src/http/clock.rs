//! `/v1/clock`: the time that metering follows.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::text::time;

use super::{Answer, Caller, Ready};
use crate::audit::{Audit, Event};
use crate::billing::BillingError;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClockStatus {
    /// What the machine's clock says.
    pub clock: String,
    /// The time that metering and retention have reached.
    pub metered: String,
    pub paused: bool,
}

pub(super) async fn show(Ready(broker): Ready) -> Json<ClockStatus> {
    let (time, format) = (broker.storage.time(), time::format);
    Json(ClockStatus {
        metered: format(time.now()),
        clock: format(time.wall()),
        paused: time.is_paused(),
    })
}

pub(super) async fn confirm(
    ready: Ready,
    Caller { actor: who, .. }: Caller,
) -> Answer<ClockStatus> {
    let (broker, time) = (&ready.0, ready.0.storage.time());
    if time.is_paused() {
        let (from, to) = (time.now(), time.wall());
        let details = serde_json::json!({ "from": time::format(from), "to": time::format(to) });
        let event = Event::new(from, Some(&who), ("clock.confirmed", "clock".into(), details));
        Audit::append(broker, &[event]).await.map_err(BillingError::from)?;
        time.confirm();
        tracing::info!("an operator confirmed the clock");
    }
    Ok(show(ready).await)
}
