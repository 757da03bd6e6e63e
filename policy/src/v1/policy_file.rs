//! Format 1 of `policy.json`.

use serde::{Deserialize, Serialize};

use super::stage::StagePlan;
use crate::plan::features::NewFeatures;
use crate::plan::invariants;
use crate::plan::json::{self, DecodeError, Document, Requires, Version};
use crate::problem::{FieldPath, Problems};

const FORMAT_VERSION: u64 = 1;

/// A stage's plan and its revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyFile {
    /// A hash of the plan, by which the operator tells what a sidecar runs.
    pub revision: String,
    /// The plan.
    pub plan: StagePlan,
}

/// Why bytes are not a usable `policy.json`.
#[derive(Debug, thiserror::Error)]
pub enum PolicyFileError {
    /// The JSON ends early.
    #[error("the policy is empty or cut short; it may be half written")]
    Incomplete,
    /// It is not JSON, or not a policy.
    #[error("the policy is malformed ({0}); use a policy.json from the operator or `weir render`")]
    Malformed(String),
    /// It was written for another version of Weir.
    #[error(
        "the policy has format version {0}, and this program reads version {FORMAT_VERSION}; run \
         the same release of the sidecar as of the operator"
    )]
    UnknownVersion(u64),
    /// It holds a plan that no valid Pipeline gives.
    #[error("the policy cannot be enforced: {}", .0.to_string().replace('\n', ". "))]
    Invalid(Problems),
}

impl From<DecodeError> for PolicyFileError {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Incomplete => Self::Incomplete,
            DecodeError::Malformed(message) => Self::Malformed(message),
        }
    }
}

impl PolicyFile {
    /// Gives a plan its revision.
    pub fn new(plan: StagePlan) -> Self {
        let revision = json::revision(&plan);
        Self { revision, plan }
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        let document = Document {
            format_version: FORMAT_VERSION,
            requires: &[],
            revision: &self.revision,
            plan: &self.plan,
        };
        document.to_json()
    }

    /// Reads a file. Unknown fields are skipped, so that a sidecar can read a newer operator's
    /// files; for the same reason the revision is taken as written.
    ///
    /// # Errors
    /// If the file is incomplete or of another version, or its plan could not be enforced.
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyFileError> {
        let Version { format_version } = json::decode(bytes)?;
        if format_version != FORMAT_VERSION {
            return Err(match json::decode(bytes) {
                Ok(Requires { requires }) if !requires.is_empty() => {
                    PolicyFileError::Invalid(NewFeatures::named(requires).at(FieldPath::of("plan")))
                }
                _ => PolicyFileError::UnknownVersion(format_version),
            });
        }
        let file: Self = json::decode(bytes)?;
        invariants::check(&file.revision, &file.plan.clone().into())
            .map_err(PolicyFileError::Invalid)?;
        Ok(file)
    }
}
