//! The logs that a stage reads. Only each record's time and tenant are stored; the rest follows from its offset.

use std::num::NonZeroU32;
use std::ops::Range;
use std::time::Duration;

use weir_flow::internal::{Body, PartitionId, Record, Time, TopicId};
use weir_policy::internal::Selector;

use super::shape::Shape;
use crate::events::wall_clock;
use crate::id::RecordId;
use crate::registry::encode;

/// So many records of a key make a group, of which the last is the trigger.
pub(crate) const GROUP_SIZE: i64 = 4;

/// The values that the header `to` takes in turn.
const DESTINATIONS: i64 = 5;

/// The shape of each of a stage's topics.
///
/// Every record has a key and four headers for selectors to name: `id` is unique, `to` takes five
/// values in turn, `end` is `true` on every fourth record of a key, and `tenant` is a number. For a stage
/// that decodes, its value has the same four as fields.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The partitions of each topic.
    pub partitions: i32,
    /// The keys of each partition, which take turns.
    pub keys: NonZeroU32,
    /// The records of a record batch, which the proxy passes on whole.
    pub record_batch_size: NonZeroU32,
}

impl Layout {
    /// Each record has a key and a record batch of its own.
    pub fn new(partitions: i32) -> Self {
        Self {
            partitions,
            keys: NonZeroU32::MAX,
            record_batch_size: NonZeroU32::MIN,
        }
    }
}

/// The stage has no such partition.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("topic {} has no partition {}", .0.topic.index(), .0.partition)]
pub struct NoSuchPartition(PartitionId);

#[derive(Clone, Default)]
struct Log {
    produced_at: Vec<Time>,
    /// Records a second.
    arrivals: u64,
    tenants: Vec<u32>,
    /// Those whose records come in turn.
    producers: Range<u32>,
}

impl Log {
    fn append(&mut self, count: usize, now: Time) {
        let turns = self.tenants.len()..self.tenants.len() + count;
        let tenant = |turn| self.producers.start + (turn % self.producers.len().max(1)) as u32;
        self.tenants.extend(turns.map(tenant));
        self.produced_at.extend(std::iter::repeat_n(now, count));
    }
}

/// A stage's topics.
pub struct Topics {
    layout: Layout,
    has_values: bool,
    /// A topic that has one goes by that, and not by the fields above.
    shapes: Vec<Shape>,
    /// By topic, and then by partition.
    logs: Vec<Vec<Log>>,
    /// The partitions that have records which their owner has not been told of.
    grown: Vec<PartitionId>,
}

impl Topics {
    pub(crate) fn new(topics: usize, layout: Layout, has_values: bool) -> Self {
        Self {
            layout,
            has_values,
            shapes: Vec::new(),
            logs: vec![vec![Log::default(); layout.partitions as usize]; topics],
            grown: Vec::new(),
        }
    }

    /// Topics as a workload describes them, each with so many partitions.
    pub(crate) fn shaped(topics: Vec<(u32, Shape)>) -> Self {
        let mut shaped = Self::new(0, Layout::new(0), false);
        for (partitions, shape) in topics {
            shaped.logs.push(vec![Log::default(); partitions as usize]);
            shaped.shapes.push(shape);
        }
        shaped
    }

    /// Every partition of every topic.
    pub fn partitions(&self) -> Vec<PartitionId> {
        let of_topic = |(topic, logs): (usize, &Vec<Log>)| {
            let topic = TopicId::new(topic);
            (0..logs.len() as i32).map(move |partition| PartitionId { topic, partition })
        };
        self.logs.iter().enumerate().flat_map(of_topic).collect()
    }

    /// The offset after a partition's last record.
    pub fn end(&self, id: PartitionId) -> i64 {
        self.times(id).len() as i64
    }

    /// When a record was produced, if it has been.
    pub fn produced_at(&self, record: RecordId) -> Option<Time> {
        let index = usize::try_from(record.offset).ok()?;
        self.times(record.partition).get(index).copied()
    }

    /// Whose a record is, if it has been produced.
    pub fn tenant_of(&self, record: RecordId) -> Option<u32> {
        let index = usize::try_from(record.offset).ok()?;
        self.log(record.partition)?.tenants.get(index).copied()
    }

    pub(crate) fn keys(&self) -> i64 {
        self.layout.keys.get().into()
    }

    pub(crate) fn record_batch_size(&self) -> u32 {
        self.layout.record_batch_size.get()
    }

    /// The offset of the trigger that ends this record's group.
    pub(crate) fn trigger_of(&self, offset: i64) -> i64 {
        let place = offset / self.keys() % GROUP_SIZE;
        offset + (GROUP_SIZE - 1 - place) * self.keys()
    }

    pub(crate) fn produce(
        &mut self,
        id: PartitionId,
        count: usize,
        now: Time,
    ) -> Result<(), NoSuchPartition> {
        let log = self.log_mut(id)?;
        log.append(count, now);
        self.grown.push(id);
        Ok(())
    }

    pub(crate) fn set_arrivals(
        &mut self,
        id: PartitionId,
        per_second: u64,
    ) -> Result<(), NoSuchPartition> {
        self.log_mut(id)?.arrivals = per_second;
        Ok(())
    }

    pub(crate) fn set_tenants(
        &mut self,
        id: PartitionId,
        tenants: Range<u32>,
    ) -> Result<(), NoSuchPartition> {
        self.log_mut(id)?.producers = tenants;
        Ok(())
    }

    /// Produces the records that arrive within `interval` from now.
    pub(crate) fn arrive(&mut self, interval: Duration, now: Time) {
        for (id, log) in self
            .partitions()
            .into_iter()
            .zip(self.logs.iter_mut().flatten())
        {
            let due_by = |time| wall_clock(time) as u64 * log.arrivals / 1000;
            let count = due_by(now + interval) - due_by(now);
            if count > 0 {
                log.append(count as usize, now);
                self.grown.push(id);
            }
        }
    }

    pub(crate) fn take_grown(&mut self) -> Vec<PartitionId> {
        std::mem::take(&mut self.grown)
    }

    /// The first offset with a timestamp of at least `millis`.
    pub(crate) fn offset_at(&self, id: PartitionId, millis: i64) -> Option<i64> {
        let times = self.times(id);
        let index = times.partition_point(|&time| wall_clock(time) < millis);
        (index < times.len()).then_some(index as i64)
    }

    pub(crate) fn read(&self, id: RecordId) -> Option<Record> {
        let timestamp = wall_clock(self.produced_at(id)?);
        if let Some(shape) = self.shapes.get(id.partition.topic.index()) {
            let body = shape.body(id, self.tenant_of(id)?);
            return Some(Record::new(
                id.partition.partition,
                id.offset,
                Some(timestamp),
                body,
            ));
        }
        let fields = self.fields(id)?;
        let value = self.has_values.then(|| {
            let members = fields
                .iter()
                .map(|(name, text)| format!("{name:?}:{text:?}"));
            encode(
                id.offset,
                &format!("{{{}}}", Vec::from_iter(members).join(",")),
            )
        });
        let headers =
            (fields.iter()).map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        let key = (id.offset % self.keys()).to_be_bytes();
        let body = Body::new(Some(&key), value.as_deref(), headers);
        Some(Record::new(
            id.partition.partition,
            id.offset,
            Some(timestamp),
            body,
        ))
    }

    /// What a selector should find, by the model and not by the engine's parsing.
    pub(crate) fn field(&self, id: RecordId, selector: &Selector) -> Option<Vec<u8>> {
        let wanted = match selector {
            Selector::Key => return Some((id.offset % self.keys()).to_be_bytes().into()),
            Selector::Header(name) => name.clone(),
            Selector::Value(path) => Some(path.join(".")).filter(|_| self.has_values)?,
        };
        let mut fields = self.fields(id)?.into_iter();
        fields.find_map(|(name, text)| (name == wanted).then(|| text.into_bytes()))
    }

    fn fields(&self, id: RecordId) -> Option<[(&'static str, String); 4]> {
        let is_trigger = self.trigger_of(id.offset) == id.offset;
        Some([
            ("id", id.to_string()),
            ("to", (id.offset % DESTINATIONS).to_string()),
            ("end", is_trigger.to_string()),
            ("tenant", self.tenant_of(id)?.to_string()),
        ])
    }

    fn times(&self, id: PartitionId) -> &[Time] {
        self.log(id).map_or(&[], |log| &log.produced_at)
    }

    fn log(&self, id: PartitionId) -> Option<&Log> {
        self.logs.get(id.topic.index())?.get(id.partition as usize)
    }

    fn log_mut(&mut self, id: PartitionId) -> Result<&mut Log, NoSuchPartition> {
        let logs = self.logs.get_mut(id.topic.index());
        (logs.and_then(|logs| logs.get_mut(id.partition as usize))).ok_or(NoSuchPartition(id))
    }
}
