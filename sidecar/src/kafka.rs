//! Everything that speaks to Kafka through librdkafka.

mod calls;
mod client;
mod completions;
mod dead_letters;
mod group;
mod ledger;
mod logs;
mod range;
mod raw;
mod topics;

pub(crate) use self::client::{
    Clients, Credentials, CredentialsError, Keys, LoginError, TlsConnector, TlsError, check_keys,
    explain_group_error, log_in,
};
pub(crate) use self::completions::{CompletionNotice, follow_completions};
pub(crate) use self::dead_letters::{DeadLetterError, DeadLetterProducer};
pub(crate) use self::group::{Group, GroupEvent};
pub(crate) use self::ledger::{Ledger, LedgerNotice};
pub(crate) use self::logs::{ForbiddenTopic, LogReader, Logs};
pub(crate) use self::range::{RangeFailure, RangeStore};
pub(crate) use self::topics::Topics;
