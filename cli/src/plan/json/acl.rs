//! One ACL.

use serde::Serialize;
use weir_sidecar::internal::Permission;

use crate::plan::{acls, permissions};

#[derive(Serialize)]
pub(super) struct Acl {
    operation: &'static str,
    resource: &'static str,
    name: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prefix: bool,
}

impl Acl {
    pub(super) fn each_of(list: Vec<acls::Acls>) -> Vec<Self> {
        let acl = |permission: Permission| Self {
            operation: permission.operation,
            resource: permission.resource,
            name: permission.name,
            optional: permission.optional_for.is_some(),
            prefix: permission.is_prefix,
        };
        permissions::each(list).map(acl).collect()
    }
}
