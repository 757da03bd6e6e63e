//! Why a question has no answer.

use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::kafka::ScanError;

/// It is only ever shown, and says what to do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InspectError(String);

impl InspectError {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    /// `what` is a topic or a group, by name.
    pub(super) fn reading(what: &str, error: impl Into<ScanError>) -> Self {
        let error = error.into();
        let code = match &error {
            ScanError::Kafka(error) => KafkaError::rdkafka_error_code(error),
            ScanError::Silent | ScanError::Stopped => None,
        };
        let fix = match code {
            Some(Code::UnknownTopicOrPartition) => "check its name, or create it",
            Some(Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed) => {
                "allow Read on it"
            }
            _ => "check the brokers' address and the login",
        };
        Self(format!("cannot read {what} ({error}); {fix}"))
    }
}
