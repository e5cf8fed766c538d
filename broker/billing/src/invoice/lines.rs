//! From quantities to an invoice's lines.
//!
//! Allowances and tiers count the whole month's quantity. A stretch under new prices goes on from
//! where the last one stopped, so a change never alters the lines before it.

use std::collections::BTreeMap;

use super::{Line, LineKind, Metered};
use crate::exact::Exact;
use crate::plan::{Meter, Portion};
use crate::terms::Stretch;
use crate::{Decimal, Month, Plan};

const QUANTITY_PLACES: u32 = 6;

/// The usage lines, and then what they lack of the floor. `used` gives a stretch's quantity.
pub fn price(
    month: Month,
    stretches: &[Stretch],
    used: impl Fn(usize, Meter) -> u128,
) -> Vec<Line> {
    let (mut lines, mut so_far) = (Vec::new(), BTreeMap::<Meter, u128>::new());
    for (place, Stretch { range, plan }) in stretches.iter().enumerate() {
        let Some(plan) = plan else { continue };
        for (&meter, tariff) in &plan.meters {
            let start = so_far.get(&meter).copied().unwrap_or(0);
            let end = start + used(place, meter);
            so_far.insert(meter, end);
            let (size, unit) = plan.priced_unit(meter, tariff.per, month);
            lines.extend(tariff.split(start..end, size).map(|portion| Line {
                kind: LineKind::Usage,
                description: describe(plan, meter, portion, &unit),
                from: range.start,
                to: range.end,
                usage: Some(Metered {
                    meter,
                    plan: plan.name.clone(),
                    exact: portion.quantity,
                    quantity: Exact::ratio(portion.quantity, size).round(QUANTITY_PLACES),
                    unit: unit.clone(),
                    price: portion.price(),
                }),
                amount: plan.units.currency.round(portion.amount(size)),
            }));
        }
    }
    lines.extend(floor(month, stretches, lines.iter().map(|line| line.amount).sum()));
    lines
}

/// Each plan's floor counts for its share of the month.
fn floor(month: Month, stretches: &[Stretch], charged: Decimal) -> Option<Line> {
    let currency = stretches.iter().find_map(|it| it.plan.as_ref())?.units.currency;
    let shares = stretches.iter().filter_map(|Stretch { range, plan }| {
        let share =
            Exact::ratio(range.end.since(range.start).as_millis(), month.length().as_millis());
        Some(share * plan.as_ref()?.floor)
    });
    let floor = currency.round(shares.sum::<Exact>());
    (charged < floor).then(|| Line {
        kind: LineKind::Floor,
        description: format!("Up to the monthly minimum of {floor}"),
        from: month.start(),
        to: month.end(),
        usage: None,
        amount: floor - charged,
    })
}

fn describe(plan: &Plan, meter: Meter, portion: Portion, unit: &str) -> String {
    let units = if unit.contains('-') { format!("{unit}s") } else { unit.to_owned() };
    let tier = match portion.tier.map(|(above, tier)| (above, tier.up_to)) {
        None => ", free allowance".into(),
        Some((above, Some(up_to))) => format!(", {above} to {up_to} {units}"),
        Some((above, None)) if !above.is_zero() => format!(", over {above} {units}"),
        Some(_) => String::new(),
    };
    plan.title(meter) + &tier
}
