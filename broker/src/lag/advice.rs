//! Says what is wrong with a group, and what to do about it.

use tierlog_cost::spell;

use super::{Cause, GroupDetail, GroupSummary, Loss, Trend};

pub fn advice(GroupDetail { summary, losses, partitions, .. }: &GroupDetail) -> Vec<String> {
    let missed = |cause| {
        let offsets = losses.iter().filter(|it| it.cause == cause).map(Loss::offsets).sum::<u64>();
        (offsets > 0).then(|| spell::number(offsets))
    };
    let &GroupSummary { idle_members, member_count, partition_count, .. } = summary;
    let sentences = [
        missed(Cause::Removed)
            .map(|count| format!("{count} offsets were removed before the group read them.")),
        missed(Cause::Skipped).map(|count| {
            format!(
                "It jumped over {count} offsets that were still there. \
                Seek back to read them, and set auto.offset.reset=earliest."
            )
        }),
        summary.loss_in_ms.filter(|_| summary.near_loss).map(|left| {
            let when = if left < 1000 {
                "now".into()
            } else {
                format!("in {}", spell::millis((left + 500) / 1000 * 1000))
            };
            format!("Retention removes unread records {when}. Raise it to gain time.")
        }),
        pace(summary),
        (summary.trend == Trend::Measuring && partitions.iter().all(|it| it.committed.is_none()))
            .then(|| "It has committed no offset, so its lag is not known.".into()),
        (idle_members > 0).then(|| match partition_count < member_count {
            true => format!(
                "{idle_members} of {member_count} members have nothing to read, because there are \
                fewer partitions than members. Add partitions to put them to work."
            ),
            false => format!(
                "{idle_members} of {member_count} members were given no partition. \
                Check their subscriptions, or use another assignor."
            ),
        }),
    ];
    sentences.into_iter().flatten().collect()
}

fn pace(it: &GroupSummary) -> Option<String> {
    let (arrival, consumption) = it.arrival_per_second.zip(it.consumption_per_second)?;
    let readers = it.member_count - it.idle_members;
    Some(match it.trend {
        Trend::Stalled if it.member_count == 0 => {
            "Records are waiting, and no member is there. Start one, or delete the group.".into()
        }
        Trend::Stalled => "Records are waiting for a member that is not committing.".into(),
        Trend::FallingBehind if readers > 0 && consumption < arrival => {
            let needed = (readers as f64 * arrival / consumption).floor() as usize + 1;
            let remedy = if needed > it.partition_count { ", and as many partitions" } else { "" };
            format!("The backlog never drains. At this pace it takes {needed} members{remedy}.")
        }
        Trend::FallingBehind if readers > 0 => {
            "The group has the capacity, but one member gets more than it can take.".into()
        }
        _ => return None,
    })
}
