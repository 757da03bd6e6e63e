//! How a batch ended. The app's reasons stay out of it, since they may quote a record.

use weir_flow::internal::{Answer, Verdict};

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// As in the metrics' label `answer`, or `abandoned`.
    pub(super) name: &'static str,
    pub(super) is_error: bool,
    /// By the app's results for single records.
    pub(super) to_retry: usize,
    pub(super) to_dead_letter: usize,
}

impl Outcome {
    pub(super) const ABANDONED: Self = Self::error("abandoned");

    const fn error(name: &'static str) -> Self {
        Self {
            name,
            is_error: true,
            to_retry: 0,
            to_dead_letter: 0,
        }
    }

    pub(super) fn of(answer: &Answer) -> Self {
        match answer {
            Answer::Done => Self::of_verdicts(answer.name(), &[]),
            Answer::Verdicts(verdicts) => Self::of_verdicts(answer.name(), verdicts),
            _ => Self::error(answer.name()),
        }
    }

    fn of_verdicts(name: &'static str, verdicts: &[Verdict]) -> Self {
        let (mut to_retry, mut to_dead_letter) = (0, 0);
        for verdict in verdicts {
            match verdict {
                Verdict::Done => {}
                Verdict::Retry(..) => to_retry += 1,
                Verdict::DeadLetter(_) => to_dead_letter += 1,
            }
        }
        Self {
            name,
            is_error: to_retry + to_dead_letter > 0,
            to_retry,
            to_dead_letter,
        }
    }
}
