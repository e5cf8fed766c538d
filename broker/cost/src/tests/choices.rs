//! Sweeps, comparisons and what-ifs.

use std::time::Duration;

use tierlog_billing::Observed;
use tierlog_billing::observed::Held;

use super::*;
use crate::compare::{BUILT_IN, Service, compare};
use crate::sweep::{Limits, Sweep, Swept, Vary};
use crate::what_if::Question;
use crate::{ORIGIN, report, spell};

const TWO_TOPICS: &str =
    "name = '<script>'\nduration = '10d'\nwarm_up = '10d'\nsettings.retention.ms = '10d'
    [[topic]]\nname = 'a'\npartitions = 3\nrate = '100 KiB/s'
    [[topic]]\nname = 'b'\nrate = '1 MiB/s'";

fn sweep(varied: &[&str], topics: &[&str], risk: &str) -> Result<Swept, Invalid> {
    sweep_of(TWO_TOPICS, varied, topics, risk)
}

fn sweep_of(text: &str, varied: &[&str], topics: &[&str], risk: &str) -> Result<Swept, Invalid> {
    let varied: Vec<Vary> = varied.iter().map(|it| it.parse()).collect::<Result<_, _>>()?;
    let topics: Vec<_> = topics.iter().map(|it| it.to_string()).collect();
    let limits = Limits { disk_bytes: None, risks: vec![risk.parse()?] };
    Sweep::new(scenario(text), &varied, &topics, &load)?.run(&limits, &|_| {})
}

#[test]
fn a_sweep_marks_the_cheapest_choice_within_the_limits() {
    let varied = ["tier.max.lag.ms=1m,5m,20m", "sheet=s3-standard-ia,s3-standard"];
    let swept = sweep(&varied, &[], "6m").unwrap();
    let verdicts: Vec<_> = swept.choices.iter().map(|choice| choice.verdict()).collect();
    assert_eq!(verdicts, ["", "", "", "cheapest", "over a limit", "over a limit"]);
    assert!(swept.choices[5].cost < swept.choices[3].cost);
    let ending = "--entity-name b --add-config tier.max.lag.ms=300000,tier.storage.class=default";
    assert!(
        swept.commands.len() == 2 && swept.commands[1].ends_with(ending),
        "{:?}",
        swept.commands
    );

    let none = sweep(&varied[..1], &[], "1KiB").unwrap();
    assert_eq!((none.headline().as_str(), none.commands.len()), ("No choice meets the limits.", 0));
}

#[test]
fn a_sweep_can_leave_other_topics_alone() {
    let swept = sweep(&["sheet=s3-glacier-instant"], &["a"], "1h").unwrap();
    let lines = swept.choices[0].lines.iter().filter(|line| line.item == "storage");
    let held: Vec<_> = lines.map(|line| float(line.quantity)).collect();
    assert_near(held[0] / held[1], 10.24, 1.0);
    assert_eq!(swept.commands.len(), 1);

    let text = format!("sheet = 's3-standard-ia'\n{TWO_TOPICS}");
    for same in ["sheet=s3-standard-ia", "tier.storage.class=standard_ia"] {
        let swept = sweep_of(&text, &[same], &["a"], "1h").unwrap();
        assert_eq!(swept.choices[0].cost, simulate(&text).total.cost, "{same}");
    }
}

#[test]
fn a_short_sweep_ranks_by_fractions_of_a_cent_and_by_fees_that_are_still_to_come() {
    let cheapest = |times: &str, varied| {
        let text = format!("{times}\ntopic = {{ name = 't', rate = '100 KiB/s' }}");
        let swept = sweep_of(&text, &[varied], &[], "1d").unwrap();
        (swept.choices.into_iter().find(|it| it.cheapest).unwrap(), swept.notes.join(" "))
    };
    let (hour, _) = cheapest("duration = '1h'\nwarm_up = '8d'", "tier.max.lag.ms=30s,20m");
    assert_eq!((&hour.values[0][..], hour.cost), ("20m", Decimal::ZERO));
    assert_near(float(hour.monthly_cost), 1.39, 2.0);

    let (week, notes) = cheapest("duration = '7d'", "sheet=s3-glacier-instant,s3-standard");
    assert_eq!(week.values, ["s3-standard"]);
    // 57.7 GiB, for the 83 days that they fall short.
    assert!(
        notes.contains("With s3-glacier-instant: Objects will expire")
            && notes.contains("another 0.63"),
        "{notes}"
    );
}

#[test]
fn a_wrong_sweep_is_refused() {
    let many = format!("segment.ms={}", ["1h"; 1001].join(","));
    let cases: [(&[&str], &[&str], &str, &str); 7] = [
        (&["retention.ms"], &[], "1h", "give a key and its values"),
        (&["retension.ms=1d"], &[], "1h", "is it retention.ms?"),
        (&["retention.ms=1d,"], &[], "1h", "remove its comma"),
        (&["retention.ms=1d", "Retention.ms=2d"], &[], "1h", "varied twice"),
        (&["retention.ms=1d"], &["c"], "1h", "it has a, b"),
        (&["retention.ms=1d"], &[], "10", "give a size or an age"),
        (&[&many], &[], "1h", "1001 choices"),
    ];
    for (varied, topics, risk, words) in cases {
        let refusal = sweep(varied, topics, risk).unwrap_err().0;
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_comparison_says_what_a_service_cannot_hold_or_has_no_price_for() {
    let services = BUILT_IN.map(|(_, text)| Service::parse(text.as_bytes()).unwrap());
    let comparison = compare(&Simulation::new(scenario(TWO_TOPICS)).unwrap(), &services, &|_| {});
    let offer = |name| comparison.offers.iter().find(|offer| offer.service == name).unwrap();

    let hubs = offer("Event Hubs Standard");
    assert_eq!(
        (hubs.holds_retention, &hubs.notes[..]),
        (false, &["It keeps data for 7d at most.".into()][..])
    );
    let kinesis = offer("Kinesis provisioned");
    assert!(kinesis.holds_retention && !kinesis.is_complete);
    // One shard for the first topic, and two for the 1.05 MB/s of the second.
    assert_eq!(kinesis.items[0].amount, Some(Decimal::new(3 * 240 * 15, 3)));
    assert_eq!(kinesis.floor, Decimal::new(2 * 730 * 35, 3));

    let page = report::comparison(&comparison);
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
}

#[test]
fn a_what_if_goes_by_the_ledger() {
    const DAY: u64 = 86_400 << 20;
    let mut observed = Observed::idle("t", 2, ORIGIN..ORIGIN + Duration::from_hours(48));
    let settings = [("retention.ms", "2592000000"), ("cleanup.policy", "delete")];
    observed.settings = settings.map(|(key, value)| (key.into(), value.into())).into();
    (observed.partition_bytes_in, observed.hourly_bytes_in) =
        (vec![DAY / 2, 3 * DAY / 2], [DAY / 12; 24]);
    // A group keeps up, and half of the data is read again when it is 7 to 9 days old.
    (observed.reads[0].bytes, observed.reads[6].bytes, observed.bytes_out) =
        (2 * DAY, DAY, 3 * DAY);
    (observed.oldest_read_ms, observed.would_go.bytes) = (9 * 86_400_000, 23 * DAY);
    observed.now = Held { remote_bytes: 30 * DAY, ..Held::default() };

    let changes = [("retention.ms".into(), "604800000".into())].into();
    let answer = Question::new(observed, changes, None, None, &load).unwrap().run(&|_| {});
    let stored = 23.0 * DAY as f64 / GIB * 0.023;
    assert_near(float(answer.saving), stored, 1.0);
    assert_near(float(answer.would_go_monthly_cost), stored, 0.1);
    let (before, after) = (answer.before.counts, answer.after.counts);
    assert_near(before.cold_bytes_out as f64, before.bytes_in as f64 / 2.0, 3.0);
    assert_eq!(after.cold_bytes_out, 0);
    assert_eq!(answer.notes, ["Consumers have read data that was 9d old, which would be gone."]);
}

#[test]
fn figures_are_spelled_for_people() {
    let spans = [0, 999, 61_500, 3_600_001, 2_628_000_000].map(spell::millis);
    assert_eq!(spans, ["0s", "999ms", "1m 1s", "1h", "30d 10h"]);
    let numbers =
        [-123_456, 99_999, 100_000_000].map(|cents| spell::number(Decimal::new(cents, 2)));
    assert_eq!(numbers, ["-1,234.56", "999.99", "1,000,000.00"]);
}
