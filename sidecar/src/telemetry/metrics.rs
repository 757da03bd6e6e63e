//! Prometheus metrics. Label values are names from the policy, partition numbers, fixed words, and
//! the names of the few tenants that are furthest behind.

mod ages;
mod gauges;
mod tenants;

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use weir_flow::internal::{Answer, ReleasedBy, Tally};
use weir_policy::internal::status::SidecarStatus;

use self::ages::Ages;
use self::gauges::Labels;

type Counters = Family<Labels, Counter>;

/// The running totals. Gauges are read from the status at each scrape.
#[derive(Clone)]
pub(super) struct Metrics {
    delivered: Counters,
    redelivered: Counters,
    settled: Counters,
    groups_ended: Counters,
    expired: Counters,
    too_old: Counters,
    in_skip: Counters,
    filtered: Counters,
    given_up: Counters,
    ages: Family<Labels, Ages>,
    completion_timeouts: Counters,
    untracked: Counters,
    unparsed: Counters,
    skipped: Counters,
    truncations: Counters,
    client_skips: Counters,
    answers: Counters,
    commit_failures: Counter,
    batch_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            delivered: Counters::default(),
            redelivered: Counters::default(),
            settled: Counters::default(),
            groups_ended: Counters::default(),
            expired: Counters::default(),
            too_old: Counters::default(),
            in_skip: Counters::default(),
            filtered: Counters::default(),
            given_up: Counters::default(),
            ages: Family::default(),
            completion_timeouts: Counters::default(),
            untracked: Counters::default(),
            unparsed: Counters::default(),
            skipped: Counters::default(),
            truncations: Counters::default(),
            client_skips: Counters::default(),
            answers: Counters::default(),
            commit_failures: Counter::default(),
            batch_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 17)),
        }
    }
}

impl Metrics {
    pub(super) fn count(&self, topic: &str, tally: Tally) {
        let by_topic = vec![("topic", topic.to_owned())];
        for (counters, records) in [
            (&self.delivered, tally.delivered),
            (&self.redelivered, tally.redelivered),
            (&self.expired, tally.expired),
            (&self.too_old, tally.too_old),
            (&self.in_skip, tally.skipped),
            (&self.filtered, tally.filtered),
            (&self.completion_timeouts, tally.completion_timeouts),
            (&self.untracked, tally.untracked),
            // Present from the start, so that an alert on its increase sees the first one.
            (&self.skipped, 0),
            (&self.given_up, 0),
            (&self.truncations, 0),
            (&self.client_skips, 0),
        ] {
            counters.get_or_create(&by_topic).inc_by(records);
        }
        self.ages.get_or_create(&by_topic).add(&tally.ages);
        for (outcome, records) in [
            ("done", tally.done),
            ("dead_letter", tally.dead_lettered),
            ("dropped", tally.dropped),
        ] {
            let labels = vec![("topic", topic.to_owned()), ("outcome", outcome.to_owned())];
            self.settled.get_or_create(&labels).inc_by(records);
        }
        for (by, groups) in ReleasedBy::ALL.into_iter().zip(tally.groups_ended) {
            let labels = vec![("topic", topic.to_owned()), ("by", by.name().to_owned())];
            self.groups_ended.get_or_create(&labels).inc_by(groups);
        }
    }

    pub(super) fn count_unparsed(&self, topic: &str, values: u64) {
        let labels = vec![("topic", topic.to_owned())];
        self.unparsed.get_or_create(&labels).inc_by(values);
    }

    pub(super) fn count_skipped(&self, topic: &str, offsets: u64) {
        let labels = vec![("topic", topic.to_owned())];
        self.skipped.get_or_create(&labels).inc_by(offsets);
    }

    pub(super) fn count_given_up(&self, topic: &str, offsets: u64) {
        let labels = vec![("topic", topic.to_owned())];
        self.given_up.get_or_create(&labels).inc_by(offsets);
    }

    pub(super) fn count_truncation(&self, topic: &str) {
        let labels = vec![("topic", topic.to_owned())];
        self.truncations.get_or_create(&labels).inc();
    }

    pub(super) fn count_client_skip(&self, topic: &str) {
        let labels = vec![("topic", topic.to_owned())];
        self.client_skips.get_or_create(&labels).inc();
    }

    pub(super) fn count_commit_failure(&self) {
        self.commit_failures.inc();
    }

    pub(super) fn count_answer(&self, answer: &Answer, took: Duration) {
        self.answers
            .get_or_create(&vec![("answer", answer.name().to_owned())])
            .inc();
        self.batch_seconds.observe(took.as_secs_f64());
    }

    pub(super) fn encode(&self, status: &SidecarStatus) -> String {
        let mut registry = Registry::with_prefix("weir");
        for (name, help, counters) in [
            (
                "records_delivered",
                "Records handed to the app, retries included",
                &self.delivered,
            ),
            (
                "records_redelivered",
                "Records handed to the app again",
                &self.redelivered,
            ),
            (
                "records_settled",
                "Records settled, by outcome",
                &self.settled,
            ),
            (
                "hold_groups_ended",
                "Held groups that have ended, by what",
                &self.groups_ended,
            ),
            (
                "records_expired",
                "Records in flight at their deadline",
                &self.expired,
            ),
            (
                "records_too_old",
                "Records not delivered, since they were older than expire.after",
                &self.too_old,
            ),
            (
                "records_skipped",
                "Records not delivered, since the policy's skip lists them",
                &self.in_skip,
            ),
            (
                "records_filtered",
                "Records settled as they were read, since the queue's filter rejects them",
                &self.filtered,
            ),
            (
                "offsets_given_up",
                "Unsettled offsets that a seek has discarded",
                &self.given_up,
            ),
            (
                "completion_timeouts",
                "Records whose completion event did not come in time",
                &self.completion_timeouts,
            ),
            (
                "completion_untracked",
                "Records settled at once for lack of an id",
                &self.untracked,
            ),
            (
                "values_unparsed",
                "Values that a selector looked into, and that are not JSON",
                &self.unparsed,
            ),
            (
                "offsets_skipped",
                "Offsets that Kafka deleted unread",
                &self.skipped,
            ),
            (
                "log_truncations",
                "Logs that turned out to be truncated or made anew",
                &self.truncations,
            ),
            (
                "client_skips",
                "Fetches through the proxy that began past records which the client was never given",
                &self.client_skips,
            ),
            (
                "batch_answers",
                "Batches answered, by kind of answer",
                &self.answers,
            ),
        ] {
            registry.register(name, help, counters.clone());
        }
        registry.register(
            "commit_failures",
            "Offset commits that failed",
            self.commit_failures.clone(),
        );
        registry.register(
            "batch_duration_seconds",
            "Time until the app answers",
            self.batch_seconds.clone(),
        );
        registry.register(
            "record_age_seconds",
            "Time from a record's timestamp until it is settled",
            self.ages.clone(),
        );
        ages::register(&mut registry, &status.flow);
        gauges::register(&mut registry, status);
        tenants::register(&mut registry, &status.flow);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("a String to take any text");
        text
    }
}
