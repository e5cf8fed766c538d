//! The metrics of the books. Only an operator gives an account a budget, so the labels are bounded.

use prometheus::{GaugeVec, Opts, Result};
use tierlog_billing::Decimal;

use super::register;
use super::sample::Sample;
use crate::billing::Outlook;

impl Sample {
    pub(super) fn books(
        &self,
        Outlook { complete_through, budgets, webhook }: Outlook,
    ) -> Result<()> {
        self.gauges(&[(
            "ledger_complete_through_seconds",
            "The Unix time through which the ledger is in the bucket.",
            complete_through.map_or(0.0, |through| through.millis() as f64 / 1000.0),
        )])?;

        let by_account =
            |name, help| register(&self.0, GaugeVec::new(Opts::new(name, help), &["account"]));
        let gauges = [
            by_account("account_budget", "An account's monthly budget, in its currency.")?,
            by_account("account_forecast", "This month's forecast for an account with a budget.")?,
            by_account("account_over_budget", "1 while the forecast is above the budget.")?,
        ];
        for (account, budget, forecast) in budgets {
            let values = [budget, forecast, Decimal::from(u8::from(budget < forecast))];
            for (gauge, value) in gauges.iter().zip(values) {
                gauge.get_metric_with_label_values(&[account.as_str()])?.set(value.as_f64());
            }
        }

        let Some(webhook) = webhook else { return Ok(()) };
        self.gauges(&[(
            "webhook_pending_rows",
            "Rows of the ledger that the webhook has yet to be offered.",
            webhook.pending_rows as f64,
        )])?;
        self.totals(&[
            ("webhook_events_total", "Events that the webhook accepted.", webhook.delivered_events),
            ("webhook_failures_total", "Attempts at the webhook that failed.", webhook.failures),
        ])
    }
}
