//! What the holds show of themselves.

use std::cmp::Reverse;

use weir_policy::internal::status::{HeldGroup, HoldStatus};

use super::partition_hold::Hold;
use crate::backlog::space::Space;
use crate::distance::distance;

const MAX_GROUPS_LISTED: usize = 10;

/// Released groups may lie before the open ones, and a status must stay cheap.
const MAX_GROUPS_SEARCHED: usize = 1000;

/// Each hold comes with its topic. `now` is in milliseconds since the Unix epoch.
pub(crate) fn status(holds: &[(&str, &Hold)], space: &Space, now: i64) -> HoldStatus {
    let mut oldest: Vec<_> = (holds.iter())
        .flat_map(|(topic, hold)| open_groups(topic, hold, now).take(MAX_GROUPS_LISTED))
        .collect();
    oldest.sort_by_key(|group| Reverse(group.age_ms));
    oldest.truncate(MAX_GROUPS_LISTED);
    HoldStatus {
        records: holds.iter().map(|(_, hold)| hold.counts().held).sum(),
        groups: holds
            .iter()
            .map(|(_, hold)| hold.groups().open_groups())
            .sum(),
        max_groups: space.max_queues(),
        disk_bytes: space.spill().used_bytes(),
        max_disk_bytes: space.spill().max_bytes(),
        full: limit_reached(holds, space),
        oldest,
    }
}

/// About oldest first.
fn open_groups(topic: &str, hold: &Hold, now: i64) -> impl Iterator<Item = HeldGroup> {
    let ids = hold.groups().unsettled().take(MAX_GROUPS_SEARCHED);
    ids.filter_map(move |(_, id)| {
        let group = hold.groups().get(id)?;
        let round = group.open()?;
        Some(HeldGroup {
            topic: topic.to_owned(),
            partition: hold.groups().partition().partition,
            group: group.label().to_owned(),
            records: round.records(),
            age_ms: distance(round.first_at(), now),
            expires_in_ms: distance(now, round.expiry(hold.plan()).0),
        })
    })
}

fn limit_reached(holds: &[(&str, &Hold)], space: &Space) -> Option<String> {
    if holds
        .iter()
        .any(|(_, hold)| hold.cursor().has_passed_over())
    {
        return Some(format!(
            "there is room for {} groups, so new ones wait in Kafka until others end; raise \
             --hold-groups, or lower hold.idleTimeout",
            space.max_queues()
        ));
    }
    holds.iter().find(|(_, hold)| hold.counts().unstored > 0)?;
    let cause = space.why_full();
    Some(format!(
        "held records will be read from Kafka again, since {cause}"
    ))
}
