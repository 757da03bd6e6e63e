//! Drives one engine as the sidecar does.

use std::collections::BTreeMap;
use std::time::Duration;

use super::agenda::{Event, News};
use super::broker::{Link, completion_id};
use super::ms;
use super::referee::Work;
use super::world::World;
use weir_flow::internal::{Action, Batch, Engine, PartitionId, Time};

pub(super) struct Replica {
    pub(super) stage: usize,
    /// None once the process has ended.
    pub(super) engine: Option<Engine>,
    /// How far its clock is ahead of the world's.
    pub(super) ahead: Duration,
    pub(super) link: Link,
    pub(super) frozen_until: Time,
    pub(super) app_is_absent: bool,
    /// It exits once it has drained, or at this time.
    pub(super) leaves_by: Option<Time>,
    pub(super) wakes_at: Time,
    logs_due: Time,
    cursors: BTreeMap<PartitionId, Cursor>,
}

#[derive(Default)]
struct Cursor {
    position: i64,
    /// Kafka tells of each end of the log once.
    told_end: Option<i64>,
    revoked: bool,
}

impl Replica {
    pub(super) fn new(stage: usize, engine: Engine, ahead: Duration, now: Time) -> Self {
        Self {
            stage,
            engine: Some(engine),
            ahead,
            link: Link {
                delay: 5,
                ..Link::default()
            },
            frozen_until: now,
            app_is_absent: false,
            leaves_by: None,
            wakes_at: now,
            logs_due: now,
            cursors: BTreeMap::new(),
        }
    }

    fn world_time(&self, own: Time) -> Time {
        Time::ZERO + own.since(Time::ZERO + self.ahead)
    }
}

impl World {
    pub(super) fn tell(&mut self, index: usize, news: News) {
        let (replica, now) = (&mut self.replicas[index], self.agenda.now);
        let (stage, own) = (&mut self.stages[replica.stage], now + replica.ahead);
        let Some(engine) = &mut replica.engine else {
            return;
        };
        let held_until = match news {
            News::Ledger(_) => replica.frozen_until.max(replica.link.no_reads_until),
            _ => replica.frozen_until,
        };
        if now < held_until {
            // A thawed process acts on what it knew before it hears what it missed.
            let at = held_until + ms(self.rng.u64(1..20));
            return self.agenda.at(at, Event::Tell(index, news));
        }
        replica.wakes_at = now;
        match news {
            News::Look => {}
            News::Ledger(end) => {
                for (bytes, appended) in self.ledger[..end].iter().skip(replica.link.position) {
                    engine.handle_ledger_record(bytes, *appended, own);
                }
                replica.link.position = replica.link.position.max(end);
            }
            News::Answer(batch, answer) => engine.handle_answer(batch, answer, own),
            News::Extend(batch) => {
                engine.handle_deferral(batch);
                if let Some(work) = self.referee.at_app.get_mut(&(index, batch))
                    && let Some(deadline) = engine.extend_deadline(batch, ms(60_000), own)
                {
                    work.deadline = replica.world_time(deadline);
                    (self.agenda).after(ms(700), Event::Tell(index, News::Extend(batch)));
                }
            }
            News::Completed((_, id, offset)) => {
                engine.handle_completion(&completion_id(id, offset), own);
            }
            News::Edit => {
                assert!(engine.reconfigure(&stage.plan.clone().try_into().unwrap(), own));
                self.referee.note_plan(index, Some(&stage.plan), now);
            }
            News::Rejoin if replica.leaves_by.is_some() => {}
            News::Rejoin => {
                stage.members.insert(index);
                stage.rebalance(0, &mut self.agenda);
            }
        }
    }

    /// Lets a replica do all that it can at this moment.
    pub(super) fn step(&mut self, index: usize) {
        let now = self.agenda.now;
        let own = now + self.replicas[index].ahead;
        let mut engine = self.replicas[index].engine.take().unwrap();
        loop {
            self.follow_group(index, &mut engine);
            self.read(index, &mut engine);
            match engine.poll_action(own) {
                Some(Action::Deliver(batch)) => self.deliver(index, &batch),
                Some(Action::Claim(claim)) => self.send_claim(index, claim),
                Some(Action::Abandon(_)) => {}
                Some(other) => panic!("nothing calls for {other:?}"),
                None if self.follow_group(index, &mut engine) => {}
                None => break,
            }
        }
        let replica = &mut self.replicas[index];
        if (replica.leaves_by).is_some_and(|by| by <= now || replica.cursors.is_empty()) {
            self.stages[replica.stage].expel(index, &mut self.agenda);
            self.referee.note_plan(index, None, now);
            return self.send_claim(index, { engine }.leave(own).unwrap());
        }
        let deadline = engine.next_deadline().map(|at| replica.world_time(at));
        assert!(deadline.is_none_or(|at| at > now), "spins at {now:?}");
        let others = deadline.into_iter().chain(replica.leaves_by);
        replica.wakes_at = others.fold(replica.logs_due, Time::min);
        replica.engine = Some(engine);
    }

    /// Takes on, drains, commits and releases partitions. Returns whether any came or went.
    fn follow_group(&mut self, index: usize, engine: &mut Engine) -> bool {
        let (replica, now) = (&mut self.replicas[index], self.agenda.now);
        let (stage, own) = (&mut self.stages[replica.stage], now + replica.ahead);
        // One that was dropped from the group carries on until it finds out.
        let knows = stage.members.contains(&index) || replica.leaves_by.is_some();
        let mut changed = false;
        for (&id, log) in &mut stage.logs {
            let Some(cursor) = replica.cursors.get_mut(&id) else {
                if log.heir == Some(index) && log.owner.is_none() {
                    let cursor = Cursor {
                        position: log.resume().map_or(0, |at| at.offset),
                        ..Cursor::default()
                    };
                    replica.cursors.insert(id, cursor);
                    engine.assign(id, log.resume(), own);
                    (log.owner, replica.logs_due, changed) = (Some(index), now, true);
                }
                continue;
            };
            let owns = log.owner == Some(index);
            let keeps = owns && log.heir == Some(index) && replica.leaves_by.is_none();
            if knows && !keeps && !std::mem::replace(&mut cursor.revoked, true) {
                engine.revoke(&[id].into());
            }
            let drained = cursor.revoked && engine.is_drained(id);
            if owns
                && (drained || replica.logs_due <= now)
                && let Some(checkpoint) = engine.checkpoint(id)
            {
                self.referee.committed(replica.stage, id, checkpoint.offset);
                log.commit = Some((checkpoint.offset, checkpoint.metadata()));
            }
            if drained {
                engine.release(id);
                replica.cursors.remove(&id);
                log.owner.take_if(|_| owns);
                if let Some(heir) = log.heir {
                    self.agenda.tell(heir, News::Look);
                }
                changed = true;
            }
        }
        if replica.logs_due <= now {
            let ends = (replica.cursors.keys()).map(|&id| (id, 0..stage.logs[&id].end()));
            engine.handle_logs(ends.collect(), own, own);
            replica.logs_due = now + engine.interval();
        }
        changed
    }

    fn read(&mut self, index: usize, engine: &mut Engine) {
        let replica = &mut self.replicas[index];
        let (stage, own) = (&self.stages[replica.stage], self.agenda.now + replica.ahead);
        for (&id, cursor) in &mut replica.cursors {
            let mut at_end = false;
            engine.read(id, own, |seek| {
                if let Some(offset) = seek {
                    (cursor.position, cursor.told_end) = (offset, None);
                }
                let record = stage.fetch(id, cursor.position);
                at_end = record.is_none();
                cursor.position += i64::from(!at_end);
                record
            });
            if at_end && cursor.told_end.replace(cursor.position) != Some(cursor.position) {
                engine.handle_position(id, cursor.position, own);
                engine.handle_end_of_log(id, own);
            }
        }
    }

    fn deliver(&mut self, index: usize, batch: &Batch) {
        let (replica, queue) = (&self.replicas[index], batch.queue);
        let records = batch.records.iter().map(|(record, _)| {
            let partition = record.partition;
            (
                replica.stage,
                PartitionId { queue, partition },
                record.offset,
            )
        });
        let work = Work {
            records: records.collect(),
            deadline: replica.world_time(batch.deadline),
        };
        let (stage, now) = (&self.stages[replica.stage], self.agenda.now);
        assert!(
            now < work.deadline,
            "a batch is overdue as it goes at {now:?}"
        );
        self.referee.check_group(batch, &work.records, stage);
        self.referee.handed((index, batch.id), work, stage, now);
        self.start_work(index, batch.id);
    }

    fn send_claim(&mut self, index: usize, claim: Vec<u8>) {
        let link = &mut self.replicas[index].link;
        link.outbox.push_back(claim);
        let delay = ms(self.rng.u64(1..=link.delay));
        self.agenda.after(delay, Event::Append(index));
    }
}
