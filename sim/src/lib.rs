//! Many engines, a model broker and a model app on one virtual clock.
//!
//! `WEIR_SEEDS=n` tries more schedules, and `WEIR_SEED=n` only that one.

#![cfg(test)]

mod agenda;
mod app;
mod broker;
mod faults;
mod lifetimes;
mod referee;
mod replica;
mod scenarios;
mod world;

use std::time::Duration;

use weir_policy::internal::Pipeline;
use weir_policy::internal::StagePlan;

use weir_flow::internal::{PartitionId, Time};

/// A record's stage, partition and offset.
type RecordId = (usize, PartitionId, i64);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn at(millis: u64) -> Time {
    Time::ZERO + ms(millis)
}

/// Plans a stage, whose `fields` include its queues.
fn plan(group: &str, timeout_seconds: u64, fields: &str) -> StagePlan {
    let manifest = format!(
        "{{apiVersion: weir.dev/v1alpha1, kind: Pipeline, metadata: {{name: p}}, spec: {{
           messageTimeout: {timeout_seconds}s, kafka: {{bootstrapServers: 'kafka:9092'}},
           stages: [{{name: s, consumerGroup: {group}, deliver: {{http: {{port: 8080}}}},
                      {fields}}}]}}}}"
    );
    let planned = Pipeline::from_yaml(&manifest).and_then(|p| weir_policy::internal::plan(&p));
    let planned = planned.unwrap_or_else(|problems| panic!("{problems}"));
    planned.stage("s").unwrap().plan.clone()
}
