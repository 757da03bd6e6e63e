//! What becomes of a record once it has been at the app: it settles, goes again, waits for its
//! completion event, or is dead-lettered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::{Discard, GoDuration, OnTimeout, SHORT_BACKOFF};

use super::attribution::Attribution;
use super::bad_keys::BadKeys;
use super::blame::{Blame, Evidence};
use super::completions::Completions;
use super::dead_letters::{DeadLetters, Letter};
use super::failing::Failing;
use super::flight::Sent;
use super::outbox::Outbox;
use super::pause::short_pause;
use super::tenants::{Fault, TenantHealth};
use super::verdicts::{self, Failed, Rules, Sorted};
use crate::backlog::{Backlog, Pending, PendingBatch, by_partition, by_tenant};
use crate::budget::Budget;
use crate::protocol::{Action, Answer, BatchId, MAX_ASKED_WAIT, Verdict};
use crate::record::{PartitionId, RecordId};
use crate::stage::{QueueId, Stage};
use crate::time::{Time, doubled, earliest};

/// A longer `retry.maxBackoff` says that the waits matter, as for a service that is away for minutes.
const MAX_SKIPPED_BACKOFF: Duration = Duration::from_secs(30);

const SKIPPED: &str = "skipped";

/// What an outcome may touch, and when it comes.
pub(super) struct Context<'a> {
    pub(super) backlog: &'a mut Backlog,
    pub(super) budget: &'a mut Budget,
    pub(super) outbox: &'a mut Outbox,
    pub(super) now: Time,
}

#[derive(Debug)]
pub(super) struct Outcomes {
    stage: Arc<Stage>,
    attribution: Attribution,
    bad_keys: BadKeys,
    failing: Failing,
    completions: Completions,
    dead_letters: DeadLetters,
}

impl Outcomes {
    pub(super) fn new(stage: Arc<Stage>) -> Self {
        Self {
            attribution: Attribution::new(stage.clone()),
            stage,
            bad_keys: BadKeys::default(),
            failing: Failing::default(),
            completions: Completions::default(),
            dead_letters: DeadLetters::default(),
        }
    }

    pub(super) fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.attribution.reconfigure(stage.clone());
        self.stage = stage;
    }

    pub(super) fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.dead_letters.revoke(ids);
        self.attribution.blame_mut().revoke(ids);
    }

    pub(super) fn unassign(&mut self, id: PartitionId) {
        self.bad_keys.unassign(id);
        self.failing.unassign(id);
        self.completions.unassign(id);
        self.dead_letters.unassign(id);
    }

    pub(super) fn blame(&self) -> &Blame {
        self.attribution.blame()
    }

    pub(super) fn health(&self) -> &TenantHealth {
        self.attribution.health()
    }

    pub(super) fn failing(&self) -> &Failing {
        &self.failing
    }

    pub(super) fn completions(&self) -> &Completions {
        &self.completions
    }

    pub(super) fn dead_letters(&self) -> &DeadLetters {
        &self.dead_letters
    }

    pub(super) fn set_listening(&mut self, is_listening: bool) {
        self.completions.set_listening(is_listening);
    }

    /// Notes a batch going out, and says whether no other may follow before its answer.
    pub(super) fn note_sent(
        &mut self,
        id: BatchId,
        batch: &PendingBatch,
        is_probe: bool,
        must_be_alone: bool,
    ) -> bool {
        if let Some(plan) = self.stage.plan().completion.as_ref().filter(|_| !is_probe) {
            self.completions.expect(batch.records(), &plan.record_id);
        }
        self.attribution
            .blame_mut()
            .note_sent(id, is_probe, must_be_alone)
    }

    pub(super) fn note_deferral(&mut self) {
        self.attribution.blame_mut().note_presence();
    }

    /// Takes in the answer to a batch that has just left flight.
    pub(super) fn answer(&mut self, id: BatchId, sent: Sent, answer: Answer, cx: &mut Context<'_>) {
        let (queue, mut batch, now) = (sent.queue, sent.batch, cx.now);
        let stage = self.stage.clone();
        let retry = &stage.plan().retry;
        self.attribution.blame_mut().note_answered(id);
        if sent.is_probe {
            return self
                .attribution
                .blame_mut()
                .note_probe_answer(&answer, retry, now);
        }
        let is_single = batch.records().len() == 1;
        if !matches!(answer, Answer::Busy(..)) {
            batch.refusals_mut().note_other_answer();
        }
        let is_overdue = now >= sent.deadline;
        match answer {
            Answer::Done if self.stage.plan().completion.is_none() => {
                self.attribution.note_success(batch.records());
                self.settle_done(batch.take_records(), cx);
                cx.backlog.queue_mut(queue).retry(batch, now);
            }
            Answer::Done => {
                let verdicts = vec![Verdict::Done; batch.records().len()];
                self.judge(queue, batch, verdicts, cx);
            }
            Answer::Verdicts(verdicts) => self.judge(queue, batch, verdicts, cx),
            Answer::Absent(reason) => {
                self.attribution.note_absent(batch.tenant(), &reason, now);
                cx.backlog.queue_mut(queue).retry(batch, now);
            }
            Answer::Busy(reason, asked) => {
                let answer = (reason.as_str(), asked);
                let is_its_own = self
                    .attribution
                    .note_busy(&mut batch, sent.is_alone, answer, now);
                if !is_its_own {
                    cx.backlog.queue_mut(queue).retry(batch, now);
                } else if is_single {
                    let record = &mut batch.records_mut()[0];
                    let due = now + asked.unwrap_or(self.backoff(record.failures()));
                    if cx.backlog.keeps(record.partition()) {
                        self.failing.note(record, reason, due);
                    }
                    cx.backlog.queue_mut(queue).retry(batch, due);
                } else {
                    self.halve(queue, batch, asked.unwrap_or_default(), cx);
                }
            }
            // An app that restarts breaks connections too, so only a second break is suspect.
            Answer::CutOff(_) if !batch.records().iter().all(Pending::was_cut_off) => {
                (batch.records_mut().iter_mut()).for_each(Pending::note_cut_off);
                (cx.backlog.queue_mut(queue)).retry(batch, now + short_pause(retry));
            }
            Answer::Rejected(reason) if is_single => {
                self.judge(queue, batch, vec![Verdict::DeadLetter(reason)], cx);
            }
            Answer::TooLarge(reason) | Answer::CutOff(reason) | Answer::Failed(reason)
                if is_single =>
            {
                let tenant = batch.tenant().filter(|_| is_overdue);
                self.judge(queue, batch, vec![Verdict::Retry(reason.clone(), None)], cx);
                self.attribution
                    .note_fault(tenant, (Fault::Unreachable, &reason), now);
            }
            Answer::Rejected(reason) => {
                self.attribution
                    .note_fault(batch.tenant(), (Fault::Rejected, &reason), now);
                cx.backlog.queue_mut(queue).retry_in_halves(batch, now);
            }
            Answer::TooLarge(_) => {
                // The app has done nothing with them.
                for (id, records) in by_partition(batch.records()) {
                    cx.budget.refund(id, records.len() as u32, now);
                }
                for (id, records) in by_tenant(batch.records()) {
                    (cx.budget).refund_to_tenant(queue, id, records.len() as u32, now);
                }
                let queue = cx.backlog.queue_mut(queue);
                queue.note_too_large(&batch, now);
                queue.retry_in_halves(batch, now);
            }
            Answer::CutOff(reason) | Answer::Failed(reason) => {
                let fault = if is_overdue {
                    Fault::Unreachable
                } else {
                    Fault::Failed
                };
                self.attribution
                    .note_failed_batch(&mut batch, (fault, &reason), now);
                self.halve(queue, batch, Duration::ZERO, cx);
            }
        }
    }

    /// Takes back a batch that has left flight through no fault of its own, or of the app's.
    pub(super) fn withdraw(&mut self, id: BatchId, sent: Sent, cx: &mut Context<'_>) {
        self.attribution.blame_mut().note_answered(id);
        if !sent.is_probe {
            cx.backlog.queue_mut(sent.queue).retry(sent.batch, cx.now);
        }
    }

    /// Settles or dead-letters records of one tenant whose override says so.
    pub(super) fn discard(&mut self, records: Vec<Pending>, cx: &mut Context<'_>) {
        let rules = records
            .first()
            .and_then(Pending::tenant_id)
            .map(|id| self.stage.tenant(id));
        let action = rules
            .and_then(|rules| rules.discard)
            .unwrap_or(Discard::DeadLetter);
        if action == Discard::Drop {
            self.attribution.blame_mut().note_accepted(&records);
        }
        self.give_up(&records, action, "its tenant's records are discarded", cx);
    }

    /// Settles or dead-letters records that are skipped or too old. They are sorted by id.
    pub(super) fn give_up_unwanted(&mut self, mut records: Vec<Pending>, cx: &mut Context<'_>) {
        let stage = self.stage.clone();
        for record in
            Vec::from_iter(records.extract_if(.., |record| stage.skip().contains(&record.id())))
        {
            cx.outbox.tally(self.queue_of(&record)).skipped += 1;
            let action = match stage.plan().retry.dead_letter_topic {
                Some(_) => Discard::DeadLetter,
                None => Discard::Drop,
            };
            self.give_up(&[record], action, SKIPPED, cx);
        }
        for (id, records) in by_partition(&records) {
            if let Some(expire) = stage.queue_plan(id.topic).expire {
                cx.outbox.tally(stage.queue_of(id.topic)).too_old += records.len() as u64;
                let reason = format!(
                    "it is older than expire.after, which is {}",
                    GoDuration(expire.after)
                );
                self.give_up(records, expire.action, &reason, cx);
            }
        }
    }

    /// They are of one queue.
    fn give_up(
        &mut self,
        records: &[Pending],
        action: Discard,
        reason: &str,
        cx: &mut Context<'_>,
    ) {
        match action {
            Discard::Drop => {
                cx.outbox.tally(self.queue_of(&records[0])).dropped += records.len() as u64;
                self.settle(records, cx);
            }
            Discard::DeadLetter => {
                for record in records {
                    self.dead_letter((record.clone(), reason.to_owned()), cx);
                }
            }
        }
    }

    /// Retries or dead-letters records that cannot be decoded. One with a wait is waiting for the registry.
    pub(super) fn fail_undecodable(
        &mut self,
        queue: QueueId,
        failed: Vec<Failed>,
        cx: &mut Context<'_>,
    ) {
        self.charge(queue, failed, None, cx);
    }

    pub(super) fn drop_probe_if(&mut self, is_unfit: impl Fn(&Pending) -> bool) {
        self.attribution.blame_mut().drop_probe_if(is_unfit);
    }

    /// Has a record go on with the wait that a last owner has left it in.
    pub(super) fn resume(&mut self, record: Pending, due: Time, cx: &mut Context<'_>) {
        // That owner's clock may have been ahead, or its backoffs longer.
        let due = due.min(cx.now + self.stage.plan().retry.max_backoff.max(MAX_ASKED_WAIT));
        self.failing.note_inherited(&record, due);
        (cx.backlog.queue_mut(self.queue_of(&record))).retry(PendingBatch::of(vec![record]), due);
    }

    /// Takes in a completion event.
    pub(super) fn complete(&mut self, event_id: &[u8], cx: &mut Context<'_>) {
        for records in self.completions.complete(event_id, cx.budget, cx.now) {
            self.settle_done(records, cx);
        }
    }

    /// Sends a record to the dead-letter topic.
    pub(super) fn dead_letter(&mut self, mut letter: Letter, cx: &mut Context<'_>) {
        let Some(topic) = self.stage.plan().retry.dead_letter_topic.clone() else {
            // An edit has taken the topic away, and without one nothing is ever dropped.
            let queue = self.queue_of(&letter.0);
            return cx.backlog.queue_mut(queue).put_back(vec![letter.0]);
        };
        if letter.1 != SKIPPED && self.stage.skip().contains(&letter.0.id()) {
            // It was in flight when it was listed.
            cx.outbox.tally(self.queue_of(&letter.0)).skipped += 1;
            letter.1 = SKIPPED.to_owned();
        }
        if letter.0.lane().is_some() {
            // Its batch's later records are settled. Alone, it would reach a next owner after them.
            cx.backlog.fence(&letter.0);
        }
        (cx.outbox).push(Action::DeadLetter(self.dead_letters.send(
            letter,
            topic,
            &self.stage,
        )));
    }

    /// Takes in whether the broker confirmed a dead letter, or why it did not.
    pub(super) fn confirm_dead_letter(
        &mut self,
        id: RecordId,
        refusal: Option<&str>,
        cx: &mut Context<'_>,
    ) {
        let Some((mut record, reason)) = self.dead_letters.take_answered(id) else {
            return;
        };
        match refusal {
            None => {
                cx.outbox.tally(self.queue_of(&record)).dead_lettered += 1;
                self.settle(&[record], cx);
            }
            Some(error) if cx.backlog.keeps(id.0) => {
                // It is Kafka that has failed, so the long backoffs of the app's failures are not for it.
                let due = cx.now + self.backoff(record.failures()).min(SHORT_BACKOFF);
                self.failing
                    .note(&mut record, format!("{reason}; {error}"), due);
                self.dead_letters.resend_at((record, reason), due);
            }
            Some(_) => {}
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        earliest(
            self.completions.next_deadline(),
            self.dead_letters.next_due(),
        )
    }

    pub(super) fn expire(&mut self, cx: &mut Context<'_>) {
        while let Some((records, timed_out)) = self.completions.pop_overdue(cx.budget, cx.now) {
            self.time_out(records, timed_out, cx);
        }
        while let Some(letter) = self.dead_letters.pop_due(cx.now) {
            self.dead_letter(letter, cx);
        }
    }

    /// The halves wait for at least `wait`.
    fn halve(&self, queue: QueueId, batch: PendingBatch, mut wait: Duration, cx: &mut Context<'_>) {
        if !self.blame().has_recent_success() {
            wait = wait.max(short_pause(&self.stage.plan().retry));
        }
        cx.backlog
            .queue_mut(queue)
            .retry_in_halves(batch, cx.now + wait);
    }

    /// Acts on a verdict for each record.
    fn judge(
        &mut self,
        queue: QueueId,
        mut batch: PendingBatch,
        verdicts: Vec<Verdict>,
        cx: &mut Context<'_>,
    ) {
        let awaits_completion = self.stage.plan().completion.is_some();
        let sorted = verdicts::sort(&mut batch, verdicts, self.rules(awaits_completion));
        self.attribution.note_verdicts(&sorted, cx.now);
        let Sorted {
            done,
            failed,
            rejected,
            behind,
        } = sorted;
        cx.backlog.queue_mut(queue).put_back(behind);
        cx.backlog.queue_mut(queue).retry(batch, cx.now);
        if awaits_completion {
            let deadline = cx
                .budget
                .cover(queue, cx.now + self.stage.completion_timeout());
            let accepted = self.completions.accept(done, deadline, cx.budget, cx.now);
            cx.outbox.tally(queue).untracked += accepted.untracked;
            self.settle_done(accepted.complete, cx);
        } else {
            self.settle_done(done, cx);
        }
        self.fail(queue, failed, rejected, cx);
    }

    /// Acts on `completion.onTimeout` for one lane's records.
    fn time_out(&mut self, records: Vec<Pending>, timed_out: Vec<bool>, cx: &mut Context<'_>) {
        let queue = self.queue_of(&records[0]);
        let count = timed_out.iter().filter(|&&timed_out| timed_out).count();
        cx.outbox.tally(queue).completion_timeouts += count as u64;
        self.attribution.blame_mut().note_accepted(&records);
        if !self.completions.is_listening() {
            // The event may well have been written, so the timeout says nothing of the record.
            return cx.backlog.queue_mut(queue).put_back(records);
        }
        let reason = "no completion event came within completion.timeout".to_owned();
        let on_timeout = match self
            .stage
            .plan()
            .completion
            .as_ref()
            .map(|plan| plan.on_timeout)
        {
            Some(OnTimeout::Release) => Verdict::Done,
            Some(OnTimeout::DeadLetter) => Verdict::DeadLetter(reason),
            Some(OnTimeout::Retry) | None => Verdict::Retry(reason, None),
        };
        let verdict = |timed_out| {
            if timed_out {
                on_timeout.clone()
            } else {
                Verdict::Done
            }
        };
        let verdicts = timed_out.into_iter().map(verdict).collect();
        let sorted = verdicts::sort(&mut PendingBatch::of(records), verdicts, self.rules(false));
        cx.backlog.queue_mut(queue).put_back(sorted.behind);
        self.settle_done(sorted.done, cx);
        self.fail(queue, sorted.failed, sorted.rejected, cx);
    }

    /// Charges records that failed on their own, and retries or dead-letters each.
    fn fail(
        &mut self,
        queue: QueueId,
        failed: Vec<Failed>,
        rejected: Vec<Letter>,
        cx: &mut Context<'_>,
    ) {
        for (mut record, reason) in rejected {
            record.charge_attempt();
            self.dead_letter((record, reason), cx);
        }
        if failed.is_empty() {
            return;
        }
        let evidence = self.blame().evidence(cx.backlog, cx.budget.in_flight());
        self.charge(queue, failed, Some(evidence), cx);
    }

    /// Without `evidence` the app has had no part in it, and all are charged that name no wait.
    fn charge(
        &mut self,
        queue: QueueId,
        failed: Vec<Failed>,
        evidence: Option<Evidence>,
        cx: &mut Context<'_>,
    ) {
        let mut by_due: BTreeMap<Time, Vec<Pending>> = BTreeMap::new();
        for Failed {
            mut record,
            reason,
            wait,
        } in failed
        {
            // The app may be stopping too, and with short backoffs a next owner counts afresh anyway.
            if !cx.backlog.keeps(record.partition()) && !cx.backlog.keeps_waits() {
                continue;
            }
            let retry = &self.stage.plan().retry;
            let attempts = record.attempts();
            let attempts_left = (retry.dead_letter_topic.as_ref())
                .map(|_| retry.attempts.get().saturating_sub(attempts).max(1));
            let is_charged = match evidence {
                Some(evidence) => {
                    self.attribution
                        .blame_mut()
                        .charges(&mut record, attempts_left, evidence)
                }
                None => wait.is_none(),
            };
            if is_charged {
                record.charge_attempt();
            }
            if is_charged && attempts_left == Some(1) {
                self.bad_keys.note_letter(&record, &reason);
                self.dead_letter((record, reason), cx);
            } else {
                let is_known = attempts_left.is_some()
                    && retry.max_backoff <= MAX_SKIPPED_BACKOFF
                    && self.bad_keys.explains(&record, &reason);
                let backoff = match (is_known, is_charged) {
                    (true, true) => Duration::ZERO,
                    (true, false) => short_pause(retry),
                    (false, true) => self.backoff(attempts),
                    (false, false) => self.backoff(record.failures()),
                };
                let due = cx.now + wait.unwrap_or(backoff);
                self.failing.note(&mut record, reason, due);
                by_due.entry(due).or_default().push(record);
            }
        }
        for (due, records) in by_due {
            cx.backlog
                .queue_mut(queue)
                .retry(PendingBatch::of(records), due);
        }
    }

    /// Settles records of one queue as done.
    fn settle_done(&mut self, mut records: Vec<Pending>, cx: &mut Context<'_>) {
        self.settle(&records, cx);
        self.bad_keys.note_done(&records);
        let count = records.len() as u64;
        if let Some(last) = records.pop() {
            let queue = self.queue_of(&last);
            cx.outbox.tally(queue).done += count;
            cx.budget.note_done(queue, count);
            let is_stopped =
                (last.tenant_id()).is_some_and(|id| self.stage.tenant(id).is_stopped());
            let may_repeat = cx.backlog.keeps(last.partition()) && !is_stopped;
            self.attribution
                .blame_mut()
                .note_done(may_repeat.then_some(last));
        }
    }

    fn settle(&mut self, records: &[Pending], cx: &mut Context<'_>) {
        cx.backlog.settle(records);
        let Some(first) = records.first() else { return };
        let (ages, now) = (
            &mut cx.outbox.tally(self.queue_of(first)).ages,
            cx.backlog.clock().at(cx.now),
        );
        for record in records {
            if let Some(timestamp) = record.record().timestamp() {
                ages.note(timestamp, now, 1);
            }
            self.failing.forget(record.id());
            self.completions.forget(record.id());
        }
    }

    fn rules(&self, awaits_completion: bool) -> Rules {
        Rules {
            awaits_completion,
            has_dead_letter_topic: self.stage.plan().retry.dead_letter_topic.is_some(),
        }
    }

    /// The wait after a failure that follows so many others.
    fn backoff(&self, earlier: u32) -> Duration {
        let retry = &self.stage.plan().retry;
        doubled(retry.backoff, earlier, retry.max_backoff)
    }

    fn queue_of(&self, record: &Pending) -> QueueId {
        self.stage.queue_of(record.partition().topic)
    }
}
