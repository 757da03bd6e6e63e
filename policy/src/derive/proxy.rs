//! Proxy delivery: its defaults, and what the rest of its stage may not ask of it.

use std::num::NonZeroU16;

use crate::problem::{FieldPath, Findings};
use crate::rules::messages::{NEEDS_HTTP, PORT_TAKEN};
use crate::sidecar::STATUS_PORT;
use crate::spec::pipeline::{PipelineSpec, Stage};
use crate::stable::plans::ProxyPlan;

const DEFAULT_PORT: NonZeroU16 = NonZeroU16::new(9092).unwrap();

/// `path` leads to the stage.
pub(crate) fn plan(
    spec: &PipelineSpec,
    stage: &Stage,
    path: &FieldPath,
    findings: &mut Findings,
) -> Option<ProxyPlan> {
    let port = stage.proxy()?.port.unwrap_or(DEFAULT_PORT);
    let servers = spec.kafka.iter().flat_map(|kafka| &kafka.bootstrap_servers);
    let is_proxy = |server: &str| {
        let (host, written) = server
            .trim()
            .rsplit_once(':')
            .unwrap_or((server.trim(), "9092"));
        ["localhost", "127.0.0.1", "[::1]"].contains(&host) && written.parse() == Ok(port)
    };
    if port.get() == STATUS_PORT {
        findings.error(path.field("deliver.proxy.port"), PORT_TAKEN);
    } else if servers.flat_map(|all| all.split(',')).any(is_proxy) {
        let message = format!(
            "{port} is also in kafka.bootstrapServers, so the proxy would connect to itself; name \
             the real brokers there, or choose another port"
        );
        findings.error(path.field("deliver.proxy.port"), message);
    }
    refuse(stage, path, findings);
    Some(ProxyPlan { port })
}

fn refuse(stage: &Stage, path: &FieldPath, findings: &mut Findings) {
    let flow = &stage.flow_control;
    let retry = &stage.retry;
    let mut needs_http = |path: FieldPath, is_written: bool| {
        if is_written {
            findings.error(path, NEEDS_HTTP);
        }
    };
    for (index, queue) in stage.queues.iter().enumerate() {
        let path = path.field("queues").index(index);
        needs_http(path.field("hold"), queue.hold.is_some());
        needs_http(path.field("batch.groupBy"), queue.batch.group_by.is_some());
    }
    needs_http(
        path.field("flowControl.completion"),
        flow.completion.is_some(),
    );
    let retries = retry.attempts.is_some()
        || retry.backoff.or(retry.max_backoff).is_some()
        || retry.dead_letter_topic.is_some();
    needs_http(path.field("retry"), retries);

    let is_adaptive = stage
        .rate
        .as_ref()
        .is_some_and(|rate| rate.adaptive.is_some());
    for (field, is_written) in [
        (
            "flowControl.resumeThreshold",
            flow.resume_threshold.is_some(),
        ),
        ("rate.adaptive", is_adaptive),
    ] {
        if is_written && stage.is_uncapped() {
            let message = "needs a cap, which with deliver.proxy has no default; set \
                flowControl.maxInFlight, or remove it";
            findings.error(path.field(field), message);
        }
    }
}
