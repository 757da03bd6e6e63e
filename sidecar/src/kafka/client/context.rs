//! The callbacks that librdkafka makes to every client.

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;

/// What one kind of client makes of librdkafka's log and errors.
pub(in crate::kafka) trait Observer: Send + Sync + 'static {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{message}");
    }

    fn error(&self, _: KafkaError, _reason: &str) {}
}

/// For a client whose broker errors the group's member reports too.
pub(in crate::kafka) struct Quiet;

impl Observer for Quiet {}

/// A client's context. What all clients must answer alike is answered here, and the rest by `O`.
pub(in crate::kafka) struct Context<O>(O);

impl<O> Context<O> {
    pub(super) fn new(observer: O) -> Self {
        Self(observer)
    }

    pub(in crate::kafka) fn observer(&self) -> &O {
        &self.0
    }
}

impl<O: Observer> ClientContext for Context<O> {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ConsumerContext for Context<Quiet> {}
