//! `policy.json`: how a stage's plan travels from the operator to a sidecar.
//!
//! A sidecar skips fields that it does not know, so by itself it would ignore a new limit and still
//! report the new revision. Therefore only a plan that uses no newer feature is written in format 1,
//! which every sidecar reads. Any other is in format 2, and lists the features that it `requires`.
//! The first release refuses that format, and later ones refuse a feature that they do not know.

use serde::Deserialize;

use crate::plan::features::{Features, NewFeatures, listed};
use crate::plan::invariants;
use crate::plan::json::{self, DecodeError, Document, Requires, Version};
use crate::plan::stage::StagePlan;
use crate::problem::Problems;
use crate::v1::policy_file as v1;
use crate::v1::stage::in_format_1;

/// A stage's plan and its revision.
#[derive(Clone, Debug, PartialEq, Deserialize)]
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
        "the policy has format version {0}, and this program reads versions 1 and 2; run the \
         same release of the sidecar as of the operator"
    )]
    UnknownVersion(u64),
    /// It requires these features, which a later release has.
    #[error(
        "the policy requires {}, which this release does not have; restart the pod, so that it gets \
         the same release of the sidecar as of the operator",
        listed(.0)
    )]
    UnknownFeatures(Vec<String>),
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
        let revision = match in_format_1(&plan, Features::KNOWN) {
            Ok(released) => json::revision(&released),
            Err(_) => json::revision(&plan),
        };
        Self { revision, plan }
    }

    /// The file's text, in the oldest format that can hold its plan.
    pub fn to_json(&self) -> String {
        self.to_json_with(Features::KNOWN)
    }

    /// Reads a file. Unknown fields are skipped, since those that matter come with a feature. For
    /// the same reason the revision is taken as written.
    ///
    /// # Errors
    /// If the file is incomplete, is for a later release, or has a plan that could not be enforced.
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyFileError> {
        Self::parse_with(bytes, Features::KNOWN)
    }

    fn to_json_with(&self, features: Features) -> String {
        match in_format_1(&self.plan, features) {
            Ok(plan) => {
                let revision = self.revision.clone();
                v1::PolicyFile { revision, plan }.to_json()
            }
            Err(required) => {
                let document = Document {
                    format_version: 2,
                    requires: required.names(),
                    revision: &self.revision,
                    plan: &self.plan,
                };
                document.to_json()
            }
        }
    }

    fn parse_with(bytes: &[u8], features: Features) -> Result<Self, PolicyFileError> {
        let Version { format_version } = json::decode(bytes)?;
        let file: Self = match format_version {
            1 => json::decode::<v1::PolicyFile>(bytes)?.into(),
            2 => {
                let Requires { mut requires } = json::decode(bytes)?;
                requires.retain(|name| !features.names().any(|known| known == name));
                if !requires.is_empty() {
                    return Err(PolicyFileError::UnknownFeatures(requires));
                }
                json::decode(bytes)?
            }
            other => return Err(PolicyFileError::UnknownVersion(other)),
        };
        invariants::check(&file.revision, &file.plan).map_err(PolicyFileError::Invalid)?;
        Ok(file)
    }
}

impl From<v1::PolicyFile> for PolicyFile {
    fn from(file: v1::PolicyFile) -> Self {
        Self {
            revision: file.revision,
            plan: file.plan.into(),
        }
    }
}

impl TryFrom<PolicyFile> for v1::PolicyFile {
    type Error = NewFeatures;

    fn try_from(file: PolicyFile) -> Result<Self, NewFeatures> {
        let PolicyFile { revision, plan } = file;
        Ok(Self {
            revision,
            plan: plan.try_into()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::derive::plan;
    use crate::plan::features::Feature;
    use crate::spec::pipeline::Pipeline;

    // Releases in which two of today's fields would be new.
    const SUSPEND: Feature = Feature {
        name: "suspend",
        is_used_by: |plan| plan.suspend,
    };
    const RATE: Feature = Feature {
        name: "rate",
        is_used_by: |plan| plan.rate.is_some(),
    };
    const OLDER: Features = Features::of(&[SUSPEND]);
    const NEWER: Features = Features::of(&[SUSPEND, RATE]);

    fn file(fields: &str) -> PolicyFile {
        let manifest = format!(
            "{{apiVersion: weir.dev/v1alpha1, kind: Pipeline, metadata: {{name: p}},
              spec: {{stages: [{{name: s, queues: [{{topic: t}}], {fields}}}]}}}}"
        );
        let mut plan = plan(&Pipeline::from_yaml(&manifest).unwrap()).unwrap();
        PolicyFile::new(plan.stages.remove(0).plan)
    }

    fn with_both() -> Value {
        serde_json::from_str(&file("suspend: true, rate: {max: 5}").to_json_with(NEWER)).unwrap()
    }

    fn parse(file: &Value, features: Features) -> Result<PolicyFile, PolicyFileError> {
        PolicyFile::parse_with(file.to_string().as_bytes(), features)
    }

    #[test]
    fn a_plan_that_uses_nothing_new_is_in_format_1_whichever_release_writes_it() {
        let released = v1::PolicyFile::try_from(file("")).unwrap();
        assert_eq!(file("").to_json_with(NEWER), released.to_json());
    }

    #[test]
    fn any_other_is_in_format_2_and_requires_only_what_it_uses() {
        let one: Value = serde_json::from_str(&file("suspend: true").to_json_with(NEWER)).unwrap();
        assert_eq!(one["formatVersion"], 2);
        assert_eq!(one["requires"], json!(["suspend"]));
        assert_eq!(parse(&one, OLDER).unwrap(), file("suspend: true"));

        assert_eq!(with_both()["requires"], json!(["rate", "suspend"]));
        assert!(parse(&with_both(), NEWER).unwrap().plan.rate.is_some());
    }

    #[test]
    fn an_unknown_feature_is_refused_by_name_whatever_the_plan_holds() {
        let mut file = with_both();
        file["plan"]["ordering"] = json!("Later");
        let message = parse(&file, OLDER).unwrap_err().to_string();
        assert!(
            message.starts_with(r#"the policy requires the feature "rate", which"#),
            "{message}"
        );
        assert!(message.contains("restart the pod"), "{message}");
    }

    #[test]
    fn the_released_types_refuse_each_new_feature_by_name() {
        let both = r#"uses the features "rate", "suspend", which"#;
        let plan = file("suspend: true, rate: {max: 5}").plan;
        let by_conversion = in_format_1(&plan, NEWER).unwrap_err().to_string();
        let by_parser = v1::PolicyFile::parse(with_both().to_string().as_bytes());
        for message in [by_conversion, by_parser.unwrap_err().to_string()] {
            assert!(message.contains(both), "{message}");
        }
    }

    #[test]
    fn format_2_is_checked_as_format_1_is_and_no_later_one_is_read() {
        for (pointer, value, expected) in [
            (
                "/plan/resumeThreshold",
                json!(5000),
                "must be below maxInFlight",
            ),
            ("/requires", json!(null), "malformed (requires: "),
            ("/formatVersion", json!(3), "has format version 3"),
        ] {
            let mut file = with_both();
            *file.pointer_mut(pointer).unwrap() = value;
            let message = parse(&file, NEWER).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_file_s_own_names_are_escaped_and_cut_short() {
        let file = json!({"formatVersion": 2, "requires": vec!["\u{1b}[2J".repeat(99); 1000]});
        let message = parse(&file, NEWER).unwrap_err().to_string();
        assert!(
            !message.contains('\u{1b}') && message.len() < 2000,
            "{message}"
        );
        assert!(message.contains("and 992 more"), "{message}");
    }
}
