//! Health and metrics over HTTP.

use tierlog_tests::prelude::*;

/// The sum of the samples whose metric has every one of `words` in its name.
fn total(metrics: &str, words: &[&str]) -> f64 {
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').expect("a name and a value"));
    let matching = samples.filter(|(name, _)| words.iter().all(|word| name.contains(word)));
    matching.map(|(_, value)| value.parse::<f64>().unwrap()).sum()
}

#[test]
fn a_ready_broker_is_healthy_and_ready() {
    let broker = Broker::start(&[]);
    let statuses = ["/healthz", "/readyz", "/v1/absent"].map(|path| broker.get(path).status);
    assert_eq!(statuses, [200, 200, 404]);
}

#[test]
fn metrics_are_in_prometheus_format_and_count_requests() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    client.fill(&partition, 7);

    let response = broker.get("/metrics");
    assert!(response.content_type.is_some_and(|it| it.starts_with("text/plain")));
    assert!(response.body.contains("# TYPE tierlog_"), "{}", response.body);
    eventually(|| total(&broker.get("/metrics").body, &["_count", "\"produce\""]), 7.0);
}
