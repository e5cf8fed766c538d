//! Each part of a scenario, against what it must come to.

use super::*;

/// Ten days of 1 MiB/s in steady state. `more` follows the topic's keys.
fn steady(more: &str) -> String {
    format!(
        "duration = '10d'\nwarm_up = '3d'\nsettings.retention.ms = '2d'
        [[topic]]\nname = 't'\npartitions = 4\nrate = '1 MiB/s'\n{more}"
    )
}

const DAY: f64 = 86_400.0 * MIB;

#[test]
fn a_seed_gives_the_same_bytes_on_any_number_of_threads() {
    let json = |threads, seed: u32| {
        let text = format!("seed = {seed}\n{}", steady("skew = 1\nbatch_size = '1MiB'"));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let outcome = Outcome { seed: 0, ..pool.install(|| simulate(&text)) };
        serde_json::to_string(&outcome).unwrap() + &crate::report::outcome(&outcome)
    };
    assert!(json(1, 1) == json(3, 1));
    assert!(json(1, 1) != json(1, 2));
}

#[test]
fn the_rate_follows_its_cycle_its_bursts_its_growth_and_its_changes() {
    let cases = [
        ("", 10.0),
        ("daily_swing = '80%'", 10.0),
        ("[[topic.burst]]\nat = '1d'\nevery = '3d'\nlasts = '12h'\ntimes = 3", 13.0),
        ("[[topic.burst]]\nat = '0d'\nevery = '1d'\nlasts = '1d'\ntimes = 2", 20.0),
        ("[[topic.change]]\nat = '4d'\nrate = '2 MiB/s'", 16.0),
        // The integral of 2^(t / 730h) over 10 days.
        ("growth = '100%'", 11.2312),
    ];
    for (more, days) in cases {
        assert_near(simulate(&steady(more)).counts.bytes_in as f64, days * DAY, 0.01);
    }
    let curve = simulate(&steady("daily_swing = '50%'\ndaily_peak = 20")).curve;
    assert_near(curve[20].bytes_in_per_second as f64, 1.5 * MIB, 0.1);
    assert_near(curve[8].bytes_in_per_second as f64, 0.5 * MIB, 0.1);
}

#[test]
fn a_busy_partition_rolls_by_size_and_a_quiet_one_by_time() {
    let uploads = simulate(&steady("shares = [997, 1, 1, 1]")).counts.uploads;
    assert_near(uploads as f64, 10.0 * 0.997 * DAY / (128.0 * MIB) + 3.0 * 1440.0, 0.5);
}

#[test]
fn an_outage_puts_what_arrives_meanwhile_at_risk_and_on_disk() {
    let calm = simulate(&steady(""));
    assert_near(calm.at_risk_bytes as f64, 4.0 * 128.0 * MIB, 1.0);
    assert_near(calm.at_risk_ms as f64, 512_000.0, 1.0);

    let outages = "[[outage]]\nat = '1d'\nlasts = '4h'\n[[outage]]\nat = '26h'\nlasts = '4h'";
    let stormy = simulate(&steady(outages));
    for found in [
        stormy.at_risk_bytes as f64 / MIB,
        stormy.disk_peak_bytes as f64 / MIB,
        stormy.at_risk_ms as f64 / 1000.0,
    ] {
        assert!((6.0 * 3600.0..6.0 * 3600.0 + 520.0).contains(&found), "{found}");
    }
    assert_eq!(stormy.counts.retained_byte_ms, calm.counts.retained_byte_ms);
}

#[test]
fn without_tiering_everything_is_on_disk_and_at_risk() {
    let outcome = simulate(&steady("settings.remote.storage.enable = false"));
    assert_eq!((outcome.counts.remote_byte_ms, outcome.counts.requests), Default::default());
    assert_near(outcome.at_risk_bytes as f64, 2.0 * DAY, 1.0);
    assert_eq!(outcome.at_risk_bytes, outcome.disk_peak_bytes);
}

#[test]
fn only_what_has_left_the_disk_is_read_from_the_bucket() {
    // The days that are read in all and from the bucket, and whether any expire unread.
    let cases = [
        ("consumers = 3", 30.0, 0.0, false),
        ("[[topic.lagging]]\nlag = '30m'", 20.0, 0.0, false),
        ("[[topic.lagging]]\nlag = '6h'\ncount = 2", 30.0, 20.0, false),
        ("[[topic.lagging]]\nlag = '3d'", 10.0, 0.0, true),
        ("[[topic.replay]]\nat = '1d'\nevery = '5d'", 14.0, 4.0 - 2.0 / 24.0, false),
        ("[[topic.replay]]\nat = '1d'\nreach = '36h'\nspan = '12h'", 10.5, 0.5, false),
    ];
    for (more, days, cold_days, misses) in cases {
        let outcome = simulate(&steady(more));
        assert_near(outcome.counts.bytes_out as f64, days * DAY, 0.5);
        assert_near(outcome.counts.cold_bytes_out as f64 + 1.0, cold_days * DAY + 1.0, 0.5);
        assert_eq!(outcome.notes.iter().any(|note| note.contains("expired before")), misses);
    }
    // Groups at one lag share a footer and 16 chunks for each segment.
    let lagging = simulate(&steady(cases[2].0));
    assert_near(sum(&lagging.total, &["read_gets"]).0, 17.0 * 10.0 * DAY / (128.0 * MIB), 0.5);
}

#[test]
fn settings_that_change_part_way_apply_from_then_on() {
    let change = "[[topic.change]]\nat = '5d'\nsettings = { retention.ms = '1d', tier.storage.class = 'standard_ia' }";
    let outcome = simulate(&steady(change));
    assert_near(outcome.curve[119].retained_bytes as f64, 2.0 * DAY, 0.5);
    assert_near(outcome.curve[121].retained_bytes as f64, DAY, 0.5);
    // Four days' objects were deleted 29 days early.
    assert_near(
        sum(&outcome.total, &["min_duration"]).0,
        4.0 * DAY / GIB * 29.0 * 24.0 / 730.0,
        1.0,
    );
    assert_eq!(outcome.curve.last().unwrap().cost, outcome.total.cost);
}

#[test]
fn a_limit_of_size_and_compaction_each_bound_what_is_retained() {
    let limited = simulate(&steady("settings.retention.bytes = '1GiB'"));
    assert_near(limited.counts.retained_byte_ms as f64 / 864e6, 4.0 * (GIB + 64.0 * MIB), 0.5);

    // At a dirty ratio of a half, a log is between once and twice its keys.
    let compacted = simulate(&steady("keys = 4_000_000\nsettings.cleanup.policy = ['compact']"));
    assert_near(compacted.counts.retained_byte_ms as f64 / 864e6, 1.5 * 4e6 * 1024.0, 10.0);
}

#[test]
fn small_objects_pay_a_sheets_minimum_size() {
    let sheet = tierlog_billing::Sheet::built_in("s3-standard").unwrap();
    let load = |_: &str| Ok(sheet.replace("tiers =", "min_size = '1GiB'\ntiers =").into());
    let text = format!("sheet = 'own.toml'\n{}", steady(""));
    let outcome =
        Simulation::new(Scenario::parse(text.as_bytes(), &load).unwrap()).unwrap().run(&|_| {});
    let [held, padding] = ["storage", "min_size"].map(|item| sum(&outcome.total, &[item]).0);
    assert_near(padding, 7.0 * held, 0.5);
}

#[test]
fn a_plan_bills_what_is_older_than_its_window() {
    let outcome = simulate(&format!("plan = 'plan.toml'\n{}", steady("")));
    let (day, month) = (DAY / GIB, 240.0 / 730.0);
    let expected = (day * month - 10.0) * 0.08 + 10.0 * day * (0.02 + 0.01);
    assert_near(float(outcome.total.revenue.unwrap()), expected, 0.1);
    assert_eq!(outcome.total.margin, Some(outcome.total.revenue.unwrap() - outcome.total.cost));
}

#[test]
fn formulas_scale_one_copy_to_the_cluster() {
    let cluster = "[cluster]\nbrokers = 5\nbroker_price = 0.5\nreplicas = 3\nzones = 2\ndisk_headroom = '50%'";
    let (lone, outcome) = (
        simulate(&steady("consumers = 4")),
        simulate(&steady(&format!("consumers = 4\n{cluster}"))),
    );
    let quantity = |item| sum(&outcome.total, &[item]).0;
    for (item, days) in
        [("zone_replication", 10.0), ("zone_producers", 5.0), ("zone_consumers", 20.0)]
    {
        assert_near(quantity(item), days * DAY / GIB, 0.01);
    }
    assert_near(quantity("disk"), 4.5 * sum(&lone.total, &["disk"]).0, 1.0);
    assert_eq!(sum(&outcome.total, &["brokers"]), (1200.0, 600.0));
    let formulas = outcome.total.lines.iter().filter(|line| line.basis == crate::Basis::Formula);
    assert_eq!(formulas.count(), 5);
}

#[test]
fn a_cache_that_is_too_small_and_a_topic_that_is_not_full_are_noted() {
    let notes = simulate(
        "duration = '3h'\n[[topic]]\nname = 't'\npartitions = 300\nrate = '1 MiB/s'\n[[topic.replay]]\nat = '2h'",
    )
    .notes;
    assert!(notes[0].contains("set warm_up = \"7d\""), "{notes:?}");
    assert!(notes[1].ends_with("remote.cache.bytes is 1.0 GiB."), "{notes:?}");
}
