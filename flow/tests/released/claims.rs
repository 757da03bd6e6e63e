//! A released replica's claim counts as its writer meant it to.

use std::time::Duration;

use serde_json::Value;
use weir_flow::{Action, Appended, Engine, LEASE, PartitionId, Time};
use weir_policy::status::{FlowStatus, LedgerStatus};

use crate::{engine, recorded};

const STEP: Duration = Duration::from_millis(10);
const SECOND: Duration = Duration::from_secs(1);

/// An idle replica of today, which claims one batch, and whose own claims come straight back.
struct Replica {
    engine: Engine,
    now: Time,
}

impl Replica {
    fn new(group: &str, limits: &str) -> Self {
        let mut engine = engine(&format!(
            "consumerGroup: {group}, queues: [{{topic: t, batch: {{size: 10}}}}], {limits}"
        ));
        let id = PartitionId {
            queue: 0,
            partition: 0,
        };
        engine.assign(id, None, Time::ZERO);
        let now = Time::ZERO;
        Self { engine, now }
    }

    fn read(&mut self, claim: &[u8]) {
        let appended = Appended {
            millis: self.now.since(Time::ZERO).as_millis() as i64,
            by_broker: true,
        };
        self.engine.handle_ledger_record(claim, appended, self.now);
    }

    fn run(&mut self, duration: Duration) -> FlowStatus {
        let end = self.now + duration;
        while self.now < end {
            while let Some(Action::Claim(claim)) = self.engine.poll_action(self.now) {
                self.read(&claim);
            }
            self.now = self.now + STEP;
        }
        self.engine.status(self.now)
    }

    fn ledger_after(&mut self, duration: Duration) -> LedgerStatus {
        self.run(duration).ledger.unwrap()
    }
}

fn beside_the_plain_claim(limits: &str) -> Replica {
    let mut replica = Replica::new("capped", limits);
    replica.read(recorded("ledger/plain.json").as_bytes());
    replica
}

const SAME_LIMITS: &str = "flowControl: {maxInFlight: 20}, rate: {max: 1000}";

#[test]
fn its_rate_is_taken_for_a_lease_and_its_slots_for_its_lifetime() {
    let claim: Value = serde_json::from_str(&recorded("ledger/plain.json")).unwrap();
    let lifetime = Duration::from_millis(claim["lifetimeMs"].as_u64().unwrap());
    let mut replica = beside_the_plain_claim(SAME_LIMITS);

    let heard = replica.ledger_after(SECOND);
    assert_eq!((heard.replicas, heard.unreadable_records), (2, 0));
    assert_eq!((heard.slots, heard.rate), (0, Some(0.0)));

    let silent = replica.ledger_after(lifetime - 2 * SECOND);
    assert_eq!((silent.replicas, silent.locked_slots), (1, 20));
    assert_eq!((silent.slots, silent.rate), (0, Some(1000.0)));

    let expired = replica.ledger_after(3 * SECOND);
    assert_eq!((expired.slots, expired.locked_slots), (10, 0));
}

#[test]
fn its_smaller_limits_hold() {
    let larger = "flowControl: {maxInFlight: 500}, rate: {max: 5000}";
    let status = beside_the_plain_claim(larger).run(SECOND);
    assert_eq!((status.max_in_flight, status.rate), (20, Some(1000.0)));
}

#[test]
fn its_clean_exit_frees_its_share_at_once() {
    let mut replica = beside_the_plain_claim(SAME_LIMITS);
    assert_eq!(replica.ledger_after(SECOND).slots, 0);
    replica.read(recorded("ledger/exit.json").as_bytes());
    let alone = replica.ledger_after(LEASE / 2);
    assert_eq!((alone.replicas, alone.slots), (1, 10));
}

#[test]
fn the_estimate_of_a_replica_or_a_job_moves_the_rate_of_its_own_stage_only() {
    let limits =
        "flowControl: {maxInFlight: 20}, rate: {max: 500, adaptive: {initial: 10, min: 10}}";
    for file in ["ledger/adaptive.json", "ledger/job.json"] {
        let text = recorded(file);
        let claim: Value = serde_json::from_str(&text).unwrap();
        let rate_in = |group| {
            let mut replica = Replica::new(group, limits);
            replica.read(text.as_bytes());
            replica.run(2 * SECOND).rate.unwrap()
        };
        let estimate = claim["estimate"]["rate"].as_f64().unwrap();
        assert!(estimate > 11.0, "{file}");
        assert!((rate_in("adaptive") - estimate).abs() < 1e-6, "{file}");
        assert_eq!(rate_in("another"), 10.0, "{file}");
    }
}
