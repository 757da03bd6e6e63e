//! How far a job is, and when it will be done.

use weir_policy::internal::status::JobStatus;

#[derive(Debug)]
pub(in crate::top) struct Job {
    pub(in crate::top) status: JobStatus,
    /// At the present rate; unset while that is zero or unknown.
    pub(in crate::top) seconds_left: Option<f64>,
}

impl Job {
    /// Each client reports on the whole job, so the one that is furthest is the newest.
    pub(super) fn of<'a>(
        name: &str,
        reports: impl Iterator<Item = &'a JobStatus>,
        rate: Option<f64>,
    ) -> Self {
        let latest = reports.max_by_key(|report| (report.done, report.total));
        let status = JobStatus {
            name: name.to_owned(),
            ..latest.cloned().unwrap_or_default()
        };
        let left = status
            .total
            .map(|total| total.saturating_sub(status.done) as f64);
        let pace = left.zip(rate.filter(|&rate| rate > 0.0));
        Self {
            status,
            seconds_left: pace.map(|(left, rate)| (left / rate).ceil()),
        }
    }
}
