//! What runs after a job, which is the same in its resource and in its plan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::syntax::Syntax;

// It is released with open fields, so it is as frozen as the types in `stable`.
/// A command that runs in the Deployment's pod template, and is not retried.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Afterwards {
    /// The container of the pod template that runs it. Defaults to the first.
    #[schemars(transform = Syntax::Label)]
    pub container: Option<String>,
    /// The program and its arguments, in place of the container's command and args.
    #[schemars(length(min = 1, max = 64), inner(length(max = 4096)))]
    pub command: Vec<String>,
}
