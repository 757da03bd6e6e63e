//! Everything that speaks to Kafka for the sidecar. [`cluster`] fetches the stage's records, and
//! librdkafka does the rest.

mod calls;
mod client;
mod cluster;
mod completions;
mod dead_letters;
mod group;
mod ledger;
mod letter_count;
mod logs;
mod onlooker;
mod producing;
mod range;
mod raw;
mod retention;
mod scan;
mod settings;
mod survey;
mod topics;

pub(crate) use self::calls::explain;
pub(crate) use self::client::{
    CallError, Caller, Clients, Credentials, CredentialsError, Keys, LoginError, Logins, Reading,
    RegistryKeyError, RegistryKeys, RegistryLogin, RoundTrip, Stream, TlsError, Transport, Writing,
    check_keys, explain_group_error, log_in, read_logins,
};
pub(crate) use self::cluster::{Cluster, FetchError, Outcome as FetchOutcome};
pub(crate) use self::completions::{CompletionNotice, EventIds, follow_completions};
pub(crate) use self::dead_letters::{DeadLetterError, DeadLetterProducer};
pub(crate) use self::group::{AdoptedAssignors, Group, GroupEvent, Offer, Refusal};
pub(crate) use self::ledger::{Ledger, LedgerFacts, LedgerNotice};
pub(crate) use self::letter_count::LetterCounter;
pub(crate) use self::logs::{LogReader, Logs};
pub(crate) use self::onlooker::Onlooker;
pub(crate) use self::range::{RangeFailure, RangeStore};
pub(crate) use self::retention::{Retentions, read_retentions};
pub(crate) use self::scan::{ScanError, scan};
pub(crate) use self::settings::TopicSettings;
pub(crate) use self::survey::{NewerGroups, Survey, SurveyError};
pub(crate) use self::topics::Topics;
