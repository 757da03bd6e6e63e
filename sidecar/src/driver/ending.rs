//! Why a session ends.

use tracing::info;
use weir_flow::internal::Time;

use super::snapshots::SnapshotError;
use crate::kafka::RangeFailure;

/// Each way drains, commits and leaves the group.
#[derive(Debug)]
pub(crate) enum Ending {
    Stop,
    /// The new policy or credentials need other clients or another engine.
    NewSetup,
    Fault,
    /// All of a job's range is committed.
    Finished,
    Failed(JobError),
}

/// Why a job cannot go on until somebody has done what this says.
#[derive(Debug, thiserror::Error)]
pub(crate) enum JobError {
    #[error(transparent)]
    Range(RangeFailure),
    #[error(
        "the log of {partition} was truncated or made anew, so the range no longer names the same \
         records; change the reset token to start over"
    )]
    LogReset { partition: String },
    #[error(transparent)]
    Snapshot(SnapshotError),
}

impl Ending {
    fn replaces(&self, earlier: &Self) -> bool {
        match self {
            // No session follows after all.
            Self::Stop => matches!(earlier, Self::NewSetup | Self::Fault),
            // A job's last snapshot is written while it drains.
            Self::Failed(JobError::Snapshot(_)) => matches!(earlier, Self::Finished),
            _ => false,
        }
    }
}

/// Whether a session is draining, why, and since when.
#[derive(Default)]
pub(super) struct Shutdown(Option<(Ending, Time)>);

impl Shutdown {
    /// The first ending stands, unless a later one changes what must happen afterwards.
    pub(super) fn begin(&mut self, ending: Ending, now: Time) {
        if self
            .ending()
            .is_none_or(|(earlier, _)| ending.replaces(earlier))
        {
            info!(reason = ?ending, "draining");
            self.0 = Some((ending, now));
        }
    }

    /// With when it began.
    pub(super) fn ending(&self) -> Option<(&Ending, Time)> {
        self.0.as_ref().map(|(ending, since)| (ending, *since))
    }

    pub(super) fn take(&mut self) -> Option<Ending> {
        self.0.take().map(|(ending, _)| ending)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    fn outcome(endings: impl IntoIterator<Item = Ending>) -> Ending {
        let mut shutdown = Shutdown::default();
        for ending in endings {
            shutdown.begin(ending, Time::ZERO);
        }
        shutdown.take().unwrap()
    }

    fn unwritten() -> Ending {
        let error = SnapshotError::Stdout(io::ErrorKind::BrokenPipe.into());
        Ending::Failed(JobError::Snapshot(error))
    }

    #[test]
    fn a_stop_replaces_a_restart_but_not_the_outcome_of_a_job() {
        assert!(matches!(
            outcome([Ending::NewSetup, Ending::Stop, Ending::Fault]),
            Ending::Stop
        ));
        assert!(matches!(
            outcome([Ending::Finished, Ending::Stop]),
            Ending::Finished
        ));
        assert!(matches!(
            outcome([unwritten(), Ending::Stop]),
            Ending::Failed(_)
        ));
    }

    #[test]
    fn a_job_whose_last_snapshot_cannot_be_written_fails() {
        assert!(matches!(
            outcome([Ending::Finished, unwritten()]),
            Ending::Failed(_)
        ));
        assert!(matches!(outcome([Ending::Stop, unwritten()]), Ending::Stop));
    }
}
