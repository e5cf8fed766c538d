//! Credits and corrections. Nothing that was billed is edited: each is a new line, with its reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use super::{Line, LineKind};
use crate::fields::parse_number;
use crate::plan::Currency;
use crate::text::time;
use crate::{Account, Decimal, Invalid, Month};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Adjustment {
    /// A second one with the same id is a retry.
    pub id: String,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub made: Moment,
    pub account: Account,
    /// The month whose invoice carries it.
    pub month: Month,
    /// The closed month that was wrong. A credit has none.
    pub corrects: Option<Month>,
    /// What it adds to the invoice.
    pub amount: Decimal,
    pub currency: Currency,
    pub issuer: String,
    pub reason: String,
}

impl Adjustment {
    pub const MAX_REASON_CHARS: usize = 1000;

    /// An amount as typed, which may be negative, and is in whole coins of `currency`.
    pub fn parse_amount(text: &str, currency: Currency) -> Result<Decimal, Invalid> {
        let (text, places) = (text.trim(), currency.places());
        let amount = match text.strip_prefix('-') {
            Some(size) => parse_number(size).map(|size| -size),
            None => parse_number(text),
        };
        let amount = amount.filter(|amount| !amount.is_zero() && amount.scale() <= places);
        amount.map(|amount| currency.round(amount)).ok_or_else(|| {
            Invalid(format!(
                "{text:?} is not an amount of {currency} with up to {places} places, other than 0"
            ))
        })
    }

    /// Whether the two were asked for in the same words, whenever that was.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let words = |it: &Self| (it.account.clone(), it.corrects, it.amount, it.reason.clone());
        words(self) == words(earlier)
    }

    pub(super) fn line(&self) -> Line {
        let (kind, description) = match self.corrects {
            Some(month) => {
                (LineKind::Correction, format!("Correction of {month}: {}", self.reason))
            }
            None => (LineKind::Credit, format!("Credit: {}", self.reason)),
        };
        let month = self.corrects.unwrap_or(self.month);
        let (from, to) = (month.start(), month.end());
        Line { kind, description, from, to, usage: None, amount: self.amount }
    }
}
