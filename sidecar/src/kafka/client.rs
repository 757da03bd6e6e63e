//! How Kafka clients are made, and how they log in.
//!
//! Every librdkafka client comes from [`Clients::create`], and has a [`Context`]. So a new login
//! touches only this folder: its keys go in `credentials.rs`, and any callback that it needs, such
//! as one for tokens, in `context.rs`. The proxy's own connections get their TLS from `tls.rs`.

mod check;
mod context;
mod credentials;
mod factory;
mod failures;
mod jaas;
mod tls;

pub(crate) use self::check::{LoginError, check_keys, log_in};
pub(super) use self::context::{Context, Observer, Quiet};
pub(crate) use self::credentials::{Credentials, CredentialsError, Keys};
pub(crate) use self::factory::Clients;
pub(super) use self::factory::Purpose;
pub(crate) use self::failures::explain_group_error;
pub(super) use self::failures::{CHECK_THE_LISTENER, ConnectionFailure, Failures};
pub(crate) use self::tls::{TlsConnector, TlsError};
