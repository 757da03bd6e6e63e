//! A model of Kafka: partition logs, a consumer group, and a replica's link to the ledger.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use weir_policy::internal::StagePlan;

use super::agenda::{Agenda, News};
use weir_flow::internal::{Checkpoint, Header, PartitionId, Record, Time};

#[derive(Default)]
pub(super) struct Log {
    /// When each record was produced.
    pub(super) produced: Vec<Time>,
    /// Records a second.
    pub(super) arrivals: u64,
    pub(super) commit: Option<(i64, String)>,
    pub(super) owner: Option<usize>,
    /// Who gets it once the owner lets go.
    pub(super) heir: Option<usize>,
}

impl Log {
    pub(super) fn end(&self) -> i64 {
        self.produced.len() as i64
    }

    pub(super) fn resume(&self) -> Option<Checkpoint> {
        let (offset, metadata) = self.commit.as_ref()?;
        Some(Checkpoint::from_commit(*offset, metadata.as_bytes()))
    }
}

/// A stage's topics and its consumer group.
pub(super) struct Stage {
    pub(super) plan: StagePlan,
    /// A record's key is its offset modulo this.
    pub(super) keys: i64,
    pub(super) logs: BTreeMap<PartitionId, Log>,
    pub(super) members: BTreeSet<usize>,
}

impl Stage {
    pub(super) fn new(plan: StagePlan, partitions: i32) -> Self {
        let ids = (0..plan.queues.len()).flat_map(|queue| {
            (0..partitions).map(move |partition| PartitionId { queue, partition })
        });
        Self {
            keys: i64::MAX,
            logs: ids.map(|id| (id, Log::default())).collect(),
            members: BTreeSet::new(),
            plan,
        }
    }

    pub(super) fn log(&mut self, id: PartitionId) -> &mut Log {
        self.logs.get_mut(&id).unwrap()
    }

    pub(super) fn fetch(&self, id: PartitionId, offset: i64) -> Option<Record> {
        (offset < self.logs[&id].end()).then(|| Record {
            partition: id.partition,
            offset,
            timestamp: Some(
                self.logs[&id].produced[offset as usize]
                    .since(Time::ZERO)
                    .as_millis() as i64,
            ),
            key: Some((offset % self.keys).to_be_bytes().into()),
            headers: [
                ("id", completion_id(id, offset)),
                ("to", [(offset % 5) as u8].into()),
                (
                    "end",
                    self.is_trigger(offset).to_string().into_bytes().into(),
                ),
            ]
            .map(|(name, value)| Header {
                name: name.as_bytes().into(),
                value: Some(value),
            })
            .into(),
            ..Record::default()
        })
    }

    /// Every fourth record of a key ends its group.
    pub(super) fn is_trigger(&self, offset: i64) -> bool {
        offset / self.keys % 4 == 3
    }

    /// Deals the partitions out in turn, from the member at `first`.
    pub(super) fn rebalance(&mut self, first: usize, agenda: &mut Agenda) {
        let mut turns = self.members.iter().copied().cycle().skip(first);
        for log in self.logs.values_mut() {
            log.heir = turns.next();
        }
        for &member in &self.members {
            agenda.tell(member, News::Look);
        }
    }

    /// Takes a member's partitions away without waiting for a drain.
    pub(super) fn expel(&mut self, member: usize, agenda: &mut Agenda) {
        self.members.remove(&member);
        for log in self.logs.values_mut() {
            log.owner.take_if(|owner| *owner == member);
        }
        self.rebalance(0, agenda);
    }
}

pub(super) fn completion_id(id: PartitionId, offset: i64) -> Box<[u8]> {
    let text = format!("{}/{}/{offset}", id.queue, id.partition);
    text.into_bytes().into()
}

/// One replica's producer and consumer of the ledger.
#[derive(Default)]
pub(super) struct Link {
    /// Sent and not yet appended, oldest first.
    pub(super) outbox: VecDeque<Vec<u8>>,
    pub(super) position: usize,
    /// The most that an append or a read takes, in milliseconds.
    pub(super) delay: u64,
    pub(super) no_appends_until: Time,
    pub(super) no_reads_until: Time,
}
