//! Following topics as they come, grow and go.

use super::*;
use crate::groups::config::MAX_PATTERNS;

#[test]
fn names_and_patterns_follow_the_topics() {
    let by_name = Reader { topics: vec!["orders", "orders-eu"], ..reader("a") };
    let by_pattern = Reader { topics: vec![], pattern: "orders(-..)?", ..reader("a") };
    let by_both = Reader { pattern: ".*-eu", ..reader("a") };
    for mut readers in [[by_name], [by_pattern], [by_both]] {
        let mut stage = Stage::new();
        let mut held = |stage: &mut Stage| {
            readers = stage.converge(readers.clone());
            readers[0].owned.clone()
        };
        assert_eq!(held(&mut stage).len(), 4);
        stage.create_topic("orders-eu");
        stage.create_topic("orders-europe");
        assert_eq!(held(&mut stage).len(), 8);

        stage.topics.0.get_mut("orders-eu").unwrap().partitions = 6;
        stage.restart();
        assert_eq!(held(&mut stage).len(), 10);
        stage.topics.0.remove("orders-eu");
        let before = held(&mut stage);
        assert_eq!(before.len(), 4);

        stage.create_topic("orders");
        let after = held(&mut stage);
        assert!(after.len() == 4 && after.is_disjoint(&before));
    }
}

#[test]
fn a_group_has_room_for_only_so_many_patterns() {
    let mut stage = Stage::new();
    let mut join = |id: usize, pattern: usize| {
        let (reader, pattern) = (reader(&id.to_string()), format!("t{pattern}"));
        stage.send_beat(&HeartbeatRequest { pattern: Some(&pattern), ..reader.request() }).map(drop)
    };
    (0..MAX_PATTERNS).for_each(|it| join(it, it).unwrap());
    assert_eq!(join(MAX_PATTERNS, MAX_PATTERNS), Err(ErrorCode::InvalidRegularExpression));
    assert_eq!(join(MAX_PATTERNS, 0), Ok(()));
}
