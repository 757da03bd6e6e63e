//! How a stage shares its budget among tenants.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::rules::choices::Discard;
use crate::stable::selector::Selector;

/// A stage's tenants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantsPlan {
    /// The field that names a record's tenant.
    pub by: Selector,
    /// The most records a second for a tenant with no override.
    pub rate: Option<NonZeroU32>,
    /// Likewise the most in flight.
    pub max_in_flight: Option<NonZeroU32>,
    /// In the order written.
    pub overrides: Vec<TenantPlan>,
}

/// One tenant that has an override, with what that leaves unset filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantPlan {
    /// The text of its field.
    pub name: String,
    /// Its share, against the 1 of other tenants.
    pub weight: NonZeroU32,
    /// Its most records a second.
    pub rate: Option<NonZeroU32>,
    /// Its most records in flight.
    pub max_in_flight: Option<NonZeroU32>,
    /// Whether its records wait.
    pub suspend: bool,
    /// What becomes of its records, if they are not delivered.
    pub discard: Option<Discard>,
}
