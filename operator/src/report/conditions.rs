//! The conditions of a status. Pure.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use super::event::shortened;

pub(crate) const READY: &str = "Ready";
pub(crate) const STALLED: &str = "Stalled";
pub(crate) const RECONCILING: &str = "Reconciling";

/// What one condition says.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    /// `None` is Unknown.
    pub(crate) holds: Option<bool>,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
    pub(crate) is_warning: bool,
}

impl Finding {
    pub(crate) fn normal(holds: Option<bool>, reason: &'static str, message: &str) -> Self {
        Self {
            holds,
            reason,
            message: shortened(message.to_owned()),
            is_warning: false,
        }
    }

    /// One that is worth a warning Event when it begins.
    pub(crate) fn warning(holds: Option<bool>, reason: &'static str, message: String) -> Self {
        Self {
            is_warning: true,
            ..Self::normal(holds, reason, &message)
        }
    }
}

/// Makes the conditions of one status. One whose value stays keeps its transition time.
pub(crate) struct ConditionBuilder<'a> {
    previous: &'a [Condition],
    generation: i64,
    now: Timestamp,
}

impl<'a> ConditionBuilder<'a> {
    pub(crate) fn new(previous: &'a [Condition], generation: i64, now: Timestamp) -> Self {
        Self {
            previous,
            generation,
            now,
        }
    }

    /// The three that GitOps tools read, of which one is true.
    pub(crate) fn readiness(
        &self,
        true_type: &str,
        reason: &'static str,
        message: &str,
    ) -> Vec<Condition> {
        Vec::from([READY, STALLED, RECONCILING].map(|type_| {
            let explains = type_ == true_type || type_ == READY;
            let message = if explains { message } else { "" };
            self.condition(
                type_,
                &Finding::normal(Some(type_ == true_type), reason, message),
            )
        }))
    }

    pub(crate) fn condition(&self, type_: &str, finding: &Finding) -> Condition {
        let status = match finding.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let unchanged = self
            .previous
            .iter()
            .find(|old| old.type_ == type_ && old.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: finding.reason.to_owned(),
            message: finding.message.clone(),
            observed_generation: Some(self.generation),
            last_transition_time: unchanged
                .map_or(Time(self.now), |old| old.last_transition_time.clone()),
        }
    }
}
