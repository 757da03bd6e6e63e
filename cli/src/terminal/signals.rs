//! The signals that end a program, caught so that its screen can restore the terminal first.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub(crate) struct ExitSignals {
    caught: Vec<(SignalKind, Signal)>,
}

impl ExitSignals {
    pub(crate) fn catch() -> io::Result<Self> {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // Elsewhere there is nothing to restore, and `nohup` must keep its effect.
        if io::stdout().is_terminal() {
            kinds.extend([SignalKind::hangup(), SignalKind::quit()]);
        }
        let caught = kinds.into_iter().map(|kind| Ok((kind, signal(kind)?)));
        Ok(Self {
            caught: caught.collect::<io::Result<_>>()?,
        })
    }

    pub(crate) async fn next(&mut self) -> SignalKind {
        let signals = self.caught.iter_mut();
        let (_, index, _) = select_all(signals.map(|(_, signal)| Box::pin(signal.recv()))).await;
        self.caught[index].0
    }
}

/// What a shell reports for a process that this signal has ended.
pub(crate) fn exit_code(signal: SignalKind) -> ExitCode {
    ExitCode::from(128 + signal.as_raw_value() as u8)
}
