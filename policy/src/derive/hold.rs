//! The defaults of a hold, and the warnings about one.

use std::time::Duration;

use crate::problem::{FieldPath, Findings};
use crate::spec::pipeline::Hold;
use crate::stable::plans::HoldPlan;

const DEFAULT_MAX_AGE: Duration = Duration::from_hours(1);

pub(crate) fn plan(written: &Hold, path: &FieldPath, findings: &mut Findings) -> HoldPlan {
    let plan = HoldPlan {
        trigger_field: written.trigger.field.clone(),
        trigger_equals: written.trigger.equals.clone(),
        group_by: written.group_by.clone(),
        idle_timeout: written.idle_timeout.map(|timeout| timeout.0),
        max_age: written.max_age.map_or(DEFAULT_MAX_AGE, |age| age.0),
        on_expire: written.on_expire.unwrap_or_default(),
    };
    if plan.idle_timeout.is_some_and(|idle| idle > plan.max_age) {
        findings.warn(
            path.field("idleTimeout"),
            "has no effect, since maxAge (1h unless set) always comes first; lower it or raise maxAge",
        );
    }
    if plan.group_by.as_ref() == Some(&plan.trigger_field) {
        findings.warn(
            path.field("groupBy"),
            "is the trigger's field, so only one group can ever be triggered; name the field that a \
             group's records and its trigger share",
        );
    }
    plan
}
