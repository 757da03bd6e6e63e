//! `weir demo`: two real sidecars drain one skewed backlog, one by lag and one by fixed limits.

mod broker;
mod lane;
mod screen;
mod summary;
mod view;
mod worker;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use weir_policy::internal::StagePlan;

use self::lane::{Lane, Snapshot};
use self::screen::Screen;
use crate::input;

const PIPELINE: &str = include_str!("../../../examples/demo.yaml");

/// The records that wait in each partition.
const BACKLOG: [u32; 8] = [12_000, 6_000, 3_000, 2_000, 1_500, 1_500, 1_000, 1_000];

/// With the waits for the broker and for leaving it, this keeps the demo under a minute.
const CUT_OFF: Duration = Duration::from_secs(40);
const LEAVING: Duration = Duration::from_secs(3);

const FRAME: Duration = Duration::from_millis(100);

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    let planned = input::plan_bytes("examples/demo.yaml", PIPELINE.as_bytes())?;
    let stage = planned.plans.first().and_then(|plan| plan.stages.first());
    let stage = stage.context("examples/demo.yaml has no stage")?;
    let queue = (stage.plan.queues.first()).context("examples/demo.yaml has no queue")?;
    let broker = broker::with_backlog(&queue.topic)
        .context("cannot set up the embedded broker; it needs a free port on 127.0.0.1")?;

    let runtime = tokio::runtime::Runtime::new().context("cannot start")?;
    let outcome = runtime.block_on(race(&stage.plan, &broker.bootstrap_servers()));
    runtime.shutdown_background();
    outcome
}

async fn race(plan: &StagePlan, servers: &str) -> anyhow::Result<ExitCode> {
    let lanes = [
        Lane::by_lag(plan, servers).await?,
        Lane::fixed(plan, servers).await?,
    ];
    let stop = CancellationToken::new();
    let sidecars = async { tokio::join!(lanes[0].run(&stop), lanes[1].run(&stop)) };
    let mut sidecars = std::pin::pin!(sidecars);
    // Caught, so that the screen is dropped and gives the cursor back.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let outcome = tokio::select! {
        outcome = watch(&lanes) => outcome,
        _ = &mut sidecars => anyhow::bail!("the sidecars stopped before they were asked to"),
        _ = interrupt.recv() => Ok(ExitCode::from(130)),
        _ = terminate.recv() => Ok(ExitCode::from(143)),
    };
    stop.cancel();
    // The broker goes too, so an untidy leave loses nothing.
    let _ = tokio::time::timeout(LEAVING, sidecars).await;
    outcome
}

/// Shows the lanes until both have drained, time is up or nobody reads.
async fn watch(lanes: &[Lane; 2]) -> anyhow::Result<ExitCode> {
    let mut screen = Screen::open(&view::introduction(&lanes[0]))?;
    let start = Instant::now();
    loop {
        let snapshots = lanes.each_ref().map(Lane::snapshot);
        let elapsed = start.elapsed();
        let is_last = elapsed >= CUT_OFF || snapshots.iter().all(Snapshot::is_at_rest);
        if !screen.show(elapsed, &snapshots, is_last)? {
            return Ok(ExitCode::SUCCESS);
        }
        if is_last {
            screen.close(&summary::lines(&snapshots))?;
            let [weir, _] = &snapshots;
            ensure!(
                weir.tally.is_complete(),
                "the backlog had not drained after {} s: {}. If this machine is busy, try again",
                CUT_OFF.as_secs(),
                (weir.status.kafka_error.as_ref()).unwrap_or(&weir.status.flow.reason)
            );
            return Ok(ExitCode::SUCCESS);
        }
        tokio::time::sleep(FRAME).await;
    }
}

fn backlog_total() -> u64 {
    BACKLOG.into_iter().map(u64::from).sum()
}
