//! How Kafka clients are made, and how they log in.
//!
//! Every librdkafka client comes from [`Clients::create`], and has a [`Context`]. Records are fetched
//! over a [`Connection`] of the sidecar's own. So a new login touches only this folder: its keys go
//! in `secret/`, its messages in `sasl.rs`, and a new source of tokens in `oauth/`.

mod caller;
mod check;
mod connection;
mod context;
mod credentials;
mod factory;
mod failures;
mod handle;
mod native;
mod oauth;
mod registry_login;
mod sasl;
mod secret;
mod setting;
mod stream;
mod tls;
mod transport;

pub(crate) use self::caller::{CallError, Caller, RoundTrip};
pub(super) use self::check::find_brokers;
pub(crate) use self::check::{LoginError, check_keys, log_in};
pub(super) use self::connection::{Connection, Connector};
pub(super) use self::context::{Context, Observer, Quiet};
pub(crate) use self::credentials::Credentials;
pub(crate) use self::factory::Clients;
pub(super) use self::factory::Purpose;
pub(crate) use self::failures::explain_group_error;
pub(super) use self::failures::{CHECK_THE_LISTENER, ConnectionFailure, Failures};
pub(super) use self::handle::Handle;
pub(super) use self::oauth::TokenError;
pub(crate) use self::registry_login::RegistryLogin;
pub(crate) use self::secret::{
    CredentialsError, Keys, Logins, RegistryKeyError, RegistryKeys, read_logins,
};
pub(crate) use self::stream::{Reading, Stream, Writing};
pub(crate) use self::tls::TlsError;
pub(crate) use self::transport::Transport;
