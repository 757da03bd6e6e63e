//! A sidecar's status without its figures, so that at rest it stays the same. Pure.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use weir_policy::internal::status::{Limit, SeekState, SeekStatus, SkipStatus};
use weir_policy::internal::syntax::is_topic_name;
use weir_policy::internal::{MAX_SKIPPED, SeekPhase};

use crate::sidecar::status::SidecarReport;

/// For so long after its sidecar, an app may still be starting.
const STARTUP: SignedDuration = SignedDuration::from_mins(2);
/// For so long, a new sidecar may still be waiting for its first grant or its first look at a topic.
const FIRST_CONTACT: SignedDuration = SignedDuration::from_secs(10);
/// As in the alert WeirRecordBlocking.
const MANY_ATTEMPTS: u32 = 10;
/// Anything may answer on a pod's port, so all that is kept of an answer is bounded.
const MAX_ID_BYTES: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reading {
    pub(crate) flow: Flow,
    pub(crate) revision: Option<String>,
    pub(crate) has_partitions: bool,
    /// Of the whole consumer group.
    pub(crate) seek: Option<SeekPhase>,
    /// Of its own partitions.
    pub(crate) skip: Vec<SkipStatus>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Flow {
    /// Records go as the policy and the app let them, or there are none.
    Moving,
    /// The same, but for one that keeps failing.
    RecordFailing,
    Stopped {
        by: Stop,
        is_starting: bool,
    },
    Suspended,
    Unassigned,
    Unreachable,
}

/// Causes come before what they lead to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stop {
    NoSecret,
    LoginRefused,
    TopicMissing(String),
    Forbidden,
    TooManyTopics,
    KafkaUnreachable,
    NoPolicy,
    Ledger,
    Completion,
    AppAbsent,
    AppDown,
    Stalled,
}

impl Reading {
    pub(crate) const UNREACHABLE: Self = Self::only(Flow::Unreachable);

    pub(crate) const fn only(flow: Flow) -> Self {
        Self {
            flow,
            revision: None,
            has_partitions: false,
            seek: None,
            skip: Vec::new(),
        }
    }

    pub(crate) fn of(report: SidecarReport, started: Option<Timestamp>, now: Timestamp) -> Self {
        let is_within = |limit| started.is_some_and(|started| now.duration_since(started) < limit);
        let is_starting = is_within(STARTUP);
        let is_failing = report
            .failing
            .iter()
            .any(|record| record.attempts >= MANY_ATTEMPTS);
        let flow = match (report.limit, stop(&report)) {
            (Limit::Suspended, _) => Flow::Suspended,
            (_, Some(Stop::Ledger | Stop::Completion)) if is_within(FIRST_CONTACT) => {
                Flow::Unassigned
            }
            (_, Some(by)) => Flow::Stopped { by, is_starting },
            (Limit::Unassigned | Limit::Draining, None) => Flow::Unassigned,
            _ if is_failing => Flow::RecordFailing,
            _ => Flow::Moving,
        };
        let skip = report
            .skip
            .iter()
            .filter(|entry| entry.id.len() <= MAX_ID_BYTES);
        Self {
            flow,
            has_partitions: !report.partitions.is_empty(),
            seek: report.seek.and_then(seek_phase),
            skip: skip.take(MAX_SKIPPED).cloned().collect(),
            revision: report.revision.filter(|text| text.len() <= MAX_ID_BYTES),
        }
    }
}

/// Kafka's errors are told apart by their words, which is all that a released sidecar gives.
fn stop(report: &SidecarReport) -> Option<Stop> {
    let error = report.kafka_error.as_deref().unwrap_or_default();
    let says = |parts: &[&str]| parts.iter().any(|part| error.contains(part));
    if let Some(topic) = missing_topic(error) {
        return Some(Stop::TopicMissing(topic.to_owned()));
    }
    if says(&["is forbidden"]) {
        return Some(Stop::Forbidden);
    }
    if says(&[" topics match "]) {
        return Some(Stop::TooManyTopics);
    }
    // Other errors may come from one broker or one new connection, while records flow.
    let is_cut_off = matches!(
        report.limit,
        Limit::NoPolicy | Limit::Unassigned | Limit::Stalled | Limit::Ledger
    );
    Some(match report.limit {
        Limit::NoPolicy if report.secret_error.is_some() => Stop::NoSecret,
        _ if is_cut_off && says(&["refuses the login", "cannot get a new token"]) => {
            Stop::LoginRefused
        }
        _ if is_cut_off && says(&["cannot reach Kafka", "cannot ask Kafka"]) => {
            Stop::KafkaUnreachable
        }
        Limit::NoPolicy => Stop::NoPolicy,
        Limit::Ledger => Stop::Ledger,
        Limit::Completion => Stop::Completion,
        Limit::AppAbsent => Stop::AppAbsent,
        Limit::AppDown => Stop::AppDown,
        Limit::Stalled => Stop::Stalled,
        _ if report.partitions.iter().any(|partition| partition.stalled) => Stop::Stalled,
        _ => return None,
    })
}

fn missing_topic(error: &str) -> Option<&str> {
    let (topic, _) = error
        .strip_prefix("topic \"")?
        .split_once("\" does not exist")?;
    is_topic_name(topic).then_some(topic)
}

fn seek_phase(seek: SeekStatus) -> Option<SeekPhase> {
    match seek.state {
        _ if seek.partitions == 0 => None,
        SeekState::Waiting => Some(SeekPhase::Waiting),
        SeekState::Applying => Some(SeekPhase::Applying),
        SeekState::Applied => Some(SeekPhase::Applied),
        SeekState::Expired => Some(SeekPhase::Expired),
        SeekState::Unknown => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(status: Value) -> Reading {
        Reading::of(
            serde_json::from_value(status).unwrap(),
            None,
            Timestamp::UNIX_EPOCH,
        )
    }

    #[test]
    fn the_wait_for_a_first_grant_is_no_fault() {
        let at = |second| {
            let report = serde_json::from_value(json!({"limit": "Ledger"})).unwrap();
            Reading::of(
                report,
                Some(Timestamp::UNIX_EPOCH),
                Timestamp::constant(second, 0),
            )
            .flow
        };
        assert_eq!(at(2), Flow::Unassigned);
        assert!(matches!(at(20), Flow::Stopped { .. }));
    }

    #[test]
    fn the_first_release_s_errors_are_told_apart() {
        let login = "cannot reach Kafka: x; Kafka refuses the login; check the username";
        for (limit, error, expected) in [
            (
                "Unassigned",
                r#"topic "ordres" does not exist; create it"#,
                Some(Stop::TopicMissing("ordres".to_owned())),
            ),
            (
                "Idle",
                "topic \"\u{1b}[2J\" does not exist; create it",
                None,
            ),
            (
                "Idle",
                r#"topic "t" is forbidden; allow Read on it"#,
                Some(Stop::Forbidden),
            ),
            (
                "Rate",
                "5001 topics match a.*, and the limit is 5000",
                Some(Stop::TooManyTopics),
            ),
            ("Stalled", login, Some(Stop::LoginRefused)),
            ("Rate", login, None),
            (
                "Stalled",
                "cannot reach Kafka: x",
                Some(Stop::KafkaUnreachable),
            ),
            ("Ledger", "", Some(Stop::Ledger)),
            ("OfALaterRelease", "", None),
        ] {
            let stopped = expected.map(|by| Flow::Stopped {
                by,
                is_starting: false,
            });
            let flow = read(json!({"limit": limit, "kafkaError": error})).flow;
            assert_eq!(flow, stopped.unwrap_or(Flow::Moving), "{limit} {error}");
        }
    }

    #[test]
    fn a_busy_sidecar_reads_the_same_whatever_paces_it() {
        let busy = |limit, applied| {
            let seek = json!({"state": "Applying", "partitions": 9, "applied": applied});
            read(json!({"limit": limit, "lag": applied, "seek": seek}))
        };
        assert_eq!(busy("Rate", 1), busy("AppBusy", 2));
        assert_eq!(read(json!({"seek": {"state": "Applied"}})).seek, None);
    }
}
