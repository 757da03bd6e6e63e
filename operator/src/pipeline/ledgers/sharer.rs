//! One limit of one stage on a ledger. Pure.

use std::num::NonZeroU32;
use std::sync::Arc;

use weir_policy::internal::{Plan, SHARED_LIMITS, canonical_servers};

use crate::cluster::key::Key;

/// Those with the same budget sort by their limit.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sharer {
    pub(super) budget: Budget,
    /// `u32::MAX` for none.
    pub(super) limit: u32,
    pub(super) pipeline: Arc<Key>,
    pub(super) stage: Arc<str>,
}

/// A ledger's cap, or its rate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Budget {
    pub(super) topic: Arc<str>,
    servers: Arc<str>,
    /// The field that sets it.
    pub(super) field: &'static str,
}

impl Sharer {
    pub(super) fn all_of(pipeline: &Key, plan: &Plan) -> Vec<Arc<Self>> {
        let pipeline = Arc::new(pipeline.clone());
        let mut sharers = Vec::new();
        for plan in plan.stages.iter().map(|stage| &stage.plan) {
            let (Some(topic), Some(delivery)) = (&plan.ledger_topic, &plan.delivery) else {
                continue;
            };
            let servers = canonical_servers(&delivery.bootstrap_servers, &pipeline.namespace);
            let [topic, servers, stage] =
                [topic, &servers, &plan.name].map(|text| Arc::<str>::from(&**text));
            for (field, limit) in SHARED_LIMITS {
                sharers.push(Arc::new(Self {
                    budget: Budget {
                        topic: topic.clone(),
                        servers: servers.clone(),
                        field,
                    },
                    limit: limit(plan).map_or(u32::MAX, NonZeroU32::get),
                    pipeline: pipeline.clone(),
                    stage: stage.clone(),
                }));
            }
        }
        sharers
    }
}
