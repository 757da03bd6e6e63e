//! Joins a [`Fetcher`], which decides, to Kafka.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_flow::internal::fetch::{Call, Channel, Epoch, Fetcher, Layout};
use weir_flow::internal::member::Starts;
use weir_flow::internal::{Checkpoint, Engine, PartitionId, Time, TopicId};

use crate::driver::tasks::Tasks;
use crate::kafka::{Cluster, FetchError, FetchOutcome, Topics};
use crate::telemetry::{Report, Source};
use crate::wire::records::Batches;

/// What fails is tried again within this, so an error that has not come again is over.
const ERROR_LIFETIME: Duration = Duration::from_secs(3);

pub(super) struct Fetches {
    fetcher: Fetcher<Batches>,
    cluster: Arc<Cluster>,
    topics: Topics,
    calls: Tasks<Outcome>,
    error: Option<(FetchError, Time)>,
}

/// What Kafka has made of one of the fetcher's calls.
pub(in crate::driver) enum Outcome {
    Metadata(Result<Vec<Layout>, FetchError>),
    Reply(Channel, FetchOutcome),
}

impl Fetches {
    pub(super) fn new(cluster: Arc<Cluster>, topics: &Topics, buffer_bytes: u64) -> Self {
        Self {
            fetcher: Fetcher::new(buffer_bytes, cluster.metadata_interval()),
            cluster,
            topics: topics.clone(),
            calls: Tasks::new(),
            error: None,
        }
    }

    pub(super) fn assign(&mut self, starts: &Starts) {
        for (&id, start) in starts {
            let start = start.as_ref();
            let epoch = start.and_then(|start| start.epoch);
            (self.fetcher).assign(id, start.map(|start| &start.checkpoint), epoch);
        }
    }

    pub(super) fn unassign(&mut self, ids: &BTreeSet<PartitionId>) {
        ids.iter().for_each(|&id| self.fetcher.unassign(id));
    }

    pub(super) fn tick(&mut self, engine: &mut Engine, report: &mut Report, now: Time) {
        self.fetcher.tick(engine, now);
        self.error
            .take_if(|(_, at)| now.since(*at) > ERROR_LIFETIME);
        match self.fetcher.fault() {
            Some((id, fault)) => {
                let partition = self.topics.describe([id]);
                report.set_error(Source::Fetch, format_args!("in {partition}, {fault}"));
            }
            None => report.update_error(Source::Fetch, self.error.as_ref().map(|(error, _)| error)),
        }
    }

    pub(super) fn feed(&mut self, engine: &mut Engine, now: Time) {
        self.fetcher.feed(engine, now);
    }

    /// Starts the fetcher's calls, until it has none or has found a log truncated at some offset.
    pub(super) fn poll(&mut self, engine: &mut Engine, now: Time) -> Option<(PartitionId, i64)> {
        loop {
            let call = self.fetcher.poll_call(engine, now)?;
            let cluster = self.cluster.clone();
            match call {
                Call::Truncated(id, offset) => return Some((id, offset)),
                Call::Metadata => self
                    .calls
                    .spawn(async move { Outcome::Metadata(cluster.layouts().await) }),
                Call::Broker(channel, request) => {
                    let uuids = self.uuids();
                    self.calls.spawn(async move {
                        Outcome::Reply(channel, cluster.request(channel, request, &uuids).await)
                    });
                }
            }
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        self.fetcher.next_deadline()
    }

    pub(super) async fn next_outcome(&mut self) -> Outcome {
        self.calls.next().await
    }

    pub(super) fn handle(&mut self, outcome: Outcome, now: Time) {
        let error = match outcome {
            Outcome::Metadata(Ok(layouts)) => {
                return self.fetcher.handle_metadata(Some(layouts), now);
            }
            Outcome::Metadata(Err(error)) => {
                self.fetcher.handle_metadata(None, now);
                Some(error).filter(|error| !matches!(error, FetchError::NoBroker))
            }
            Outcome::Reply(channel, (reply, error)) => {
                self.fetcher.handle_reply(channel, reply, now);
                error
            }
        };
        if let Some(error) = error {
            self.error = Some((error, now));
        }
    }

    pub(super) fn watched_log(&self, id: PartitionId) -> Option<Range<i64>> {
        self.fetcher.watched_log(id)
    }

    pub(super) fn epoch_of(&self, id: PartitionId, checkpoint: &Checkpoint) -> Option<Epoch> {
        self.fetcher.epoch_of(id, checkpoint)
    }

    /// Kafka's id for each of the stage's topics, as it was read.
    pub(super) fn uuids(&self) -> Vec<Option<u128>> {
        let ids = (0..self.topics.all().len()).map(TopicId::new);
        ids.map(|topic| self.fetcher.topic_uuid(topic)).collect()
    }
}
