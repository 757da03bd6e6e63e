//! The ACLs that a plan lists, one by one.

use weir_policy::internal::StagePlan;
use weir_sidecar::internal::Permission;

use super::acls::{self, Acls};

pub(crate) fn of(plan: &StagePlan) -> Vec<Permission> {
    each(acls::needed(plan))
        .chain(each(acls::further(plan)))
        .collect()
}

pub(super) fn each(list: Vec<Acls>) -> impl Iterator<Item = Permission> {
    list.into_iter().flat_map(|acls| {
        acls.operations
            .into_iter()
            .map(move |operation| Permission {
                operation,
                resource: acls.resource,
                name: acls.name.clone(),
                is_prefix: acls.is_prefix,
                optional_for: acls.optional_for,
            })
    })
}
