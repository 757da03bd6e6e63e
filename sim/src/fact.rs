//! What can be seen of a run from outside the engines.

use weir_flow::internal::{Group, PartitionId};

use crate::app::Work;
use crate::id::{RecordId, ReplicaId, StageId};
use crate::stage::Stage;

#[derive(Clone, Copy)]
pub(crate) enum Fact<'a> {
    /// A replica has put its stage's newest plan in force.
    PlanInForce(ReplicaId, &'a Stage),
    Assigned(ReplicaId, PartitionId),
    Ended(ReplicaId),
    LedgerDeleted,
    /// A batch is about to reach the app over HTTP.
    Delivering(&'a Work, Option<&'a Group>, &'a Stage),
    /// Records are about to reach it through the proxy.
    Fetching(&'a Work),
    /// The app has accepted a batch in time.
    Accepted(&'a Work),
    DeadLettered(RecordId),
    /// This is now the first record that a partition's next owner reads.
    Committed(RecordId, &'a Stage),
    /// It follows whatever may have changed a stage's records in flight, deadlines aside.
    InFlightChanged(StageId),
}
