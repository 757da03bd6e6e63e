//! `weir demo`: two real sidecars drain one skewed backlog, one by lag and one by fixed limits.

mod backlog;
mod broker;
mod screen;
mod side;
mod summary;
mod view;
mod worker;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use tokio_util::sync::CancellationToken;
use weir_policy::internal::StagePlan;

use self::screen::Screen;
use self::side::{SetupError, Side, Snapshot};
use crate::input;
use crate::terminal::{self, ExitSignals};

const PIPELINE: &str = include_str!("../../../examples/demo.yaml");

/// With the waits for the broker and for the shutdown, this keeps the demo under a minute.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(40);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

const FRAME_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    let planned = input::plan_bytes("examples/demo.yaml", PIPELINE.as_bytes())?;
    let stage = planned.plans.first().and_then(|plan| plan.stages.first());
    let plan = &stage.ok_or(SetupError::Missing("stage"))?.plan;
    let queue = plan.queues.first().ok_or(SetupError::Missing("queue"))?;
    let broker = broker::with_backlog(&queue.topic)
        .context("cannot set up the embedded broker; it needs a free port on 127.0.0.1")?;

    let runtime = tokio::runtime::Runtime::new().context("cannot start")?;
    let outcome = runtime.block_on(compare(plan, &broker.bootstrap_servers()));
    runtime.shutdown_background();
    outcome
}

async fn compare(plan: &StagePlan, servers: &str) -> anyhow::Result<ExitCode> {
    let sides = [
        Side::by_lag(plan, servers).await?,
        Side::fixed(plan, servers).await?,
    ];
    let stop = CancellationToken::new();
    let sidecars = async { tokio::join!(sides[0].run(&stop), sides[1].run(&stop)) };
    let mut sidecars = std::pin::pin!(sidecars);
    let mut signals = ExitSignals::catch()?;
    let outcome = tokio::select! {
        outcome = watch(plan, &sides) => outcome.map(|()| ExitCode::SUCCESS),
        _ = &mut sidecars => bail!("the sidecars stopped before they were asked to"),
        signal = signals.next() => Ok(terminal::exit_code(signal)),
    };
    stop.cancel();
    // The broker goes too, so an unfinished shutdown loses nothing.
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, sidecars).await;
    outcome
}

/// Shows the sides until both have drained, time is up or nobody reads.
async fn watch(plan: &StagePlan, sides: &[Side; 2]) -> anyhow::Result<()> {
    terminal::print(&terminal::text(&view::introduction(plan)))?;
    let mut screen = Screen::open()?;
    let start = Instant::now();
    let snapshots = loop {
        let snapshots = sides.each_ref().map(Side::snapshot);
        let elapsed = start.elapsed();
        let is_last = elapsed >= DRAIN_TIMEOUT || snapshots.iter().all(Snapshot::is_at_rest);
        if !screen.show(elapsed, &snapshots, is_last)? {
            return Ok(());
        }
        if is_last {
            break snapshots;
        }
        tokio::time::sleep(FRAME_INTERVAL).await;
    };
    terminal::print(&terminal::text(&summary::lines(&snapshots)))?;

    let [Snapshot { tally, status, .. }, _] = snapshots;
    if !tally.is_complete() {
        bail!(
            "the backlog had not drained after {} s: {}. If this machine is busy, try again",
            DRAIN_TIMEOUT.as_secs(),
            status.kafka_error.unwrap_or(status.flow.reason)
        );
    }
    Ok(())
}
