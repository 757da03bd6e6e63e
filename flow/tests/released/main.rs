//! What today's engine makes of the claims and commits in `tests/released/`.
#![cfg(test)]

mod claims;
mod commits;

use std::path::Path;

use weir_flow::{Engine, Time};
use weir_policy::Pipeline;

fn recorded(file: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released");
    std::fs::read_to_string(folder.join(file)).unwrap()
}

/// An engine for a stage with these fields, in flow style.
fn engine(fields: &str) -> Engine {
    let manifest = format!(
        "{{apiVersion: weir.dev/v1alpha1, kind: Pipeline, metadata: {{name: p}}, spec: {{
           kafka: {{bootstrapServers: 'kafka:9092'}},
           stages: [{{name: s, deliver: {{http: {{port: 8080}}}}, {fields}}}]}}}}"
    );
    let mut plan = weir_policy::plan(&Pipeline::from_yaml(&manifest).unwrap()).unwrap();
    Engine::new(plan.stages.remove(0).plan, 1, 1 << 20, Time::ZERO)
}
