mod behaviour;
mod choices;
mod files;
mod known_answers;

use rust_decimal::prelude::ToPrimitive;
use tierlog_billing::{Decimal, Invalid, invalid, plan};

use crate::{Bill, Outcome, Scenario, Simulation};

const MIB: f64 = (1 << 20) as f64;
const GIB: f64 = 1024.0 * MIB;

fn load(name: &str) -> Result<Vec<u8>, Invalid> {
    match name {
        "plan.toml" => Ok(plan::EXAMPLE.into()),
        "euro.toml" => Ok(plan::EXAMPLE.replace("USD", "EUR").into()),
        _ => invalid!("cannot read {name}"),
    }
}

fn scenario(text: &str) -> Scenario {
    Scenario::parse(text.as_bytes(), &load).unwrap()
}

fn simulate(text: &str) -> Outcome {
    Simulation::new(scenario(text)).unwrap().run(&|_| {})
}

fn float(number: Decimal) -> f64 {
    number.to_f64().unwrap()
}

/// The quantity and the amount of these items together.
fn sum(bill: &Bill, items: &[&str]) -> (f64, f64) {
    let lines = bill.lines.iter().filter(|line| items.contains(&line.item));
    lines.fold((0.0, 0.0), |sum, it| (sum.0 + float(it.quantity), sum.1 + float(it.amount)))
}

#[track_caller]
fn assert_near(found: f64, expected: f64, percent: f64) {
    let error = 100.0 * (found - expected) / expected;
    eprintln!("{found:.2} for {expected:.2}: {error:+.2}%");
    assert!(error.abs() <= percent, "{found} is {error:.2}% from {expected}");
}
