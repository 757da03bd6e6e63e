//! The questions about a stage's dead letters and seeks.

use std::ops::ControlFlow;
use std::time::Duration;

use weir_policy::internal::StagePlan;
use weir_policy::internal::inspection::{
    Letters, LettersQuestion, Scanned, SeekPreview, SeekQuestion,
};

use super::error::InspectError;
use super::{letters, seek};
use crate::kafka::{Clients, Credentials};

/// One stage, and how to reach its Kafka. Its methods block.
pub struct Inspector {
    plan: StagePlan,
    clients: Clients,
}

impl Inspector {
    pub(crate) fn new(plan: StagePlan, credentials: &Credentials) -> Result<Self, InspectError> {
        let Some(delivery) = plan
            .delivery
            .as_ref()
            .filter(|delivery| delivery.http.is_some())
        else {
            return Err(InspectError::new(
                "the stage needs deliver.http, since only then does Weir read and commit",
            ));
        };
        let clients = Clients::new(delivery, Duration::ZERO, credentials);
        Ok(Self { plan, clients })
    }

    /// Reads the whole dead-letter topic. Letters are shown with their content only `with_content`.
    ///
    /// # Errors
    /// If the stage has no such topic, Kafka does not give it, or `progress` says to stop.
    pub fn letters(
        &self,
        question: &LettersQuestion,
        with_content: bool,
        progress: impl FnMut(Scanned) -> ControlFlow<()>,
    ) -> Result<Letters, InspectError> {
        letters::read(&self.plan, &self.clients, question, with_content, progress)
    }

    /// Works out what a seek would do now.
    ///
    /// # Errors
    /// If the stage cannot seek so, or Kafka does not answer.
    pub fn seek_preview(&self, question: &SeekQuestion) -> Result<SeekPreview, InspectError> {
        seek::preview(&self.plan, &self.clients, question)
    }
}
