//! What a plan may use that the first release does not have.

use super::stage::StagePlan;
use crate::problem::{FieldPath, Problems, quoted};
use crate::rules::limits::MAX_DURATION;
use crate::rules::listing::first_few;

/// A file may list any number, and a message has room for a few.
const MAX_LISTED: usize = 8;

/// Something that a sidecar must not ignore: a new field, or a value that an old field could not have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Feature {
    /// As in a policy's `requires` and a sidecar's `features`. It can never change.
    pub(crate) name: &'static str,
    pub(crate) is_used_by: fn(&StagePlan) -> bool,
}

/// The features of one release.
#[derive(Clone, Copy, Debug)]
pub struct Features(&'static [Feature]);

impl Features {
    /// Those of this release.
    pub const KNOWN: Self = Self::of(&[
        Feature {
            name: "reclaimAfter",
            is_used_by: |plan| plan.reclaim_after.is_some(),
        },
        Feature {
            name: "tenants",
            is_used_by: |plan| plan.tenants.is_some(),
        },
        Feature {
            name: "delay",
            is_used_by: |plan| plan.queues.iter().any(|queue| queue.delay.is_some()),
        },
        Feature {
            name: "expire",
            is_used_by: |plan| plan.queues.iter().any(|queue| queue.expire.is_some()),
        },
        Feature {
            name: "eager",
            is_used_by: |plan| plan.queues.iter().any(|queue| queue.eager),
        },
        Feature {
            name: "backoffAbove24h",
            is_used_by: |plan| plan.retry.max_backoff > MAX_DURATION,
        },
        Feature {
            name: "skip",
            is_used_by: |plan| !plan.skip.is_empty(),
        },
        Feature {
            name: "seek",
            is_used_by: |plan| plan.seek.is_some(),
        },
        Feature {
            name: "deadLetters",
            is_used_by: |plan| plan.redrive().is_some(),
        },
        Feature {
            name: "decode",
            is_used_by: |plan| {
                let mut registry = plan.delivery.iter().flat_map(|to| &to.schema_registry_url);
                !plan.decodes().is_empty() || registry.next().is_some()
            },
        },
        Feature {
            name: "filter",
            is_used_by: |plan| plan.origins().iter().any(|queue| !queue.filter.is_empty()),
        },
        Feature {
            name: "patterns",
            is_used_by: |plan| {
                let mut queues = plan.origins().iter();
                queues.any(|queue| queue.is_pattern() || !queue.exclude.is_empty())
            },
        },
    ]);

    pub(crate) const fn of(features: &'static [Feature]) -> Self {
        Self(features)
    }

    /// Their names.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|feature| feature.name)
    }

    /// The names of those that a plan uses, sorted so that the order of the list changes no file.
    pub fn used_by(self, plan: &StagePlan) -> Vec<String> {
        let used = self.0.iter().filter(|feature| (feature.is_used_by)(plan));
        let mut names: Vec<_> = used.map(|feature| feature.name.to_owned()).collect();
        names.sort_unstable();
        names
    }

    /// Fails if the plan uses any.
    pub(crate) fn refuse(self, plan: &StagePlan) -> Result<(), NewFeatures> {
        let used = self.used_by(plan);
        if used.is_empty() {
            Ok(())
        } else {
            Err(NewFeatures(used))
        }
    }
}

/// The features that keep a plan from being one of the first release.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "uses {}, which the types of Weir's first release cannot hold; do without, or use the programs \
     `weir` and `weir-sidecar`",
    listed(.0)
)]
pub struct NewFeatures(Vec<String>);

impl NewFeatures {
    pub(crate) fn named(names: Vec<String>) -> Self {
        Self(names)
    }

    /// Their names.
    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// As a problem with what is at `path`.
    pub(crate) fn at(self, path: FieldPath) -> Problems {
        Problems::one(path, self.to_string())
    }
}

/// Features' names for a message, such as `the features "a", "b"`. They may come from a file.
pub fn listed(names: &[String]) -> String {
    let shown = first_few(names.iter().map(|name| quoted(name)), MAX_LISTED);
    match names {
        [_] => format!("the feature {shown}"),
        _ => format!("the features {shown}"),
    }
}
