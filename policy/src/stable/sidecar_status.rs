//! Parts of what a sidecar serves at `/status`, and its exit codes.

use serde::{Deserialize, Serialize};

/// The format of `/status`. Fields may be added without changing it.
pub const STATUS_VERSION: u32 = 1;

/// The largest `maxInFlight`, which stands for none.
pub const NO_CAP: u32 = i32::MAX.unsigned_abs();

/// The exit code of a job's client that cannot go on until somebody has changed something.
pub const EXIT_FAILED: u8 = 3;
/// That of one that was told to stop before the range was finished.
pub const EXIT_UNFINISHED: u8 = 143;

/// The progress of all of a job's clients together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct JobStatus {
    /// The job's name.
    pub name: String,
    /// The offsets in its range, once that is fixed.
    pub total: Option<u64>,
    /// Those that are committed.
    pub done: u64,
}

impl JobStatus {
    /// Rounded down, so that only a finished job has 100.
    pub fn percent(&self) -> Option<u8> {
        let part = (u128::from(self.done) * 100).checked_div(self.total?.into());
        Some(part.map_or(100, |part| part.min(100) as u8))
    }
}

/// One replica's held groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HoldStatus {
    /// The records that wait for a trigger.
    pub records: u64,
    /// The groups that they are in.
    pub groups: u32,
    /// The most groups, released ones that have yet to settle included.
    pub max_groups: u32,
    /// The disk that held and released records take.
    pub disk_bytes: u64,
    /// The most that they may.
    pub max_disk_bytes: u64,
    /// The limit that is reached, if one is, and what to do.
    pub full: Option<String>,
    /// The ten oldest groups.
    pub oldest: Vec<HeldGroup>,
}

/// A group that waits for its trigger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HeldGroup {
    /// Its topic.
    pub topic: String,
    /// Its partition.
    pub partition: i32,
    /// The first 64 bytes of its name.
    pub group: String,
    /// Its records.
    pub records: u64,
    /// The time since its first.
    pub age_ms: u64,
    /// The time until it may expire, unless it gets more.
    pub expires_in_ms: u64,
}
