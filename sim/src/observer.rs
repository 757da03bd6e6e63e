//! Gives each fact of a run to the checks, or else to a journal.

use weir_flow::internal::Time;

use crate::app::App;
use crate::checks::{Checks, Delivery};
use crate::fact::Fact;
use crate::journal::{Entry, Journal};
use crate::violation::{Violation, ViolationKind};

#[derive(Default)]
pub(crate) struct Observer {
    checks: Checks,
    /// With this, the checks hear only of an engine that misbehaves.
    journal: Option<Journal>,
}

impl Observer {
    pub(crate) fn with_journal() -> Self {
        Self {
            checks: Checks::default(),
            journal: Some(Journal::default()),
        }
    }

    pub(crate) fn observe(&mut self, fact: Fact<'_>, app: &App, now: Time) {
        match &mut self.journal {
            Some(journal) => journal.observe(fact, app, now),
            None => self.checks.observe(fact, app, now),
        }
    }

    pub(crate) fn report(&mut self, kind: ViolationKind, at: Time) {
        self.checks.report(kind, at);
    }

    pub(crate) fn deliveries(&self) -> &[Delivery] {
        self.checks.deliveries()
    }

    pub(crate) fn violations(&self) -> &[Violation] {
        self.checks.violations()
    }

    pub(crate) fn take_journal(&mut self) -> Vec<Entry> {
        self.journal.as_mut().map(Journal::take).unwrap_or_default()
    }
}
