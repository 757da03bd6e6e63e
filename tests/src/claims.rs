//! A ledger with a history.

use serde_json::json;

use crate::kafka::Topic;

const REPLICAS: i64 = 30;

/// Each renews its claim every 2 s.
pub const IN_AN_HOUR: i64 = REPLICAS * 1_800;

/// Appends so many claims of 30 idle replicas. Those of the first release name no offset.
pub fn write_history(ledger: &Topic, claims: i64, names_offsets: bool) {
    let (first, nothing) = (ledger.end(0), json!({"least": 0.0, "most": 0.0}));
    for number in 0..claims {
        let replica = number % REPLICAS;
        let mut claim = json!({
            "weirLedger": 1, "replica": format!("{replica:016x}"), "sequence": number / REPLICAS + 1,
            "slots": 0, "rate": 0.0, "lifetimeMs": 35_000, "group": "indexer", "maxInFlight": 1_000, "maxRate": null,
            "demands": [{"topic": "orders", "priority": 0, "minShare": 0, "lag": 0, "partitions": 2,
                         "slots": nothing, "rate": nothing}],
        });
        if names_offsets {
            claim["pod"] = format!("indexer-5d8f7c9b6d-{replica:05}").into();
            claim["oldestOffset"] = (first + (number - REPLICAS).max(0)).into();
        }
        ledger.send(ledger.record(0).payload(claim.to_string().as_bytes()));
    }
    ledger.flush();
}
