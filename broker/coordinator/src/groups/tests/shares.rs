//! The membership of share groups.

use std::time::Duration;

use tierlog_protocol::ErrorCode;

use super::stage::{SESSION, Stage};
use crate::groups::ShareHeartbeat;

/// The member's epoch, and the size of its assignment if it is told that.
fn beat(stage: &mut Stage, member: &str, epoch: i32) -> Result<(i32, Option<usize>), ErrorCode> {
    let topics = (epoch == 0).then(|| vec!["orders", "later"]);
    let request = ShareHeartbeat { group: "g", member, epoch, topics, ..Default::default() };
    let standing = stage.step(|groups, step| groups.share_heartbeat(step, &request));
    standing.map(|it| (it.epoch, it.assignment.map(|it| it.len()))).map_err(|it| it.code)
}

#[test]
fn a_member_hears_of_new_topics_and_outlasts_its_coordinator() {
    let mut stage = Stage::new();
    assert_eq!(beat(&mut stage, "a", 0), Ok((2, Some(4))));
    assert_eq!(beat(&mut stage, "a", 2), Ok((2, None)));
    stage.compact();
    stage.restart();
    assert_eq!(beat(&mut stage, "a", 2), Ok((2, None)));
    stage.create_topic("later");
    assert_eq!(beat(&mut stage, "a", 2), Ok((3, Some(8))));
    assert_eq!(beat(&mut stage, "a", 2), Ok((3, Some(8))), "the last answer may have been lost");
}

#[test]
fn a_silent_member_makes_room_for_another() {
    let mut stage = Stage::new();
    ["a", "b", "c"].iter().for_each(|it| _ = beat(&mut stage, it, 0).unwrap());
    stage.restart();
    stage.wait(SESSION - Duration::from_millis(1));
    assert_eq!(beat(&mut stage, "d", 0), Err(ErrorCode::GroupMaxSizeReached));
    beat(&mut stage, "a", 2).unwrap();
    stage.wait(Duration::from_millis(1));
    assert_eq!(beat(&mut stage, "b", 3), Err(ErrorCode::UnknownMemberId));
    assert!(beat(&mut stage, "d", 0).is_ok() && beat(&mut stage, "a", 2).is_ok());
}
