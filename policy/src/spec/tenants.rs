//! A stage's tenants as users write them.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::choices::Discard;
use crate::rules::limits::{MAX_OVERRIDES, MAX_WEIGHT};
use crate::rules::syntax::Syntax;
use crate::stable::selector::Selector;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tenants {
    /// The field that names a record's tenant: key, header.NAME or value.DOTTED.PATH. A record
    /// without it is of the tenant "default".
    #[schemars(with = "String", transform = Syntax::Selector)]
    pub(crate) by: Selector,
    /// The most records a second for each tenant, over all replicas. Unset, there is no limit.
    pub(crate) rate: Option<NonZeroU32>,
    /// The most records in flight for each tenant, over all replicas. Unset, there is no limit.
    pub(crate) max_in_flight: Option<NonZeroU32>,
    /// The tenants that are treated differently. An edit applies to the records that already wait.
    #[serde(default)]
    #[schemars(
        length(max = MAX_OVERRIDES),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub(crate) overrides: Vec<Override>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Override {
    /// The text that the field has. It matches a JSON number as written, so quote "7".
    #[schemars(length(max = 255))]
    pub(crate) name: String,
    /// Its share of the stage's cap and rate, against that of other tenants with work. From 1 to
    /// 1000; defaults to 1.
    #[schemars(range(max = MAX_WEIGHT))]
    pub(crate) weight: Option<NonZeroU32>,
    /// Defaults to tenants.rate.
    pub(crate) rate: Option<NonZeroU32>,
    /// Defaults to tenants.maxInFlight.
    pub(crate) max_in_flight: Option<NonZeroU32>,
    /// Leaves its records in Kafka, which keeps the commit from passing them. Defaults to false.
    pub(crate) suspend: Option<bool>,
    /// Settles its records without delivering them, those that already wait included.
    pub(crate) discard: Option<Discard>,
}
