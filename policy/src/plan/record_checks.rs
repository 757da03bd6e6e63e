//! The rules for `decode` and `filter`, in a Pipeline and in a policy file alike.

use super::filter::Condition;
use super::stage::StagePlan;
use crate::problem::{FieldPath, Findings};
use crate::rules::choices::Operator;
use crate::rules::limits::{MAX_CONDITIONS, MAX_FILTER_VALUES};
use crate::rules::messages::NEEDS_HTTP;

const NEEDS_VALUES: &str = "needs at least 1 item with In and NotIn; add one, or use Exists";
const TAKES_NO_VALUES: &str = "cannot go with Exists or DoesNotExist; remove it, or use In";

/// `path` leads to the stage.
pub(crate) fn check(stage: &StagePlan, path: &FieldPath, findings: &mut Findings) {
    for (index, queue) in stage.queues.iter().enumerate() {
        let at = |field| path.field("queues").index(index).field(field);
        for (field, is_set) in [
            ("decode", !queue.decode.is_empty()),
            ("filter", !queue.filter.is_empty()),
        ] {
            if is_set && stage.proxy().is_some() {
                findings.error(at(field), NEEDS_HTTP);
            }
        }
        if queue.filter.len() > MAX_CONDITIONS {
            findings.error(
                at("filter"),
                format!("may have at most {MAX_CONDITIONS} items"),
            );
        }
        for (index, condition) in queue.filter.iter().enumerate() {
            check_values(
                condition,
                at("filter").index(index).field("values"),
                findings,
            );
        }
    }
}

fn check_values(condition: &Condition, path: FieldPath, findings: &mut Findings) {
    match (condition.operator, condition.values.len()) {
        (Operator::In | Operator::NotIn, 0) => findings.error(path, NEEDS_VALUES),
        (Operator::Exists | Operator::DoesNotExist, 1..) => findings.error(path, TAKES_NO_VALUES),
        (_, ..=MAX_FILTER_VALUES) => {}
        _ => findings.error(path, format!("may have at most {MAX_FILTER_VALUES} items")),
    }
}
