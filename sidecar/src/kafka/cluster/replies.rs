//! Puts a broker's response in the fetcher's terms, and picks out what the user should hear of.

use std::time::Duration;

use weir_flow::internal::PartitionId;
use weir_flow::internal::fetch::{Fetched, Part, Reply};

use crate::kafka::calls::explain;
use crate::kafka::client::CallError;
use crate::kafka::logs::ForbiddenTopic;
use crate::wire::Malformed;
use crate::wire::calls::{Address, Answer, Names};
use crate::wire::codes;
use crate::wire::fetch::{PartitionData, Response};
use crate::wire::records::{Batches, Rules};

const OF_THE_SESSION: [i16; 3] = [
    codes::FETCH_SESSION_ID_NOT_FOUND,
    codes::INVALID_FETCH_SESSION_EPOCH,
    codes::FETCH_SESSION_TOPIC_ID_ERROR,
];

/// The partition or its leader has moved, is about to, or is gone. New metadata mends those, and the
/// measuring of lag reports a topic that stays away.
const OF_A_MOVE: [i16; 11] = [
    codes::UNKNOWN_TOPIC_OR_PARTITION,
    codes::LEADER_NOT_AVAILABLE,
    codes::NOT_LEADER_OR_FOLLOWER,
    codes::REQUEST_TIMED_OUT,
    codes::REPLICA_NOT_AVAILABLE,
    codes::KAFKA_STORAGE_ERROR,
    codes::FENCED_LEADER_EPOCH,
    codes::UNKNOWN_LEADER_EPOCH,
    codes::OFFSET_NOT_AVAILABLE,
    codes::UNKNOWN_TOPIC_ID,
    codes::INCONSISTENT_TOPIC_ID,
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    /// The measuring of lag says why.
    #[error("no broker answers")]
    NoBroker,
    #[error("cannot fetch from the broker {:?} at port {}: {source}", .address.0, .address.1)]
    Broker { address: Address, source: CallError },
    #[error(transparent)]
    Forbidden(ForbiddenTopic),
    #[error("the broker refuses to give {what}: {}", explain(*.code))]
    Refused { what: String, code: i16 },
    #[error("the broker's records of {partition} are malformed: {source}")]
    Malformed {
        partition: String,
        source: Malformed,
    },
}

pub(super) struct Translator<'a> {
    names: Names<'a>,
    reads_committed: bool,
    rules: Rules,
    throttle: Duration,
    error: Option<FetchError>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(names: Names<'a>, reads_committed: bool, rules: Rules) -> Self {
        Self {
            names,
            reads_committed,
            rules,
            throttle: Duration::ZERO,
            error: None,
        }
    }

    /// The pause that the broker has asked for.
    pub(super) fn throttle(&self) -> Duration {
        self.throttle
    }

    pub(super) fn into_error(self) -> Option<FetchError> {
        self.error
    }

    /// `None` if the broker has refused all of it.
    pub(super) fn fetch(
        &mut self,
        response: Response,
        frame_bytes: usize,
    ) -> Option<Reply<Batches>> {
        self.throttle = Duration::from_millis(response.throttle_ms.try_into().unwrap_or(0));
        match response.error {
            0 => {}
            code if OF_THE_SESSION.contains(&code) => return Some(Reply::SessionLost),
            code => {
                let what = "any records".into();
                self.error =
                    Some(FetchError::Refused { what, code }).filter(|_| !OF_A_MOVE.contains(&code));
                return None;
            }
        }
        let parts = response.partitions.iter().filter_map(|data| {
            let id = self.names.find(&data.topic, data.partition)?;
            Some((id, self.fetched(id, data, frame_bytes)))
        });
        Some(Reply::Fetch(response.session, parts.collect()))
    }

    pub(super) fn answers<T>(&mut self, answers: Vec<Answer<T>>) -> Vec<(PartitionId, Option<T>)> {
        let each =
            |(id, answer): Answer<T>| (id, answer.map_err(|code| self.refused(id, code)).ok());
        answers.into_iter().map(each).collect()
    }

    fn fetched(
        &mut self,
        id: PartitionId,
        data: &PartitionData,
        frame_bytes: usize,
    ) -> Option<Fetched<Batches>> {
        match (data.error, data.preferred_replica()) {
            (0, None) => {}
            (0, Some(follower)) => return Some(Fetched::Redirect(follower)),
            (codes::OFFSET_OUT_OF_RANGE, _) => return Some(Fetched::OutOfRange),
            (code, _) => {
                self.refused(id, code);
                return None;
            }
        }
        match Batches::new(data, frame_bytes, self.rules) {
            Ok((batches, next_batch_bytes)) => Some(Fetched::Log(Part {
                log: data.log(self.reads_committed),
                batches,
                next_batch_bytes,
            })),
            Err(source) => {
                let partition = self.describe(id);
                self.error = Some(FetchError::Malformed { partition, source });
                None
            }
        }
    }

    fn refused(&mut self, id: PartitionId, code: i16) {
        if code == codes::TOPIC_AUTHORIZATION_FAILED {
            let topic = self.names.table.name(id.topic).to_string();
            self.error = Some(FetchError::Forbidden(ForbiddenTopic(topic)));
        } else if self.error.is_none() && !OF_A_MOVE.contains(&code) {
            let what = self.describe(id);
            self.error = Some(FetchError::Refused { what, code });
        }
    }

    fn describe(&self, id: PartitionId) -> String {
        format!("{}/{}", self.names.table.name(id.topic), id.partition)
    }
}
