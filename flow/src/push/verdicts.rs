//! Which of the app's verdicts on a batch stand, given that each lane must stay in order.

use std::time::Duration;

use foldhash::HashSet;

use crate::backlog::{Lane, Pending, PendingBatch};
use crate::protocol::Verdict;

/// A record to try again.
#[derive(Debug)]
pub(super) struct Failed {
    pub(super) record: Pending,
    pub(super) reason: String,
    /// How long the app asked to wait.
    pub(super) wait: Option<Duration>,
}

#[derive(Debug, Default)]
pub(super) struct Sorted {
    pub(super) done: Vec<Pending>,
    pub(super) failed: Vec<Failed>,
    /// Those that can never succeed, and why.
    pub(super) rejected: Vec<(Pending, String)>,
    /// Those that must wait for an earlier record of their lane, whatever their verdict.
    pub(super) behind: Vec<Pending>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    /// Whether a record that is done stays unsettled until its completion event.
    pub(super) awaits_completion: bool,
    pub(super) has_dead_letter_topic: bool,
}

/// Takes out the batch's records, and those of its later halves that must now wait for one of them.
pub(super) fn sort(batch: &mut PendingBatch, verdicts: Vec<Verdict>, rules: Rules) -> Sorted {
    let missing = Verdict::Retry("the app gave no result for it".into(), None);
    let verdicts = verdicts.into_iter().chain(std::iter::repeat(missing));
    let mut sorted = Sorted::default();
    // Lanes whose later records must go again, and lanes with records that are not settled yet.
    let (mut stopped, mut busy) = (HashSet::default(), HashSet::default());
    for (record, verdict) in batch.take_records().into_iter().zip(verdicts) {
        let lane = record.stage_lane();
        let is_in = |lanes: &HashSet<Lane>| lane.is_some_and(|lane| lanes.contains(&lane));
        let (reason, wait) = match verdict {
            _ if is_in(&stopped) => {
                sorted.behind.push(record);
                continue;
            }
            Verdict::Done => {
                busy.extend(lane.filter(|_| rules.awaits_completion));
                sorted.done.push(record);
                continue;
            }
            Verdict::DeadLetter(reason) if rules.has_dead_letter_topic => {
                busy.extend(lane);
                sorted.rejected.push((record, reason));
                continue;
            }
            Verdict::DeadLetter(reason) => (reason, None),
            Verdict::Retry(reason, wait) => (reason, wait),
        };
        if rules.awaits_completion && is_in(&busy) {
            sorted.behind.push(record);
        } else {
            sorted.failed.push(Failed {
                record,
                reason,
                wait,
            });
        }
        stopped.extend(lane);
    }
    stopped.extend(busy);
    (sorted.behind).extend(batch.extract_later(&stopped).into_iter().flatten());
    sorted
}
