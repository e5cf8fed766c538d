//! One meter's prices: a free allowance, and then graduated tiers.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Per;
use crate::exact::Exact;
use crate::fields::{Fields, NUMBER, parse_number};
use crate::{Decimal, Invalid};

const MAX_TIERS: usize = 32;

/// Its bounds count a month's whole quantity, in the unit of its prices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tariff {
    pub per: Per,
    pub free: Decimal,
    /// By rising bound. The last has none.
    pub tiers: Vec<Tier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    pub up_to: Option<Decimal>,
    pub price: Decimal,
}

/// The part of a quantity that has one price.
#[derive(Clone, Copy, Debug)]
pub struct Portion {
    pub quantity: u128,
    /// The bound that it lies above, and its tier. The free allowance has neither.
    pub tier: Option<(Decimal, Tier)>,
}

impl Portion {
    pub fn price(&self) -> Decimal {
        self.tier.map(|(_, tier)| tier.price).unwrap_or_default()
    }

    pub(crate) fn amount(&self, unit: u128) -> Exact {
        Exact::ratio(self.quantity, unit) * self.price()
    }
}

impl Tariff {
    /// Divides the stretch `used` of a month's quantity. `unit` is what a price is for.
    pub fn split(&self, used: Range<u128>, unit: u128) -> impl Iterator<Item = Portion> {
        let bounds = std::iter::once((Some(self.free), None))
            .chain(self.tiers.iter().map(|&tier| (tier.up_to, Some(tier))));
        let (mut position, mut above) = (used.start, Decimal::ZERO);
        let portions = bounds.map(move |(bound, tier)| {
            let end = bound.map_or(u128::MAX, |bound| (Exact::ratio(unit, 1) * bound).floor());
            let quantity = end.min(used.end).saturating_sub(position);
            let portion = Portion { quantity, tier: tier.map(|tier| (above, tier)) };
            (position, above) = (position + quantity, above.max(bound.unwrap_or_default()));
            portion
        });
        portions.filter(|portion| portion.quantity > 0)
    }

    /// What a month's whole quantity costs.
    pub fn amount(&self, used: u128, unit: u128) -> Exact {
        self.split(0..used, unit).map(|portion| portion.amount(unit)).sum()
    }

    /// From `free`, and either `price` or `tiers`.
    pub(crate) fn read(fields: &mut Fields, per: Per) -> Result<Self, Invalid> {
        let free = fields.number("free")?.unwrap_or_default();
        let tiers = match (fields.number("price")?, fields.tables("tiers")?) {
            (Some(_), Some(_)) => return Err(fields.refuse("price", "cannot stand beside tiers")),
            (None, Some(tiers)) => tiers.into_iter().map(read_tier).collect::<Result<_, _>>()?,
            (price, None) => {
                vec![Tier { up_to: None, price: fields.require("price", price, "it, or tiers")? }]
            }
        };
        let bounds: Vec<_> = tiers.iter().map_while(|tier| tier.up_to).collect();
        if tiers.len() != bounds.len() + 1 || !bounds.is_sorted_by(|low, high| low < high) {
            return Err(fields.refuse("tiers", "must have rising up_to, and none in the last"));
        }
        if tiers.len() > MAX_TIERS {
            return Err(fields.refuse("tiers", format_args!("may be {MAX_TIERS} at most")));
        }
        Ok(Self { per, free, tiers })
    }
}

fn read_tier(mut fields: Fields) -> Result<Tier, Invalid> {
    let up_to = fields.number("up_to")?;
    let price = fields.need("price", NUMBER, parse_number)?;
    fields.finish().map(|()| Tier { up_to, price })
}
