//! The types that the release and today's code share. This stops compiling when one gains a field
//! or a variant, which would break callers and could change format 1. See `src/stable.rs`.

use weir_policy::status::{HeldGroup, HoldStatus, JobStatus};
use weir_policy::*;

macro_rules! fields {
    ($($name:ident: $($field:ident)*;)*) => {
        $(const _: fn($name) = |$name { $($field: _),* }| {};)*
    };
}

macro_rules! variants {
    ($($name:ident: $($variant:ident)*;)*) => {
        $(const _: fn($name) = |($($name::$variant { .. })|*)| {};)*
    };
}

fields! {
    HoldPlan: trigger_field trigger_equals group_by idle_timeout max_age on_expire;
    CompletionPlan: topics record_id event_id timeout on_timeout;
    RatePlan: max max_per_partition min_per_partition interval adaptive;
    AdaptivePlan: initial min proportional integral derivative;
    RetryPlan: attempts backoff max_backoff dead_letter_topic;
    ProxyPlan: port;
    HttpPlan: port path encoding deferred_acks dead_letter_on;
    SnapshotPlan: every topics directory;
    EarlierTick: tick until;
    UnmetNeed: need have want;
    JobStatus: name total done;
    HoldStatus: records groups max_groups disk_bytes max_disk_bytes full oldest;
    HeldGroup: topic partition group records age_ms expires_in_ms;
    Afterwards: container command;
}

variants! {
    Ordering: Key Partition None;
    Sharing: Lag LiveFirst;
    StartFrom: Earliest Latest;
    Encoding: Text Base64 Json;
    OnExpire: Emit Drop DeadLetter;
    OnTimeout: Retry DeadLetter Release;
    Format: Storm Spark Consumer;
    Moment: Earliest Latest At Ago;
    Dependency: Service Nodes;
    Phase: Waiting Running Finalizing Succeeded Failed;
    Selector: Key Header Value;
}
