//! Answers one connection's fetches with as many record batches as the engine allows.
//!
//! What the broker sent beyond that is kept for the app's next fetch, so that nothing crosses the
//! network twice. It is kept for each connection, and so reaches nobody whom the broker would refuse.
//!
//! Clients draw conclusions from a reply's shape, so it is always one that a broker sends too. A
//! broker leaves a partition empty below its high watermark only when another has used the room up,
//! or when compaction has left nothing there, on which brod steps an offset on. It lists either every
//! partition, without which Java drops the reply, or none when a quota binds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout_at;
use weir_flow::internal::{FetchPart, PartitionId, RecordBatch};

use super::broker::Broker;
use super::buffer::Buffer;
use super::error::Error;
use super::shaper::Shaper;
use super::skips::Skips;
use super::topic_ids::TopicIds;
use crate::wire::batches;
use crate::wire::codes;
use crate::wire::fetch::{Limits, PartitionData, Request, Response, Wanted};

/// How long records are kept for a partition that the app has stopped asking for.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(10);

/// Whatever a fetch allows.
const MAX_WAIT: Duration = Duration::from_secs(30);

/// The wait has been served by then, and some clients sleep for whatever a reply says.
const THROTTLE_MS: i32 = 1;

/// Of a throttled fetch's wait, so that its answer is there in time.
const WAIT_MARGIN: f64 = 0.05;

/// While some partitions wait for the engine, the broker is asked about the others this often.
const POLL_WAIT: Duration = Duration::from_millis(10);

/// Of one response from the broker, which may add one record batch to it.
const MAX_BYTES: i32 = 4 << 20;

/// What the broker has sent of one partition, and the app has not been given.
struct Fetched {
    data: PartitionData,
    /// The offset that the app must ask for to get it.
    offset: i64,
    reads_committed: bool,
    /// Only for the stage's topics. The first `given` are no longer in `data`.
    batches: Arc<[RecordBatch]>,
    given: usize,
    asked_at: Instant,
    /// Its part of the buffer, once it is kept.
    room: Option<OwnedSemaphorePermit>,
}

/// One partition of a fetch.
struct Slot<'a> {
    wanted: &'a Wanted,
    /// `None` for a topic that is not the stage's, or whose id the broker has not yet served.
    id: Option<PartitionId>,
    fetched: Option<Fetched>,
}

impl Slot<'_> {
    fn has_batches(&self) -> bool {
        self.fetched
            .as_ref()
            .is_some_and(|fetched| fetched.given < fetched.batches.len())
    }

    /// Whether the app must hear of it at once.
    fn is_urgent(&self) -> bool {
        let passes = |data: &PartitionData| self.id.is_none() && !data.records.is_empty();
        self.fetched
            .as_ref()
            .is_some_and(|fetched| fetched.data.has_news() || passes(&fetched.data))
    }
}

pub(super) struct Fetcher<'a> {
    shaper: &'a Shaper,
    buffer: &'a Buffer,
    kept: HashMap<PartitionId, Fetched>,
    skips: Skips,
    /// Moves the order of partitions on, since limits in bytes favour the first.
    turn: usize,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(shaper: &'a Shaper, buffer: &'a Buffer) -> Self {
        Self {
            shaper,
            buffer,
            kept: HashMap::new(),
            skips: Skips::default(),
            turn: 0,
        }
    }

    pub(super) fn keeps_any(&self) -> bool {
        !self.kept.is_empty()
    }

    pub(super) fn forget_old(&mut self) {
        self.kept
            .retain(|_, fetched| fetched.asked_at.elapsed() < KEPT_FOR);
    }

    pub(super) async fn answer(
        &mut self,
        request: &Request,
        arrived: Instant,
        broker: &mut Broker<'_>,
        ids: &mut TopicIds<'_>,
    ) -> Result<Response, Error> {
        if request.is_incremental {
            return Ok(Response {
                error: codes::FETCH_SESSION_ID_NOT_FOUND,
                ..Response::default()
            });
        }
        let max_wait = request.limits.max_wait.min(MAX_WAIT);
        let deadline = arrived + max_wait.mul_f64(1.0 - WAIT_MARGIN);
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut slots: Vec<_> = request
            .wanted
            .iter()
            .map(|wanted| self.slot(request, wanted, ids))
            .collect();
        self.turn = self.turn.wrapping_add(1);

        let wait = if slots.iter().any(Slot::has_batches) {
            Duration::ZERO
        } else {
            max_wait
        };
        let mut response = self.ask(request, &mut slots, wait, broker, ids).await?;
        let mut given = Vec::new();
        // A broker that throttles its client has left some out.
        while response.error == 0 && slots.iter().all(|slot| slot.fetched.is_some()) {
            let (offered, parts) = self.offer(request, &slots);
            let waiting = self.shaper.offer(parts);
            let is_last = response.throttle_ms > 0
                || left() <= POLL_WAIT
                || slots.iter().any(Slot::is_urgent)
                || !slots.iter().any(Slot::has_batches);
            if !is_last && !waiting.is_admitted() {
                if slots.iter().all(Slot::has_batches) {
                    // At the deadline it gets whatever has been admitted by then.
                    let _ = timeout_at(deadline.into(), waiting.admitted()).await;
                } else {
                    response = self
                        .ask(request, &mut slots, POLL_WAIT, broker, ids)
                        .await?;
                }
            }
            given = offered.into_iter().zip(waiting.withdraw()).collect();
            if is_last || given.iter().any(|&(_, count)| count > 0) {
                break;
            }
        }

        let mut counts = vec![0; slots.len()];
        for (index, count) in given {
            counts[index] = count;
        }
        let is_withheld = counts.iter().all(|&count| count == 0)
            && slots.iter().any(Slot::has_batches)
            && !slots.iter().any(Slot::is_urgent);
        let is_throttled = is_withheld || slots.iter().any(|slot| slot.fetched.is_none());
        let answers = slots.into_iter().zip(counts);
        response.partitions = answers
            .filter_map(|(slot, count)| self.hand_on(slot, count))
            .collect();
        if response.error != 0 {
            response.partitions.clear();
        } else if is_throttled {
            response.partitions.clear();
            response.throttle_ms = response.throttle_ms.max(THROTTLE_MS);
        }
        self.forget_old();
        Ok(response)
    }

    fn slot<'r>(&mut self, request: &Request, wanted: &'r Wanted, ids: &TopicIds<'_>) -> Slot<'r> {
        let id = ids.find(
            &wanted.topic,
            request.header.has_topic_ids(),
            wanted.partition,
        );
        if let Some(id) = id {
            self.skips.note_fetch(id, wanted.offset, self.shaper);
        }
        let fits = |fetched: &Fetched| {
            // A topic that was made anew has another id.
            fetched.data.topic == wanted.topic
                && fetched.offset == wanted.offset
                && fetched.reads_committed == request.reads_committed()
        };
        let fetched = id.and_then(|id| self.kept.remove(&id)).filter(fits);
        Slot {
            wanted,
            id,
            fetched,
        }
    }

    /// Fetches the partitions that have no batches, and returns what the broker says of the whole.
    async fn ask(
        &mut self,
        request: &Request,
        slots: &mut [Slot<'_>],
        max_wait: Duration,
        broker: &mut Broker<'_>,
        ids: &mut TopicIds<'_>,
    ) -> Result<Response, Error> {
        let even_part = self
            .buffer
            .even_part(self.shaper.partitions().max(slots.len()));
        let narrowed = |slot: &Slot| {
            let mut wanted = slot.wanted.clone();
            if slot.id.is_some() {
                wanted.max_bytes = wanted
                    .max_bytes
                    .min(even_part.try_into().unwrap_or(i32::MAX));
            }
            wanted
        };
        let mut wanted: Vec<_> = slots
            .iter()
            .filter(|slot| !slot.has_batches())
            .map(narrowed)
            .collect();
        if wanted.is_empty() && !slots.is_empty() {
            return Ok(Response::default());
        }
        let first = self.turn % wanted.len().max(1);
        wanted.rotate_left(first);
        let max_bytes = request.limits.max_bytes.min(MAX_BYTES);
        let min_bytes = request.limits.min_bytes.min(max_bytes);
        let limits = Limits {
            max_wait,
            min_bytes,
            max_bytes,
        };
        let frame = broker
            .exchange(request.header, &request.write(limits, &wanted))
            .await?;
        let mut response =
            Response::read(request.header.version, frame).map_err(Error::Response)?;
        let are_ids = request.header.has_topic_ids();
        if slots.iter().any(|slot| slot.id.is_none()) {
            let served = response.partitions.iter().filter(|data| data.error == 0);
            ids.learn(
                &Vec::from_iter(served.map(|data| &data.topic)),
                are_ids,
                broker,
            )
            .await?;
            for slot in slots.iter_mut().filter(|slot| slot.id.is_none()) {
                slot.id = ids.find(&slot.wanted.topic, are_ids, slot.wanted.partition);
            }
        }

        let by_name = |data: PartitionData| ((data.topic.clone(), data.partition), data);
        let mut answers: HashMap<_, _> = response.partitions.drain(..).map(by_name).collect();
        for slot in slots.iter_mut().filter(|slot| !slot.has_batches()) {
            let Wanted {
                topic,
                partition,
                offset,
                ..
            } = slot.wanted;
            let Some(mut data) = answers.remove(&(topic.clone(), *partition)) else {
                continue;
            };
            if slot.id.is_none() && data.error == 0 && ids.is_matched(topic, are_ids) {
                // Too many topics match, and its records must not pass without limit.
                // Every client takes it as a reason to try again later.
                data.refuse(codes::NOT_LEADER_OR_FOLLOWER);
            }
            let batches = match slot.id {
                Some(_) if data.error == 0 => {
                    batches::index(&data, *offset).map_err(Error::Response)?
                }
                _ => Vec::new(),
            };
            slot.fetched = Some(Fetched {
                data,
                offset: *offset,
                reads_committed: request.reads_committed(),
                batches: batches.into(),
                given: 0,
                asked_at: Instant::now(),
                room: None,
            });
        }
        Ok(response)
    }

    /// The stage's partitions with their slots' indexes, in no more bytes than the app takes.
    fn offer(&self, request: &Request, slots: &[Slot<'_>]) -> (Vec<usize>, Vec<FetchPart>) {
        let mut room = i64::from(request.limits.max_bytes);
        let mut is_first = true;
        let part = |index: usize| {
            let fetched = slots[index]
                .fetched
                .as_ref()
                .filter(|fetched| fetched.data.error == 0)?;
            let id = slots[index].id?;
            let mut offered = fetched.given..fetched.batches.len();
            if fetched.data.records.len() as i64 <= room {
                room -= fetched.data.records.len() as i64;
                is_first &= offered.is_empty();
            } else {
                let fitting = fetched.batches[fetched.given..].iter().take_while(|batch| {
                    room -= i64::from(batch.bytes);
                    std::mem::take(&mut is_first) || room >= 0
                });
                offered.end = fetched.given + fitting.count();
            }
            let part = FetchPart {
                id,
                offset: fetched.offset,
                log_end: request.log_end(&fetched.data),
                batches: fetched.batches.clone(),
                offered,
            };
            Some((index, part))
        };
        let first = self.turn % slots.len().max(1);
        (first..slots.len())
            .chain(0..first)
            .filter_map(part)
            .unzip()
    }

    /// Gives the app a partition's first `count` batches, and keeps the rest if there is room.
    fn hand_on(&mut self, slot: Slot<'_>, count: usize) -> Option<PartitionData> {
        let mut fetched = slot.fetched?;
        let Some(id) = slot.id else {
            return Some(fetched.data);
        };
        let given = &fetched.batches[fetched.given..][..count];
        let bytes = given.iter().map(|batch| batch.bytes as usize).sum();
        fetched.offset = given.last().map_or(fetched.offset, |last| last.end);
        fetched.given += count;
        let answer = batches::split_off(&mut fetched.data, bytes);
        if fetched.given < fetched.batches.len() && !fetched.data.has_news() {
            self.skips.note_withheld(id, fetched.offset);
            if fetched.room.is_none() {
                let Some(room) = self.buffer.reserve(fetched.data.records.len()) else {
                    return Some(answer);
                };
                fetched.room = Some(room);
                fetched.data.detach();
            }
            fetched.asked_at = Instant::now();
            self.kept.insert(id, fetched);
        }
        Some(answer)
    }
}
